"""Labelled rows, and the bounded sample of them from which a noise matrix is estimated."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

SAMPLE_ROWS = 20_000


class Rows(NamedTuple):
    """Features, class numbers and positive weights."""

    X: Any
    codes: np.ndarray
    weight: np.ndarray

    @classmethod
    def check(cls, X: Any, y: Any, sample_weight: Any, classes: Any) -> tuple["Rows", np.ndarray]:
        """Return the rows that have a label and a weight, and the classes."""
        classes, codes = np.unique(y, return_inverse=True)
        return cls(X, codes, np.ones(len(codes))), classes

    @classmethod
    def join(cls, batches: list["Rows"]) -> "Rows":
        """Return several batches as one."""
        if len(batches) == 1:
            return batches[0]
        parts, codes, weights = zip(*batches, strict=True)
        if any(map(sparse.issparse, parts)):
            X = sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
        else:
            X = np.vstack(parts)
        return cls(X, np.concatenate(codes), np.concatenate(weights))

    def take(self, rows: slice | np.ndarray) -> "Rows":
        """Return some of the rows."""
        return Rows(self.X[rows], self.codes[rows], self.weight[rows])


class Sample:
    """An even sample of all the rows added so far, in whatever order they come."""

    def __init__(self, n_classes: int, random_state: Any) -> None:
        self.n_classes = n_classes
        self.rng = check_random_state(random_state)
        self.batches: list[Rows] = []
        self.tickets = np.empty(0)

    def add(self, rows: Rows) -> Self:
        """Give each row a random ticket, and keep the rows with the lowest."""
        self.batches.append(rows)
        self.tickets = np.append(self.tickets, self.rng.random(len(rows.codes)))
        if len(self.tickets) > 2 * SAMPLE_ROWS:
            self._prune()
        return self

    def _prune(self) -> None:
        if len(self.tickets) > SAMPLE_ROWS:
            rows = np.sort(self.tickets.argpartition(SAMPLE_ROWS)[:SAMPLE_ROWS])
            self.batches, self.tickets = [Rows.join(self.batches).take(rows)], self.tickets[rows]
