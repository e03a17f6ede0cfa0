"""The kernel view: Nystroem ridge with a Matern kernel, in a metric that is learned from the labels.

A small first fit shows which directions matter: the metric is the mean outer product of its gradients, as in
the recursive feature machines of Radhakrishnan et al. Each fold learns its own, so that no held-out label
shapes the model that scores it.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from truelabel.features.table import Features
from truelabel.models.by_fold import score_by_fold
from truelabel.models.kernel import Kernel, fit_pilot, project
from truelabel.models.ridge import PENALTY_STEP, Examples, Sums
from truelabel.noise.head_basis import Kind
from truelabel.threads import each

GRADIENT_ROWS, GRADIENT_CLASSES = 400, 32
MAX_ROTATED = 128  # columns; past this, the metric only rescales them
PENALTY_STEPS = (-2, -1, 0)  # from the pilot's penalty: a better kernel wants less


@dataclass(frozen=True)
class KernelFit:
    """One fold's model."""

    kernel: Kernel
    coef: np.ndarray
    intercept: np.ndarray

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Score some rows."""
        blocks = [self.kernel(X[part]) @ self.coef for part in self.kernel.blocks(len(X))]
        return np.concatenate(blocks) + self.intercept


@dataclass(frozen=True)
class KernelView:
    """A kernel model for each fold, on the dense features."""

    kind: ClassVar[Kind] = "linear"

    fits: list[KernelFit]

    @classmethod
    def fit(cls, features: Features, examples: Examples) -> tuple["KernelView", np.ndarray]:
        """Return the view, and the training rows' out-of-sample scores. The rows must be in random order."""
        X = features.dense
        folds = examples.held_out(12 if len(X) < 1200 else 6 if len(X) < 8000 else 4)
        pilot, ridge, n_centres = fit_pilot(X, examples, len(folds))
        penalties = ridge.penalty * PENALTY_STEP ** np.array(PENALTY_STEPS, dtype=np.float32)

        def fit_fold(fold: int) -> tuple[list[KernelFit], list[np.ndarray]]:
            # Rolled, so that each fold takes other rows as its centres.
            rows = np.roll(np.delete(np.arange(len(X)), folds[fold]), -fold * n_centres)
            coef = ridge.coef[fold] if len(ridge.coef) == len(folds) else np.zeros_like(ridge.coef[0])
            centres = X[rows[:n_centres]]
            kernel = Kernel.around(centres, _learn_metric(pilot, coef, X))
            smoothness = kernel.smoothness(centres)
            sums = Sums(smoothness.mean(axis=0), examples.n_classes)
            for part in kernel.blocks(len(rows)):
                sums.add(kernel(X[rows[part]]), examples, rows[part])
            fits = [KernelFit(kernel, *sums.solve(penalty * smoothness)) for penalty in penalties]
            return fits, _score_together(fits, X[folds[fold]])

        results = each(fit_fold, range(len(folds)))
        order = np.argsort(np.concatenate(folds))
        scores = [np.concatenate([held[i] for _, held in results])[order] for i in range(len(penalties))]
        best = int(np.argmin([examples.squared_error(candidate) for candidate in scores]))
        return cls([fits[best] for fits, _ in results]), scores[best]

    def scores(self, features: Features, tickets: np.ndarray | None = None) -> np.ndarray:
        """Score each row by the model of its ticket's fold or, without tickets, by the mean of all."""
        return score_by_fold(self.fits, lambda fit, rows: fit.scores(features.dense[rows]), tickets)


def _score_together(fits: list[KernelFit], X: np.ndarray) -> list[np.ndarray]:
    """Return the scores of several fits that share a kernel, which is worked out once."""
    coef, intercept = np.hstack([fit.coef for fit in fits]), np.hstack([fit.intercept for fit in fits])
    return np.split(KernelFit(fits[0].kernel, coef, intercept).scores(X), len(fits), axis=1)


def _learn_metric(pilot: Kernel, coef: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Return the square root of the mean outer product of the pilot model's gradients."""
    n_rows, n_columns = X.shape
    points = X[-GRADIENT_ROWS:]
    slope, mapped = np.exp(-pilot.distances(points)), project(points, pilot.metric)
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
