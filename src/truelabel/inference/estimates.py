"""What the posterior says of each row, as plain arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from truelabel.data import large
from truelabel.graph.elementwise import MANY_CLASSES
from truelabel.inference.labels import small_numbers

PRIOR_ROWS = 0.5  # of the belief's own noise matrix, which stand in where a class has no rows


@dataclass(frozen=True)
class Estimates:
    """What is estimated of each row, and in sum. Classes are numbers, and -1 is no label."""

    given: np.ndarray
    weight: np.ndarray  # zero where there is no label
    predicted: np.ndarray  # by a model that has not seen the row's label
    p_given: np.ndarray  # that model's probability of the given label
    posterior: Any  # of shape (n_rows, n_classes), to be indexed by rows alone: see `truelabel.data.large`
    p_wrong: np.ndarray
    p_right: np.ndarray  # the chance that `predicted` is the true class
    rival: np.ndarray  # the likeliest class other than the given one
    true_counts: np.ndarray  # the labelled rows expected to be truly of each class
    matrix: np.ndarray
    matrix_is_known: bool = False
    plain: np.ndarray | None = None  # what a model that takes the labels as they are predicts
    rate_range: tuple[float, float] | None = None  # of the share of wrong labels, unless nothing bounds it
    threshold: float = 0.5  # the `p_wrong` above which a label is called wrong

    @property
    def noise_rate(self) -> float:
        """The expected share of wrong labels."""
        return float(np.nansum(self.weight * self.p_wrong) / self.weight.sum())

    def unrelated(self) -> np.ndarray:
        """Return the noise matrix of labels that say nothing about the class: their shares, in every row."""
        sizes = np.bincount(self.given.clip(0), self.weight, len(self.matrix))
        return np.tile(sizes / sizes.sum(), (len(sizes), 1))


class PartEstimates(NamedTuple):
    """What follows from the posterior of a part of the rows."""

    by_row: dict[str, np.ndarray]  # fields of `Estimates`
    posterior: np.ndarray | None
    labels: np.ndarray  # those that the part has
    counts: np.ndarray  # for each of them, the weight expected to be truly of each class
    true_counts: np.ndarray


class Disputes(NamedTuple):
    """A posterior, split into the given label and the rest. A row without a label has only the rest."""

    own: np.ndarray
    others: np.ndarray  # of shape (n_rows, n_classes), with zero for the given label
    wrong: np.ndarray  # their sum, which is precise where ``1 - own`` is not
    rival: np.ndarray  # the likeliest of them


def dispute(posterior: np.ndarray, given: np.ndarray) -> Disputes:
    """Split the posterior of some rows, which is overwritten."""
    rows = np.arange(len(given))
    own = posterior[rows, given] * (given >= 0)
    posterior[rows, given] -= own
    return Disputes(own, posterior, posterior.sum(axis=1).astype(np.float64), likeliest(posterior))


def estimate_part(
    disputes: Disputes,
    given: np.ndarray,
    weight: np.ndarray,
    predicted: np.ndarray,
    p_wrong: np.ndarray | None = None,
    *,
    keep: bool,
) -> PartEstimates:
    """Sum up the posterior of some rows, with any `p_wrong` in place of its own. `keep` returns it too."""
    rows, labelled, (own, posterior, wrong, rival) = np.arange(len(given)), given >= 0, disputes
    if p_wrong is None:
        p_wrong = wrong / (wrong + own)  # precise near 0 and near 1
    else:
        own = (1 - p_wrong) * labelled
        posterior *= (np.where(labelled, p_wrong, 1) / np.maximum(wrong, 1e-35)).astype(posterior.dtype)[
            :, None
        ]
    posterior[rows, given] += own
    labels, counts = _count_by_label(posterior, given, weight.astype(posterior.dtype))
    by_row = {
        "p_wrong": np.where(labelled, p_wrong, np.nan),
        "p_right": posterior[rows, predicted].astype(np.float32),
        "rival": small_numbers(rival, posterior.shape[1]),
    }
    true_counts = labelled.astype(posterior.dtype) @ posterior
    return PartEstimates(by_row, posterior if keep else None, labels, counts, true_counts)


def likeliest(p: np.ndarray) -> np.ndarray:
    """Return ``p.argmax(axis=1)``, which NumPy is slow to find where the columns lie in memory one by one."""
    if p.flags.c_contiguous or p.shape[1] > MANY_CLASSES:
        return p.argmax(axis=1)
    from_end = np.arange(p.shape[1], dtype=np.uint8)[::-1]
    return p.shape[1] - 1 - ((p == p.max(axis=1, keepdims=True)) * from_end).max(axis=1)


def _count_by_label(posterior: np.ndarray, given: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the labels that occur, and for each the weighted sum of its rows. Those without one weigh nothing."""
    present = np.bincount(given[given >= 0], minlength=posterior.shape[1]) > 0
    labels, position = np.flatnonzero(present), (np.cumsum(present) - 1).clip(0)[given]
    members = sparse.csc_array(
        (weight, position, np.arange(len(given) + 1)), (max(len(labels), 1), len(given))
    )
    return labels, (members @ posterior)[: len(labels)]


def gather(parts: Iterable[tuple[slice, PartEstimates]], n_rows: int, prior: np.ndarray) -> dict[str, Any]:
    """Put the parts together as fields of `Estimates`. `prior` is the belief's noise matrix."""
    fields: dict[str, Any] = {}
    by_label = np.zeros(prior.shape, np.float32 if len(prior) > MANY_CLASSES else np.float64)
    true_counts = np.zeros(len(prior))
    for rows, part in parts:
        if not fields:
            fields = {name: np.empty(n_rows, values.dtype) for name, values in part.by_row.items()}
            fields["posterior"] = None if part.posterior is None else large.empty(n_rows, len(prior))
        for name, values in part.by_row.items():
            fields[name][rows] = values
        if part.posterior is not None:
            fields["posterior"][rows] = part.posterior
        for label, counts in zip(part.labels, part.counts, strict=True):  # in place, unlike an index array
            by_label[label] += counts
        true_counts += part.true_counts
    matrix = PRIOR_ROWS * prior
    matrix += by_label.T
    matrix /= matrix.sum(axis=1, keepdims=True)
    return fields | {"true_counts": true_counts, "matrix": matrix}
