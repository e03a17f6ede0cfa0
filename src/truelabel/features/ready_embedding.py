"""Embeddings that the user has made, told from a wide table of measurements."""

from dataclasses import replace

import numpy as np

from truelabel.features.columns import Values

MIN_WIDTH = 100
ROWS, COLUMNS = 1000, 256  # that are looked at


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


def as_embedding(values: Values) -> Values:
    """Return the rows with their numbers as the embedding. A missing value counts as zero."""
    numbers = values.numbers
    if not (np.abs(numbers) < 1e6).all():
        numbers = np.nan_to_num(numbers).clip(-1e6, 1e6)
    return replace(values, numbers=numbers[:, :0], embedding=np.ascontiguousarray(numbers, dtype=np.float32))
