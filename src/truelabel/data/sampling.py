"""A sample of bounded size that keeps the rare classes."""

import numpy as np

from truelabel.threads import parts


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
    usable = (y >= 0) & (weight > 0)
    if (n_usable := int(np.count_nonzero(usable))) <= limit:
        rows = np.flatnonzero(usable)
        weight = weight[rows]
    else:
        labels, random = y[usable], np.random.default_rng(0)
        sizes = np.bincount(labels)
        chance = np.clip(limit / (4 * len(sizes) * np.maximum(sizes, 1)), limit / n_usable, 1)
        usable[usable] = np.concatenate(
            [random.random(len(labels[part])) < chance[labels[part]] for part in parts(n_usable, 1)]
        )
        rows = np.flatnonzero(usable)
        weight = weight[rows] / chance[y[rows]]
    weight = weight / weight.max()
    return rows, weight * (weight.sum() / (weight @ weight))
