"""The cluster view: classes as the clumps that the rows form, whatever their labels say in detail.

The labels only start it. Linear discriminant analysis is refitted to its own predictions a few times, with all
classes equally likely, and its predictions are then averaged over small cells of neighbouring rows. So it
cannot learn mistakes that depend on the example, as the other views do. Nor can it learn classes that do not
form clumps.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import linalg, sparse

from truelabel.features.table import Features
from truelabel.models.by_fold import score_by_fold
from truelabel.models.ridge import Examples
from truelabel.noise.head_basis import Kind, softmax
from truelabel.threads import each, parts

FOLDS = 4
AXES, CELL_AXES, AXIS_ROWS = 256, 96, 10_000
REFITS, SHRINKAGE = 5, 0.2
FIRST_SHARPNESS = 3.0  # noisy labels blur the first discriminant
ROWS_A_CELL, MAX_CELLS, CELL_WIDTH = 6, 1500, 0.05
LINEAR_SHARE = 0.4


@dataclass(frozen=True)
class ClusterFit:
    """One fold's discriminant, and the rows of each class that it finds in each cell."""

    coef: np.ndarray
    intercept: np.ndarray
    cell_classes: np.ndarray


@dataclass(frozen=True)
class ClusterView:
    """Principal axes and cells, which no label has shaped, and a fit for each fold."""

    kind: ClassVar[Kind] = "logit"

    mean: np.ndarray
    axes: np.ndarray
    cells: np.ndarray
    fits: list[ClusterFit]

    @classmethod
    def fit(
        cls, features: Features, examples: Examples, posterior: np.ndarray
    ) -> list[tuple["ClusterView", np.ndarray]]:
        """Return two views, each with the training rows' out-of-sample scores. The rows must be in random order.

        The first only averages the other views' `posterior` over the cells. The second is the cluster view.
        """
        X = features.embedding
        assert X is not None
        mean = X[:AXIS_ROWS].mean(axis=0)
        some = X[:AXIS_ROWS] - mean
        axes = np.ascontiguousarray(linalg.eigh(some.T @ some, driver="evd")[1][:, : -AXES - 1 : -1])
        points = np.concatenate(each(lambda part: (X[part] - mean) @ axes, parts(*X.shape)))
        cells, members = _find_cells(_directions(points))
        gram, weight = points.T @ points, examples.weight[:, None].astype(np.float32)

        def by_cell(belief: np.ndarray) -> np.ndarray:
            return (members @ belief + 1e-3).astype(np.float32)

        def fit_fold(held_out: np.ndarray) -> tuple[ClusterFit, ClusterFit]:
            share = weight.copy()
            share[held_out] = 0
            belief = examples.targets() * share
            for refit in range(REFITS):
                coef, intercept = _discriminant(points, belief, gram, SHRINKAGE if refit else 1.0)
                belief = softmax(
                    (coef.T @ points.T + intercept[:, None]) * (1 if refit else FIRST_SHARPNESS)
                ).T
            neighbours = ClusterFit(0 * coef, 0 * intercept, by_cell(posterior * share))
            return neighbours, ClusterFit(coef, intercept, by_cell(belief))

        folds = each(fit_fold, examples.held_out(FOLDS))
        views = [cls(mean, axes, cells, list(fits)) for fits in zip(*folds, strict=True)]

        def score(part: slice) -> list[np.ndarray]:
            nearness = _nearness(points[part], cells)
            return [view._scores(points[part], nearness, examples.tickets[part]) for view in views]

        scores = zip(*each(score, parts(len(X), len(cells))), strict=True)
        return [(view, np.concatenate(pieces)) for view, pieces in zip(views, scores, strict=True)]

    def scores(self, features: Features, tickets: np.ndarray | None = None) -> np.ndarray:
        """Score each row by the model of its ticket's fold or, without tickets, by the mean of all."""
        points = (features.embedding - self.mean) @ self.axes
        return self._scores(points, _nearness(points, self.cells), tickets)

    def _scores(self, points: np.ndarray, nearness: np.ndarray, tickets: np.ndarray | None) -> np.ndarray:
        def score(fit: ClusterFit, rows: Any) -> np.ndarray:
            votes = nearness[rows] @ fit.cell_classes
            linear = points[rows] @ fit.coef + fit.intercept
            return np.log(votes / votes.sum(axis=1, keepdims=True) + 0.01) + LINEAR_SHARE * linear

        return score_by_fold(self.fits, score, tickets)


def _nearness(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return np.exp((_directions(points) / CELL_WIDTH) @ cells.T)


def _directions(points: np.ndarray) -> np.ndarray:
    leading = points[:, :CELL_AXES]
    return leading / (np.linalg.norm(leading, axis=1, keepdims=True) + np.float32(1e-12))


def _find_cells(directions: np.ndarray) -> tuple[np.ndarray, Any]:
    """Run three steps of spherical k-means. Return the centres, and a sparse matrix of the rows in each."""
    cells = directions[: min(len(directions) // ROWS_A_CELL + 1, MAX_CELLS)]
    for rows in (directions[: 10 * len(cells)],) * 2 + (directions,):
        nearest = each(lambda part: (rows[part] @ cells.T).argmax(axis=1), parts(len(rows), len(cells)))  # noqa: B023
        ones = np.ones(len(rows), dtype=np.float32)
        members = sparse.csc_array(
            (ones, np.concatenate(nearest), np.arange(len(rows) + 1)), (len(cells), len(rows))
        )
        cells = _directions(members @ rows)
    return cells, members


def _discriminant(
    points: np.ndarray, belief: np.ndarray, gram: np.ndarray, shrinkage: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fit equally likely classes with one covariance, to rows that belong to each as far as `belief` says."""
    sizes = belief.sum(axis=0) + 1
    centres = belief.T @ points / sizes[:, None]
    within = gram / len(points) - (centres.T * (sizes / sizes.sum())) @ centres
    floor = 1e-5 * gram[0, 0] / len(points) + 1e-20
    within[np.diag_indices(len(within))] += shrinkage * max(within.diagonal().mean(), 0) + floor
    coef = linalg.lu_solve(linalg.lu_factor(within, check_finite=False), centres.T, check_finite=False)
    return coef, -0.5 * np.einsum("dk,kd->k", coef, centres)
