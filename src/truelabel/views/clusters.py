"""The cluster view: classes as the clumps that the rows form, whatever their labels say in detail.

The labels only start it. Linear discriminant analysis is refitted to its own predictions a few times, with all
classes equally likely, and its predictions are then averaged over small cells of neighbouring rows. So it
cannot learn mistakes that depend on the example, as the other views do. Nor can it learn classes that do not
form clumps.
"""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from truelabel.features.blocks import Features
from truelabel.graph.elementwise import normalise, softmax_columns
from truelabel.graph.node import Node
from truelabel.inference.belief import Belief
from truelabel.inference.calibration.levels import CLUSTERS
from truelabel.inference.labels import Targets
from truelabel.inference.scores import Scorer, Scores
from truelabel.threads import each, parts

FOLDS = 4
AXES, CELL_AXES, AXIS_ROWS = (
    256,
    96,
    10_000,
)  # principal axes of the discriminant and of the cells, and their sample
REFITS, SHRINKAGE = 5, 0.2  # of the covariance toward a ball
FIRST_SHARPNESS = 3.0  # 1 / temperature: noisy labels blur the first discriminant
ROWS_A_CELL, MAX_CELLS = 6, 1500
CELL_WIDTH = 0.05  # a cell counts by exp(cosine / CELL_WIDTH)
EMPTY_CELL, VOTE_FLOOR = (
    1e-3,
    0.01,
)  # added to a cell's rows of each class, and to a class's share of the votes
LINEAR_SHARE = 0.4  # of the discriminant's logits, beside the logarithm of the votes


class ClusterView:
    """Two scorers on the same cells: the clusters, and the neighbours, which only averages the belief's posterior."""

    def cross_fit(
        self, features: Features, targets: Targets, belief: Belief, scores: Scores
    ) -> dict[str, Scorer]:
        """Find the principal axes and the cells, which no label shapes, then each fold's classes in them."""
        X = features["embedding"]
        mean = X[:AXIS_ROWS].mean(axis=0)
        some = X[:AXIS_ROWS] - mean
        axes = np.ascontiguousarray(linalg.eigh(some.T @ some, driver="evd")[1][:, : -AXES - 1 : -1])
        points = np.concatenate(each(lambda part: (X[part] - mean) @ axes, parts(*X.shape)))
        leading = np.arange(min(CELL_AXES, axes.shape[1]))
        cells, members = _find_cells(normalise(points[:, :CELL_AXES], order=2))
        gram, posterior = points.T @ points, belief.posterior(scores.held, targets.y)

        place = features.nodes["embedding"].then("add", value=-mean).then("affine", weights=axes)
        direction = place.then("take", columns=leading).then("normalise", order=2)
        nearness = direction.then("affine", weights=cells.T / np.float32(CELL_WIDTH)).then("exp")

        def votes(membership: np.ndarray) -> Node:
            by_cell = (members @ membership + EMPTY_CELL).astype(np.float32)
            return (
                nearness.then("affine", weights=by_cell)
                .then("normalise", order=1)
                .then("log", floor=VOTE_FLOOR)
            )

        def fit_fold(held_out: np.ndarray) -> tuple[Node, Node]:
            weight = targets.weight[:, None].astype(np.float32)
            weight[held_out] = 0
            membership = targets.matrix() * weight
            for refit in range(REFITS):
                coef, intercept = _discriminant(points, membership, gram, SHRINKAGE if refit else 1.0)
                logits = coef.T @ points.T + intercept[:, None]
                membership = softmax_columns(logits * (1 if refit else FIRST_SHARPNESS)).T
            linear = place.then("affine", weights=coef, bias=intercept)
            return votes(posterior * weight), votes(membership).then(
                "weighted_sum", linear, weights=[1, LINEAR_SHARE]
            )

        neighbours, clusters = zip(*each(fit_fold, targets.folds(FOLDS)), strict=True)
        return {"neighbours": Scorer("logit", neighbours), CLUSTERS: Scorer("logit", clusters)}


def _find_cells(directions: np.ndarray) -> tuple[np.ndarray, Any]:
    """Run three steps of spherical k-means. Return the centres, and a sparse matrix of the rows in each."""
    cells = directions[: min(len(directions) // ROWS_A_CELL + 1, MAX_CELLS)]
    for rows in (directions[: 10 * len(cells)],) * 2 + (directions,):
        nearest = each(lambda part: (rows[part] @ cells.T).argmax(axis=1), parts(len(rows), len(cells)))  # noqa: B023
        ones = np.ones(len(rows), dtype=np.float32)
        members = sparse.csc_array(
            (ones, np.concatenate(nearest), np.arange(len(rows) + 1)), (len(cells), len(rows))
        )
        cells = normalise(members @ rows, order=2)
    return cells, members


def _discriminant(
    points: np.ndarray, membership: np.ndarray, gram: np.ndarray, shrinkage: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fit LDA with equally likely classes, to rows that belong to each as far as `membership` says."""
    sizes = membership.sum(axis=0) + 1
    centres = membership.T @ points / sizes[:, None]
    within = gram / len(points) - (centres.T * (sizes / sizes.sum())) @ centres
    floor = 1e-5 * gram[0, 0] / len(points) + 1e-20
    within[np.diag_indices(len(within))] += shrinkage * max(within.diagonal().mean(), 0) + floor
    coef = linalg.lu_solve(linalg.lu_factor(within, check_finite=False), centres.T, check_finite=False)
    return coef, -0.5 * np.einsum("dk,kd->k", coef, centres)
