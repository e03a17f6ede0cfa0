"""What the noisiest belief makes of a sample of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from truelabel.data.sampling import bounded_sample
from truelabel.inference.belief import Belief
from truelabel.inference.estimates import Disputes, dispute, likeliest
from truelabel.inference.scores import ByView, Scores

MAX_ROWS, MIN_ROWS, MAX_CELLS = 20_000, 2000, 2_000_000
MAX_COMPARED = 200  # rows of a class, among which a row is ranked


@dataclass(frozen=True)
class Sample:
    """Labelled rows, with weights that sum to 1 and an effective `size`."""

    belief: Belief
    scores: ByView
    y: np.ndarray
    weight: np.ndarray
    size: float
    rows: np.ndarray  # their positions among the training rows

    @classmethod
    def of(cls, belief: Belief, scores: Scores, y: np.ndarray, weight: np.ndarray) -> "Sample":
        """Draw from the training rows."""
        rows, weight = bounded_sample(
            y, weight, int(np.clip(MAX_CELLS / len(belief.bias), MIN_ROWS, MAX_ROWS))
        )
        return cls(
            belief, scores.at(rows), y[rows].astype(np.intp), weight / weight.sum(), weight.sum(), rows
        )

    def mean(self, values: np.ndarray) -> float:
        """Return the weighted mean of a value for each row."""
        return float(self.weight @ values)

    @cached_property
    def p(self) -> np.ndarray:
        """P(true class | features)."""
        return self.belief.predict(self.scores)

    @cached_property
    def predicted(self) -> np.ndarray:
        """Each row's likeliest class by its features."""
        return likeliest(self.p)

    @cached_property
    def disputes(self) -> Disputes:
        """How far the posterior disputes each label."""
        return dispute(self.belief.posterior(self.scores, self.y, self.p), self.y)

    @cached_property
    def shares(self) -> np.ndarray:
        """The share of the rows that has each label."""
        return np.bincount(self.y, self.weight, self.p.shape[1])

    @cached_property
    def error(self) -> float:
        """The share of the predictions that the posterior takes to be wrong."""
        others = self.disputes.others[np.arange(len(self.y)), self.predicted]
        return max(1 - self.mean(np.where(self.predicted == self.y, self.disputes.own, others)), 0.0)

    def depths(self) -> np.ndarray:
        """Return how deep in the predicted class each row with another label lies, and 0 for the other rows.

        That is the rank, from 0 to 1, of its odds of that class against its label, among the rows predicted alike.
        Random flips have uniform ranks, and overlap has low ones.
        """
        p, depths, differs = self.p, np.zeros(len(self.y)), self.predicted != self.y
        for k in np.unique(self.predicted[differs]):
            alike = np.flatnonzero(self.predicted == k)
            rows, alike = alike[differs[alike]], alike[:: len(alike) // MAX_COMPARED + 1, None]
            own, others = p[rows, self.y[rows]] / p[rows, k], p[alike, self.y[rows]] / p[alike, k]
            depths[rows] = ((others > own).mean(axis=0) + (others >= own).mean(axis=0)) / 2
        return depths
