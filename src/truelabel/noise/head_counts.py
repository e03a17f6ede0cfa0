"""What counting alone says about the noise: where the head starts, and where wrong labels go."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

MAX_ANCHORS = 300  # of a class; past this, its anchors are halved again
NARROW_MARGIN = 0.3  # of the mean margin
FULL_OVERLAP = 0.25  # scores that form a single heap have about 0.19 of their margins that narrow


def blend(scores: Sequence[np.ndarray], y: np.ndarray) -> np.ndarray:
    """Add the views up, each by how far it scores the given labels above the others."""
    total = np.zeros(scores[0].shape, dtype=np.float32)
    for view in scores:
        view = view.astype(np.float32, copy=False)
        centred = view - view.mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        size = centred.std() + 1e-12
        total += view * (max(centred[np.arange(len(y)), y].mean() / size, 0.01) ** 2 / size)
    return total


def overlap(scores: np.ndarray) -> float:
    """Return how far the classes run into each other, from 0.05 (clear gaps between all) to 1."""
    predicted, margin = _relative_margins(scores)
    sizes, narrow = (np.bincount(predicted, w, scores.shape[1]) for w in (None, margin < NARROW_MARGIN))
    return float(np.clip(((narrow + 1) / (sizes + 1)).max() / FULL_OVERLAP, 0.05, 1))


def anchor_counts(
    scores: np.ndarray, y: np.ndarray, weight: np.ndarray, trusted: Sequence[int]
) -> np.ndarray:
    """Count given labels by predicted class, over the half or fewer of its rows that are clearest."""
    n_classes = scores.shape[1]
    predicted, margin = _relative_margins(scores)
    sure = margin >= 1 - 1e-4
    for _ in range(3):
        sizes = np.bincount(predicted[sure], minlength=n_classes)[predicted]
        mean = np.bincount(predicted[sure], margin[sure], n_classes)[predicted] / sizes
        sure &= (sizes < MAX_ANCHORS) | (margin >= mean - 1e-4)
    cells = predicted[sure] * n_classes + y[sure]
    counts = np.bincount(cells, weight[sure], n_classes**2).reshape(n_classes, n_classes)
    for label in trusted:  # such a class may be too well hidden ever to be predicted
        top = np.argsort(-scores[:, label])[: np.count_nonzero(y == label) + 1]
        counts[label] = np.bincount(y[top], weight[top], n_classes)
    return counts


def pool_destinations(counts: np.ndarray, trusted: Sequence[int]) -> np.ndarray:
    """Estimate where each class's wrong labels go, pooled across classes as far as the counts allow.

    Each row has a Dirichlet prior around the labels that attract mistakes overall. Its strength is the one
    under which the counts are likeliest.
    """
    flips = counts.copy()
    np.fill_diagonal(flips, 0)
    totals, pull = flips.sum(axis=1), flips.sum(axis=0)
    pull = pull + 0.1 * pull.mean() + 0.1
    others = pull.sum() - pull
    source, target = np.nonzero(flips > 1e-3)
    seen, expected = flips[source, target], pull[target] / others[source]

    def likelihood(strength: float) -> float:
        cells = gammaln(seen + strength * expected) - gammaln(strength * expected)
        return float(cells.sum() + (gammaln(strength) - gammaln(totals + strength)).sum())

    strength = max(np.geomspace(0.5, 30 * len(counts), 12), key=likelihood)
    flips += np.outer(strength / others, pull)
    np.fill_diagonal(flips, 0)
    flips[:, list(trusted)] = 0
    return flips / np.maximum(flips.sum(axis=1, keepdims=True), 1e-300)


def _relative_margins(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's best class, and its lead over the second beside that of the class's other rows."""
    rows, predicted = np.arange(len(scores)), scores.argmax(axis=1)
    others = scores.copy()
    others[rows, predicted] = -np.inf
    margin = scores[rows, predicted] - others.max(axis=1) + 1e-9
    return predicted, margin * np.bincount(predicted)[predicted] / np.bincount(predicted, margin)[predicted]
