"""The priors: what is assumed until the labels say otherwise.

The priors do not grow with the rows as the likelihood does, so they steady a few hundred and fade on many.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from truelabel.graph.elementwise import MANY_CLASSES

# A reward of VOLUME_PULL * mean(rates), which is -log det T to first order: many matrices fit about equally well, and
# minimum volume (Li et al., 2021) takes the noisiest. Unlike log det, it stays finite as T turns singular. It assumes
# that some rows of each class are unmistakable, which a small sample may not show, so it builds up with the rows.
VOLUME_PULL, FULL_PULL_ROWS = 18.0, 3000
TOWARD_NOISE, TOWARD_SIGNAL = 0.05, 5.0  # each rate's prior is Beta(1 + TOWARD_NOISE, 1 + TOWARD_SIGNAL)
NEUTRAL_RATE = 0.001  # at which that prior counts for nothing, and below which noise changes no prediction
# A penalty of TIE_PEAK * log(1 + (g / TIE_WIDTH)^2) + TIE_TAIL * |g| on each rate's gap g from the mean, in log-odds.
# Classes are taken to be about equally noisy, so one that merely overlaps another looks clean when the rest are.
TIE_PEAK, TIE_WIDTH, TIE_TAIL = 1.8, 0.1, 2.0
WEIGHT_SCALE, BIAS_SCALE = 4.0, 4.0  # standard deviations of normal priors
TIGHT_BIAS_SCALE = 0.5  # around a multiple of the logarithm of each class's size
# A reward of WEIGHT_SUPPORT * log(weight + WEIGHT_OFFSET), which keeps every term in use where the labels hardly
# choose. Otherwise the fit has two optima, one with each term of a view, whose rates differ by half.
WEIGHT_SUPPORT, WEIGHT_OFFSET = 0.5, 0.01


class Parameters(NamedTuple):
    """The fitted part of a belief."""

    weights: np.ndarray
    bias: np.ndarray
    rates: np.ndarray
    local_share: float


@dataclass(frozen=True)
class Prior:
    """The prior of the weights, the bias and those rates that are `free`."""

    free: np.ndarray
    share: np.ndarray  # of each free rate in the mean rate
    pull: float
    tie: float
    bias_scale: float
    trend: np.ndarray  # a direction in which the bias may move as it likes, or zeros

    @classmethod
    def of(cls, label_counts: np.ndarray, free: np.ndarray, overlap: float, tight_bias: bool) -> "Prior":
        """Return the prior for classes that run into each other as far as `overlap`, from 0 to 1, says."""
        evidence = label_counts.sum() / FULL_PULL_ROWS
        pull = VOLUME_PULL * max(min(evidence, np.sqrt(evidence)), 1 - overlap)
        tie = overlap if len(free) <= MANY_CLASSES else 1.0
        share = (label_counts / (label_counts + 10))[free] + 1e-9
        share /= share.sum()
        if not tight_bias:
            return cls(free, share, pull, tie, BIAS_SCALE, np.zeros(len(free)))
        sizes = np.log(label_counts + 1) - np.log(label_counts + 1).mean()
        return cls(free, share, pull, tie, TIGHT_BIAS_SCALE, sizes / np.sqrt(sizes @ sizes + 0.01))

    def __call__(self, at: Parameters) -> tuple[float, Parameters]:
        """Return minus the log-prior, and its gradient with the rates taken as log-odds."""
        weights, by_odds = at.weights, np.zeros(len(self.free))
        by_weights = weights / WEIGHT_SCALE**2 - WEIGHT_SUPPORT / (weights + WEIGHT_OFFSET)
        by_bias = (at.bias - self.trend * (self.trend @ at.bias)) / self.bias_scale**2
        loss = (weights @ weights / WEIGHT_SCALE**2 + at.bias @ by_bias) / 2
        loss -= WEIGHT_SUPPORT * np.log(weights + WEIGHT_OFFSET).sum()
        if self.free.any():
            of_rates, by_odds[self.free] = self._of_rates(at.rates[self.free])
            loss += of_rates
        return float(loss), Parameters(by_weights, by_bias, by_odds, 0.0)

    def _of_rates(self, rates: np.ndarray) -> tuple[float, np.ndarray]:
        gap = logit(rates) - self.share @ logit(rates)
        length = np.hypot(gap, TIE_WIDTH)  # |g|, rounded off
        apart = TIE_PEAK * np.log1p((gap / TIE_WIDTH) ** 2) + TIE_TAIL * (length - TIE_WIDTH)
        by_gap = 2 * TIE_PEAK * gap / (TIE_WIDTH**2 + gap**2) + TIE_TAIL * gap / length
        level = (
            self.pull * rates + TOWARD_NOISE * np.log(rates / NEUTRAL_RATE) + TOWARD_SIGNAL * np.log1p(-rates)
        )
        by_level = (self.pull * rates + TOWARD_NOISE) * (1 - rates) - TOWARD_SIGNAL * rates
        gradient = self.tie * (by_gap - self.share * by_gap.sum()) - by_level * self.share
        return self.tie * apart.sum() - self.share @ level, gradient
