"""The head's objective and its gradient: ``-sum log (p T)_y``, a pull toward small volume, and priors.

The priors do not grow with the rows as the likelihood does, so they steady a few hundred and fade on many.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, logit

from truelabel.noise.head_basis import softmax

# Many matrices fit about equally well, and minimum volume takes the noisiest. The pull is on the mean rate,
# which is -log det T to first order but, unlike it, does not grow without limit as T turns singular. It
# assumes that some rows of each class are unmistakable, which a small sample may not show, so it builds up.
VOLUME_PULL, FULL_PULL_ROWS = 18.0, 3000
TOWARD_NOISE, TOWARD_SIGNAL = 0.05, 5.0  # a Beta prior on the typical rate
# Where the scores show clear gaps between the classes, a label that disagrees is noise, though a hesitant p
# would fit it as well. A small reward for a decided p settles that.
SHARPEN = 0.05
# Classes are taken to be about equally noisy until the labels say otherwise. This is what keeps a class that
# merely overlaps another from looking noisy when the rest are clean. The prior has a sharp peak and long tails.
TIE_PEAK, TIE_WIDTH, TIE_TAIL = 1.8, 0.1, 2.0
WEIGHT_SCALE, BIAS_SCALE = 4.0, 4.0
WEIGHT_SUPPORT = 0.2  # keeps every view in use where the rows are too few to choose between them
LOCAL_PRIOR = 2.0
TOLERANCE = 0.005  # nats


class Parameters(NamedTuple):
    """The fitted part of a head."""

    weights: np.ndarray
    bias: np.ndarray
    rates: np.ndarray
    local_share: float


class Objective:
    """The head's loss on fixed scores.

    Parameters
    ----------
    basis : list of ndarray of shape (n_classes, n_rows)
        The terms of the logits.
    y, weight : ndarray of shape (n_rows,)
    pooled, local : ndarray of shape (n_classes, n_rows)
        The chance that a mistake on each class gives the row's label: by the class alone, and by similar
        rows. `local` may be None.
    """

    def __init__(
        self,
        basis: list[np.ndarray],
        y: np.ndarray,
        weight: np.ndarray,
        pooled: np.ndarray,
        local: np.ndarray | None,
    ) -> None:
        self.n_classes, n_rows = pooled.shape
        self.y, self.weight = y, weight.astype(np.float32)
        self.label_counts = np.bincount(y, weight, self.n_classes)
        self.own = y * n_rows + np.arange(n_rows)
        self.pooled = np.ascontiguousarray(pooled, dtype=np.float32)
        self.shift = None if local is None else local - self.pooled
        # Centred terms of unit size make the weights comparable, and independent of the bias.
        terms = np.stack(basis)
        terms -= terms.mean(axis=1, keepdims=True)
        self.centre = terms.mean(axis=2)
        terms -= self.centre[:, :, None]
        self.terms = terms.reshape(len(terms), -1)
        self.size = np.maximum(np.sqrt(np.einsum("ij,ij->i", self.terms, self.terms) / pooled.size), 1e-3)
        self.terms /= self.size[:, None]

    def _joint(self, at: Parameters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return p, the chance of each row's label by a mistake on each class, and by no mistake."""
        logits = (at.weights.astype(np.float32) @ self.terms).reshape(self.pooled.shape)
        logits += at.bias.astype(np.float32)[:, None]
        p = softmax(logits)
        rates = at.rates.astype(np.float32)
        flipped = p * rates[:, None]
        flipped.ravel()[self.own] = 0
        return p, flipped, p.ravel()[self.own] * (1 - rates)[self.y]

    def likelihood(self, at: Parameters, sharpen: float = 0.0) -> tuple[float, Parameters]:
        """Return ``-sum weight log (p T)_y``, and its gradient with the rates taken as log-odds.

        `sharpen` rewards each row by that multiple of ``sum p^2``.
        """
        p, flipped, kept = self._joint(at)
        if self.shift is None:
            flipped *= self.pooled
            by_share = np.zeros_like(kept)
        else:
            by_share = np.einsum("kn,kn->n", flipped, self.shift)
            flipped *= self.pooled + np.float32(at.local_share) * self.shift
        q = flipped.sum(axis=0) + kept + 1e-30
        scale = self.weight / q
        flipped *= scale
        kept *= scale
        n_flipped, n_kept = flipped.sum(axis=1), np.bincount(self.y, kept, self.n_classes)
        flipped.ravel()[self.own] = kept
        purity = np.float32(sharpen) * np.einsum("kn,kn->n", p, p)
        p *= 1 + 2 * purity - np.float32(2 * sharpen) * p
        p *= self.weight
        p -= flipped  # now the gradient in the logits: p less the posterior
        return -float((self.weight * (np.log(q) + purity)).sum(dtype=np.float64)), Parameters(
            self.terms @ p.ravel(),
            p.sum(axis=1),
            n_kept * at.rates - n_flipped * (1 - at.rates),
            -float(by_share @ scale),
        )

    def minimise(self, start: Parameters, ceiling: np.ndarray | None, overlap: float) -> Parameters:
        """Return the best parameters with rates up to `ceiling`; without one, the rates stay as they are.

        `overlap`, from 0 to 1, is how far the classes run into each other, and so how easily that could pass
        for noise.
        """
        n_terms, n_classes, total = len(self.terms), self.n_classes, float(self.weight.sum())
        if len(start.weights):
            weights, bias = start.weights * self.size, start.bias + start.weights @ self.centre
        else:
            weights, bias = np.full(n_terms, 2 / n_terms), np.log(self.label_counts + 1)
        odds = logit(np.clip(start.rates, 1e-7, 1 - 1e-7))
        share = start.local_share if len(start.weights) or self.shift is None else 0.2

        # Rough standard errors. In these units L-BFGS needs a few dozen steps at any size.
        unit = np.concatenate([
            np.full(n_terms, 1 / np.sqrt(0.1 * total + 1)),
            1 / np.sqrt(0.1 * self.label_counts + 1),
            1 / np.sqrt(0.5 * self.label_counts * start.rates * (1 - start.rates) + 20),
            [1 / np.sqrt(0.5 * total * start.rates.mean() + 10)],
        ])  # fmt: skip
        unbounded = np.full(n_classes, np.inf)
        free = np.zeros(n_classes, dtype=bool) if ceiling is None else ceiling > 0
        lowest, highest = (
            np.where(free, -16.0, odds),
            odds if ceiling is None else np.where(free, logit(ceiling), odds),
        )
        pull = VOLUME_PULL * max(min(total / FULL_PULL_ROWS, np.sqrt(total / FULL_PULL_ROWS)), 1 - overlap)
        lower = np.concatenate([np.zeros(n_terms), -unbounded, lowest, [0]])
        upper = np.concatenate(
            [np.full(n_terms, np.inf), unbounded, highest, [0.95 * (self.shift is not None)]]
        )

        def unpack(x: np.ndarray) -> Parameters:
            w, b, a, (g,) = np.split(x * unit, np.cumsum([n_terms, n_classes, n_classes]))
            return Parameters(w, b, np.where(free, expit(a), start.rates), float(g))

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            at = unpack(x)
            loss, by_data = self.likelihood(at, SHARPEN * max(1 - 2 * overlap, 0))
            penalty, by_prior = _prior(at, free, pull, overlap)
            return loss + penalty, (np.hstack(by_data) + np.hstack(by_prior)) * unit

        result = minimize(
            objective,
            np.concatenate([weights, bias - bias.mean(), odds, [share]]) / unit,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lower / unit, upper / unit),
            options={"maxiter": 100, "ftol": TOLERANCE / (total + 100), "gtol": 0.02},
        )
        self.best, self.loss = unpack(result.x), float(result.fun)
        weights = self.best.weights / self.size
        return self.best._replace(weights=weights, bias=self.best.bias - weights @ self.centre)

    def flip_counts(self) -> np.ndarray:
        """Return the expected number of pooled mistakes, by true class and given label, at the minimum."""
        _, flipped, kept = self._joint(self.best)
        mixed = self.pooled if self.shift is None else self.pooled + self.best.local_share * self.shift
        flipped *= self.weight / (np.einsum("kn,kn->n", flipped, mixed) + kept + 1e-30)
        flipped *= self.pooled * np.float32(1 - self.best.local_share)
        return np.stack([np.bincount(self.y, row, self.n_classes) for row in flipped])

    def evidence(self) -> float:
        """Return the nats by which the minimum predicts the labels better than their shares alone do."""
        counts = self.label_counts[self.label_counts > 0]
        return float(-counts @ np.log(counts / counts.sum())) - self.likelihood(self.best)[0]


def _prior(at: Parameters, free: np.ndarray, pull: float, tie: float) -> tuple[float, Parameters]:
    """Return minus the log-prior, which covers the `free` rates, and its gradient as `likelihood` gives it."""
    weights, bias, rates, share = at.weights, at.bias, at.rates[free], at.local_share
    loss = (weights @ weights / WEIGHT_SCALE**2 + bias @ bias / BIAS_SCALE**2) / 2 + LOCAL_PRIOR * share
    loss -= WEIGHT_SUPPORT * np.log(weights + 0.01).sum()
    by_weights, by_odds = weights / WEIGHT_SCALE**2 - WEIGHT_SUPPORT / (weights + 0.01), np.zeros(len(free))
    if len(rates):
        gap = logit(rates) - logit(rates).mean()
        length = np.hypot(gap, 0.1)
        loss += tie * (TIE_PEAK * np.log1p((gap / TIE_WIDTH) ** 2) + TIE_TAIL * (length - 0.1)).sum()
        by_gap = 2 * TIE_PEAK * gap / (TIE_WIDTH**2 + gap**2) + TIE_TAIL * gap / length
        loss -= (
            pull * rates + TOWARD_NOISE * np.log(rates / 0.001) + TOWARD_SIGNAL * np.log1p(-rates)
        ).mean()
        by_level = ((pull * rates + TOWARD_NOISE) * (1 - rates) - TOWARD_SIGNAL * rates) / len(rates)
        by_odds[free] = tie * (by_gap - by_gap.mean()) - by_level
    return float(loss), Parameters(by_weights, bias / BIAS_SCALE**2, by_odds, LOCAL_PRIOR)
