"""The learned calibration: from the noisiest explanation of the labels to what may safely be said of them.

Noise and overlap explain the same disagreement between model and label, and a consistent mistake is learned as if it
were true. How far to believe the fitted noise is therefore learned from data sets whose true labels are known.
``python -m benchmarks.calibration DATA`` writes ``coefficients.json``.
"""
