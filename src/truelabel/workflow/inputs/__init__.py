"""What the commands read: labelled files, rows to predict, probabilities and images."""
