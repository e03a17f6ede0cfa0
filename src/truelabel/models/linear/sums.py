"""Least squares on one-hot labels, from batches of rows."""

from typing import Self

import numpy as np
from scipy import linalg, sparse
from sklearn.linear_model import Ridge

from truelabel.models.linear.design import default_penalty, mean_and_variance
from truelabel.models.linear.rows import Rows

SMALL_SCATTER = 1_000_000  # A scatter matrix of up to this many entries is always worth forming.
BLOCK_ROWS = 4096  # Dense rows are centred in blocks, which stay in cache.


class LeastSquares:
    """Holds the rows seen so far, or their sums once those take less memory.

    Tall data thus streams in constant memory, and wide data never forms a features-by-features matrix.
    """

    def __init__(self, n_features: int, n_classes: int) -> None:
        self.batches: list[Rows] = []
        self.n_values = 0
        self.counts = np.zeros(n_classes)
        self.n_features = n_features
        self.n_summed = 0.0  # The weight of the rows in the sums.

    def add(self, rows: Rows) -> Self:
        """Take in a batch of rows. It is not copied."""
        self.batches.append(rows)
        self.n_values += rows.X.size
        self.counts += np.bincount(rows.codes, rows.weight, len(self.counts))
        if self.n_features**2 > max(self.n_values, SMALL_SCATTER):
            return self
        if not self.n_summed:
            self.class_sums = np.zeros((len(self.counts), self.n_features))
            self.scatter = np.zeros((self.n_features, self.n_features))
        while self.batches:
            rows = self.batches.pop()
            step = len(rows.codes) + 1 if sparse.issparse(rows.X) else BLOCK_ROWS
            for start in range(0, len(rows.codes), step):
                self._sum(rows.take(slice(start, start + step)))
        return self

    def solve(self, alpha: float | None, fit_intercept: bool) -> tuple[np.ndarray, np.ndarray, float]:
        """Return coefficients (n_features, n_classes), intercepts (n_classes,) and the penalty used."""
        if not self.n_summed:
            return self._solve_rows(alpha, fit_intercept)
        n_rows = self.counts.sum()
        mean, shares = self.class_sums.sum(axis=0) / n_rows, self.counts / n_rows
        moments = self.scatter / n_rows
        if not fit_intercept:
            moments += np.outer(mean, mean)
            mean, shares = 0 * mean, 0 * shares
        alpha = alpha or default_penalty(moments.diagonal(), n_rows)
        np.fill_diagonal(
            moments, moments.diagonal() * (1 + 1e-12) + alpha
        )  # Rounding must not outweigh alpha.
        centroids = self.class_sums.T / n_rows - np.outer(mean, shares)
        coefficients = linalg.cho_solve(linalg.cho_factor(moments, overwrite_a=True), centroids)
        return coefficients, shares - mean @ coefficients, alpha

    def _sum(self, rows: Rows) -> None:
        """Merge in a block's scatter about its own mean, which keeps the precision of offset features."""
        X, codes, weight = rows.X.astype(np.float64, copy=False), rows.codes, rows.weight
        n_old, n_new = self.n_summed, weight.sum()
        onehot = sparse.csc_array((weight, codes, np.arange(len(codes) + 1)), (len(self.counts), len(codes)))
        class_sums = (onehot @ X).toarray() if sparse.issparse(X) else onehot @ X
        mean = class_sums.sum(axis=0) / n_new
        if sparse.issparse(X):
            self.scatter += (X.T @ (sparse.diags_array(weight) @ X)).toarray() - n_new * np.outer(mean, mean)
        else:
            centred = X - mean
            centred *= np.sqrt(weight)[:, None]
            self.scatter += centred.T @ centred
        if n_old:
            gap = mean - self.class_sums.sum(axis=0) / n_old
            self.scatter += np.outer(gap * (n_old * n_new / (n_old + n_new)), gap)
        self.class_sums += class_sums
        self.n_summed += n_new

    def _solve_rows(self, alpha: float | None, fit_intercept: bool) -> tuple[np.ndarray, np.ndarray, float]:
        X, codes, weight = Rows.join(self.batches)
        if alpha is None:
            mean, variance = mean_and_variance(X, weight)
            alpha = default_penalty(variance if fit_intercept else variance + mean**2, weight.sum())
        ridge = Ridge(alpha * weight.sum(), fit_intercept=fit_intercept, tol=1e-5)
        ridge.fit(X, np.eye(len(self.counts))[codes], weight)
        return ridge.coef_.T, ridge.intercept_ + np.zeros(len(self.counts)), alpha
