"""Embeddings that the user has made, told from a wide table of measurements."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from truelabel.features.values import Values

MIN_WIDTH = 100
ROWS, COLUMNS = 1000, 256  # that are looked at
STEP_ROWS, MAX_STEP_COLUMNS = 4000, 1024
STEPS = (-1.0, -0.5, 0.0, 0.5, 1.0)  # in standard deviations
STANDS_OUT = 6.0  # interquartile ranges above the median column; in embeddings of texts and images, 2 to 4


def is_embedding(values: Values) -> bool:
    """Tell whether the rows are many correlated numbers on one scale, all about as far from their centre."""
    others = values.categories or values.texts or values.images or values.sparse is not None
    if others or values.numbers.shape[1] < MIN_WIDTH or not (np.abs(values.numbers) < 1e6).all():
        return False
    rows = values.numbers[:ROWS] - values.numbers[:ROWS].mean(axis=0)
    lengths, spreads = np.linalg.norm(rows, axis=1), rows.std(axis=0)
    if lengths.std() >= 0.25 * lengths.mean() or np.quantile(spreads, 0.99) > 4 * np.quantile(spreads, 0.7):
        return False
    if np.abs(values.numbers[:ROWS].mean(axis=0)).max() > 100 * spreads.max():
        return False
    widest = np.argsort(-spreads)[: min(COLUMNS, np.count_nonzero(spreads))]
    standard = rows[:, widest] / spreads[widest]
    correlations = (standard.T @ standard / len(rows))[np.triu_indices(len(widest), 1)]
    return bool(np.median(np.abs(correlations)) > 1.2 / np.sqrt(len(rows)))  # by chance, 0.67 / sqrt(rows)


def follows_single_columns(numbers: np.ndarray, y: np.ndarray) -> bool:
    """Tell whether steps in a few columns explain much of what a linear model leaves of the labels.

    No column of an embedding means more than the others, so such numbers are a table, and need trees.
    """
    if numbers.shape[1] > MAX_STEP_COLUMNS:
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


def as_embedding(values: Values) -> Values:
    """Return the rows with their numbers as the embedding. A missing value counts as zero."""
    numbers = values.numbers
    if not (np.abs(numbers) < 1e6).all():
        numbers = np.nan_to_num(numbers).clip(-1e6, 1e6)
    return replace(values, numbers=numbers[:, :0], embedding=np.ascontiguousarray(numbers, dtype=np.float32))
