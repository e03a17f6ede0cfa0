"""The features as the iterative solvers see them."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

CONSTANT = 1e-24  # A variance this small is rounding error.


def default_penalty(variance: np.ndarray, n_rows: float) -> float:
    """Return the penalty under which a prior expects the features to explain half of the label's variance.

    It follows the scale of the features.
    """
    return typical_variance(variance) * max(int((variance > CONSTANT).sum()), 1) / n_rows


def typical_variance(variance: np.ndarray) -> float:
    """Return the median over the columns that vary, which one huge column cannot sway."""
    varying = variance[variance > CONSTANT]
    return float(np.median(varying)) if len(varying) else 1.0


def mean_and_variance(X: Any, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean and variance of each column of a dense or sparse matrix."""
    if sparse.issparse(X):
        return mean_variance_axis(X, axis=0, weights=weight)
    mean = weight @ X / weight.sum()
    deviations = X - mean
    return mean, weight @ np.square(deviations, out=deviations) / weight.sum()


class Design:
    """Centred features and a last, constant column, neither of them built, so that sparse rows stay sparse.

    The intercept is the weight of the constant column and is penalised like the others, since a corrected
    risk can fall without limit along it. That column is as large as a typical row, so the penalty is slight.
    """

    def __init__(self, X: Any, weight: np.ndarray, fit_intercept: bool) -> None:
        self.X = X.astype(np.float64, copy=False)
        self.n_rows = float(weight.sum())
        self.share = weight / self.n_rows
        self.mean, self.variance = mean_and_variance(self.X, weight)
        self.constant = float(np.sqrt(self.variance.sum()) or 1) if fit_intercept else 0.0
        if not fit_intercept:
            self.mean, self.variance = np.zeros_like(self.mean), self.variance + self.mean**2
        self.squares = np.append(self.variance, self.constant**2)

    def split(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients and intercepts on the raw features."""
        return weights[:-1], self.constant * weights[-1] - self.mean @ weights[:-1]

    def scores(self, weights: np.ndarray, X: Any = None) -> np.ndarray:
        """Return the scores of all rows, or of a batch `X`."""
        coefficients, intercepts = self.split(weights)
        return (self.X if X is None else X) @ coefficients + intercepts

    def centroid(self, targets: np.ndarray, X: Any = None) -> np.ndarray:
        """Return the mean of each row times its targets: over all rows by weight, or over a batch `X`."""
        targets = targets * self.share[:, None] if X is None else targets / len(targets)
        total = targets.sum(axis=0)
        sums = (targets.T @ (self.X if X is None else X)).T
        return np.vstack([sums - np.outer(self.mean, total), self.constant * total])
