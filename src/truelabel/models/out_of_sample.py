"""Scores for the rows that a model was fitted on, from models that have not seen them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from truelabel.data.parts import Positions, take_rows
from truelabel.features.folds import Folds
from truelabel.models.ensemble import Ensemble
from truelabel.models.own_view import OwnView

BY_TICKET, BY_ALL = -1, -2


class Held(NamedTuple):
    """How some rows are held out, and the scores of those among them that the views were trained on."""

    tickets: np.ndarray
    place: np.ndarray
    trained: list[np.ndarray]


@dataclass(frozen=True)
class HeldOut:
    """How every row is held out. Indexing it by rows gives a `Held`.

    Attributes
    ----------
    place : ndarray of shape (n_rows,)
        A training row's position in each array of `trained`, BY_TICKET for any other row with a label, and BY_ALL
        for one without, which no model has seen.
    """

    tickets: np.ndarray
    place: np.ndarray
    trained: list[Any]

    @classmethod
    def of(cls, folds: Folds, trained: list[Any], labelled: np.ndarray) -> "HeldOut":
        """Take each view's out-of-sample scores of the training rows."""
        place = np.where(labelled, np.int32(BY_TICKET), np.int32(BY_ALL))
        if all(isinstance(view, np.ndarray) for view in trained):  # others are no cheaper than scoring anew
            place[folds.rows] = np.arange(len(folds.rows))
            return cls(folds.tickets, place, trained)
        return cls(folds.tickets, place, [])

    def __getitem__(self, rows: Positions) -> Held:
        place = self.place[rows]
        return Held(self.tickets[rows], place, [view[place[place >= 0]] for view in self.trained])


def score_held_out(
    views: Ensemble | OwnView, read: Callable[[Any], Any], part: Any, held: Held
) -> list[np.ndarray]:
    """Return each view's scores for a part of the rows. Only those that need scoring are `read`."""
    trained, by_ticket, by_all = held.place >= 0, held.place == BY_TICKET, held.place == BY_ALL
    found = [(trained, held.trained)] if trained.any() else []
    for chosen, tickets in ((by_ticket, held.tickets[by_ticket]), (by_all, None)):
        if chosen.any():
            some = part if chosen.all() else take_rows(part, np.flatnonzero(chosen))
            found.append((chosen, views.scores(read(some), tickets)))
    if len(found) == 1:
        return found[0][1]
    scores = [np.empty((len(trained), view.shape[1]), view.dtype) for view in found[0][1]]
    for chosen, new in found:
        for view, rows in zip(scores, new, strict=True):
            view[chosen] = rows
    return scores
