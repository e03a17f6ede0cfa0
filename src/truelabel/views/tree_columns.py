"""The columns that trees may split on. Among very many, the search is slow and mostly finds chance."""

import numpy as np

from truelabel.threads import each, parts

MIN_COLUMNS, ROWS_A_COLUMN = 128, 16


def choose_columns(
    X: np.ndarray, n_categories: int, gradient: np.ndarray, folds: list[np.ndarray]
) -> np.ndarray:
    """Return a mask of shape (n_folds, n_columns): all columns, or those that bear most on the gradient.

    `gradient` is of shape (n_rows, n_outputs). No fold's choice depends on the gradient of its held-out rows.
    """
    n_rows, n_columns = X.shape
    limit = max(MIN_COLUMNS, n_rows // ROWS_A_COLUMN)
    if n_columns <= limit:
        return np.ones((len(folds), n_columns), dtype=bool)
    targets = np.stack([_without(gradient, held_out).T for held_out in folds])
    strength = np.hstack(each(lambda part: _strength(X[:, part], targets), parts(n_columns, n_rows)))
    if n_categories <= limit / 2:  # their codes have no order, so their strength says little
        strength[:, n_columns - n_categories :] = np.inf
    return np.argsort(np.argsort(-strength, kind="stable")) < limit


def _without(gradient: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    centred = gradient - np.delete(gradient, held_out, axis=0).mean(axis=0)
    centred[held_out] = 0
    return centred


def _strength(columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return, for each fold, how much of its targets each column explains: by value, size or being missing."""
    gaps = np.isnan(columns)
    values = np.where(gaps, np.float32(0), columns.clip(-1, 1))
    explained = []
    for form in (values, np.abs(values), gaps.astype(np.float32)):
        products = targets.reshape(-1, len(form)) @ form
        squares = np.square(products).reshape(*targets.shape[:2], -1).sum(axis=1)
        explained.append(squares / (form.var(axis=0) + 1e-9))
    return np.max(explained, axis=0)
