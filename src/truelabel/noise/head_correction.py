"""Undoing the noise in a view. One that was fitted to the given labels estimates ``p T``, and we want ``p``."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from truelabel.noise.head_basis import MANY_CLASSES
from truelabel.noise.head_cells import Cells, Shortlist
from truelabel.noise.head_destinations import Destinations

SHRINK = 0.03  # of the matrix toward the identity, which keeps its inverse finite
# What a first-order correction leaves behind would pass for doubt about the true class, and explain the noise away.
EXCESS = 1.3
MIN_SOURCE = 0.02  # the score from which a class's mistakes along pairs are worth taking out


@dataclass(frozen=True)
class Correction:
    """Multiplies scores of shape (n_classes, n_rows) by the inverse of a noise matrix.

    With many classes it does so to first order, at a cost of rows x classes: it takes from each score a little
    more than the other classes' mistakes would have put there.
    """

    destinations: Destinations
    rates: np.ndarray

    def __call__(self, view: np.ndarray) -> np.ndarray:
        """Return the corrected scores."""
        if len(view) <= MANY_CLASSES:
            return self._inverse @ view
        scores = view.T
        corrected = np.outer(scores @ self._spread, self._pull)
        np.subtract(scores, corrected, out=corrected)
        rows, classes = np.divmod(np.flatnonzero(scores > MIN_SOURCE), len(view))
        along = self._along_pairs(scores[rows, classes], rows, classes, len(scores))
        corrected[np.repeat(np.arange(len(scores)), np.diff(along.indptr)), along.indices] -= along.data
        corrected *= self._gain
        return corrected.T

    def in_cells(self, cells: Cells, view: np.ndarray) -> np.ndarray:
        """Return the corrected scores of one of the views of `cells`."""
        if not isinstance(cells, Shortlist):
            return self(view)
        mass = view * cells.counts
        slots, rows = np.nonzero(view > MIN_SOURCE)
        along = self._along_pairs(mass[slots, rows], rows, cells.classes[slots, rows], len(cells.y))
        along = along[np.repeat(np.arange(len(cells.y)), len(view)), cells.classes.T.ravel()]
        corrected = view - (mass * cells.spread(self._spread)).sum(axis=0) * cells.spread(self._pull)
        return (corrected - along.reshape(-1, len(view)).T) * cells.spread(self._gain)

    @cached_property
    def _inverse(self) -> np.ndarray:
        matrix = (1 - SHRINK) * self.destinations.matrix(self.rates) + SHRINK * np.eye(len(self.rates))
        return np.linalg.inv(matrix).T.astype(np.float32)

    @cached_property
    def _gain(self) -> np.ndarray:
        return 1 / (1 - (1 - SHRINK) * self.rates).astype(np.float32)

    @cached_property
    def _spread(self) -> np.ndarray:
        return (EXCESS * self.rates * self.destinations.spread).astype(np.float32)

    @cached_property
    def _pull(self) -> np.ndarray:
        return self.destinations.pull.astype(np.float32)

    @cached_property
    def _pairs(self) -> Any:
        to = self.destinations
        shares = (EXCESS * self.rates * self._gain)[to.sources] * to.shares
        return sparse.csr_array((shares, (to.sources, to.labels)), (len(self.rates),) * 2, dtype=np.float32)

    def _along_pairs(self, scores: np.ndarray, rows: np.ndarray, classes: np.ndarray, n_rows: int) -> Any:
        return sparse.csr_array((scores, (rows, classes)), (n_rows, len(self.rates))) @ self._pairs
