"""A multinomial logistic adjustment to existing logits, shrunk toward no change.

The adjusted logits are ``offset + sum_t weights_t terms_t + sum_g features_g @ effects_g``. The few weights
are fitted first. Each group of effects then gets a prior as wide as what is left to explain supports, so a
hundred rows move a class's own effect a long way where it is plainly needed, and hardly at all elsewhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from truelabel.graph.elementwise import softmax_columns

SCALES = np.geomspace(0.1, 3.0, 12)  # of an effect's prior, in log-odds


class Predictors(NamedTuple):
    """What is known of some rows. `offset` and each of `terms` are of shape (n_classes, n_rows).

    Each of `features` is a dense or sparse matrix of shape (n_rows, n_features).
    """

    offset: np.ndarray
    terms: list[np.ndarray]
    features: list[Any]


@dataclass(frozen=True)
class Adjustment:
    """A weight for each term, and a matrix of shape (n_features, n_classes) for each group of features."""

    weights: np.ndarray
    effects: list[np.ndarray]

    def probabilities(self, predictors: Predictors) -> np.ndarray:
        """Return the adjusted probabilities, of shape (n_classes, n_rows)."""
        logits = predictors.offset.astype(np.float64)
        for weight, term in zip(self.weights, predictors.terms, strict=True):
            logits += weight * term
        for features, effects in zip(predictors.features, self.effects, strict=False):
            logits += (features @ effects).T
        return softmax_columns(logits)


def fit_adjustment(
    predictors: Predictors,
    targets: np.ndarray,
    term_scales: Sequence[float],
    groups: Sequence[tuple[int, Any, float]],
) -> Adjustment:
    """Fit the adjustment.

    Parameters
    ----------
    predictors : Predictors
    targets : ndarray of shape (n_classes, n_rows)
        Each row's weight, spread over its true classes.
    term_scales : sequence of float
        The prior's standard deviation for each weight.
    groups : sequence of (int, mask, float)
        Effects that share a prior: a position in ``predictors.features``, which of that matrix's effects belong
        to the group (broadcast to its shape), and the prior's typical standard deviation.
    """
    spread = np.asarray(term_scales, dtype=np.float64)
    first = _minimise(predictors, targets, Adjustment(np.zeros(len(spread)), []), Adjustment(spread, []))
    p = first.probabilities(predictors)
    weight = targets.sum(axis=0)
    residual, curvature = (targets - p * weight).T, (p * (1 - p) * weight).T
    scales = [np.zeros((features.shape[1], len(p))) for features in predictors.features]
    for position, mask, typical in groups:
        features = predictors.features[position]
        mask = np.broadcast_to(mask, scales[position].shape)
        scales[position][mask] = _best_scale(
            (features.T @ residual)[mask], ((features * features).T @ curvature)[mask], typical
        )
    start = Adjustment(first.weights, [np.zeros_like(scale) for scale in scales])
    return _minimise(predictors, targets, start, Adjustment(spread, scales))


def _best_scale(score: np.ndarray, information: np.ndarray, typical: float) -> float:
    """Return the mean scale of a group's prior, by each scale's evidence under a normal approximation."""
    score, information = score[information > 1e-4], information[information > 1e-4]
    variance = SCALES[:, None] ** 2
    spread = 1 + variance * information
    evidence = (variance * score**2 / spread - np.log(spread)).sum(axis=1) / 2
    evidence -= np.log(SCALES / typical) ** 2 / 2
    belief = np.exp(evidence - evidence.max())
    return float(belief @ SCALES / belief.sum())


def _minimise(
    predictors: Predictors, targets: np.ndarray, start: Adjustment, scales: Adjustment
) -> Adjustment:
    """Return the most probable adjustment, under normal priors with the standard deviations `scales`."""
    weight = targets.sum(axis=0)
    terms = np.reshape(predictors.terms, (len(predictors.terms), -1))
    blocks = [block.toarray() if sparse.issparse(block) else block for block in predictors.features]
    features = np.hstack([np.empty((len(weight), 0)), *blocks[: len(scales.effects)]])
    spread = np.vstack([np.empty((0, len(targets))), *scales.effects])
    seen = features.any(axis=0)  # the others' effects stay zero
    features = features[:, seen]

    # Each parameter is measured in rough standard errors, in which L-BFGS needs few steps.
    p = start.probabilities(predictors)
    variance = [
        weight @ ((p * term**2).sum(axis=0) - (p * term).sum(axis=0) ** 2) for term in predictors.terms
    ]
    information = np.append(variance, (features**2).T @ (p * (1 - p) * weight).T)
    prior = np.append(scales.weights, spread[seen])
    shrink = 1 / np.sqrt(1 + prior**2 * information)
    unit = prior * shrink

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        values = x * unit
        logits = predictors.offset + (values[: len(terms)] @ terms).reshape(targets.shape)
        logits += values[len(terms) :].reshape(-1, len(targets)).T @ features.T
        p = softmax_columns(logits)
        loss = np.square(x * shrink).sum() / 2 - np.vdot(targets, np.log(p))
        error = p * weight - targets
        return loss, np.append(terms @ error.ravel(), features.T @ error.T) * unit + x * shrink**2

    origin = np.zeros(len(unit))
    origin[: len(terms)] = start.weights / unit[: len(terms)]
    options = {"maxiter": 200, "gtol": 0.01, "ftol": 1e-3 / (weight.sum() + 10)}
    values = minimize(objective, origin, jac=True, method="L-BFGS-B", options=options).x * unit
    effects = np.zeros_like(spread)
    effects[seen] = values[len(terms) :].reshape(-1, len(targets))
    ends = np.cumsum([len(scale) for scale in scales.effects])
    return Adjustment(values[: len(terms)], np.split(effects, ends[:-1]) if len(ends) else [])
