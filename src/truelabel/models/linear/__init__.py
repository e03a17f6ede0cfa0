"""The published linear estimators: Class-Wise Denoising and the baselines it is compared with."""
