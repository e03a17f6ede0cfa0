"""How each kind of score enters the head.

Arrays here are of shape (n_classes, n_rows), the layout in which sums over classes are fast.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

Kind = Literal["linear", "probability", "logit"]

LOG_FLOOR = 0.01  # a corrected score is only an estimate, and can be zero or less
PROBABILITY_FLOOR = 1e-5
LOCAL_FLOOR = 0.02
MAX_LOG_ODDS = 60.0  # keeps every probability positive, in single precision too


def softmax(logits: np.ndarray) -> np.ndarray:
    """Turn each column of `logits` into probabilities, in place."""
    logits -= logits.max(axis=0)
    np.exp(np.maximum(logits, -MAX_LOG_ODDS, out=logits), out=logits)
    logits /= logits.sum(axis=0)
    return logits


def expand(
    scores: Sequence[np.ndarray], kinds: Sequence[Kind], balance: np.ndarray, correction: np.ndarray | None
) -> list[np.ndarray]:
    """Return the terms of which the true class's logits are a weighted sum.

    A view fitted to the given labels estimates ``p T``, so `correction`, close to ``inv(T)``, turns it into
    an estimate of ``p``. That enters twice: as a logarithm, which is exact for a precise view, and as it is,
    which suits a rough one.
    """
    terms = []
    for view, kind, factors in zip(scores, kinds, balance, strict=True):
        view = np.ascontiguousarray(view.T, dtype=np.float32)
        if kind == "logit":
            terms.append(view)
            continue
        if kind == "probability":
            view = view * factors[:, None]
            view /= view.sum(axis=0)
            terms.append(np.log(view + PROBABILITY_FLOOR))
        if correction is not None:
            view = correction.T.astype(np.float32) @ view
        terms += [view, np.log(np.maximum(view, 0) + LOG_FLOOR)]
    return terms


def balance_probabilities(
    scores: Sequence[np.ndarray], kinds: Sequence[Kind], y: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Return, for each view, a factor a class that undoes class weighting or resampling.

    With these factors a view's mean probabilities equal the shares of the given labels.
    """
    n_classes = scores[0].shape[1]
    factors = np.ones((len(scores), n_classes), dtype=np.float32)
    counts, weight = np.bincount(y, weight, n_classes), weight.astype(np.float32)
    for view, kind, factor in zip(scores, kinds, factors, strict=True):
        for _ in range(30 if kind == "probability" else 0):
            step = (counts + 1) / ((weight / (view @ factor)) @ view * factor + 1)
            factor[:] = np.clip(factor * step, 1e-3, 1e3)
            if np.abs(step - 1).max() < 0.005:
                break
    return factors


def local_destinations(
    scores: Sequence[np.ndarray], kinds: Sequence[Kind], y: np.ndarray
) -> np.ndarray | None:
    """Return, for each true class, the chance that a mistake on each row gives the label `y` that it has.

    Mistakes often go to whichever label is common among similar rows, which the last view that was fitted to
    the given labels knows. Without such a view there is no answer.
    """
    views = [view for view, kind in zip(scores, kinds, strict=True) if kind != "logit"]
    if not views:
        return None
    pull = (
        np.maximum(np.ascontiguousarray(views[-1].T, dtype=np.float32), 0) + LOCAL_FLOOR / views[-1].shape[1]
    )
    return pull[y, np.arange(len(y))] / np.maximum(pull.sum(axis=0) - pull, 1e-9)
