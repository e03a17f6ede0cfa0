"""The objective, ``-sum log (p T)_y`` and the priors, with its gradient and its minimum."""

from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, logit

from truelabel.graph.elementwise import MANY_CLASSES, softmax_columns
from truelabel.inference.cells import Cells
from truelabel.inference.prior import Parameters, Prior
from truelabel.threads import each, parts

# A reward of SHARPEN * sum(p^2) a row, which fades out as the overlap reaches one half. Where the classes have clear
# gaps, a label that disagrees is noise, though a flatter p would fit it as well.
SHARPEN = 0.05
FIRST_LOCAL_SHARE, MAX_LOCAL_SHARE = 0.2, 0.95
TOLERANCE = 0.005  # nats, and more with many classes
BLOCK_CELLS = 160_000  # whose arrays stay in the processor's cache


class Likelihood:
    """How well some parameters explain the labels of a block of rows.

    Parameters
    ----------
    cells : Cells
    terms : ndarray of shape (n_terms, n_slots, n_rows)
        The terms of the logits.
    pooled, local : ndarray of shape (n_slots, n_rows)
        The chance that a mistake on each class gives the row's label: by the class alone, and by similar
        rows. `local` may be None.
    """

    def __init__(self, cells: Cells, terms: np.ndarray, pooled: np.ndarray, local: np.ndarray | None) -> None:
        self.cells, self.weight = cells, cells.weight.astype(np.float32)
        self.terms = np.ascontiguousarray(terms).reshape(len(terms), -1)
        self.pooled = np.ascontiguousarray(pooled, dtype=np.float32)
        self.shift = None if local is None else local - self.pooled

    def __call__(self, at: Parameters, sharpen: float = 0.0) -> tuple[float, Parameters]:
        """Return ``-sum weight log (p T)_y``, and its gradient with the rates taken as log-odds.

        `sharpen` rewards each row by that multiple of ``sum p^2``.
        """
        cells = self.cells
        p, flipped, kept = self._joint(at)
        by_share = np.zeros_like(kept) if self.shift is None else np.einsum("kn,kn->n", flipped, self.shift)
        flipped *= self._destinations(at)
        q = flipped.sum(axis=0) + kept + 1e-30
        scale, reward = self.weight / q, np.log(q)
        flipped *= scale
        kept *= scale
        n_flipped, n_kept = cells.total(flipped), np.bincount(cells.y, kept, cells.n_classes)
        flipped.ravel()[cells.own] = kept
        if sharpen:
            purity = np.float32(sharpen) * np.einsum("kn,kn->n", p, p)
            p *= 1 + 2 * purity - np.float32(2 * sharpen) * p
            reward += purity
        p *= self.weight
        p -= flipped  # now the gradient in the logits: p less the posterior
        by_odds = n_kept * at.rates - n_flipped * (1 - at.rates)
        gradient = Parameters(self.terms @ p.ravel(), cells.total(p), by_odds, -float(by_share @ scale))
        return -float((self.weight * reward).sum(dtype=np.float64)), gradient

    def flip_counts(self, at: Parameters) -> Any:
        """Return the expected number of pooled mistakes, by true class and given label."""
        _, flipped, kept = self._joint(at)
        flipped *= self.weight / (np.einsum("kn,kn->n", flipped, self._destinations(at)) + kept + 1e-30)
        flipped *= self.pooled * np.float32(1 - at.local_share)
        return self.cells.by_label(flipped)

    def _joint(self, at: Parameters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return p, the chance of each class and a mistake, and that of the given label and none."""
        logits = (at.weights.astype(np.float32) @ self.terms).reshape(self.pooled.shape)
        logits += self.cells.offset(at.bias)
        p = softmax_columns(logits)
        flipped = p * self.cells.spread(at.rates)
        flipped.ravel()[self.cells.own] = 0
        return p, flipped, p.ravel()[self.cells.own] * (1 - at.rates).astype(np.float32)[self.cells.y]

    def _destinations(self, at: Parameters) -> np.ndarray:
        return self.pooled if self.shift is None else self.pooled + np.float32(at.local_share) * self.shift


class Objective:
    """The loss on fixed scores. It takes what `Likelihood` takes, for all rows.

    With `tight_bias` the scores are trusted to rank the classes as they are, but for the classes' sizes.
    """

    def __init__(
        self,
        cells: Cells,
        basis: list[np.ndarray],
        pooled: np.ndarray,
        local: np.ndarray | None,
        tight_bias: bool,
    ) -> None:
        self.label_counts = np.bincount(cells.y, cells.weight, cells.n_classes)
        self.has_local, self.tight_bias = local is not None, tight_bias
        # Centred terms of unit size make the weights comparable, and independent of the bias.
        terms = np.stack(basis)
        terms -= terms.mean(axis=1, keepdims=True)
        self.centre = np.zeros((len(terms), cells.n_classes))
        if not tight_bias:
            self.centre = terms.mean(axis=2)
            terms -= self.centre[:, :, None]
        self.size = np.maximum(np.sqrt(np.einsum("tkn,tkn->t", terms, terms) / pooled.size), 1e-3)
        terms /= self.size[:, None, None]
        n_blocks = pooled.size // BLOCK_CELLS + 1
        self.blocks = [
            Likelihood(cells.take(rows), terms[..., rows], pooled[:, rows], _columns(local, rows))
            for rows in parts(len(cells.y), 1, len(cells.y) // n_blocks + 1)
        ]

    def likelihood(self, at: Parameters, sharpen: float = 0.0) -> tuple[float, np.ndarray]:
        """Return the sum of the blocks' losses, and of their gradients as one vector."""
        blocks = self.blocks
        found = each(lambda block: block(at, sharpen), blocks) if blocks[1:] else [blocks[0](at, sharpen)]
        return sum(loss for loss, _ in found), np.sum([np.hstack(gradient) for _, gradient in found], axis=0)

    def minimise(
        self, rates: np.ndarray, start: Parameters | None, ceiling: np.ndarray | None, overlap: float
    ) -> Parameters:
        """Return the best parameters, with rates from `rates` up to `ceiling`; without one, they stay as they are.

        `overlap`, from 0 to 1, is how far the classes run into each other, and so how easily that could pass
        for noise.
        """
        ceiling = np.zeros(len(rates)) if ceiling is None else ceiling
        prior = Prior.of(self.label_counts, ceiling > 0, overlap, self.tight_bias)
        unit, odds = self._standard_errors(rates), logit(np.clip(rates, 1e-7, 1 - 1e-7))
        sections = np.cumsum([len(self.size), len(odds), len(odds)])

        def unpack(x: np.ndarray) -> Parameters:
            weights, bias, odds, (share,) = np.split(x * unit, sections)
            return Parameters(weights, bias, np.where(prior.free, expit(odds), rates), float(share))

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            at = unpack(x)
            loss, by_data = self.likelihood(at, SHARPEN * max(1 - 2 * overlap, 0))
            penalty, by_prior = prior(at)
            return loss + penalty, (by_data + np.hstack(by_prior)) * unit

        tolerance = TOLERANCE * max(len(odds) / MANY_CLASSES, 1)
        result = minimize(
            objective,
            np.hstack(self._first_guess(start, odds)) / unit,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(*self._bounds(odds, ceiling) / unit),
            options={"maxiter": 100, "ftol": tolerance / (self.label_counts.sum() + 100), "gtol": 0.02},
        )
        self.best, self.loss = unpack(result.x), float(result.fun)
        weights = self.best.weights / self.size
        return self.best._replace(weights=weights, bias=self.best.bias - weights @ self.centre)

    def flip_counts(self) -> Any:
        """Return the expected number of pooled mistakes, by true class and given label, at the minimum."""
        first, *others = each(lambda block: block.flip_counts(self.best), self.blocks)
        return sum(others, first)

    def evidence(self) -> float:
        """Return the nats by which the minimum predicts the labels better than their shares alone do."""
        counts = self.label_counts[self.label_counts > 0]
        return float(-counts @ np.log(counts / counts.sum())) - self.likelihood(self.best)[0]

    def _first_guess(self, start: Parameters | None, odds: np.ndarray) -> Parameters:
        """Return the parameters that do with the centred and scaled terms what any `start` does with the basis."""
        if start is None:
            weights, bias = np.full(len(self.size), 2 / len(self.size)), np.log(self.label_counts + 1)
            return Parameters(weights, bias - bias.mean(), odds, FIRST_LOCAL_SHARE * self.has_local)
        bias = start.bias + start.weights @ self.centre
        return Parameters(start.weights * self.size, bias - bias.mean(), odds, start.local_share)

    def _standard_errors(self, rates: np.ndarray) -> np.ndarray:
        """Return rough standard errors. In these units L-BFGS needs a few dozen steps at any size."""
        counts, total = self.label_counts, self.label_counts.sum()
        curvature = Parameters(
            np.full(len(self.size), 0.1 * total + 1),
            0.1 * counts + 1,
            0.5 * counts * rates * (1 - rates) + 20,
            0.5 * total * rates.mean() + 10,
        )
        return 1 / np.sqrt(np.hstack(curvature))

    def _bounds(self, odds: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
        """Return the least and the greatest parameters. A rate with a `ceiling` of zero keeps its `odds`."""
        weights, bias, free = np.full(len(self.size), np.inf), np.full(len(odds), np.inf), ceiling > 0
        lower = Parameters(np.zeros(len(weights)), -bias, np.where(free, -16.0, odds), 0.0)
        upper = Parameters(
            weights, bias, np.where(free, logit(ceiling), odds), MAX_LOCAL_SHARE * self.has_local
        )
        return np.array([np.hstack(lower), np.hstack(upper)])


def _columns(cells: np.ndarray | None, rows: slice) -> np.ndarray | None:
    return None if cells is None else cells[:, rows]
