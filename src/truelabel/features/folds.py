"""Which rows are held out together.

Each row gets a whole number, its fold key, and a view with F folds holds it out in fold ``key % F``. Copies of a
row share a key, or a wrong label would vouch for itself, and so do the rows of a group.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from truelabel.data.sampling import bounded_sample
from truelabel.features.hashing.contents import Contents
from truelabel.features.inputs import check_length
from truelabel.threads import all_cores

# A text or image on more rows than both of these is a stock value, such as "n/a", and its rows are no copies.
MIN_STOCK_ROWS, STOCK_SHARE = 20, 0.02


@dataclass(frozen=True)
class Folds:
    """The rows to train on, and how every row is held out."""

    training: np.ndarray  # positions, in a random order that depends only on the rows' content and the seed
    weight: np.ndarray  # of the training rows
    keys: np.ndarray  # of all rows


@all_cores()
def assign_folds(
    contents: Contents,
    y: np.ndarray,
    weight: np.ndarray | None,
    *,
    groups: Any = None,
    seed: int = 0,
    limit: int | None = None,
) -> Folds:
    """Choose at most about `limit` rows to train on, and deal all rows into folds with like class shares."""
    if (contents.keys == contents.keys[0]).all():
        raise ValueError(
            "There is no usable column: all rows are the same. Add columns that describe each row."
        )
    order, units = _shuffle(contents.observations(y), seed)
    weight = _shared_among_copies(np.ones(len(y)) if weight is None else weight, y, units)
    for content in contents.media:
        units = _join_groups(units, _shared_content(content), order)
    if groups is not None:
        units = _join_groups(units, _group_numbers(groups, len(y)), order)
    drawn, weight = bounded_sample(y[order], weight[order], limit or len(y))
    rows = order[drawn].astype(np.intp)

    trained, place, sizes = np.unique(units[rows], return_inverse=True, return_counts=True)
    if len(trained) < 2:
        alike = "have the same features" if groups is None else "are in one group"
        raise ValueError(f"All labelled rows {alike}, so none can be held out to check the others.")
    # Deal the largest units first, then class by class. Units that are not trained on can go anywhere.
    label = np.zeros(len(trained), dtype=np.intp)
    label[place] = pd.factorize(y[rows])[0]
    keys = np.arange(units.max() + 1, dtype=units.dtype)
    keys[trained[np.lexsort((label, -sizes))]] = np.arange(len(trained))
    return Folds(rows, weight, keys[units])


def shuffled(hashes: np.ndarray, seed: int) -> np.ndarray:
    """Return a number for each row that sorts the rows at random, whatever order they came in."""
    return pd.util.hash_array(hashes ^ np.uint64(seed))


def _shuffle(keys: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in a random order that follows from their keys, and a number that each shares with its copies."""
    small: Any = np.int32 if len(keys) < 2**30 else np.int64
    keys = shuffled(keys, seed)
    order: np.ndarray = np.argsort(keys, kind="stable").astype(small)
    keys = keys[order]
    units = np.empty_like(order)
    units[order] = np.cumsum(np.append(False, keys[1:] != keys[:-1]), dtype=small)
    return order, units


def _shared_among_copies(weight: np.ndarray, y: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Count copies as one row together, since they add nothing to what one of them says."""
    if units.max() + 1 == len(units):
        return weight
    copies = np.bincount(units[(y >= 0) & (weight > 0)], minlength=units.max() + 1).astype(np.int32)
    return weight / np.maximum(copies, 1)[units]


def _shared_content(keys: np.ndarray) -> np.ndarray:
    """Group the rows by a text or image, whatever else they hold, unless it is a stock one such as "n/a"."""
    codes = pd.factorize(keys)[0]
    stock = np.bincount(codes)[codes] > max(MIN_STOCK_ROWS, STOCK_SHARE * len(keys))
    return np.where(stock | (keys == 0), -1, codes)


def _group_numbers(groups: Any, n_rows: int) -> np.ndarray:
    """Return a number for each group, and -1 for a row that has none."""
    groups = groups if isinstance(groups, pd.Series) else np.asarray(groups)
    if groups.ndim != 1:
        raise ValueError(f"groups must have one value a row, but it has shape {groups.shape}.")
    check_length("groups", len(groups), n_rows)
    return pd.factorize(groups)[0]


def _join_groups(units: np.ndarray, groups: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return units that hold whole groups, and join groups that share a row, unless that leaves too few."""
    group = np.empty_like(units)
    group[order] = pd.factorize(np.where(groups < 0, -1 - units, groups)[order])[0]  # alone, a row is its own
    one_of = np.empty(units.max() + 1, dtype=units.dtype)
    one_of[units] = group  # a group that holds the unit: any other that does is linked to it
    links = np.flatnonzero(one_of[units] != group)
    graph = sparse.coo_array(
        (np.ones(len(links)), (group[links], one_of[units[links]])), (group.max() + 1,) * 2
    )
    joined = connected_components(graph, directed=False)[1][group]
    return joined if np.bincount(joined).max() <= len(units) / 3 else group
