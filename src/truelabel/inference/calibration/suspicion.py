"""Each row's chance of a wrong label: a learned score, averaged over the levels that the noise may have."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from truelabel.inference.calibration.coefficients import Weights, combine
from truelabel.inference.calibration.levels import CLUSTERS, LEVEL_WEIGHTS, Levels, Signs
from truelabel.inference.calibration.sample import Sample
from truelabel.inference.estimates import Disputes
from truelabel.inference.labels import FEW_ROWS
from truelabel.inference.scores import ByView

EXPLAINED = (
    0.2,
    0.5,
)  # shares of the disagreement, between which the posterior takes over from the learned sum
STRAY_SHARE = 0.01  # of the mean class's rows
MAX_SHIFT = 60.0  # in log-odds
FLOOR, TINY = 1e-6, 1e-20


@dataclass(frozen=True)
class Suspicion:
    """``p_wrong = sum_l LEVEL_WEIGHTS_l sigmoid(score + shifts_l)``, whose terms average to the three levels.

    Attributes
    ----------
    flips : float
        The share of the score that is the posterior's own log-odds. It is 1 where random flips explain the model's
        disagreement with the labels. Where they do not, a learned sum takes its place.
    kept, common : ndarray of shape (n_classes,)
        The chance that a class keeps its label, and how common that label is. Consistent mistakes swell common
        labels, as a rule's fallback does.
    stray : ndarray of shape (n_classes,)
        Whether a label has a handful of rows among far larger classes. It is then no part of the noise that the
        levels are about, and is as suspect as the posterior says.
    spread : float
        The standard deviation of the clusters' margins.
    threshold : float
        The ``p_wrong`` above which a label is called wrong.
    """

    flips: float
    kept: np.ndarray
    common: np.ndarray
    stray: np.ndarray
    spread: float
    weights: Weights
    shifts: tuple[float, ...] = ()
    threshold: float = 0.5

    @classmethod
    def of(cls, sample: Sample, signs: Signs, weights: Weights) -> "Suspicion":
        """Return the score for a data set, as yet without levels."""
        shares, explained = sample.shares, signs.rate / (signs.disagreement + 1 / signs.n_rows)
        return cls(
            flips=float(np.interp(explained, EXPLAINED, [0, 1])),
            kept=(1 - sample.belief.noise.rates).astype(np.float32),
            common=((1 - signs.major) * np.log(shares * len(shares) + 0.1)).astype(np.float32),
            stray=(shares * sample.size < FEW_ROWS / 2) & (shares * len(shares) < STRAY_SHARE),
            spread=float(_margin(sample.scores[CLUSTERS], sample.y).std()) + 1e-6 if signs.clusters else 1.0,
            weights=weights,
        )

    def at(self, levels: Levels, sample: Sample, signs: Signs) -> "Suspicion":
        """Return the suspicion whose terms have those means on the sample.

        A level is known only to within its standard error, and never to the row. Where the classes have clear gaps
        it gives way by that much for each unit of log-odds below the fitted rate, so that it cannot overrule
        a plain mistake.
        """
        score = self.score(sample.scores, sample.p, sample.y, sample.disputes)
        signal = max(signs.signal, 0)  # without which all margins are alike, and none looks narrow
        gaps = (1 - signs.overlap) * signal / (signal + signs.disagreement * signs.n_rows + 1)
        gives = (
            gaps * (level < signs.rate) * np.sqrt(level * signs.n_rows + 1) / signs.n_rows for level in levels
        )
        fitted = shift_to(score, sample.weight, signs.rate)
        shifts = map(partial(shift_to, score + fitted, sample.weight), levels, gives)
        return replace(
            self, shifts=tuple(fitted + shift if shift > -MAX_SHIFT else shift for shift in shifts)
        )

    def features(self, scores: ByView, p: np.ndarray, y: np.ndarray, disputes: Disputes) -> dict[str, Any]:
        """Return what the learned sum weighs, for some rows."""
        label = p[np.arange(len(y)), y] * self.kept[y] / (disputes.own + TINY)  # (p T)_y
        features = {
            "label": np.log((label + FLOOR) / np.maximum(1 - label + FLOOR, FLOOR)),
            "common": self.common[y],
        }
        return features | (
            {"clusters": _margin(scores[CLUSTERS], y) / self.spread} if CLUSTERS in scores else {}
        )

    def score(self, scores: ByView, p: np.ndarray, y: np.ndarray, disputes: Disputes) -> np.ndarray:
        """Return the log-odds that each label is wrong, up to a constant."""
        score = self.flips * np.log((disputes.wrong + TINY) / (disputes.own + TINY))
        if self.flips < 1:
            score += (1 - self.flips) * combine(self.weights, self.features(scores, p, y, disputes))
        return score

    def __call__(self, scores: ByView, p: np.ndarray, y: np.ndarray, disputes: Disputes) -> np.ndarray:
        """Return the chance that each label is wrong."""
        p_wrong = self._averaged(self.score(scores, p, y, disputes))
        return np.where(self.stray[y], disputes.wrong.clip(0, 1), p_wrong) if self.stray.any() else p_wrong

    def _averaged(self, score: np.ndarray) -> np.ndarray:
        """Return the chance that a label with this score is wrong."""
        against = np.exp(-score)
        return sum(  # type: ignore[return-value]
            weight / (1 + against * np.exp(-shift))
            for weight, shift in zip(LEVEL_WEIGHTS, self.shifts, strict=True)
        )

    def cautious(self) -> "Suspicion":
        """Return the suspicion that calls a label wrong only if that is likely even at the low level."""
        even = 1.0 if self.shifts[0] == -MAX_SHIFT else float(self._averaged(-np.array(self.shifts[0])))
        return replace(self, threshold=max(even, 0.5))


def shift_to(score: np.ndarray, weight: np.ndarray, level: float, give: float = 0.0) -> float:
    """Return the b for which ``sigmoid(score + b)`` has the mean ``level - give * b``, under weights that sum to 1."""

    def excess(shift: float) -> float:
        return float(weight @ expit(score + shift)) - level + give * shift

    if excess(-MAX_SHIFT) >= 0:
        return -MAX_SHIFT
    return MAX_SHIFT if excess(MAX_SHIFT) <= 0 else brentq(excess, -MAX_SHIFT, MAX_SHIFT, xtol=1e-3)


def _margin(logits: np.ndarray, y: np.ndarray) -> np.ndarray:
    rows, others = np.arange(len(y)), logits.copy()
    others[rows, y] = -np.inf
    return logits[rows, y] - others.max(axis=1)
