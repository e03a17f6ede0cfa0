"""A sample of bounded size that keeps the rare classes."""

import numpy as np


def bounded_sample(y: np.ndarray, weight: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Pick about `limit` of the rows that have a label and a weight.

    Classes are thinned alike, but none below a quarter of an equal share, so a rare class keeps its rows.
    The draw is fixed: it depends on nothing but the order of the rows.

    Returns
    -------
    rows : ndarray of shape (n_sampled,)
        Positions, ascending.
    weight : ndarray of shape (n_sampled,)
        Weights that give each class its share back, scaled so that their sum is the effective sample size.
    """
    rows = np.flatnonzero((y >= 0) & (weight > 0))
    weight = weight[rows] / weight[rows].max()
    if len(rows) > limit:
        sizes = np.bincount(y[rows])
        chance = np.clip(limit / (4 * len(sizes) * sizes[y[rows]]), limit / len(rows), 1)
        drawn = np.random.default_rng(0).random(len(rows)) < chance
        rows, weight = rows[drawn], (weight / chance)[drawn]
    return rows, weight * (weight.sum() / (weight @ weight))
