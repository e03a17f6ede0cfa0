"""Ridge regression on one-hot labels, with a model for each fold that has not seen the fold's rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, sparse

from truelabel.features.folds import fold_numbers
from truelabel.threads import each

MAX_DIRECT_COLUMNS = 1024
PENALTY_STEP = 3.0
TUNING_CELLS = 8000  # held-out rows x classes that are enough to choose the penalty
MAX_ITERATIONS = 40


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

    def targets(self, rows: np.ndarray) -> np.ndarray:
        """Return what ridge fits for some rows."""
        found = self.y[rows, None] == np.arange(self.n_classes) if self.soft is None else self.soft[rows]
        return found.astype(np.float32)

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
        scores = np.empty((X.shape[0], self.coef.shape[2]), dtype=np.float32)
        for fold, (coef, intercept) in enumerate(zip(self.coef, self.intercept, strict=True)):
            rows = np.flatnonzero(tickets % len(self.coef) == fold)
            scores[rows] = X[rows] @ coef + intercept
        return scores

    def averaged(self) -> "Ridge":
        """Return the mean of the folds' models, which is all that prediction needs."""
        if len(self.coef) == 1:
            return self
        return Ridge(self.coef.mean(axis=0)[None], self.intercept.mean(axis=0)[None], self.penalty)


def fit_ridge(X: Any, examples: Examples) -> Ridge:
    """Fit a model for each fold to dense or sparse X, regularised as the held-out rows prefer."""
    if sparse.issparse(X) or X.shape[1] > MAX_DIRECT_COLUMNS:
        return _fit_iteratively(X, examples)
    scale = float(X[:1000].var(axis=0).mean()) or 1.0
    return fit_directly(X, examples, 12 if len(X) < 5000 else 4, np.eye(X.shape[1], dtype="f4"), 30 * scale)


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
    sums = each(lambda rows: Sums(origin, examples.n_classes).add(X[rows], examples, rows), folds)
    gram, cross = sum(part.gram.astype(np.float64) for part in sums), sum(part.cross for part in sums)
    for part in sums:
        part.gram, part.cross = (gram - part.gram).astype(np.float32), cross - part.cross
        part.gram[np.diag_indices(len(shape))] += 1e-6 * np.diagonal(gram)[:-1]

    @cache
    def solve(fold: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        return sums[fold].solve(np.float32(start * PENALTY_STEP**step) * shape)

    n_tuning = int(np.clip(np.ceil(len(folds) * TUNING_CELLS / (len(X) * examples.n_classes)), 1, len(folds)))
    tuning = [(fold, X[folds[fold]]) for fold in range(n_tuning)]

    @cache
    def error(step: int) -> float:
        scores = [(fold, held @ solve(fold, step)[0] + solve(fold, step)[1]) for fold, held in tuning]
        return sum(examples.squared_error(score, folds[fold]) for fold, score in scores)

    step, direction = 0, 1 if error(1) < error(0) else -1
    while abs(step) < 5 and error(step + direction) < error(step):
        step += direction
    coef, intercept = zip(*(solve(fold, step) for fold in range(len(folds))), strict=True)
    return Ridge(np.stack(coef), np.stack(intercept), start * PENALTY_STEP**step)


def _fit_iteratively(X: Any, examples: Examples) -> Ridge:
    """Run conjugate gradients under a light penalty, and stop when the held-out rows gain no more."""
    folds = examples.held_out(6 if X.shape[0] * examples.n_classes < 100_000 else 4)
    penalty = 0.3 * float((X[:1000] ** 2).sum()) / min(X.shape[0], 1000) + 1e-12
    solvers = [(_conjugate_gradients(X, examples, rows, penalty), X[rows], rows) for rows in folds]

    def advance(solver: tuple[Iterator, Any, np.ndarray]) -> tuple[np.ndarray, np.ndarray, float]:
        steps, held, rows = solver
        coef, intercept = next(steps)
        return coef, intercept, examples.squared_error(held @ coef + intercept, rows)

    best, lowest, waited = [], np.inf, 0
    for _ in range(MAX_ITERATIONS):
        found = each(advance, solvers)
        error = sum(fit[2] for fit in found)
        waited = 0 if error < lowest - 2e-4 * X.shape[0] else waited + 1
        if error < lowest:
            best, lowest = found, error
        if waited == 2:
            break
    return Ridge(np.stack([fit[0] for fit in best]), np.stack([fit[1] for fit in best]), penalty)


def _conjugate_gradients(
    X: Any, examples: Examples, held_out: np.ndarray, penalty: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield ever closer ridge solutions for the rows not held out. X is centred without being changed."""
    rows = np.setdiff1d(np.arange(X.shape[0]), held_out, assume_unique=True)
    X, weight, targets = X[rows].astype(np.float32, copy=False), examples.weight[rows], examples.targets(rows)
    share = (weight / weight.sum()).astype(np.float32)
    weight, mean, prior = weight.astype(np.float32)[:, None], X.T @ share, share @ targets
    residual = X.T @ (weight * (targets - prior))
    coef, direction = np.zeros_like(residual), residual.copy()
    size = np.einsum("ij,ij->j", residual, residual)
    while True:
        product = X.T @ (weight * (X @ direction - mean @ direction))
        product += np.float32(penalty) * direction
        step = size / (np.einsum("ij,ij->j", direction, product) + 1e-30)
        coef = coef + step * direction
        yield coef, prior - mean @ coef
        residual -= step * product
        size, before = np.einsum("ij,ij->j", residual, residual), size
        direction *= size / (before + 1e-30)
        direction += residual
