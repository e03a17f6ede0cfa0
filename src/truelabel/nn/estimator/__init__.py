"""`NeuralClassifier`: the trainer as a scikit-learn estimator, with an audit and a model of plain data."""
