"""What counting alone says about the noise, which is where the head starts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from truelabel.noise.head_cells import Cells, Shortlist

MAX_ANCHORS = 300  # of a class; past this, its anchors are halved again
NARROW_MARGIN = 0.3  # of the mean margin
FULL_OVERLAP = 0.25  # scores that form a single heap have about 0.19 of their margins that narrow


def relative_margins(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's best class, and its lead over the second beside that of the class's other rows."""
    best = cells.blend.argmax(axis=0), np.arange(len(cells.y))
    others, predicted = cells.blend.copy(), cells.classes[best].astype(np.intp)
    others[best] = -np.inf
    margin = cells.blend[best] - others.max(axis=0) + 1e-9
    return predicted, margin * np.bincount(predicted)[predicted] / np.bincount(predicted, margin)[predicted]


def overlap(cells: Cells, predicted: np.ndarray, margin: np.ndarray) -> float:
    """Return how far the classes run into each other, from 0.05 (clear gaps between all) to 1."""
    is_narrow = margin < NARROW_MARGIN
    if isinstance(cells, Shortlist):  # the worst of many small classes would be bad by chance
        sizes, narrow = np.array([len(margin)]), np.array([is_narrow.sum()])
    else:
        sizes, narrow = (np.bincount(predicted, weight, cells.n_classes) for weight in (None, is_narrow))
    return float(np.clip(((narrow + 1) / (sizes + 1)).max() / FULL_OVERLAP, 0.05, 1))


def anchor_counts(cells: Cells, predicted: np.ndarray, margin: np.ndarray, trusted: Sequence[int]) -> Any:
    """Count given labels by predicted class, over the half or fewer of its rows that are clearest."""
    sure = margin >= 1 - 1e-4
    for _ in range(3):
        sizes = np.bincount(predicted[sure], minlength=cells.n_classes)[predicted]
        mean = np.bincount(predicted[sure], margin[sure], cells.n_classes)[predicted] / sizes
        sure &= (sizes < MAX_ANCHORS) | (margin >= mean - 1e-4)
    rows = np.flatnonzero(sure & ~np.isin(predicted, trusted))
    classes = predicted[rows]
    for label in trusted:  # such a class may be too well hidden ever to be predicted
        slots, listed = np.nonzero(cells.classes == label)
        top = listed[np.argsort(-cells.blend[slots, listed])[: np.count_nonzero(cells.y == label) + 1]]
        rows, classes = np.append(rows, top), np.append(classes, np.full(len(top), label))
    return sparse.csr_array((cells.weight[rows], (classes, cells.y[rows])), (cells.n_classes,) * 2)


def starting_rates(counts: Any) -> np.ndarray:
    """Return each class's share of other labels, drawn toward that of all classes."""
    sizes = counts.sum(axis=1)
    flips = sizes - counts.diagonal()
    return (flips + 10 * (flips.sum() + 1) / (sizes.sum() + 5)) / (sizes + 10)
