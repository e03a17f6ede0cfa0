"""Scores for the rows that a model was fitted on, from models that have not seen them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from truelabel.features.columns import Values
from truelabel.features.folds import Folds
from truelabel.models.ensemble import Ensemble
from truelabel.models.own_view import OwnView


@dataclass(frozen=True)
class OutOfSample:
    """Gives each view's scores for any rows of `source`. Those of the training rows, `trained`, are at hand."""

    views: Ensemble | OwnView
    source: Any
    folds: Folds
    trained: list[np.ndarray]
    labelled: np.ndarray

    @cached_property
    def _place(self) -> np.ndarray:
        place = np.full(len(self.labelled), -1)
        place[self.folds.rows] = np.arange(len(self.folds.rows))
        return place

    def __call__(self, rows: np.ndarray | slice) -> list[np.ndarray]:
        """Return the scores of some rows."""
        rows = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        place, labelled = self._place[rows], self.labelled[rows]
        scores, rest = [view[place] for view in self.trained], labelled & (place < 0)
        for chosen, tickets in ((rest, self.folds.tickets[rows[rest]]), (~labelled, None)):
            if chosen.any():
                found = self.views.scores(take_rows(self.source, rows[chosen]), tickets)
                for view, new in zip(scores, found, strict=True):
                    view[chosen] = new
        return scores


def take_rows(source: Any, rows: np.ndarray) -> Any:
    """Return some rows of a model's values, or of whatever the user's own estimator takes."""
    return source.take(rows) if isinstance(source, Values) else _safe_indexing(source, rows)
