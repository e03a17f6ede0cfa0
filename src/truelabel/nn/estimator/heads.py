"""The head that turns a network's scores into probabilities of the true class."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from truelabel.inference.infer import Head, fit_head
from truelabel.nn.estimator.data import Data
from truelabel.noise.head_basis import Kind
from truelabel.noise.matrix import symmetric_matrix
from truelabel.threads import parts

# These two model the given label, which the head can correct for. The others already aim at the true class.
_KINDS: dict[Any, Kind] = {"ce": "probability", "squared": "linear"}


def kind_of_scores(method: Any) -> Kind:
    """Return what the head takes a method's scores for."""
    return _KINDS.get(method, "logit")


def as_kind(scores: np.ndarray, kind: Kind) -> np.ndarray:
    """Turn a network's outputs, in place, into scores of that kind."""
    for part in parts(*scores.shape):
        if kind == "linear":
            scores[part] += (1 - scores[part].sum(axis=1, keepdims=True)) / scores.shape[1]
        elif kind == "probability":
            scores[part] = softmax(scores[part], axis=1)
    return scores


def fit_to(labels: np.ndarray, data: Data, scores: np.ndarray, kind: Kind, matrix: np.ndarray | None) -> Head:
    """Fit a head to the given or the corrected `labels`, whose noise `matrix` may be known."""
    weight = np.zeros(len(scores))
    weight[data.folds.rows] = data.folds.weight
    return fit_head([scores], labels, weight, kinds=[kind], transition=matrix)


def undecided(data: Data, scores: np.ndarray, kind: Kind) -> Head:
    """Return a head that calls no label wrong, for a network whose own mistakes would pass for noise."""
    no_noise = symmetric_matrix(len(data.classes), 1e-9)
    return replace(fit_to(data.given, data, scores, kind, no_noise), informative=False)


def tempered(head: Head, data: Data, rows: np.ndarray, outputs: np.ndarray) -> Head:
    """Return a head that only scales a network's outputs, to fit the labels of its held-out `rows`."""
    likelihood = head.transition[:, data.corrected[rows]].T
    weight = None if data.row_weight is None else data.row_weight[rows]

    def misfit(log_scale: float) -> float:
        q = (softmax(np.exp(log_scale) * outputs, axis=1) * likelihood).sum(axis=1)
        return -float(np.average(np.log(q + 1e-12), weights=weight))

    scale = np.exp([minimize_scalar(misfit, bounds=(-4, 4), method="bounded").x])
    return replace(head, kinds=["logit"], weights=scale, bias=np.zeros_like(head.bias))


def weighted(head: Head, data: Data) -> Head:
    """Return the head with the classes' weights, which were kept out of training."""
    return replace(head, bias=head.bias + np.log(data.class_weight))


def to_probabilities(head: Head, scores: np.ndarray) -> np.ndarray:
    """Turn scores, in place, into P(true class | features)."""
    for part in parts(*scores.shape):
        scores[part] = head.probabilities([scores[part]])
    return scores
