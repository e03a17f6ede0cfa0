"""Which rows are held out together.

Each row gets a *ticket*, a whole number. A view with F folds holds it out in fold ``ticket % F``. Copies of a
row share a ticket, or a wrong label would vouch for itself, and so do the rows of a group.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from truelabel.features.columns import Values
from truelabel.features.inputs import check_length
from truelabel.noise.sample import bounded_sample
from truelabel.threads import parts

MIN_STOCK_ROWS, STOCK_SHARE = 20, 0.02


@dataclass(frozen=True)
class Folds:
    """The rows to train on, in an order that depends only on their content and the seed."""

    rows: np.ndarray
    weight: np.ndarray  # of those rows
    tickets: np.ndarray  # of all rows


def assign_folds(
    values: Values, y: np.ndarray, weight: np.ndarray, *, groups: Any = None, seed: int = 0, limit: int
) -> Folds:
    """Choose at most about `limit` rows to train on, and deal all rows into folds with like class shares."""
    keys, media = row_keys(values), _media_keys(values)
    if not media:  # chance repeats no text or image
        keys = _separate_natural_repeats(keys, values, y)
    keys = pd.util.hash_array(keys ^ np.uint64(seed))
    order = np.argsort(keys, kind="stable")
    units = np.empty(len(y), dtype=np.intp)
    units[order] = np.cumsum(np.append(False, keys[order][1:] != keys[order][:-1]))
    # Copies add nothing to what one of them says, so together they count as one row.
    usable = (y >= 0) & (weight > 0)
    weight = weight / np.maximum(np.bincount(units, usable), 1)[units]
    for content in media:
        units = _join_groups(units, _shared_content(content), order)
    if groups is not None:
        units = _join_groups(units, groups, order)
    drawn, drawn_weight = bounded_sample(y[order], weight[order], limit)
    rows = order[drawn]

    # Deal the largest units first, then class by class. Units that are not trained on can go anywhere.
    sizes = np.bincount(units[rows], minlength=units.max() + 1)
    label = np.zeros(len(sizes), dtype=np.intp)
    label[units[rows]] = pd.factorize(y[rows])[0]
    if np.count_nonzero(sizes) < 2:
        alike = "have the same features" if groups is None else "are in one group"
        raise ValueError(f"All labelled rows {alike}, so none can be held out to check the others.")
    tickets = np.empty(len(sizes), dtype=np.intp)
    tickets[np.lexsort((label, -sizes))] = np.arange(len(sizes))
    return Folds(rows, drawn_weight, tickets[units])


def fold_numbers(tickets: np.ndarray, wanted: int) -> tuple[np.ndarray, int]:
    """Return each training row's fold and the number of folds, which is `wanted` where there are enough."""
    count = min(wanted, int(tickets.max()) + 1)
    return tickets % count, count


def row_keys(values: Values) -> np.ndarray:
    """Return a 64-bit hash of each row's content."""
    n_rows, n_numbers = values.numbers.shape
    odd = pd.util.hash_array(np.arange(1, n_numbers + len(values.categories) + 2)) | np.uint64(1)
    keys = np.zeros(n_rows, dtype=np.uint64)
    for part in parts(n_rows, n_numbers):
        keys[part] = _bits(values.numbers[part]) @ odd[:n_numbers]
    for (codes, texts), factor in zip(values.categories, odd[n_numbers:], strict=False):
        keys += (pd.util.hash_array(texts, categorize=False) * factor)[codes]
    for content in _media_keys(values):
        keys = pd.util.hash_array(keys) + content
    if values.sparse is not None:
        matrix = values.sparse
        cells = _bits(matrix.data) * (pd.util.hash_array(matrix.indices.astype(np.int64) + 1) | np.uint64(1))
        keys += np.diff(np.append(np.uint64(0), np.cumsum(cells))[matrix.indptr]) * odd[-1]
    return keys


def _media_keys(values: Values) -> list[np.ndarray]:
    """Return a hash of each text, whatever its letter case and spacing, and of each image; 0 for none."""
    keys = []
    for codes, texts in values.texts:
        plain = np.array(
            ["".join(text.lower().split()).encode(errors="replace") for text in texts], dtype=object
        )
        keys.append(np.where(texts == "", np.uint64(0), pd.util.hash_array(plain, categorize=False))[codes])
    return keys + values.images


def _shared_content(keys: np.ndarray) -> np.ndarray:
    """Group the rows by a text or image, whatever else they hold, unless it is a stock one such as "n/a"."""
    codes = pd.factorize(keys)[0]
    stock = np.bincount(codes)[codes] > max(MIN_STOCK_ROWS, STOCK_SHARE * len(keys))
    return np.where(stock | (keys == 0), np.nan, codes)


def _bits(numbers: np.ndarray) -> np.ndarray:
    """Return the bits of each number, the same for all zeros and for all kinds of NaN."""
    bits = np.where(np.isnan(numbers), np.nan, numbers.astype(np.float64) + 0.0).view(np.uint64)
    return bits ^ (bits >> np.uint64(32))


def _separate_natural_repeats(keys: np.ndarray, values: Values, y: np.ndarray) -> np.ndarray:
    """Give their own keys to rows that are alike only because the columns are few and coarse.

    Held out together, such rows would leave a model with no example of their kind. They are known by chance
    alone being likely to repeat them or, where the table is mostly repeats, by their labels often differing.
    """
    content = pd.factorize(keys)[0]
    copies = np.bincount(content)
    natural = np.flatnonzero(copies[content] > 1)
    if not len(natural):
        return keys
    pairs = pd.unique((content * (y.max() + 1) + y)[y >= 0])
    disputed = np.count_nonzero(np.bincount(pairs // (y.max() + 1)) > 1)
    if len(copies) > len(keys) / 4 or disputed < 0.25 * np.count_nonzero(copies > 1):
        expected = np.full(len(natural), float(len(keys)))
        for column in [*(codes for codes, _ in values.categories), *values.numbers.T]:
            codes = pd.factorize(column, use_na_sentinel=False)[0]
            expected *= np.bincount(codes)[codes[natural]] / len(keys)
            natural, expected = natural[expected >= 1], expected[expected >= 1]
            if not len(natural):
                break
        if values.sparse is not None:  # the dense columns are only a part of such a row
            natural = natural[np.diff(values.sparse.indptr)[natural] <= 2]
    occurrence = pd.Series(natural).groupby(content[natural]).cumcount().to_numpy()
    keys[natural] += pd.util.hash_array(occurrence)
    return keys


def _join_groups(units: np.ndarray, groups: Any, order: np.ndarray) -> np.ndarray:
    """Return units that hold whole groups, and join groups that share a row, unless that leaves too few."""
    groups = np.asarray(groups)
    if groups.ndim != 1:
        raise ValueError(f"groups must have one value a row, but it has shape {groups.shape}.")
    check_length("groups", len(groups), len(units))
    group = np.empty_like(units)
    group[order] = pd.factorize(groups[order])[0]
    group = np.where(group < 0, group.max() + 1 + units, group)  # a row without a group is its own
    size = group.max() + units.max() + 2
    links = sparse.coo_array((np.ones(len(units)), (group, group.max() + 1 + units)), (size, size))
    joined = connected_components(links, directed=False)[1][group]
    return joined if np.bincount(joined).max() <= len(units) / 3 else group
