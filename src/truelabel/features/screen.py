"""Columns that must not be features, or need a warning: identifiers, and those that give the label away."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from truelabel.features.values import DAY_FIRST, MAX_CODES, WIDTHS, Kind, as_category, as_numbers

MIN_ROWS = 30  # on fewer, an honest column can look like either by chance
MAX_ROWS = 50_000  # that are looked at
MIN_DISTINCT = 0.95  # values for each row in an identifier, which may have gaps and repeated rows
MIN_FILLED = 0.9
MAX_EXCEPTIONS = 0.01
_AMOUNT = re.compile(r"\W{0,2}\d+([.,:/]\d+)+\s?\D{0,4}$|\d+ \D{1,4}$")
_NAMED_AS_ID = re.compile(
    r"(?i:(^|[\W_])(id|uid|index|row|key|no|nr|number|unnamed: 0)$)|[a-z](Id|ID|Number)$"
)
# Ends the name of the column in which `truelabel apply` keeps the labels as they were.
OLD_LABELS = "_before_truelabel"


class Finding(NamedTuple):
    """What is amiss with a column, as the end of a sentence that starts with "it"."""

    text: str
    leave_out: bool = True


_OLD = Finding("holds the labels from before they were corrected")
_ROW_NUMBER = Finding("numbers the rows, like an identifier")
_IDENTIFIER = Finding("has another value in nearly every row, like an identifier")
_IN_ORDER = Finding("follows the order of rows that are sorted by label, which would hide every wrong label")
_COPY = Finding("repeats the label under another name, which would hide every wrong label")
_PART_OF_COPY = Finding(
    "spells the label out together with other columns, which would hide every wrong label"
)
_IF_DERIVED = "If it was derived from the label, it hides the wrong labels: leave it out and run again"
_SETTLES = Finding(f"all but settles the label, as a subcategory does. {_IF_DERIVED}", leave_out=False)
_FOLLOWS = Finding(f"is all but settled by the label, as a wider category is. {_IF_DERIVED}", leave_out=False)


def holds_old_labels(name: object) -> bool:
    """Tell whether a column's name is one that `truelabel apply` gave it."""
    return OLD_LABELS in str(name).casefold()


def screened_rows(y: np.ndarray) -> np.ndarray:
    """Return the positions of the rows that columns are judged by: labelled ones, evenly spaced.

    >>> screened_rows(np.array([0, -1, 1])).tolist()
    [0, 2]
    """
    rows = np.flatnonzero(y >= 0)
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_ROWS)).round().astype(int)]


def screen(
    frame: pd.DataFrame, kinds: list[Kind], y: np.ndarray, n_rows: int | None = None
) -> dict[str, Finding]:
    """Return what is amiss with any columns, by their names.

    `frame` and its class numbers `y` are a whole table, or the `screened_rows` of one that has `n_rows`.
    """
    old = dict.fromkeys(filter(holds_old_labels, frame), _OLD)
    rows, n_rows = screened_rows(y), n_rows or len(y)
    if len(rows) < MIN_ROWS:
        return old
    sample, y = frame if len(rows) == len(frame) else frame.iloc[rows], y[rows]
    found = {
        name: finding
        for (name, column), kind in zip(sample.items(), kinds, strict=True)
        if (finding := _examine(column, kind, y, n_rows))
    }
    # Each column of a one-hot label says little, and together they say all.
    following = [name for name, finding in found.items() if finding == _FOLLOWS]
    if following:
        codes = np.column_stack([as_category(sample[name])[0] for name in following])
        if _against_label(np.unique(codes, axis=0, return_inverse=True)[1].ravel(), y) in (_COPY, _SETTLES):
            found |= dict.fromkeys(following, _PART_OF_COPY)
    return found | old


def _examine(column: pd.Series, kind: Kind, y: np.ndarray, n_rows: int) -> Finding | None:
    if kind == "image":
        return None
    if kind in WIDTHS:
        return _examine_numbers(as_numbers(column, kind)[:, 0], str(column.name), kind, y, n_rows)
    codes, levels = as_category(column)
    found = _against_label(np.where((levels == "")[codes], -1, codes), y)
    if found or kind == "text":
        return found
    unique = np.count_nonzero(np.bincount(codes) == 1) > MIN_DISTINCT * len(y)
    if len(levels) > MAX_CODES and np.mean([bool(_AMOUNT.match(level)) for level in levels[:200]]) > 0.9:
        advice = f"looks like amounts or dates, such as {levels[0]!r}, that cannot be read as such"
        return Finding(f"{advice}. Convert it first", leave_out=bool(unique))
    return _IDENTIFIER if unique else None


def _examine_numbers(
    numbers: np.ndarray, name: str, kind: Kind, y: np.ndarray, n_rows: int
) -> Finding | None:
    codes, distinct = pd.factorize(numbers)
    if len(distinct) < MIN_DISTINCT * len(y):
        return None if kind in DAY_FIRST else _against_label(codes, y)
    numbers, y = numbers[codes >= 0], y[codes >= 0]
    whole = kind not in DAY_FIRST and np.isfinite(distinct).all() and (distinct == distinct.round()).all()
    if whole and (_NAMED_AS_ID.search(name) or _are_serial(distinct, len(numbers), n_rows)):
        return _ROW_NUMBER
    monotonic = (numbers[1:] >= numbers[:-1]).all() or (numbers[1:] <= numbers[:-1]).all()
    if monotonic and 0 < np.count_nonzero(np.diff(y)) < len(np.unique(y)):
        # A measurement may be what the rows were sorted by, and what the classes are ranges of.
        return _IN_ORDER if whole or kind in DAY_FIRST else _SETTLES
    return None


def _are_serial(distinct: np.ndarray, n_drawn: int, n_rows: int) -> bool:
    """Tell whether whole numbers span no more than the rows do, yet repeat far less than amounts would."""
    span = np.ptp(distinct) + 1
    repeats_by_chance = n_drawn + span * np.expm1(-n_drawn / span)
    return bool(span < 1.1 * n_rows and n_drawn - len(distinct) + 1 < repeats_by_chance / 4)


def _against_label(codes: np.ndarray, y: np.ndarray) -> Finding | None:
    """Tell whether a column's values settle the label, or the label settles them, or both. -1 is no value."""
    filled = codes >= 0
    codes, y = codes[filled], y[filled]
    sizes, label_sizes = np.bincount(codes), np.bincount(y)
    n_values, few_values = np.count_nonzero(sizes), len(y) / 5
    if not 1 < n_values <= max(few_values, min(1.1 * len(label_sizes), len(y) - MIN_ROWS)):
        return None
    pairs, counts = np.unique(codes * len(label_sizes) + y, return_counts=True)

    def settles(by: np.ndarray, allowed: float) -> bool:
        """Tell whether few rows are outside the commonest pair of their value, or of their label."""
        largest = np.zeros(by.max() + 1, dtype=int)
        np.maximum.at(largest, by, counts)
        return bool(allowed > 0 and len(y) - largest.sum() <= allowed)

    # Exceptions count against the rows outside the largest class, or any column would give a rare label away.
    other_labels, other_values = len(y) - label_sizes.max(), len(y) - sizes.max()
    values, labels = np.divmod(pairs, len(label_sizes))
    mostly_filled = filled.mean() >= MIN_FILLED
    if settles(values, MAX_EXCEPTIONS * other_labels):
        if settles(labels, MAX_EXCEPTIONS * other_labels) and (mostly_filled or other_labels >= MIN_ROWS):
            return _COPY
        return _SETTLES if mostly_filled and n_values <= few_values else None
    telling = mostly_filled and other_values >= MIN_ROWS / 3
    return _FOLLOWS if telling and settles(labels, MAX_EXCEPTIONS * other_values) else None
