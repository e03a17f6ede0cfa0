"""From out-of-fold scores and labels to a belief about the true classes and the noise."""
