"""The kernel views: Nystroem ridge regression with a Matern kernel around some of the training rows.

A small first fit, the pilot, sets the number of centres. For a table it also sets the metric, which is the mean outer
product of the pilot's gradients, as in recursive feature machines (Radhakrishnan et al., 2024). Each fold learns its
own, so that no held-out label shapes the model that scores it.
"""

from dataclasses import replace

import numpy as np

from truelabel.features.blocks import Features
from truelabel.graph.learners import Matern, project
from truelabel.graph.node import Node
from truelabel.inference.belief import Belief
from truelabel.inference.labels import Targets
from truelabel.inference.scores import Scorer, Scores
from truelabel.threads import each
from truelabel.views.ridge import PENALTY_STEP, Ridge, Solution, Sums, fit_directly

PILOT_CENTRES, PILOT_ROWS = 200, 6000
# Centres: MIN_CENTRES + CENTRES_A_GAIN * gain^GAIN_POWER * (rows / USUAL_ROWS)^ROWS_POWER, up to MAX_CENTRES. The gain
# is what the second half of the pilot's centres took off the squared error of a row.
MIN_CENTRES, MAX_CENTRES = 150, 2000
CENTRES_A_GAIN, GAIN_POWER, USUAL_ROWS, ROWS_POWER = 3300, 0.6, 3000, 0.3
WIDTH_ROWS = 200  # whose median distance is a kernel's length scale
GRADIENT_ROWS, GRADIENT_CLASSES = 400, 32
MAX_ROTATED = 128  # columns; past this, the metric only rescales them
PENALTY_STEPS = (-2, -1, 0)  # from the pilot's penalty: a better kernel wants less
MAX_SCORES = (
    10_000_000  # rows x classes that a table's kernel learns from: it holds their scores for each penalty
)
MAX_SIMILARITIES = 100_000_000  # rows x centres that an embedding's kernel holds


class TableKernelView:
    """A kernel for each fold, on the dense features."""

    def cross_fit(
        self, features: Features, targets: Targets, belief: Belief, scores: Scores
    ) -> dict[str, Scorer]:
        """Fit each fold under a few penalties, and keep the one that is best over all folds."""
        some = slice(MAX_SCORES // targets.n_classes)
        X, targets = features["dense"][some], targets.take(some)
        folds = targets.folds(12 if len(X) < 1200 else 6 if len(X) < 8000 else 4)
        pilot, ridge, n_centres = _fit_pilot(X, targets, len(folds))
        penalties = ridge.penalty * PENALTY_STEP ** np.array(PENALTY_STEPS, dtype=np.float32)

        def fit_fold(fold: int) -> tuple[Matern, list[Solution], list[np.ndarray]]:
            rows = np.roll(
                targets.others(folds[fold]), -fold * n_centres
            )  # so that each fold has other centres
            coef = (
                ridge.folds[fold][0] if len(ridge.folds) == len(folds) else np.zeros_like(ridge.folds[0][0])
            )
            kernel, norm = kernel_around(X[rows[:n_centres]], _learn_metric(pilot, coef, X))
            sums = Sums(norm.mean(axis=0), targets.n_classes)
            for part in kernel.blocks(len(rows)):
                sums.add(kernel.similarity(X[rows[part]]), targets, rows[part])
            solutions = [sums.solve(penalty * norm) for penalty in penalties]
            together = Matern(kernel.metric, kernel.centres, *map(np.hstack, zip(*solutions, strict=True)))
            return kernel, solutions, np.split(together(X[folds[fold]]), len(penalties), axis=1)

        fits, order = each(fit_fold, range(len(folds))), np.argsort(np.concatenate(folds))
        held_out = [np.concatenate([found[i] for _, _, found in fits])[order] for i in range(len(penalties))]
        best = int(np.argmin(list(map(targets.squared_error, held_out))))
        graphs = [
            matern_node(features.nodes["dense"], kernel, weights=solutions[best][0], bias=solutions[best][1])
            for kernel, solutions, _ in fits
        ]
        complete = len(X) == len(features["dense"])
        return {"kernel on dense": Scorer("linear", graphs, training=held_out[best] if complete else None)}


class EmbeddingKernelView:
    """One kernel for all folds, since an embedding's metric is its encoder's."""

    def cross_fit(
        self, features: Features, targets: Targets, belief: Belief, scores: Scores
    ) -> dict[str, Scorer]:
        """Fit ridge to the rows' similarities to the centres."""
        X = features["embedding"]
        n_folds = 12 if len(X) < 5000 else 6
        _, pilot, n_centres = _fit_pilot(X, targets, n_folds)
        kernel, norm = kernel_around(X[: min(n_centres, MAX_SIMILARITIES // len(X))])
        similarity = np.empty((len(X), len(norm)), dtype=np.float32)
        each(lambda part: np.copyto(similarity[part], kernel.similarity(X[part])), kernel.blocks(len(X)))
        ridge = fit_directly(similarity, targets, n_folds, norm, pilot.penalty)
        scorer = ridge.scorer(matern_node(features.nodes["embedding"], kernel))
        return {"kernel on embedding": replace(scorer, training=ridge.out_of_fold(similarity, targets))}


def kernel_around(centres: np.ndarray, metric: np.ndarray | None = None) -> tuple[Matern, np.ndarray]:
    """Return a kernel whose length scale is the median distance of its centres, and the matrix of its own norm."""
    metric = np.ones(centres.shape[1], dtype=np.float32) if metric is None else metric
    distances = Matern(metric, project(centres[:WIDTH_ROWS], metric)).distances(centres[:WIDTH_ROWS])
    distances = distances[distances > 0.01 * distances.max()]  # not those of a row from itself
    metric = metric * np.float32(np.sqrt(3) / np.median(distances) if len(distances) else 1)
    kernel = Matern(metric, project(centres, metric))
    jitter = 1e-3 * np.eye(len(centres), dtype=np.float32)  # keeps it positive where centres coincide
    return kernel, kernel.similarity(centres) + jitter


def matern_node(rows: Node, kernel: Matern, **ridge: np.ndarray) -> Node:
    """Return the graph of a kernel or, with ``weights`` and ``bias``, of the scores that it gives."""
    return rows.then("matern", metric=kernel.metric, centres=kernel.centres, **ridge)


def _fit_pilot(X: np.ndarray, targets: Targets, n_folds: int) -> tuple[Matern, Ridge, int]:
    """Fit a small kernel model. Return with it the number of centres that the full one should have."""
    n_rows, X, targets = len(X), X[:PILOT_ROWS], targets.take(slice(PILOT_ROWS))
    kernel, norm = kernel_around(X[:PILOT_CENTRES])
    similarity = kernel.similarity(X)

    def fit(size: int, penalty: float) -> tuple[Ridge, float]:
        ridge = fit_directly(similarity[:, :size], targets, n_folds, norm[:size, :size], penalty)
        return ridge, targets.squared_error(ridge.out_of_fold(similarity[:, :size], targets))

    ridge, error = fit(len(norm), 1.0)
    gain = max(fit((len(norm) + 1) // 2, ridge.penalty)[1] - error, 0) / targets.weight.sum()
    worth_having = CENTRES_A_GAIN * gain**GAIN_POWER * (n_rows / USUAL_ROWS) ** ROWS_POWER
    return kernel, ridge, int(min(MIN_CENTRES + worth_having, MAX_CENTRES))


def _learn_metric(pilot: Matern, coef: np.ndarray, X: np.ndarray) -> np.ndarray:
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
