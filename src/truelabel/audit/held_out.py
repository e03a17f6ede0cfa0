"""Scores for all rows of a fit, each from models that have not seen its label."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from truelabel.data.parts import Parted, Positions, take_rows
from truelabel.features.folds import Folds
from truelabel.features.rows import Rows
from truelabel.graph.node import INPUT
from truelabel.inference.labels import Labels
from truelabel.inference.scores import ByView, Scores

BY_FOLD, BY_ALL = -1, -2


class HeldPart(NamedTuple):
    """A `HeldOut` for some rows, with the scores of the training rows among them."""

    keys: np.ndarray
    place: np.ndarray
    training: ByView


@dataclass(frozen=True)
class HeldOut:
    """How every row is held out. Indexing it by rows gives a `HeldPart`.

    Attributes
    ----------
    models : Scores
        Without any scores, so that a cluster is sent none.
    keys : ndarray of shape (n_rows,)
    place : ndarray of shape (n_rows,)
        A row's position in each array of `training`, or else BY_FOLD, or BY_ALL if it has no label to be seen.
    """

    models: Scores
    keys: np.ndarray
    place: np.ndarray
    training: ByView

    @classmethod
    def of(cls, scores: Scores, folds: Folds, labels: Labels) -> "HeldOut":
        """Take the fitted views, and any scores that they hold."""
        place = np.where(labels.corrected >= 0, np.int32(BY_FOLD), np.int32(BY_ALL))
        if scores.held:
            place[folds.training] = np.arange(len(folds.training))
        return cls(Scores(scores.scorers), folds.keys, place, scores.held)

    def __getitem__(self, rows: Positions) -> HeldPart:
        place = self.place[rows]
        return HeldPart(
            self.keys[rows], place, {name: s[place[place >= 0]] for name, s in self.training.items()}
        )

    def scores(self, rows: Rows) -> Parted:
        """Return each view's scores for all rows, a part at a time."""
        return rows.parts.then(partial(score_part, self.models, rows.read), self)


def score_part(models: Scores, read: Callable[[Any], Any], part: Any, held: HeldPart) -> ByView:
    """Return each view's scores for a part of the rows. Only those that need scoring are `read`."""

    def known(chosen: np.ndarray) -> dict:
        return {INPUT: read(part if chosen.all() else take_rows(part, np.flatnonzero(chosen)))}

    found = []
    if (chosen := held.place >= 0).any():
        found.append((chosen, held.training))
    if (chosen := held.place == BY_FOLD).any():
        found.append((chosen, models.out_of_fold(known(chosen), held.keys[chosen])))
    if (chosen := held.place == BY_ALL).any():
        found.append((chosen, models.of_new_rows(known(chosen))))
    if len(found) == 1:
        return found[0][1]
    scores = {name: np.empty((len(chosen), some.shape[1]), some.dtype) for name, some in found[0][1].items()}
    for chosen, by_view in found:
        for name, some in by_view.items():
            scores[name][chosen] = some
    return scores
