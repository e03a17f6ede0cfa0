"""Scoring with one model a fold."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def score_by_fold(
    models: Sequence[Any], score: Callable[[Any, Any], np.ndarray], tickets: np.ndarray | None
) -> np.ndarray:
    """Score each row by the model of its ticket's fold or, without tickets, by the mean of all.

    ``score(model, rows)`` scores the rows at some positions, or at a slice.
    """
    if tickets is None:
        return np.mean([score(model, slice(None)) for model in models], axis=0)
    folds, scores = tickets % len(models), np.empty(0)
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        found = score(models[fold], rows)
        if not len(scores):
            scores = np.empty((len(tickets), found.shape[1]), found.dtype)
        scores[rows] = found
    return scores
