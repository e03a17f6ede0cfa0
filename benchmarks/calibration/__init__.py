"""The episodes on which the calibration is learned, and its fit: ``python -m benchmarks.calibration DATA``."""
