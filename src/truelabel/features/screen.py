"""Columns that must not be features: those that name a row, and those that repeat the label."""

import re

import numpy as np
import pandas as pd

from truelabel.features.values import Kind, as_category, as_number

MIN_ROWS = 30  # on fewer, an honest column can look like either by chance
MAX_ROWS = 50_000  # that are looked at
_NAMED_AS_ID = re.compile(
    r"(?i:(^|[\W_])(id|uid|index|row|key|no|nr|number|unnamed: 0)$)|[a-z](Id|ID|Number)$"
)
# Ends the name of the column in which `truelabel apply` keeps the labels as they were.
OLD_LABELS = "_before_truelabel"


def holds_old_labels(name: object) -> bool:
    """Tell whether a column's name is one that `truelabel apply` gave it."""
    return OLD_LABELS in str(name).casefold()


def screen(frame: pd.DataFrame, kinds: list[Kind], y: np.ndarray) -> dict[str, str]:
    """Return what is wrong with each column that must be left out, by its name."""
    rows = np.flatnonzero(y >= 0)
    old = {
        name: "holds the labels from before they were corrected" for name in frame if holds_old_labels(name)
    }
    if len(rows) < MIN_ROWS:
        return old
    step = len(y) / min(len(rows), MAX_ROWS)  # rows of the table for each one looked at
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_ROWS)).round().astype(int)]
    sample, y = frame if len(rows) == len(frame) else frame.iloc[rows], y[rows]
    faults = {name: _fault(sample[name], kind, y, step) for name, kind in zip(frame, kinds, strict=True)}
    return {name: fault for name, fault in faults.items() if fault} | old


def _fault(column: pd.Series, kind: Kind, y: np.ndarray, step: float) -> str | None:
    if kind in ("date", "text", "image"):
        return None
    if kind == "category":
        codes = as_category(column)[0]
        if (np.bincount(codes) == 1).sum() > 0.95 * len(y):
            return "has another value in nearly every row, like an identifier"
    else:
        numbers = as_number(column)
        codes = pd.factorize(numbers, use_na_sentinel=False)[0]
        if codes.max() + 1 == len(y) and _numbers_the_rows(numbers, str(column.name), y, step):
            return "numbers the rows, like an identifier"
    return (
        "repeats the label under another name, which would hide every wrong label"
        if _repeats(codes, y)
        else None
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


def _repeats(codes: np.ndarray, y: np.ndarray) -> bool:
    """Tell whether the column's values and the labels match one to one."""
    n_values = np.count_nonzero(np.bincount(codes))
    if n_values != np.count_nonzero(np.bincount(y)):
        return False
    return len(pd.unique(codes * (y.max() + 1) + y)) == n_values
