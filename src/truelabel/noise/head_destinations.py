"""Where wrong labels go: to labels that attract mistakes from everywhere, and along particular pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from truelabel.noise.head_basis import MANY_CLASSES

RIVAL_SHARES = (0.0, 0.1, 0.3, 0.6, 0.85, 0.97)


@dataclass(frozen=True)
class Destinations:
    """The chance that a mistake on class i gives the label j, as a matrix of rank one plus a sparse one.

    It is ``spread[i] * pull[j]``, plus the entry of `shares` where `sources` is i and `labels` is j.
    """

    spread: np.ndarray
    pull: np.ndarray
    sources: np.ndarray
    labels: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, spread: np.ndarray, pull: np.ndarray, pairs: Any) -> "Destinations":
        """Scale each class's chances to sum to 1, or leave them zero. `pairs` is a matrix with no diagonal."""
        pairs = sparse.coo_array(pairs)
        totals = spread * (pull.sum() - pull) + np.bincount(pairs.row, pairs.data, len(pull))
        scale = np.divide(1, totals, out=np.zeros(len(pull)), where=totals > 0)
        return cls(spread * scale, pull, pairs.row, pairs.col, pairs.data * scale[pairs.row])

    @classmethod
    def of_matrix(cls, transition: np.ndarray) -> "Destinations":
        """Take the destinations of a noise matrix."""
        flips = transition.copy()
        np.fill_diagonal(flips, np.inf)
        least = flips.min(axis=1)
        flips -= least[:, None]
        np.fill_diagonal(flips, 0)
        return cls.of(least, np.ones(len(flips)), flips)

    @cached_property
    def _by_label(self) -> Any:
        return sparse.csr_array((self.shares, (self.labels, self.sources)), (len(self.pull),) * 2)

    def matrix(self, rates: np.ndarray) -> np.ndarray:
        """Return the noise matrix of classes with these rates: ``[i, j]`` is P(given label j | true class i)."""
        matrix = np.outer(rates * self.spread, self.pull)
        matrix[self.sources, self.labels] += rates[self.sources] * self.shares
        np.fill_diagonal(matrix, 1 - rates)
        return matrix

    def toward(self, y: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Return the chance of each label in `y` by a mistake on each other class, laid out as by `by_class`."""
        if len(rates) <= MANY_CLASSES:
            return self.matrix(rates).take(y, axis=1)
        chances = np.outer(self.pull[y].astype(np.float32), (rates * self.spread).astype(np.float32))
        pairs = self._by_label[y]
        rows = np.repeat(np.arange(len(y)), np.diff(pairs.indptr))
        chances[rows, pairs.indices] += rates[pairs.indices] * pairs.data
        return chances.T

    def at(self, classes: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the chance that a mistake on each of `classes`, of shape (n_slots, n_rows), gives the label `y`."""
        if len(self.pull) <= MANY_CLASSES:
            return self.toward(y, np.ones(len(self.pull)))
        pairs = self._by_label[np.repeat(y, len(classes)), classes.T.ravel()]
        return self.spread[classes] * self.pull[y] + pairs.reshape(len(y), -1).T

    def largest(self) -> np.ndarray:
        """Return the chance of each class's likeliest wrong label."""
        second, first = np.argsort(self.pull)[-2:]
        largest = self.spread * self.pull[np.where(np.arange(len(self.pull)) == first, second, first)]
        np.maximum.at(largest, self.sources, self.shares + self.spread[self.sources] * self.pull[self.labels])
        return largest


def pool_destinations(counts: Any, trusted: Sequence[int], rivals: Any = None) -> Destinations:
    """Estimate where each class's wrong labels go, pooled across classes as far as the counts allow.

    Each class has a Dirichlet prior around the labels that attract mistakes overall and, among many classes,
    its `rivals`. The prior's strength and mixture are those under which the sparse `counts` are likeliest.
    """
    flips = sparse.coo_array(counts, copy=True)
    flips.data[flips.row == flips.col] = 0
    pull = flips.sum(axis=0)
    if rivals is not None:
        # A label draws so few mistakes that much of their spread is chance.
        pull = pull.mean() + max(1 - pull.mean() / (pull.var() + 1e-9), 0) * (pull - pull.mean())
        flips.data = flips.data.round()
    pull = pull + 0.1 * pull.mean() + 0.1
    strength, share = _likeliest_prior(flips, pull, rivals)
    if rivals is not None:
        flips.data = np.maximum(flips.data - 1, 0)  # or a row that looks flipped would vouch for that itself
        flips = sparse.coo_array(flips + share * strength * rivals)
    spread = (1 - share) * strength / (pull.sum() - pull)
    pull[list(trusted)], flips.data[np.isin(flips.col, trusted)] = 0, 0
    flips.eliminate_zeros()
    return Destinations.of(spread, pull, flips)


def _likeliest_prior(flips: Any, pull: np.ndarray, rivals: Any) -> tuple[float, float]:
    """Return the strength of the prior, and the share of it that goes to the rivals."""
    totals, kept = flips.sum(axis=1), flips.data > 1e-3
    sources, labels, seen = flips.row[kept], flips.col[kept], flips.data[kept]
    by_pull = pull[labels] / (pull.sum() - pull[sources])
    by_rivals = by_pull if rivals is None or not len(seen) else rivals[sources, labels]

    def likelihood(prior: tuple[float, float]) -> float:
        strength, share = prior
        expected = strength * (by_pull + share * (by_rivals - by_pull))
        cells = gammaln(seen + expected) - gammaln(expected)
        return float(cells.sum() + (gammaln(strength) - gammaln(totals + strength)).sum())

    strengths = np.geomspace(0.5, 30 * len(pull), 12)
    shares = RIVAL_SHARES if rivals is not None and rivals.nnz else (0.0,)
    return max(product(strengths, shares), key=likelihood)
