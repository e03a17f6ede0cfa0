"""Columns that must not be features, or need a warning: identifiers, and those that give the label away."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from truelabel.features.values import MAX_CODES, Kind, as_category, as_number

MIN_ROWS = 30  # on fewer, an honest column can look like either by chance
MAX_ROWS = 50_000  # that are looked at
MAX_EXCEPTIONS = 0.01
_AMOUNT = re.compile(r"\W{0,2}\d+([.,:/]\d+)+\s?\D{0,4}$|\d+ \D{1,4}$")
_NAMED_AS_ID = re.compile(
    r"(?i:(^|[\W_])(id|uid|index|row|key|no|nr|number|unnamed: 0)$)|[a-z](Id|ID|Number)$"
)
# Ends the name of the column in which `truelabel apply` keeps the labels as they were.
OLD_LABELS = "_before_truelabel"


def holds_old_labels(name: object) -> bool:
    """Tell whether a column's name is one that `truelabel apply` gave it."""
    return OLD_LABELS in str(name).casefold()


class Finding(NamedTuple):
    """What is amiss with a column, as the end of a sentence that starts with "it"."""

    text: str
    leave_out: bool = True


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
    old = {
        name: Finding("holds the labels from before they were corrected")
        for name in filter(holds_old_labels, frame)
    }
    rows = screened_rows(y)
    if len(rows) < MIN_ROWS:
        return old
    step = (n_rows or len(y)) / len(rows)  # rows of the table for each one looked at
    sample, y = frame if len(rows) == len(frame) else frame.iloc[rows], y[rows]
    found = {name: _examine(sample[name], kind, y, step) for name, kind in zip(frame, kinds, strict=True)}
    return {name: finding for name, finding in found.items() if finding} | old


def _examine(column: pd.Series, kind: Kind, y: np.ndarray, step: float) -> Finding | None:
    if kind in ("date", "text", "image"):
        return None
    if kind != "category":
        numbers = as_number(column)
        codes = pd.factorize(numbers)[0]
        if codes.max() + 1 == len(y) and _numbers_the_rows(numbers, str(column.name), y, step):
            return Finding("numbers the rows, like an identifier")
        return _against_label(codes[codes >= 0], y[codes >= 0], len(y))
    codes, levels = as_category(column)
    unread = len(levels) > MAX_CODES and np.mean([bool(_AMOUNT.match(level)) for level in levels[:200]]) > 0.9
    advice = (
        f"looks like amounts or dates, such as {levels[0]!r}, that cannot be read as such. Convert it first"
    )
    if (np.bincount(codes) == 1).sum() > 0.95 * len(y):
        return Finding(advice if unread else "has another value in nearly every row, like an identifier")
    filled = (levels != "")[codes]
    return _against_label(codes[filled], y[filled], len(y)) or (
        Finding(advice, leave_out=False) if unread else None
    )


def _numbers_the_rows(numbers: np.ndarray, name: str, y: np.ndarray, step: float) -> bool:
    """Tell whether numbers that all differ are identifiers, not amounts."""
    if not (np.isfinite(numbers) & (numbers == np.round(numbers))).all():
        return False
    consecutive = np.ptp(numbers) < 1.1 * step * len(numbers)
    sorted_by_label = np.count_nonzero(np.diff(y)) < len(np.unique(y))
    return bool(
        consecutive or _NAMED_AS_ID.search(name) or (sorted_by_label and (np.diff(numbers) > 0).all())
    )


def _against_label(codes: np.ndarray, y: np.ndarray, n_rows: int) -> Finding | None:
    """Tell whether a column's values, in the rows that have one, all but give the label away."""
    sizes, label_sizes = np.bincount(codes), np.bincount(y)
    if len(y) < 0.9 * n_rows or np.count_nonzero(sizes) > len(y) / 5:
        return None
    pairs, counts = np.unique(codes * len(label_sizes) + y, return_counts=True)

    def exceptions(by: np.ndarray) -> int:
        """Count the rows outside the commonest pair of their value, or of their label."""
        largest = np.zeros(by.max() + 1, dtype=int)
        np.maximum.at(largest, by, counts)
        return len(y) - int(largest.sum())

    # Measured against the rows outside the largest class, or any column would give a rare label away.
    allowed = MAX_EXCEPTIONS * (len(y) - label_sizes.max())
    if not allowed or exceptions(pairs // len(label_sizes)) > allowed:
        return None
    if exceptions(pairs % len(label_sizes)) <= allowed:
        return Finding("repeats the label under another name, which would hide every wrong label")
    return Finding(
        "all but settles the label. If it was derived from the label, as a subcategory is, it hides the wrong "
        "labels: leave it out and run again",
        leave_out=False,
    )
