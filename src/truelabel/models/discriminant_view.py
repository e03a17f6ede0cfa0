"""The discriminant view, for many classes with few rows each: probabilistic linear discriminant analysis.

Ridge on one-hot labels blurs classes that outnumber the columns, and all but ignores the rare ones. Here every
class is a heap of the same shape around its centre. A centre that few rows vouch for is drawn toward the
middle, and its heap is wider.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import randomized_svd

from truelabel.features.table import Features
from truelabel.models.by_fold import score_by_fold
from truelabel.models.kernel import Kernel
from truelabel.models.ridge import Examples
from truelabel.noise.head_basis import Kind
from truelabel.threads import each, parts

FOLDS = 6
MAX_AXES, AXIS_ROWS = 512, 5000
MAX_SPARSE_COLUMNS = 16_000  # the commonest
SHRINKAGE = 0.1  # of the heaps toward a ball
MIN_SIGNAL = 0.2  # the share of the centres' spread along an axis that is never put down to chance
TAIL = 10.0  # a heap is a t-distribution with these degrees of freedom
SIZES = np.append(
    0, 1.5 ** np.arange(-1, 14)
)  # a heap is as wide as for the nearest of these numbers of rows


@dataclass(frozen=True)
class Discriminant:
    """One model. Along its `axes` the rows of a class have unit variance."""

    axes: np.ndarray
    origin: np.ndarray
    precisions: np.ndarray  # along each axis, of a heap of each of `SIZES`
    coef: np.ndarray  # gives squared distances from a row's place, its square by each precision, and a 1
    intercept: np.ndarray

    @classmethod
    def fit(cls, gram: np.ndarray, sums: np.ndarray, sizes: np.ndarray) -> "Discriminant":
        """Fit to the rows' Gram matrix, and to the sum and the number of each class's rows."""
        centres, present = sums / np.maximum(sizes, 1e-3)[:, None], sizes.clip(1e-9, 1)
        origin, freedom = np.average(centres, 0, present), max(sizes.sum() - present.sum(), 1)
        within = (gram - sums.T @ centres) / freedom
        typical = max(within.diagonal().mean(), 0) + 1e-2 * gram.diagonal().mean() / sizes.sum() + 1e-20
        within[np.diag_indices(len(within))] += (SHRINKAGE + len(within) / freedom) * typical
        centres -= origin
        spread, axes = linalg.eigh((centres.T * present) @ centres / present.sum(), within)
        spread, axes = spread[-len(sizes) :], axes[:, -len(sizes) :]  # the centres span no more
        by_chance = np.average(1 / np.maximum(sizes, 1), weights=present)
        spread = np.maximum(spread - by_chance, MIN_SIGNAL * np.abs(spread))

        centres = (centres @ axes) * (1 - 1 / (1 + sizes[:, None] * spread))
        precisions = 1 / (1 + spread / (1 + SIZES[:, None] * spread))
        level = np.searchsorted((SIZES[1:] + SIZES[:-1]) / 2, sizes)
        pulls = centres * precisions[level]
        coef = np.vstack([-2 * pulls.T, np.eye(len(SIZES))[:, level], (pulls * centres).sum(axis=1) + TAIL])
        intercept = 0.5 * np.log(precisions).sum(axis=1)[level]
        return cls(*(np.ascontiguousarray(a, "f4") for a in (axes, origin, precisions.T, coef, intercept)))

    def scores(self, points: np.ndarray) -> np.ndarray:
        """Return the log-density of each row in each class, less a constant."""
        place = (points - self.origin) @ self.axes
        ones = np.ones((len(place), 1), dtype=np.float32)
        scores = np.hstack([place, np.square(place) @ self.precisions, ones]) @ self.coef
        np.log(scores.clip(TAIL, np.inf, out=scores), out=scores)
        scores *= -(TAIL + place.shape[1]) / 2
        scores += self.intercept
        return scores


@dataclass(frozen=True)
class Space:
    """Where the classes form heaps: the field `block` of the features, after whichever steps are not None."""

    block: str
    columns: np.ndarray | None = None
    kernel: Kernel | None = None
    axes: np.ndarray | None = None

    @classmethod
    def straight(cls, block: str, features: Features) -> "Space":
        """Take the block as it is or, if it is wide, along its main axes. The rows must be in random order."""
        X, columns = getattr(features, block)[:AXIS_ROWS], None
        if sparse.issparse(X):
            columns = np.sort(np.argsort(-np.bincount(X.indices, minlength=X.shape[1]))[:MAX_SPARSE_COLUMNS])
            X = X[:, columns]
        elif X.shape[1] <= MAX_AXES:
            return cls(block)
        axes = randomized_svd(X, min(MAX_AXES, *X.shape), n_iter=2, random_state=0)[2].T
        return cls(block, columns, axes=np.ascontiguousarray(axes, dtype=np.float32))

    @classmethod
    def curved(cls, block: str, features: Features) -> "Space":
        """Take the Nystroem features of a kernel around the first rows."""
        centres = getattr(features, block)[:MAX_AXES]
        kernel = Kernel.around(centres)
        sizes, axes = linalg.eigh(kernel.smoothness(centres))
        return cls(block, kernel=kernel, axes=axes / np.sqrt(sizes.clip(1e-3)))

    def __call__(self, features: Features, rows: Any = slice(None)) -> np.ndarray:
        """Return the places of some rows."""
        X = getattr(features, self.block)[rows]
        X = X if self.columns is None else X[:, self.columns]
        X = X if self.kernel is None else self.kernel(X)
        return np.asarray(X if self.axes is None else X @ self.axes, dtype=np.float32)


@dataclass(frozen=True)
class DiscriminantView:
    """A discriminant for each fold, and one of all rows for prediction."""

    kind: ClassVar[Kind] = "logit"

    space: Space
    mean: np.ndarray
    fits: list[Discriminant]
    whole: Discriminant

    @classmethod
    def fit(cls, space: Space, features: Features, examples: Examples, belief: Any) -> "DiscriminantView":
        """Fit to rows that belong to each class as far as the sparse `belief` says. Its rows sum to 1."""
        mean = space(features, slice(1000)).mean(axis=0)
        roots = np.sqrt(examples.weight / examples.weight.mean()).astype(np.float32)[:, None]

        def add_up(rows: np.ndarray) -> list[np.ndarray]:
            points = np.concatenate([space(features, rows[part]) for part in parts(len(rows), MAX_AXES)])
            points -= mean
            points *= roots[rows]
            members = (belief[rows] * roots[rows]).T
            return [points.T @ points, members @ points, members @ roots[rows, 0]]

        def fit_without(fold: Any) -> Discriminant:
            return Discriminant.fit(*(total - part for total, part in zip(totals, fold, strict=True)))

        folds = each(add_up, examples.held_out(FOLDS))
        totals = [np.sum(sums, axis=0, dtype=np.float64) for sums in zip(*folds, strict=True)]
        *fits, whole = each(fit_without, [*folds, [0, 0, 0]])
        return cls(space, mean, fits, whole)

    def scores(self, features: Features, tickets: np.ndarray | None = None) -> np.ndarray:
        """Score each row by the model of its ticket's fold or, without tickets, by that of all rows."""
        points = self.space(features) - self.mean
        if tickets is None:
            return self.whole.scores(points)
        return score_by_fold(self.fits, lambda fit, rows: fit.scores(points[rows]), tickets)

    def averaged(self) -> "DiscriminantView":
        """Return the view without the folds' own models."""
        return replace(self, fits=[])
