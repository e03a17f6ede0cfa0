"""How each kind of score enters the head.

Arrays here are of shape (n_classes, n_rows). In memory their longer side runs along, which makes sums fast.
"""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

Kind = Literal["linear", "probability", "logit"]

MANY_CLASSES = 128  # past this, a class has few rows, and nothing may cost rows x classes^2
LOG_FLOOR = 0.01  # a corrected score is only an estimate, and can be zero or less
PROBABILITY_FLOOR = 1e-5
NO_FLOOR = 1e-12  # a higher one, under each of many classes, would stand in for the noise
LOCAL_FLOOR = 0.02
BALANCE_SLACK = 1.5
MAX_LOG_ODDS = 60.0  # keeps every probability positive, in single precision too


def by_class(scores: np.ndarray) -> np.ndarray:
    """Transpose scores of shape (n_rows, n_classes), in single precision. The result may be a view."""
    return np.asarray(scores.T, dtype=np.float32, order="F" if scores.shape[1] > MANY_CLASSES else "C")


def softmax(logits: np.ndarray) -> np.ndarray:
    """Turn each column of `logits` into probabilities, in place."""
    logits -= logits.max(axis=0)
    np.exp(logits.clip(-MAX_LOG_ODDS, 0, out=logits), out=logits)
    logits /= logits.sum(axis=0)
    return logits


def expand(
    views: Sequence[np.ndarray],
    kinds: Sequence[Kind],
    balance: np.ndarray | None,
    correct: Callable[[np.ndarray], np.ndarray],
) -> list[np.ndarray]:
    """Return the terms of which the true class's logits are a weighted sum.

    A view fitted to the given labels estimates ``p T``, and `correct` turns it into an estimate of ``p``. That
    enters as a logarithm, which is exact for a precise view, and as it is, which suits a rough one.
    Probabilities can be precise far below 1%, so their logarithm has a lower floor. With many classes they have
    no `balance`.
    """
    terms = []
    for number, (view, kind) in enumerate(zip(views, kinds, strict=True)):
        if kind == "logit":
            terms.append(view)
        elif kind == "linear":
            terms += [view := correct(view), _log(view, LOG_FLOOR)]
        elif balance is None:
            terms += [view := correct(view), np.log(view.clip(NO_FLOOR, np.inf))]
        else:
            view = view * balance[number, :, None]
            view /= view.sum(axis=0)
            terms += [view := correct(view), _log(view, LOG_FLOOR), _log(view, PROBABILITY_FLOOR)]
    return terms


def weighted_sum(terms: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return a new array, in single precision."""
    total = np.float32(weights[0]) * terms[0]
    for term, weight in zip(terms[1:], weights[1:], strict=True):
        total += np.float32(weight) * term
    return total


def balance_probabilities(
    views: Sequence[np.ndarray], kinds: Sequence[Kind], y: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Return, for each view, a factor a class that undoes class weighting or resampling.

    With these factors a view's mean probabilities equal the shares of the given labels. They go little beyond
    what weights by class size need, or on decided probabilities they would grow until they explained the noise.
    """
    n_classes = len(views[0])
    factors = np.ones((len(views), n_classes), dtype=np.float32)
    counts, weight = np.bincount(y, weight, n_classes), weight.astype(np.float32)
    sizes = (counts + 1) / np.exp(np.log(counts + 1).mean())
    least, most = np.minimum(sizes, 1) / BALANCE_SLACK, np.maximum(sizes, 1) * BALANCE_SLACK
    for view, kind, factor in zip(views, kinds, factors, strict=True):
        for _ in range(30 if kind == "probability" else 0):
            step = (counts + 1) / (view @ (weight / (factor @ view)) * factor + 1)
            before, factor[:] = factor.copy(), np.clip(factor * step, least, most)
            if np.abs(factor / before - 1).max() < 0.005:
                break
    return factors


def local_destinations(view: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return, for each true class, the chance that a mistake on each row gives the label `y` that it has.

    Mistakes often go to whichever label is common among similar rows, which a view that was fitted to the
    given labels knows.
    """
    pull = view.clip(0, np.inf)
    pull += LOCAL_FLOOR / len(pull)
    others = (pull.sum(axis=0) - pull).clip(1e-9, np.inf)
    return np.divide(pull[y, np.arange(len(y))], others, out=others)


def _log(view: np.ndarray, floor: float) -> np.ndarray:
    raised = view.clip(0, np.inf)
    raised += floor
    return np.log(raised, out=raised)
