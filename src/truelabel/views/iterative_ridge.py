"""Ridge regression on sparse or very wide features, by conjugate gradients that stop early.

SciPy's solvers take one class at a time, and cannot be stopped by the held-out error of all folds together.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np
from scipy import sparse

from truelabel.graph.elementwise import MANY_CLASSES
from truelabel.inference.labels import Targets
from truelabel.threads import each
from truelabel.views.ridge import Ridge, Solution

PENALTY = 0.3  # times the mean squared length of a row. Stopping early does most of the regularising
MAX_ITERATIONS, PATIENCE = 40, 2
MIN_GAIN = 2e-4  # in the squared error of a row, for an iteration to be worth its time
# Near-copies of a row give its label away, and the error then falls for long without changing a prediction.
ENOUGH_ITERATIONS, SMALL_ERROR = 8, 0.1  # of the labels' variance
BLOCK_CLASSES = 64  # of many classes, that are solved together
MAX_WEIGHTS, MIN_CLASS_WEIGHTS = 4_000_000, 1000  # that a fold keeps of sparse features with many classes


def fit_iteratively(X: Any, targets: Targets) -> Ridge:
    """Run conjugate gradients under a light penalty, and stop when the held-out rows gain no more.

    Many classes are solved a block at a time, for as many iterations as the first block needed.
    """
    n_classes = targets.n_classes
    penalty = PENALTY * float((X[:1000] ** 2).sum()) / min(X.shape[0], 1000) + 1e-12
    held_out = targets.folds(6 if X.shape[0] * n_classes < 100_000 else 4)
    folds = each(lambda rows: _FoldSolver(X, targets, rows, penalty), held_out)
    n_blocks = 1 if n_classes <= MANY_CLASSES else n_classes // BLOCK_CLASSES
    # Classes are numbered as they first occur, so a stride gives each block large ones and small ones.
    first, *others = blocks = [slice(start, None, n_blocks) for start in reversed(range(n_blocks))]
    n_iterations, solutions = _solve_until_no_gain(folds, first)

    kept = max(MAX_WEIGHTS // n_classes, MIN_CLASS_WEIGHTS)
    pruned = bool(others) and sparse.issparse(X) and X.shape[1] > 3 * kept

    def finish(fold: _FoldSolver, solution: Solution) -> Solution:
        return fold.pruned(*solution, kept) if pruned else solution

    def solve(task: tuple[slice, _FoldSolver]) -> Solution:
        block, fold = task
        return finish(fold, next(islice(fold.solutions(block), n_iterations - 1, None)))

    solutions = [*map(finish, folds, solutions), *each(solve, product(others, folds))]
    order = np.argsort(np.concatenate([np.arange(n_classes)[block] for block in blocks]))
    return Ridge([_join(solutions[i :: len(folds)], order) for i in range(len(folds))], penalty)


def _join(solutions: list[Solution], order: np.ndarray) -> Solution:
    """Put the solutions for each block of classes side by side, and the classes in `order`."""
    coefs, intercepts = zip(*solutions, strict=True)
    if sparse.issparse(coefs[0]):
        return sparse.hstack(coefs)[:, order].tocsr(), np.concatenate(intercepts)[order]
    return np.hstack(coefs).take(order, axis=1), np.concatenate(intercepts)[order]


class _FoldSolver:
    """The rows that one model learns from, and those that it is tried on. X is centred without being changed."""

    def __init__(self, X: Any, targets: Targets, held_out: np.ndarray, penalty: float) -> None:
        rows = targets.others(held_out)
        self.X, self.targets = X[rows].astype(np.float32, copy=False), targets.take(rows)
        self.held_X, self.held = X[held_out], targets.take(held_out)
        self.share = (self.targets.weight / self.targets.weight.sum()).astype(np.float32)
        self.mean, self.penalty = self.X.T @ self.share, np.float32(penalty)

    def solutions(self, classes: slice) -> Iterator[Solution]:
        """Yield ever closer coefficients and intercepts for some of the classes."""
        X, weight = self.X, self.targets.weight.astype(np.float32)[:, None]
        wanted = self.targets.matrix(classes=classes)
        prior = self.share @ wanted
        residual = X.T @ (weight * (wanted - prior))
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
        wanted = self.held.matrix(classes=classes)
        for coef, intercept in self.solutions(classes):
            misses = self.held_X @ coef + intercept - wanted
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


def _solve_until_no_gain(folds: list[_FoldSolver], classes: slice) -> tuple[int, list[Solution]]:
    """Return the best number of iterations, and each fold's solution after them."""
    solvers = [fold.tried(classes) for fold in folds]
    n_rows = sum(len(fold.held.y) for fold in folds)
    least_gain = MIN_GAIN * n_rows / classes.step
    variance = sum(fold.held.weight.sum() * fold.held.matrix(classes=classes).var(0).sum() for fold in folds)
    best: tuple[int, list[Solution]] = (0, [])
    lowest, waited = np.inf, 0
    for iteration in range(1, MAX_ITERATIONS + 1):
        solutions, errors = zip(*each(next, solvers), strict=True)
        waited = 0 if sum(errors) < lowest - least_gain else waited + 1
        if sum(errors) < lowest:
            best, lowest = (iteration, list(solutions)), sum(errors)
        if waited == PATIENCE or (iteration >= ENOUGH_ITERATIONS and lowest < SMALL_ERROR * variance):
            break
    return best
