"""The features as the iterative solvers see them."""

from functools import reduce
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from truelabel.models.linear.batch import Batch
from truelabel.models.linear.margins import Loss
from truelabel.threads import each, parts

CONSTANT = 1e-24  # A variance this small is rounding error.
MAX_WHITENED = 256  # Columns up to which taking out their correlations costs less than it saves.
WHITENING_ROWS = 4000
MAX_VARIANCE_RATIO = 20  # The typical variance is at most this many times the median.
PARTIAL_SUMS = 8  # Of a gradient. Their number is fixed, so the result is the same on any cores.


def default_penalty(variance: np.ndarray, n_rows: float) -> float:
    """Return the squared loss's penalty under a prior that the features explain half of the label's variance."""
    return typical_variance(variance) * max(int((variance > CONSTANT).sum()), 1) / n_rows


def typical_variance(variance: np.ndarray) -> float:
    """Return the mean over the columns that vary, capped so that one huge column cannot silence the rest."""
    varying = variance[variance > CONSTANT]
    return float(min(varying.mean(), MAX_VARIANCE_RATIO * np.median(varying))) if len(varying) else 1.0


def _mean_and_variance(X: Any, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if sparse.issparse(X):
        return mean_variance_axis(X, axis=0, weights=share)
    mean = share @ X
    blocks = parts(len(X), X.shape[1], 1 << 16)
    return mean, np.sum([share[part] @ np.square(X[part] - mean) for part in blocks], axis=0)


class DesignMatrix:
    """Centred features and a last, constant column, neither of them built, so that sparse rows stay sparse.

    The intercept is the weight of the constant column and is penalised like the others, since a corrected
    risk can fall without limit along it. That column is as large as a typical row, so the penalty is slight.
    """

    def __init__(self, rows: Batch, fit_intercept: bool) -> None:
        self.X, self.codes, weight = rows.X.astype(np.float64, copy=False), rows.codes, rows.weight
        self.n_rows = max(float(weight.sum()), len(weight))  # Weights scaled to sum to 1 are not one row.
        self.share = weight / weight.sum()
        self.mean, self.variance = _mean_and_variance(self.X, self.share)
        spread = float(np.sqrt(self.variance[self.variance > CONSTANT].sum()))
        self.constant = (spread or 1.0) if fit_intercept else 0.0
        if not fit_intercept:
            self.mean, self.variance = np.zeros_like(self.mean), self.variance + self.mean**2
        self.squares = np.append(self.variance, self.constant**2)

    def preconditioner(self, curvature: float, alpha: float) -> Any:
        """Return a preconditioner P with ``P.T @ hessian @ P`` near the identity.

        On tall, correlated data it halves the steps of L-BFGS that a diagonal one needs.
        """
        diagonal = curvature * self.squares + 2 * alpha
        n_rows, n_features = self.X.shape
        if sparse.issparse(self.X) or n_features > min(MAX_WHITENED, n_rows / 10):
            return sparse.diags_array(diagonal**-0.5)
        sample = self.X[:: max(1, n_rows // WHITENING_ROWS)] - self.mean
        # hessian = curvature * covariance + 2 alpha I: correlations from the sample, variances from all rows.
        sample /= np.sqrt(np.square(sample).sum(axis=0) + CONSTANT)
        sample *= np.sqrt(0.999 * curvature * self.variance)  # Below 1, so that it stays positive definite.
        hessian = linalg.block_diag(sample.T @ sample, 0)
        np.fill_diagonal(hessian, diagonal)
        return linalg.solve_triangular(linalg.cholesky(hessian), np.eye(len(hessian)))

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
        return self._centre((targets.T @ (self.X if X is None else X)).T, targets.sum(axis=0))

    def risk(self, weights: np.ndarray, loss: Loss, targets: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the mean loss against the `targets` of each label, and its gradient.

        The rows are read once, in blocks that are shared among the cores.
        """
        coefficients, intercepts = self.split(weights)
        blocks = self._blocks(weights.shape[1])

        def measure(first: int) -> tuple[float, np.ndarray, np.ndarray]:
            value, sums, total = 0.0, np.zeros_like(coefficients), np.zeros_like(intercepts)
            for part in blocks[first::PARTIAL_SUMS]:
                X = self.X if len(blocks) == 1 else self.X[part]
                losses, slopes = loss(X @ coefficients + intercepts, targets.take(self.codes[part], axis=0))
                slopes *= self.share[part, None]
                value += (self.share[part] @ losses).sum()
                sums += (slopes.T @ X).T
                total += slopes.sum(axis=0)
            return value, sums, total

        values, sums, totals = zip(*each(measure, range(min(PARTIAL_SUMS, len(blocks)))), strict=True)
        return sum(values), self._centre(reduce(np.add, sums), reduce(np.add, totals))

    def _blocks(self, n_outputs: int) -> list[slice]:
        n_rows, n_features = self.X.shape
        if sparse.issparse(self.X):  # A block's scores may be as large as the gradient that it adds to.
            return parts(n_rows, n_outputs, max(n_features * n_outputs, 1 << 20))
        return parts(n_rows, n_features + n_outputs)

    def _centre(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return np.vstack([sums - np.outer(self.mean, total), self.constant * total])
