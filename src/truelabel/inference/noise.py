"""The noise model: how often each class is mislabelled, and where its wrong labels go."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from truelabel.graph.elementwise import MANY_CLASSES
from truelabel.graph.node import Node

# Unless it says otherwise, each constant of this package was chosen on the benchmarks of docs/benchmarks.md, and
# those for many classes on the generated data of docs/scale.md.
SHRINK = 0.03  # of T toward the identity before it is inverted, which keeps the inverse finite
# A first-order inverse leaves a remainder, which would pass for doubt about the true class and explain the noise
# away. So it takes out this multiple of the mistakes.
EXCESS = 1.3
MIN_SOURCE = 0.02  # the score from which a class's mistakes along pairs are worth taking out
LOCAL_FLOOR = 0.02  # spread over all labels, so that similar rows rule none out
PULL_SMOOTHING = 0.1  # mistakes that each label is taken to attract: so many, and this share of the mean
RIVAL_SHARES = (0.0, 0.1, 0.3, 0.6, 0.85, 0.97)  # the grid that is searched


@dataclass(frozen=True)
class Noise:
    """The noise matrix T, whose entry ``[i, j]`` is P(given label j | true class i).

    ``T[i, i] = 1 - rates[i]``, and ``T[i, j] = rates[i] * (spread[i] * pull[j] + pairs[i, j])``: wrong labels go to
    labels that attract mistakes from everywhere, and along the sparse `pairs`. For a particular row, a
    `local_share` of the mistakes go instead to the labels that similar rows get.
    """

    rates: np.ndarray
    spread: np.ndarray
    pull: np.ndarray
    pairs: Any
    local_share: float = 0.0

    @classmethod
    def normalised(cls, rates: np.ndarray, spread: np.ndarray, pull: np.ndarray, pairs: Any) -> "Noise":
        """Scale each class's destinations to sum to 1, or leave them zero. `pairs` has no diagonal."""
        pairs = sparse.coo_array(pairs)
        totals = spread * (pull.sum() - pull) + np.bincount(pairs.row, pairs.data, len(pull))
        scale = np.divide(1, totals, out=np.zeros(len(pull)), where=totals > 0)
        pairs.data = pairs.data * scale[pairs.row]
        return cls(rates, spread * scale, pull, pairs)

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> "Noise":
        """Take a known T."""
        flips = matrix.copy()
        np.fill_diagonal(flips, np.inf)
        least = flips.min(axis=1)
        flips -= least[:, None]
        np.fill_diagonal(flips, 0)
        return cls.normalised(1 - matrix.diagonal(), least, np.ones(len(flips)), flips)

    def matrix(self, rates: np.ndarray | None = None) -> np.ndarray:
        """Return T, or what it would be with other `rates`."""
        rates = self.rates if rates is None else rates
        matrix = np.outer(rates * self.spread, self.pull)
        matrix[self.pairs.row, self.pairs.col] += rates[self.pairs.row] * self.pairs.data
        np.fill_diagonal(matrix, 1 - rates)
        return matrix

    def likelihood(self, y: np.ndarray, plain: np.ndarray | None) -> np.ndarray:
        """Return P(label y | true class) of shape (n_classes, n_rows), which is 1 where y is missing.

        `plain` holds a model's scores of the given labels in that shape, and is needed for a `local_share`.
        """
        chances = self._toward(y, (1 - self.local_share) * self.rates)
        if self.local_share and plain is not None:
            local = local_destinations(plain, y)
            local *= (self.local_share * self.rates).astype(np.float32)[:, None]
            chances += local
        chances[y, np.arange(len(y))] = 1 - self.rates[y]
        chances[:, y < 0] = 1
        return chances

    def destinations(self, classes: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the chance that a mistake on each of `classes`, of shape (n_slots, n_rows), gives the label y."""
        if len(self.pull) <= MANY_CLASSES:
            return self._toward(y, np.ones(len(self.pull)))
        pairs = self._by_label[np.repeat(y, len(classes)), classes.T.ravel()]
        return self.spread[classes] * self.pull[y] + pairs.reshape(len(y), -1).T

    def likeliest_mistake(self) -> np.ndarray:
        """Return the share of each class's mistakes that goes to its commonest wrong label."""
        (second, first), pairs = np.argsort(self.pull)[-2:], self.pairs
        largest = self.spread * self.pull[np.where(np.arange(len(self.pull)) == first, second, first)]
        np.maximum.at(largest, pairs.row, pairs.data + self.spread[pairs.row] * self.pull[pairs.col])
        return largest

    def denoised(self, scores: Node, balance: np.ndarray | None) -> Node:
        """Return the graph of ``scores @ inv(T)``, which with many classes is taken to first order."""
        if len(self.rates) <= MANY_CLASSES:
            matrix = (1 - SHRINK) * self.matrix() + SHRINK * np.eye(len(self.rates))
            return scores.then("denoise", inverse=np.linalg.inv(matrix).astype(np.float32), balance=balance)
        gain = 1 / (1 - (1 - SHRINK) * self.rates).astype(np.float32)
        return scores.then(
            "denoise_sparse",
            spread=(EXCESS * self.rates * self.spread).astype(np.float32),
            pull=self.pull.astype(np.float32),
            pairs=sparse.csr_array(self.pairs * (EXCESS * self.rates * gain)[:, None], dtype=np.float32),
            gain=gain,
            min_score=MIN_SOURCE,
        )

    @cached_property
    def _by_label(self) -> Any:
        return sparse.csr_array(self.pairs.T)

    def _toward(self, y: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Return the chance of each label in y by a mistake on each other class, laid out as by `by_class`."""
        if len(rates) <= MANY_CLASSES:
            return self.matrix(rates).take(y, axis=1)
        chances = np.outer(self.pull[y].astype(np.float32), (rates * self.spread).astype(np.float32))
        pairs = self._by_label[y]
        rows = np.repeat(np.arange(len(y)), np.diff(pairs.indptr))
        chances[rows, pairs.indices] += rates[pairs.indices] * pairs.data
        return chances.T


def local_destinations(plain: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return ``q_y / sum_{j != k} q_j`` for each true class k, where q is a model's score of the given labels.

    That is the chance that a mistake gives the label y, if mistakes go to the labels that similar rows get.
    """
    q = plain.clip(0, np.inf)
    q += LOCAL_FLOOR / len(q)
    others = (q.sum(axis=0) - q).clip(1e-9, np.inf)
    return np.divide(q[y, np.arange(len(y))], others, out=others)


def pooled_noise(rates: np.ndarray, counts: Any, trusted: Sequence[int], rivals: Any = None) -> Noise:
    """Estimate where wrong labels go from sparse `counts` by true class and label, pooled across the classes.

    Each class has a Dirichlet prior around the labels that attract mistakes overall and, among many classes, its
    `rivals`. The prior's strength and mixture maximise the marginal likelihood (empirical Bayes).
    """
    flips = sparse.coo_array(counts, copy=True)
    flips.data[flips.row == flips.col] = 0
    pull = flips.sum(axis=0)
    if rivals is not None:
        # Shrink by the share of the variance that Poisson counts would have by chance.
        pull = pull.mean() + max(1 - pull.mean() / (pull.var() + 1e-9), 0) * (pull - pull.mean())
        flips.data = flips.data.round()
    pull = pull + PULL_SMOOTHING * pull.mean() + PULL_SMOOTHING
    strength, share = _likeliest_prior(flips, pull, rivals)
    if rivals is not None:
        flips.data = np.maximum(
            flips.data - 1, 0
        )  # leave one out, or a row that looks flipped would prove it
        flips = sparse.coo_array(flips + share * strength * rivals)
    spread = (1 - share) * strength / (pull.sum() - pull)
    pull[list(trusted)], flips.data[np.isin(flips.col, trusted)] = 0, 0
    flips.eliminate_zeros()
    return Noise.normalised(rates, spread, pull, flips)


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
