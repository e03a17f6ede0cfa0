"""The kernel view: Nystroem ridge with a Matern kernel, in a metric that is learned from the labels.

A small first fit shows which directions matter: the metric is the mean outer product of its gradients, as in
the recursive feature machines of Radhakrishnan et al. Each fold learns its own, so that no held-out label
shapes the model that scores it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from truelabel.features.table import Features
from truelabel.models.by_fold import score_by_fold
from truelabel.models.ridge import PENALTY_STEP, Examples, Ridge, Sums, fit_directly
from truelabel.noise.head_basis import Kind
from truelabel.threads import each, parts

PILOT_CENTRES, PILOT_ROWS = 200, 6000
MIN_CENTRES, MAX_CENTRES = 150, 2000
GRADIENT_ROWS, GRADIENT_CLASSES = 400, 32
MAX_ROTATED = 128  # columns; past this, the metric only rescales them
BLOCK_CELLS = 1 << 19
PENALTY_STEPS = (-2, -1, 0)  # from the pilot's penalty: a better kernel wants less


@dataclass(frozen=True)
class Kernel:
    """The similarity of rows to some centres, after a linear map (a matrix, or a factor for each column)."""

    metric: np.ndarray
    centres: np.ndarray

    @classmethod
    def around(cls, X: np.ndarray, metric: np.ndarray) -> "Kernel":
        """Centre a kernel on the rows of X, with a width set by the typical distance between them."""
        some = cls(metric, _project(X[:200], metric))
        distances = some.distances(X[:200])
        distances = distances[distances > 0.01 * distances.max()]
        scale = np.float32(np.sqrt(3) / np.median(distances) if len(distances) else 1)
        return cls(metric * scale, _project(X, metric * scale))

    @cached_property
    def _right(self) -> np.ndarray:
        return np.vstack([-2 * self.centres.T, *_square_and_one(self.centres)[::-1]])

    def distances(self, X: np.ndarray) -> np.ndarray:
        """Return the distance of each row from each centre."""
        mapped = _project(X, self.metric)
        squares = np.column_stack([mapped, *_square_and_one(mapped)]) @ self._right
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return ``(1 + r) exp(-r)`` of the distances."""
        distances = self.distances(X)
        similarity = np.exp(distances)
        distances += 1
        return np.divide(distances, similarity, out=similarity)


@dataclass(frozen=True)
class KernelFit:
    """One fold's model."""

    kernel: Kernel
    coef: np.ndarray
    intercept: np.ndarray

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Score some rows."""
        with np.errstate(over="ignore"):
            blocks = [self.kernel(X[part]) @ self.coef for part in parts(len(X), len(self.coef), BLOCK_CELLS)]
        return np.concatenate(blocks) + self.intercept


@dataclass(frozen=True)
class KernelView:
    """A kernel model for each fold, on the field `block` of the features."""

    kind: ClassVar[Kind] = "linear"

    block: str
    fits: list[KernelFit]

    @classmethod
    def fit(cls, block: str, features: Features, examples: Examples) -> tuple["KernelView", np.ndarray]:
        """Return the view, and the training rows' out-of-sample scores. The rows must be in random order."""
        X, n_classes = getattr(features, block), examples.n_classes
        folds = examples.held_out(12 if len(X) < 1200 else 6 if len(X) < 8000 else 4)
        pilot, ridge, gain = _fit_pilot(X[:PILOT_ROWS], examples.take(slice(PILOT_ROWS)), len(folds))
        n_centres = int(min(MIN_CENTRES + 3300 * gain**0.6 * (len(X) / 3000) ** 0.3, MAX_CENTRES))
        penalties = ridge.penalty * PENALTY_STEP ** np.array(PENALTY_STEPS, dtype=np.float32)

        @np.errstate(over="ignore")
        def fit_fold(fold: int) -> tuple[list[KernelFit], list[np.ndarray]]:
            rows = np.roll(np.flatnonzero(examples.tickets % len(folds) != fold), -fold * n_centres)
            coef = ridge.coef[fold] if len(ridge.coef) == len(folds) else np.zeros_like(ridge.coef[0])
            centres = X[rows[:n_centres]]
            kernel = Kernel.around(centres, _learn_metric(pilot, coef, X))
            smoothness = _smoothness(kernel, centres)
            sums = Sums(smoothness.mean(axis=0), n_classes)
            for part in parts(len(rows), len(centres), BLOCK_CELLS):
                sums.add(kernel(X[rows[part]]), examples, rows[part])
            fits = [KernelFit(kernel, *sums.solve(penalty * smoothness)) for penalty in penalties]
            together = KernelFit(
                kernel, np.hstack([f.coef for f in fits]), np.hstack([f.intercept for f in fits])
            )
            return fits, np.split(together.scores(X[folds[fold]]), len(fits), axis=1)

        results = each(fit_fold, range(len(folds)))
        order = np.argsort(np.concatenate(folds))
        scores = [np.concatenate([held[i] for _, held in results])[order] for i in range(len(penalties))]
        best = int(np.argmin([examples.squared_error(candidate) for candidate in scores]))
        return cls(block, [fits[best] for fits, _ in results]), scores[best]

    def scores(self, features: Features, tickets: np.ndarray | None = None) -> np.ndarray:
        """Score each row by the model of its ticket's fold or, without tickets, by the mean of all."""
        X = getattr(features, self.block)
        return score_by_fold(self.fits, lambda fit, rows: fit.scores(X[rows]), tickets)


@np.errstate(over="ignore")
def _fit_pilot(X: np.ndarray, examples: Examples, n_folds: int) -> tuple[Kernel, Ridge, float]:
    """Fit a small kernel model. Return with it what its second half of centres gained, in squared error a row.

    Where that is little, more centres would only cost time.
    """
    kernel = Kernel.around(X[:PILOT_CENTRES], np.ones(X.shape[1], dtype=np.float32))
    similarity, shape = kernel(X), _smoothness(kernel, X[:PILOT_CENTRES])

    def fit(size: int, start: float) -> tuple[Ridge, float]:
        ridge = fit_directly(similarity[:, :size], examples, n_folds, shape[:size, :size], start)
        return ridge, examples.squared_error(ridge.scores(similarity[:, :size], examples.tickets))

    ridge, error = fit(len(shape), 1.0)
    _, half_error = fit((len(shape) + 1) // 2, ridge.penalty)
    return kernel, ridge, max(half_error - error, 0) / examples.weight.sum()


def _project(X: np.ndarray, metric: np.ndarray) -> np.ndarray:
    return X * metric if metric.ndim == 1 else X @ metric


def _square_and_one(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.einsum("ij,ij->i", rows, rows), np.ones(len(rows), dtype=np.float32)


def _smoothness(kernel: Kernel, centres: np.ndarray) -> np.ndarray:
    """Return the matrix of the kernel's own norm, kept positive where centres coincide."""
    return kernel(centres) + 1e-3 * np.eye(len(centres), dtype=np.float32)


def _learn_metric(pilot: Kernel, coef: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Return the square root of the mean outer product of the pilot model's gradients."""
    n_rows, n_columns = X.shape
    points = X[-GRADIENT_ROWS:]
    slope, mapped = np.exp(-pilot.distances(points)), _project(points, pilot.metric)
    gradients = np.concatenate(
        [
            slope @ (c[:, None] * pilot.centres) - (slope @ c)[:, None] * mapped
            for c in coef.T[:GRADIENT_CLASSES]
        ]
    )
    if not gradients.any():
        return np.ones(n_columns, dtype=np.float32)
    gradients /= np.abs(gradients).max()
    if n_columns > MAX_ROTATED:
        return np.sqrt(np.mean(gradients**2, axis=0))
    outer = gradients.T @ gradients / len(gradients)
    trust = n_rows / (n_rows + n_columns**2)  # few rows can support little more than the diagonal
    sizes, directions = np.linalg.eigh(trust * outer + (1 - trust) * np.diag(outer.diagonal()))
    return (directions * np.sqrt(np.maximum(sizes, 0))).astype(np.float32)
