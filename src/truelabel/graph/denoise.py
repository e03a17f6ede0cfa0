"""Backward correction. A model of the given labels estimates ``p T``, so its scores times ``inv(T)`` estimate p."""

from typing import Any

import numpy as np
from scipy import sparse

from truelabel.graph.elementwise import by_class


def denoise(scores: np.ndarray, *, inverse: np.ndarray, balance: np.ndarray | None = None) -> np.ndarray:
    """Return ``scores @ inverse``. With `balance`, the scores are first multiplied by it, and each row normalised."""
    columns = by_class(scores)
    if balance is not None:
        columns = columns * balance[:, None]
        columns /= columns.sum(axis=0)
    return (inverse.T @ columns).T


def denoise_sparse(
    scores: np.ndarray,
    *,
    spread: np.ndarray,
    pull: np.ndarray,
    pairs: Any,
    gain: np.ndarray,
    min_score: float,
) -> np.ndarray:
    """Return ``(scores - scores @ (outer(spread, pull) + pairs)) * gain``, at a cost of rows x classes.

    This is ``inv(T)`` to first order, for a T whose mistakes are a matrix of rank one plus the sparse `pairs`.
    Only scores above `min_score` go through the pairs.
    """
    scores = by_class(scores).T
    corrected = np.outer(scores @ spread, pull)
    np.subtract(scores, corrected, out=corrected)
    places = np.divmod(np.flatnonzero(scores > min_score), scores.shape[1])
    along = sparse.csr_array((scores[places], places), scores.shape) @ pairs
    corrected[np.repeat(np.arange(len(scores)), np.diff(along.indptr)), along.indices] -= along.data
    corrected *= gain
    return corrected
