"""`NeuralClassifier`: a network as a view of the pipeline, and as an operation of its graph."""
