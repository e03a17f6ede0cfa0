"""Least squares on a target for each label, from batches of rows."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from truelabel.models.linear.batch import Batch
from truelabel.models.linear.descent import minimise
from truelabel.models.linear.design import DesignMatrix, default_penalty
from truelabel.models.linear.margins import squared
from truelabel.threads import all_cores

SMALL_SCATTER = 1_000_000  # A scatter matrix of up to this many entries is always worth forming.
BLOCK_ROWS = 4096  # Dense rows are centred in blocks, which stay in cache.
DESCENT_WEIGHTS = 1 << 19  # Solved for at a time. L-BFGS keeps some 30 copies of them.

Solution = tuple[np.ndarray, np.ndarray, float, int]  # coef_, intercept_, alpha_ and n_iter_


@dataclass
class LeastSquares:
    """Holds the rows seen so far, or their sums once those take less memory.

    Tall data thus streams in constant memory, and wide data never forms a features-by-features matrix.
    scikit-learn's `Ridge` cannot stream, needs a target for every row and class, and takes 1.3 to 3 times
    as long on tall or sparse data.
    """

    n_features: int
    counts: np.ndarray  # The weight of each label.
    batches: list[Batch] = field(default_factory=list)  # The rows that are not in the sums yet.
    n_rows: int = 0
    n_values: int = 0
    n_summed: float = 0.0  # The weight of the rows in the sums.
    class_sums: Any = None  # Of shape (n_classes, n_features).
    scatter: Any = None  # The sum of weight * outer(x - mean, x - mean).

    def add(self, rows: Batch) -> Self:
        """Take in a batch of rows. It is not copied."""
        self.batches.append(rows)
        self.n_rows += len(rows.codes)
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

    def solve(self, targets: np.ndarray, alpha: float | None, fit_intercept: bool, max_iter: int) -> Solution:
        """Fit the rows labelled y to ``targets[y]``: exactly from sums, or by descent from the rows."""
        if not self.n_summed:
            return self._solve_rows(targets, alpha, fit_intercept, max_iter)
        n_rows = self.counts.sum()
        mean, shares = self.class_sums.sum(axis=0) / n_rows, self.counts / n_rows
        moments = self.scatter / n_rows
        if not fit_intercept:
            moments += np.outer(mean, mean)
            mean, shares = 0 * mean, 0 * shares
        alpha = alpha or default_penalty(moments.diagonal(), max(n_rows, self.n_rows))
        # W = inv(covariance + alpha I) M A. The relative term outweighs rounding in huge collinear columns,
        # where alpha alone might not.
        np.fill_diagonal(moments, moments.diagonal() * (1 + 1e-12) + alpha)
        centroids = self.class_sums.T / n_rows - np.outer(mean, shares)
        coefficients = linalg.cho_solve(linalg.cho_factor(moments, overwrite_a=True), centroids @ targets)
        return coefficients.T, shares @ targets - mean @ coefficients, alpha, 1

    def _sum(self, rows: Batch) -> None:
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
        if n_old:  # S = S_old + S_new + n_old n_new / n * outer(gap, gap), with gap between the two means.
            gap = mean - self.class_sums.sum(axis=0) / n_old
            self.scatter += np.outer(gap * (n_old * n_new / (n_old + n_new)), gap)
        self.class_sums += class_sums
        self.n_summed += n_new

    def _solve_rows(
        self, targets: np.ndarray, alpha: float | None, fit_intercept: bool, max_iter: int
    ) -> Solution:
        design = DesignMatrix(Batch.join(self.batches), fit_intercept)
        alpha = alpha or default_penalty(design.variance, design.n_rows)
        # The mean target is taken out, so that it escapes the penalty.
        level = fit_intercept * self.counts @ targets / self.counts.sum()
        # Under the squared loss, each output is a problem of its own.
        step = max(1, DESCENT_WEIGHTS // self.n_features)
        groups = np.hsplit(targets - level, range(step, len(level), step))
        with all_cores():
            found, steps = zip(
                *(minimise(design, squared, each, alpha, max_iter) for each in groups), strict=True
            )
        coefficients, intercepts = design.split(np.hstack(found))
        return coefficients.T, intercepts + level, alpha, max(steps)
