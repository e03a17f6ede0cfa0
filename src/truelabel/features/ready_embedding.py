"""Embeddings that the user has made, told from a wide table of measurements."""

import numpy as np
from scipy import linalg

from truelabel.features.values import Values

MIN_WIDTH, MAX_SIZE = 100, 1e6  # of an embedding, and of each of its numbers
ROWS, COLUMNS = 1000, 256  # that are looked at
# What the benchmarks' embeddings have in common, and their wide tables do not.
MAX_LENGTH_VARIATION = 0.25  # of the rows' distances from their centre: the deviation over the mean
MAX_SPREAD_RATIO = 4  # of the columns' deviations: the 99th percentile over the 70th
MAX_OFFSET = 100  # of a column's mean, in deviations of the widest column
MIN_CORRELATION = 1.2  # the median, times sqrt(rows); independent columns give 0.67

STEP_ROWS, MAX_STEP_COLUMNS, MAX_STEP_CLASSES = 4000, 1024, 64  # past the last, there are no trees anyway
STEPS = (-1.0, -0.5, 0.0, 0.5, 1.0)  # in standard deviations
STANDS_OUT = 6.0  # interquartile ranges above the median column; in embeddings of texts and images, 2 to 4


def is_ready_embedding(values: Values, y: np.ndarray) -> bool:
    """Tell whether some rows, whose labels are y, are to be taken as an embedding."""
    return _look_embedded(values) and not _follow_single_columns(values.numbers, y)


def _look_embedded(values: Values) -> bool:
    """Tell whether the rows are many correlated numbers on one scale, all about as far from their centre."""
    others = values.categories or values.texts or values.images or values.sparse is not None
    if others or values.numbers.shape[1] < MIN_WIDTH or not (np.abs(values.numbers) < MAX_SIZE).all():
        return False
    rows = values.numbers[:ROWS] - values.numbers[:ROWS].mean(axis=0)
    lengths, spreads = np.linalg.norm(rows, axis=1), rows.std(axis=0)
    if lengths.std() >= MAX_LENGTH_VARIATION * lengths.mean():
        return False
    if np.quantile(spreads, 0.99) > MAX_SPREAD_RATIO * np.quantile(spreads, 0.7):
        return False
    if np.abs(values.numbers[:ROWS].mean(axis=0)).max() > MAX_OFFSET * spreads.max():
        return False
    widest = np.argsort(-spreads)[: min(COLUMNS, np.count_nonzero(spreads))]
    standard = rows[:, widest] / spreads[widest]
    correlations = (standard.T @ standard / len(rows))[np.triu_indices(len(widest), 1)]
    return bool(np.median(np.abs(correlations)) > MIN_CORRELATION / np.sqrt(len(rows)))


def _follow_single_columns(numbers: np.ndarray, y: np.ndarray) -> bool:
    """Tell whether steps in a few columns explain much of what a linear model leaves of the labels.

    No column of an embedding means more than the others, so such numbers are a table, and need trees.
    """
    if numbers.shape[1] > MAX_STEP_COLUMNS or y.max() >= MAX_STEP_CLASSES:
        return False
    X, y = (numbers[:STEP_ROWS] - numbers[:STEP_ROWS].mean(axis=0)).astype(np.float32), y[:STEP_ROWS]
    X /= X.std(axis=0) + 1e-12
    left = (y[:, None] == np.unique(y)).astype(np.float32)
    left -= left.mean(axis=0)
    gram = X.T @ X + 0.01 * len(X) * np.eye(X.shape[1], dtype=np.float32)
    left -= X @ linalg.cho_solve(linalg.cho_factor(gram), X.T @ left)
    explained = np.sqrt(sum(np.square((step < X).T.astype(np.float32) @ left).sum(axis=1) for step in STEPS))
    low, median, high = np.quantile(explained, [0.25, 0.5, 0.75])
    return bool(low > 0 and explained.max() > median + STANDS_OUT * (high - low))
