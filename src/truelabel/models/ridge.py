"""Ridge regression on one-hot labels, with a model for each fold that has not seen the fold's rows."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, sparse

from truelabel.features.folds import fold_numbers
from truelabel.models.by_fold import score_by_fold
from truelabel.threads import each, parts

PENALTY_STEP = 3.0
SUMMED_CELLS = 1 << 22  # of the features, that are copied at once
TUNING_CELLS = 8000  # held-out rows x classes that are enough to choose the penalty
MAX_TUNING_CELLS = 2_500_000


@dataclass(frozen=True)
class Examples:
    """The labels of the training rows, with their weights and fold tickets.

    Where `soft` is given, of shape (n_rows, n_classes), ridge fits it in place of the one-hot labels.
    """

    y: np.ndarray
    weight: np.ndarray
    tickets: np.ndarray
    n_classes: int
    soft: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> "Examples":
        """Return some of the rows."""
        soft = None if self.soft is None else self.soft[rows]
        return Examples(self.y[rows], self.weight[rows], self.tickets[rows], self.n_classes, soft)

    def targets(self, rows: Any = slice(None), classes: slice = slice(None)) -> np.ndarray:
        """Return what ridge fits, for some rows and classes."""
        if self.soft is not None:
            return self.soft[rows, classes].astype(np.float32)
        return (self.y[rows, None] == np.arange(self.n_classes)[classes]).astype(np.float32)

    def squared_error(self, scores: np.ndarray, rows: Any = slice(None)) -> float:
        """Return the weighted squared error of some rows' scores, less a constant."""
        if self.soft is None:
            own = scores[np.arange(len(scores)), self.y[rows]]
        else:
            own = np.einsum("ij,ij->i", scores, self.soft[rows])
        return float(self.weight[rows] @ (np.einsum("ij,ij->i", scores, scores) - 2 * own))

    def held_out(self, n_folds: int) -> list[np.ndarray]:
        """Return the rows of each fold."""
        folds, count = fold_numbers(self.tickets, n_folds)
        return [np.flatnonzero(folds == fold) for fold in range(count)]


@dataclass(frozen=True)
class Ridge:
    """Linear scores, with `coef` of shape (n_folds, n_features, n_classes)."""

    coef: np.ndarray
    intercept: np.ndarray
    penalty: float

    def scores(self, X: Any, tickets: np.ndarray | None = None) -> np.ndarray:
        """Score each row by the model of its ticket's fold or, without tickets, by the mean of all."""
        if tickets is None:
            mean = self.averaged()
            return X @ mean.coef[0] + mean.intercept[0]
        folds = range(len(self.coef))
        return score_by_fold(
            folds, lambda fold, rows: X[rows] @ self.coef[fold] + self.intercept[fold], tickets
        )

    def averaged(self) -> "Ridge":
        """Return the mean of the folds' models, which is all that prediction needs."""
        if len(self.coef) == 1:
            return self
        return Ridge(self.coef.mean(axis=0)[None], self.intercept.mean(axis=0)[None], self.penalty)


class Sums:
    """The sums over rows that a ridge fit needs. Features are shifted by `origin` to keep them precise."""

    def __init__(self, origin: np.ndarray, n_classes: int) -> None:
        self.origin = origin.astype(np.float32)
        # The last row and column belong to a constant feature.
        self.gram = np.zeros((len(origin) + 1, len(origin) + 1), dtype=np.float32)
        self.cross = np.zeros((len(origin) + 1, n_classes), dtype=np.float32)

    def add(self, X: np.ndarray, examples: Examples, rows: np.ndarray) -> "Sums":
        """Add the given rows, whose features are X."""
        root = np.sqrt(examples.weight[rows]).astype(np.float32)
        scaled = np.ones((len(X), len(self.gram)), dtype=np.float32)
        np.subtract(X, self.origin, out=scaled[:, :-1])
        scaled *= root[:, None]
        self.gram += scaled.T @ scaled
        if examples.soft is None:
            labels = (root, examples.y[rows], np.arange(len(rows) + 1))
            self.cross += (sparse.csc_array(labels, (examples.n_classes, len(rows))) @ scaled).T
        else:
            self.cross += scaled.T @ (examples.targets(rows) * root[:, None])
        return self

    def solve(self, penalty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients and intercept under a penalty matrix."""
        system = self.gram.copy()
        system[:-1, :-1] += penalty
        # The extra diagonal outweighs the rounding in single precision, so the system stays positive.
        system[np.diag_indices(len(penalty))] *= 1 + 3e-5
        factor = linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        solution = linalg.cho_solve(factor, self.cross, check_finite=False)
        return solution[:-1], solution[-1] - self.origin @ solution[:-1]


def fit_directly(X: np.ndarray, examples: Examples, n_folds: int, shape: np.ndarray, start: float) -> Ridge:
    """Solve the normal equations, under the multiple of the matrix `shape` that is best near `start`."""
    folds, origin = examples.held_out(n_folds), X[:1000].mean(axis=0)

    def add_up(rows: np.ndarray) -> Sums:
        total = Sums(origin, examples.n_classes)
        for part in parts(len(rows), X.shape[1], SUMMED_CELLS):
            total.add(X[rows[part]], examples, rows[part])
        return total

    sums = each(add_up, folds)
    gram, cross = sum(part.gram.astype(np.float64) for part in sums), sum(part.cross for part in sums)
    for part in sums:
        part.gram, part.cross = (gram - part.gram).astype(np.float32), cross - part.cross
        part.gram[np.diag_indices(len(shape))] += 1e-6 * np.diagonal(gram)[:-1]

    @cache
    def solve(fold: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        return sums[fold].solve(np.float32(start * PENALTY_STEP**step) * shape)

    n_tuning = int(np.clip(np.ceil(len(folds) * TUNING_CELLS / (len(X) * examples.n_classes)), 1, len(folds)))
    tuning = [rows[: MAX_TUNING_CELLS // examples.n_classes] for rows in folds[:n_tuning]]
    held_out = [X[rows] for rows in tuning]

    @cache
    def error(step: int) -> float:
        fits = [solve(fold, step) for fold in range(n_tuning)]
        scores = [held @ coef + intercept for held, (coef, intercept) in zip(held_out, fits, strict=True)]
        return sum(map(examples.squared_error, scores, tuning))

    step, direction = 0, 1 if error(1) < error(0) else -1
    while abs(step) < 5 and error(step + direction) < error(step):
        step += direction
    coef, intercept = zip(*(solve(fold, step) for fold in range(len(folds))), strict=True)
    return Ridge(np.stack(coef), np.stack(intercept), start * PENALTY_STEP**step)
