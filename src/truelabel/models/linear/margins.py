"""Losses of a score against a corrected target, with their slopes.

For a sign y, each two-class loss is an even function of the score h plus a multiple of ``y * h``. Only
that second part sees the label, so a correction replaces y with a target t and leaves the rest alone.
Scores and targets have shape (n_samples, n_outputs); each function returns the losses and their slopes.
"""

from collections.abc import Callable

import numpy as np

Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

KINK = 0.05  # Kinks are rounded off within this distance, so that a quasi-Newton method can cross them.


def squared(h: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``(1 - y h)^2``."""
    return h * (h - 2 * t) + 1, 2 * (h - t)


def logistic(h: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``log(1 + exp(-y h))``."""
    size = np.abs(h)
    total = 1 + np.exp(-size)
    return (size - t * h) / 2 + np.log(total), np.copysign(1 / total - 0.5, h) - t / 2


def perceptron(h: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``max(0, -y h)``. With a sharp kink, its minimum is often to score every row 0."""
    size, slope = _rounded_abs(h)
    return (size - t * h) / 2, (slope - t) / 2


def hinge_bound(h: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the upper bound of ``max(0, 1 - y h)`` whose label part is linear."""
    (above, above_slope), (below, below_slope) = _rounded_abs(h - 1), _rounded_abs(h + 1)
    return 1 + (above + below) / 4 - t * h / 2, (above_slope + below_slope) / 4 - t / 2


def hinge(h: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``max(0, 1 - y h)``, as a mix of both labels' losses. Beyond ``|t| = 1`` it is not convex."""
    (above, above_slope), (below, below_slope) = _rounded_abs(h - 1), _rounded_abs(h + 1)
    positive, negative = (1 + t) / 4, (1 - t) / 4
    return (
        positive * (above + 1 - h) + negative * (below + 1 + h),
        positive * (above_slope - 1) + negative * (below_slope + 1),
    )


def cross_entropy(h: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the softmax loss of several classes. Each row of targets sums to 1."""
    h = h - h.max(axis=1, keepdims=True)
    odds = np.exp(h)
    total = odds.sum(axis=1, keepdims=True)
    return np.log(total) - np.einsum("ij,ij->i", t, h)[:, None], odds / total - t


def curvature(loss: Loss) -> float:
    """Return a typical second derivative of a loss, which sets the scale of its weights and its penalty."""
    return 2.0 if loss is squared else 0.25


def label_slope(loss: Loss) -> float:
    """Return the multiple of ``y * h`` in a two-class loss, which is the paper's Q."""
    return float(loss(np.zeros(1), np.ones(1))[1][0])


def _rounded_abs(h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Huber's smoothing of ``|h|``, a parabola within `KINK` of 0, and its slope."""
    slope = np.clip(h / KINK, -1, 1)
    return slope * h + KINK * (1 - slope * slope) / 2, slope
