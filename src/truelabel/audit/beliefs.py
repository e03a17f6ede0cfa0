"""What is believed about each row's true class, as plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from truelabel.threads import core_count, each, parts

PART_CELLS = 1 << 18
MAX_DOUBLE_CELLS = 10_000_000  # a larger posterior is kept in single precision


@dataclass(frozen=True)
class Beliefs:
    """Arrays with an entry for each row, but for `matrix`. Classes are numbers, and -1 is no label."""

    given: np.ndarray
    weight: np.ndarray  # zero where there is no label
    predicted: np.ndarray  # by a model that has not seen the row's label
    p_given: np.ndarray  # that model's probability of the given label
    plain: np.ndarray | None  # what a model that takes the labels as they are predicts
    posterior: np.ndarray
    p_wrong: np.ndarray
    rival: np.ndarray  # the likeliest class other than the given one
    matrix: np.ndarray
    matrix_is_known: bool

    @property
    def noise_rate(self) -> float:
        """The expected share of wrong labels."""
        return float(self.weight @ np.nan_to_num(self.p_wrong) / self.weight.sum())


def gather(
    given: np.ndarray, weight: np.ndarray, believe: Callable[[slice], np.ndarray], prior: np.ndarray
) -> dict[str, Any]:
    """Return the fields of `Beliefs` that follow from the posterior, which `believe` gives a part at a time.

    Half a row of the noise matrix `prior` stands in where a class has no rows.
    """
    n_rows, n_classes = len(given), len(prior)
    posterior = np.empty((n_rows, n_classes), "f8" if n_rows * n_classes <= MAX_DOUBLE_CELLS else "f4")
    p_wrong, rival = np.empty(n_rows), np.empty(n_rows, dtype=np.int32)

    def gather_part(part: slice) -> tuple[np.ndarray, np.ndarray]:
        y, belief = given[part], believe(part)
        posterior[part] = belief
        labels, position = np.unique(y, return_inverse=True)
        counts = sparse.csc_array((weight[part], position, np.arange(len(y) + 1))) @ belief
        belief[np.flatnonzero(y >= 0), y[y >= 0]] = 0
        p_wrong[part], rival[part] = np.minimum(belief.sum(axis=1), 1), belief.argmax(axis=1)
        return labels, counts

    joint = 0.5 * prior
    pieces = parts(n_rows, max(n_classes, 16), PART_CELLS)
    for start in range(0, len(pieces), 8 * core_count()):
        for labels, counts in each(gather_part, pieces[start : start + 8 * core_count()]):
            joint.T[labels[labels >= 0]] += counts[labels >= 0]
    p_wrong[given < 0] = np.nan
    matrix = joint / joint.sum(axis=1, keepdims=True)
    return {"posterior": posterior, "p_wrong": p_wrong, "rival": rival, "matrix": matrix}
