"""Ridge regression on sparse or very wide features, by conjugate gradients that stop early."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np
from scipy import sparse

from truelabel.models.by_fold import score_by_fold
from truelabel.models.ridge import Examples, Ridge
from truelabel.noise.head_basis import MANY_CLASSES
from truelabel.threads import each

MAX_ITERATIONS = 40
MIN_GAIN = 2e-4  # in the squared error of a row, for an iteration to be worth its time
# Near-copies of a row give its label away, and the error then falls for long without changing a prediction.
ENOUGH_ITERATIONS, SMALL_ERROR = 8, 0.1  # of the labels' variance
BLOCK_CLASSES = 64  # of many classes, that are solved together
MAX_WEIGHTS, MIN_CLASS_WEIGHTS = 4_000_000, 1000  # that a fold keeps of sparse features with many classes

Solution = tuple[Any, np.ndarray]


@dataclass(frozen=True)
class PrunedRidge:
    """Linear scores with few weights: for each fold, a CSR matrix of shape (n_features, n_classes) in pieces."""

    weights: list[np.ndarray]
    classes: list[np.ndarray]
    starts: list[np.ndarray]
    intercept: np.ndarray

    @classmethod
    def of(cls, coefs: Sequence[Any], intercept: np.ndarray) -> "PrunedRidge":
        """Take each fold's CSR matrix."""
        return cls([c.data for c in coefs], [c.indices for c in coefs], [c.indptr for c in coefs], intercept)

    @cached_property
    def coef(self) -> list[Any]:
        """Each fold's matrix."""
        shape = len(self.starts[0]) - 1, self.intercept.shape[1]
        return [
            sparse.csr_array(csr, shape) for csr in zip(self.weights, self.classes, self.starts, strict=True)
        ]

    def scores(self, X: Any, tickets: np.ndarray | None = None) -> np.ndarray:
        """Score each row by the model of its ticket's fold or, without tickets, by the mean of all."""

        def score(fold: int, rows: Any) -> np.ndarray:
            return (X[rows] @ self.coef[fold]).toarray() + self.intercept[fold]

        return score_by_fold(range(len(self.coef)), score, tickets)

    def averaged(self) -> "PrunedRidge":
        """Return the mean of the folds' models, which is all that prediction needs."""
        return self.of([sum(self.coef[1:], self.coef[0]) / len(self.coef)], self.intercept.mean(axis=0)[None])


def fit_iteratively(X: Any, examples: Examples) -> Ridge | PrunedRidge:
    """Run conjugate gradients under a light penalty, and stop when the held-out rows gain no more.

    Many classes are solved a block at a time, for as many iterations as the first block needed.
    """
    n_classes = examples.n_classes
    penalty = 0.3 * float((X[:1000] ** 2).sum()) / min(X.shape[0], 1000) + 1e-12
    held_out = examples.held_out(6 if X.shape[0] * n_classes < 100_000 else 4)
    folds = each(lambda rows: _Fold(X, examples, rows, penalty), held_out)
    n_blocks = 1 if n_classes <= MANY_CLASSES else n_classes // BLOCK_CLASSES
    # Classes are numbered as they first occur, so a stride gives each block large ones and small ones.
    first, *others = blocks = [slice(start, None, n_blocks) for start in reversed(range(n_blocks))]
    n_iterations, solutions = _solve_until_no_gain(folds, first)

    kept = max(MAX_WEIGHTS // n_classes, MIN_CLASS_WEIGHTS)
    pruned = bool(others) and sparse.issparse(X) and X.shape[1] > 3 * kept

    def finish(fold: _Fold, solution: Solution) -> Solution:
        return fold.pruned(*solution, kept) if pruned else solution

    def solve(task: tuple[slice, _Fold]) -> Solution:
        block, fold = task
        return finish(fold, next(islice(fold.solutions(block), n_iterations - 1, None)))

    solutions = [*map(finish, folds, solutions), *each(solve, product(others, folds))]
    order = np.argsort(np.concatenate([np.arange(n_classes)[block] for block in blocks]))
    coefs, intercepts = zip(
        *(_join(solutions[i :: len(folds)], order) for i in range(len(folds))), strict=True
    )
    if pruned:
        return PrunedRidge.of(coefs, np.stack(intercepts))
    return Ridge(np.stack(coefs), np.stack(intercepts), penalty)


def _join(solutions: list[Solution], order: np.ndarray) -> Solution:
    """Put the solutions for each block of classes side by side, and the classes in `order`."""
    coefs, intercepts = zip(*solutions, strict=True)
    if sparse.issparse(coefs[0]):
        return sparse.hstack(coefs)[:, order].tocsr(), np.concatenate(intercepts)[order]
    return np.hstack(coefs).take(order, axis=1), np.concatenate(intercepts)[order]


class _Fold:
    """The rows that one model learns from, and those that it is tried on. X is centred without being changed."""

    def __init__(self, X: Any, examples: Examples, held_out: np.ndarray, penalty: float) -> None:
        rows = np.setdiff1d(np.arange(X.shape[0]), held_out, assume_unique=True)
        self.X, self.examples = X[rows].astype(np.float32, copy=False), examples.take(rows)
        self.held_X, self.held = X[held_out], examples.take(held_out)
        self.share = (self.examples.weight / self.examples.weight.sum()).astype(np.float32)
        self.mean, self.penalty = self.X.T @ self.share, np.float32(penalty)

    def solutions(self, classes: slice) -> Iterator[Solution]:
        """Yield ever closer coefficients and intercepts for some of the classes."""
        X, weight = self.X, self.examples.weight.astype(np.float32)[:, None]
        targets = self.examples.targets(classes=classes)
        prior = self.share @ targets
        residual = X.T @ (weight * (targets - prior))
        coef, direction = np.zeros_like(residual), residual.copy()
        size = np.einsum("ij,ij->j", residual, residual)
        while True:
            bent = X.T @ (weight * (X @ direction - self.mean @ direction))
            bent += self.penalty * direction
            step = size / (np.einsum("ij,ij->j", direction, bent) + 1e-30)
            coef = coef + step * direction
            yield coef, prior - self.mean @ coef
            residual -= step * bent
            size, before = np.einsum("ij,ij->j", residual, residual), size
            direction *= size / (before + 1e-30)
            direction += residual

    def tried(self, classes: slice) -> Iterator[tuple[Solution, float]]:
        """Yield the `solutions`, each with its squared error on the held-out rows."""
        targets = self.held.targets(classes=classes)
        for coef, intercept in self.solutions(classes):
            misses = self.held_X @ coef + intercept - targets
            yield (coef, intercept), float(self.held.weight @ np.einsum("ij,ij->i", misses, misses))

    def pruned(self, coef: np.ndarray, intercept: np.ndarray, kept: int) -> Solution:
        """Keep for each class the weights that move its scores most, and its mean score."""
        features = np.argpartition(np.abs(coef.T, order="C") * self._sizes, -kept)[:, -kept:].astype(np.int32)
        weights = np.take_along_axis(coef.T, features, axis=1)
        starts = np.arange(0, weights.size + 1, kept, dtype=np.int32)
        few = sparse.csc_array((weights.ravel(), features.ravel(), starts), coef.shape)
        return few, intercept + self.mean @ coef - self.mean @ few

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.sqrt((self.X**2).T @ self.share)


def _solve_until_no_gain(folds: list[_Fold], classes: slice) -> tuple[int, list[Solution]]:
    """Return the best number of iterations, and each fold's solution after them."""
    solvers = [fold.tried(classes) for fold in folds]
    n_rows = sum(len(fold.held.y) for fold in folds)
    least_gain = MIN_GAIN * n_rows / classes.step
    variance = sum(fold.held.weight.sum() * fold.held.targets(classes=classes).var(0).sum() for fold in folds)
    best: tuple[int, list[Solution]] = (0, [])
    lowest, waited = np.inf, 0
    for iteration in range(1, MAX_ITERATIONS + 1):
        solutions, errors = zip(*each(next, solvers), strict=True)
        waited = 0 if sum(errors) < lowest - least_gain else waited + 1
        if sum(errors) < lowest:
            best, lowest = (iteration, list(solutions)), sum(errors)
        if waited == 2 or (iteration >= ENOUGH_ITERATIONS and lowest < SMALL_ERROR * variance):
            break
    return best
