"""A fitted model as a graph of operations. It is what predicts, and what the model file and a pickle hold."""
