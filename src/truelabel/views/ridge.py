"""Ridge regression on one-hot labels, for all folds at once: each fold's sums are those of all rows less its own."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, sparse

from truelabel.graph.elementwise import mean
from truelabel.graph.node import INPUT, Node
from truelabel.inference.labels import Targets
from truelabel.inference.scores import Scorer
from truelabel.threads import each, parts

PENALTY_STEP, MAX_STEPS = 3.0, 5  # of the search for the penalty
SUMMED_CELLS = 1 << 22  # of the features, that are copied at once
TUNING_CELLS = 8000  # held-out rows x classes that are enough to choose the penalty
MAX_TUNING_CELLS = 2_500_000

Solution = tuple[Any, np.ndarray]  # weights of shape (n_features, n_classes), dense or CSR, and a bias


@dataclass(frozen=True)
class Ridge:
    """A linear model for each fold, and their penalty."""

    folds: list[Solution]
    penalty: float

    def scorer(self, features: Node) -> Scorer:
        """Return the models as graphs. New rows need only their mean, which is one linear model."""
        solutions = [*self.folds, [mean(*arrays) for arrays in zip(*self.folds, strict=True)]]
        *folds, whole = (features.then("affine", weights=weights, bias=bias) for weights, bias in solutions)
        return Scorer("linear", folds, whole)

    def out_of_fold(self, X: Any, targets: Targets) -> np.ndarray:
        """Score the rows that it was fitted to, each by the model that held it out."""
        return self.scorer(INPUT).out_of_fold({INPUT: X}, targets.keys)


class Sums:
    """The sums over rows that a ridge fit needs. Features are shifted by `origin` to keep them precise."""

    def __init__(self, origin: np.ndarray, n_classes: int) -> None:
        self.origin = origin.astype(np.float32)
        # The last row and column belong to a constant feature.
        self.gram = np.zeros((len(origin) + 1, len(origin) + 1), dtype=np.float32)
        self.cross = np.zeros((len(origin) + 1, n_classes), dtype=np.float32)

    def add(self, X: np.ndarray, targets: Targets, rows: np.ndarray) -> "Sums":
        """Add the given rows, whose features are X."""
        root = np.sqrt(targets.weight[rows]).astype(np.float32)
        scaled = np.ones((len(X), len(self.gram)), dtype=np.float32)
        np.subtract(X, self.origin, out=scaled[:, :-1])
        scaled *= root[:, None]
        self.gram += scaled.T @ scaled
        if targets.soft is None:
            labels = (root, targets.y[rows], np.arange(len(rows) + 1))
            self.cross += (sparse.csc_array(labels, (targets.n_classes, len(rows))) @ scaled).T
        else:
            self.cross += scaled.T @ (targets.matrix(rows) * root[:, None])
        return self

    def solve(self, penalty: np.ndarray, jitter: float = 3e-5) -> Solution:
        """Return the coefficients and intercept under a penalty matrix."""
        system = self.gram.copy()
        system[:-1, :-1] += penalty
        # The extra diagonal must outweigh the rounding in single precision, which adds up over copies of a row.
        system[np.diag_indices(len(penalty))] *= 1 + jitter
        try:
            factor = linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        except linalg.LinAlgError:
            if jitter > 1:
                raise
            return self.solve(penalty, 10 * jitter)
        solution = linalg.cho_solve(factor, self.cross, check_finite=False)
        return solution[:-1], solution[-1] - self.origin @ solution[:-1]


def fit_directly(X: np.ndarray, targets: Targets, n_folds: int, shape: np.ndarray, start: float) -> Ridge:
    """Solve the normal equations, under the multiple of the matrix `shape` that is best near `start`."""
    folds, origin = targets.folds(n_folds), X[:1000].mean(axis=0)

    def add_up(rows: np.ndarray) -> Sums:
        total = Sums(origin, targets.n_classes)
        for part in parts(len(rows), X.shape[1], SUMMED_CELLS):
            total.add(X[rows[part]], targets, rows[part])
        return total

    sums = each(add_up, folds)
    gram, cross = sum(part.gram.astype(np.float64) for part in sums), sum(part.cross for part in sums)
    for part in sums:
        part.gram, part.cross = (gram - part.gram).astype(np.float32), cross - part.cross
        part.gram[np.diag_indices(len(shape))] += 1e-6 * np.diagonal(gram)[:-1]

    @cache
    def solve(fold: int, step: int) -> Solution:
        return sums[fold].solve(np.float32(start * PENALTY_STEP**step) * shape)

    n_tuning = int(np.clip(np.ceil(len(folds) * TUNING_CELLS / (len(X) * targets.n_classes)), 1, len(folds)))
    tuning = [rows[: MAX_TUNING_CELLS // targets.n_classes] for rows in folds[:n_tuning]]
    held_out = [X[rows] for rows in tuning]

    @cache
    def error(step: int) -> float:
        fits = [solve(fold, step) for fold in range(n_tuning)]
        scores = [held @ coef + intercept for held, (coef, intercept) in zip(held_out, fits, strict=True)]
        return sum(map(targets.squared_error, scores, tuning))

    step, direction = 0, 1 if error(1) < error(0) else -1
    while abs(step) < MAX_STEPS and error(step + direction) < error(step):
        step += direction
    return Ridge([solve(fold, step) for fold in range(len(folds))], start * PENALTY_STEP**step)
