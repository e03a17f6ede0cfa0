"""The scores that a belief is fitted on: for each row all classes or, among many, a shortlist."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from truelabel.graph.arrays import weighted_sum
from truelabel.graph.elementwise import MANY_CLASSES, by_class
from truelabel.inference.scores import Scores
from truelabel.threads import each, parts

MAX_SCORE = 1e12  # past this, squares near the limit of single precision
MAX_BLENDED_CELLS = 2_500_000
LEADERS = 8  # of the classes other than a row's label, each of which has a slot to itself
# The rank at which each slot starts, growing by about sqrt(2). From the last on, the classes are not sorted.
RANKS = (*range(LEADERS), 8, 11, 15, 21, 30, 43, 64, 100)
UNSORTED_SLOTS = 4
CLEAR_LEAD = 2.8  # times the runner-up's over the third; among scores that form a single heap it is 2
MIN_RIVAL_SHARE = 0.015
MIN_BLEND = 0.01  # in standard deviations, the least lead of the given labels that a view is credited with


@dataclass(frozen=True)
class Cells:
    """Scores in arrays of shape (n_slots, n_rows), where slot k of every row is class k."""

    views: dict[str, np.ndarray]
    blend: np.ndarray  # a weighted sum of the views
    classes: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    n_classes: int

    @cached_property
    def own(self) -> np.ndarray:
        """The flat position of each row's given label."""
        return self.y * len(self.y) + np.arange(len(self.y))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Give each cell the value of its class."""
        return values.astype(np.float32)[:, None]

    def offset(self, bias: np.ndarray) -> np.ndarray:
        """Return what the `bias` of the classes adds to each cell's logit."""
        return self.spread(bias)

    def total(self, cells: np.ndarray) -> np.ndarray:
        """Add the cells up by class."""
        return cells.sum(axis=1)

    def by_label(self, cells: np.ndarray) -> Any:
        """Add the cells up by class and given label, as a sparse matrix."""
        return sparse.csr_array(np.stack([np.bincount(self.y, row, self.n_classes) for row in cells]))

    def take(self, rows: slice) -> Self:
        """Return some of the rows."""
        return replace(
            self,
            views={name: view[:, rows] for name, view in self.views.items()},
            blend=self.blend[:, rows],
            classes=self.classes[:, rows],
            y=self.y[rows],
            weight=self.weight[rows],
        )


class Shortlist(Cells):
    """Cells of many classes, with as few slots as if there were 20.

    A row's slots are its given label, the `LEADERS` among the others, and one class drawn from each of some
    ever longer runs of ranks. Such a class counts for its whole run, so sums over the slots are unbiased.
    """

    @cached_property
    def own(self) -> np.ndarray:
        """The flat position of each row's given label."""
        return np.arange(len(self.y))

    @cached_property
    def _flat_classes(self) -> np.ndarray:
        return self.classes.astype(np.intp).ravel()

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of classes that each slot stands for, of shape (n_slots, 1)."""
        return np.diff(_rank_edges(self.n_classes), prepend=-1).astype(np.float32)[:, None]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Give each cell the value of its class."""
        return values.astype(np.float32).take(self._flat_classes, mode="wrap").reshape(self.classes.shape)

    def offset(self, bias: np.ndarray) -> np.ndarray:
        """Return what the `bias` of the classes adds to each cell's logit."""
        return self.spread(bias) + np.log(self.counts)

    def total(self, cells: np.ndarray) -> np.ndarray:
        """Add the cells up by class."""
        return np.bincount(self._flat_classes, cells.ravel(), self.n_classes)

    def by_label(self, cells: np.ndarray) -> Any:
        """Add the cells up by class and given label, as a sparse matrix."""
        slots, rows = np.nonzero(cells > 1e-3)
        places = self.classes[slots, rows], self.y[rows]
        return sparse.csr_array((cells[slots, rows], places), (self.n_classes,) * 2, dtype=np.float64)

    def denoised(
        self,
        view: np.ndarray,
        *,
        spread: np.ndarray,
        pull: np.ndarray,
        pairs: Any,
        gain: np.ndarray,
        min_score: float,
    ) -> np.ndarray:
        """Do for one of the views what `denoise_sparse` does for all classes."""
        mass = view * self.counts
        slots, rows = np.nonzero(view > min_score)
        sources = sparse.csr_array(
            (mass[slots, rows], (rows, self.classes[slots, rows])), (len(self.y), len(gain))
        )
        along = (sources @ pairs)[np.repeat(np.arange(len(self.y)), len(view)), self.classes.T.ravel()]
        corrected = view - (mass * self.spread(spread)).sum(axis=0) * self.spread(pull)
        return (corrected - along.reshape(-1, len(view)).T) * self.spread(gain)

    def rivals(self) -> Any:
        """Return, for each class, the shares of the others among the runners-up on rows that it leads.

        Where the leading class does not stand out, mistakes toward its rivals cannot be told from the
        model's own, and the matrix is empty.
        """
        ranked = np.argsort(-self.blend[: LEADERS + 1], axis=0)[:LEADERS]
        leads = -np.diff(np.take_along_axis(self.blend, ranked[:3], axis=0).mean(axis=1))
        if leads[0] <= CLEAR_LEAD * leads[1]:
            return sparse.csr_array((self.n_classes,) * 2)
        first, *others = np.take_along_axis(self.classes, ranked, axis=0)
        votes = np.repeat(1 / np.arange(1, LEADERS), len(first))
        places = np.tile(first, len(others)), np.concatenate(others)
        votes /= np.bincount(places[0], votes)[places[0]]
        shares = sparse.csr_array((votes, places), (self.n_classes,) * 2)
        return shares * (shares >= MIN_RIVAL_SHARE)


def read_cells(scores: Scores, rows: np.ndarray, y: np.ndarray, weight: np.ndarray, n_classes: int) -> Cells:
    """Read the `rows` of each view's scores. `y` and `weight` are of those rows."""
    if n_classes <= MANY_CLASSES:
        views = _read(scores, rows)
        blend = weighted_sum(*views, weights=_blend_weights(views, y))
        classes = np.broadcast_to(np.arange(n_classes)[:, None], blend.shape)
        return Cells(dict(zip(scores.scorers, views, strict=True)), blend, classes, y, weight, n_classes)

    some = slice(None, None, len(rows) * n_classes // MAX_BLENDED_CELLS + 1)
    shares = _blend_weights(_read(scores, rows[some]), y[some])

    def shortlist(part: slice) -> list[np.ndarray]:
        views = _read(scores, rows[part])
        cost = weighted_sum(*views, weights=[-share for share in shares]).T
        classes = _choose_classes(cost, y[part], np.random.default_rng(part.start))
        return [array.T for array in (classes, *(np.take_along_axis(v.T, classes, axis=1) for v in views))]

    pieces = zip(*each(shortlist, parts(len(rows), min(n_classes, 500), 1 << 19)), strict=True)
    classes, *views = (np.ascontiguousarray(np.hstack(piece)) for piece in pieces)
    blend = weighted_sum(*views, weights=shares)
    return Shortlist(dict(zip(scores.scorers, views, strict=True)), blend, classes, y, weight, n_classes)


def _read(scores: Scores, rows: np.ndarray) -> list[np.ndarray]:
    with np.errstate(over="ignore"):
        views = list(map(by_class, scores.at(rows).values()))
    if not all(view.min() > -MAX_SCORE and view.max() < MAX_SCORE for view in views):
        raise ValueError(
            "The model gave scores that are missing or enormous. If its training diverged, lower its learning rate."
        )
    return views


def _blend_weights(views: list[np.ndarray], y: np.ndarray) -> list[float]:
    """Weigh each view by the square of how far it scores the given labels above the others, in deviations."""
    weights = []
    for view in views:
        centred = view - view.mean(axis=1, keepdims=True)
        centred -= centred.mean(axis=0)
        size = centred.std() + 1e-12
        weights.append(max(centred[y, np.arange(len(y))].mean() / size, MIN_BLEND) ** 2 / size)
    return weights


def _rank_edges(n_classes: int) -> np.ndarray:
    return np.append(RANKS[:-1], np.linspace(RANKS[-1], n_classes - 1, UNSORTED_SLOTS + 1).astype(int))


def _choose_classes(cost: np.ndarray, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return each row's shortlist, of shape (n_rows, n_slots). The class of least `cost` ranks first."""
    rows, edges = np.arange(len(y))[:, None], _rank_edges(cost.shape[1])
    cost[rows[:, 0], y] = -np.inf
    ranked = np.argpartition(cost, RANKS[-1], axis=1)
    best = ranked[:, : RANKS[-1] + 1]
    best[:] = best[rows, np.argsort(cost[rows, best], axis=1)]
    drawn = ranked[rows, 1 + random.integers(edges[:-1], edges[1:], (len(y), len(edges) - 1))]
    return np.column_stack([y, drawn]).astype(np.int32)
