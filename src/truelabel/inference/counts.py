"""What counting alone says about the noise, which is where the fit starts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from truelabel.inference.cells import Cells

MAX_ANCHORS, HALVINGS = 300, 3  # a class with more anchors keeps the clearer half, up to so many times
NARROW_MARGIN = 0.3  # of the mean margin
FULL_OVERLAP = 0.25  # scores that form a single heap have about 0.19 of their margins that narrow
POOLED_ROWS = 10  # that the rate of all classes counts for, in each class's first rate
USUAL_RATE, USUAL_ROWS = 0.2, 5  # and the same for that rate itself
BALANCE_SLACK = 1.5


def relative_margins(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's best class, and its lead over the second beside that of the class's other rows."""
    best = cells.blend.argmax(axis=0), np.arange(len(cells.y))
    others, predicted = cells.blend.copy(), cells.classes[best].astype(np.intp)
    others[best] = -np.inf
    margin = cells.blend[best] - others.max(axis=0) + 1e-9
    return predicted, margin * np.bincount(predicted)[predicted] / np.bincount(predicted, margin)[predicted]


def overlap(margin: np.ndarray) -> float:
    """Return how far the classes run into each other, from 0 (clear gaps between all) to 1."""
    narrow = (np.count_nonzero(margin < NARROW_MARGIN) + 1) / (len(margin) + 1)
    return min(narrow / FULL_OVERLAP, 1)


def anchor_counts(cells: Cells, predicted: np.ndarray, margin: np.ndarray, trusted: Sequence[int]) -> Any:
    """Count given labels by predicted class, over the half or fewer of its rows that are clearest."""
    sure = margin >= 1 - 1e-4
    for _ in range(HALVINGS):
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
    pooled = (flips.sum() + USUAL_RATE * USUAL_ROWS) / (sizes.sum() + USUAL_ROWS)
    return (flips + POOLED_ROWS * pooled) / (sizes + POOLED_ROWS)


def class_balance(probabilities: np.ndarray, cells: Cells) -> np.ndarray:
    """Return a factor for each class under which the mean probabilities equal the shares of the labels.

    This undoes class weighting or resampling, by iterative proportional fitting. The factors go only `BALANCE_SLACK`
    beyond what weights by class size need, or on decided probabilities they would grow until they explained the noise.
    """
    counts, weight = np.bincount(cells.y, cells.weight, cells.n_classes) + 1, cells.weight.astype(np.float32)
    sizes = counts / np.exp(np.log(counts).mean())
    least, most = np.minimum(sizes, 1) / BALANCE_SLACK, np.maximum(sizes, 1) * BALANCE_SLACK
    factors = np.ones(cells.n_classes, dtype=np.float32)
    for _ in range(30):
        step = counts / (probabilities @ (weight / (factors @ probabilities)) * factors + 1)
        before, factors = factors, np.clip(factors * step, least, most).astype(np.float32)
        if np.abs(factors / before - 1).max() < 0.005:
            break
    return factors
