"""Columns that must not be features, or need a warning: identifiers, and those that give the label away."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from truelabel.data.parse.cells import MISSING
from truelabel.data.parse.notation import DAY_FIRST, Kind
from truelabel.data.parse.values import MAX_CODES, WIDTHS, as_category, as_numbers
from truelabel.features.inputs import Table
from truelabel.features.screening import leaks
from truelabel.features.screening.leaks import HIDES, MIN_ROWS, ClassCounts, Finding

MAX_ROWS = 50_000  # that are looked at
MIN_DISTINCT = 0.95  # values for each row in an identifier, which may have gaps and repeated rows
MIN_AGREEMENT = (
    0.8  # a copy of the label is equal in this share of same-class pairs, and differs in as many others
)
MAX_SPAN = 1.1  # of row numbers, over the number of rows
# Row numbers and serial numbers repeat so many times less often than random draws from their span.
ROW_NUMBER_RARITY, SERIAL_RARITY = 4, 10
_BLANK = {spelling for word in MISSING for spelling in (word, word.lower(), word.upper())}
_AMOUNT = re.compile(r"\W{0,2}\d+([.,:/]\d+)+\s?\D{0,4}$|\d+ \D{1,4}$")
_NAMED_AS_ID = re.compile(
    r"(?i:(^|[\W_])(id|uid|index|row|key|no|nr|number|unnamed: 0)$)|[a-z](Id|ID|Number)$"
)
# Ends the name of the column in which `truelabel apply` keeps the labels as they were.
OLD_LABELS = "_before_truelabel"

_OLD = Finding("holds the labels from before they were corrected")
_ROW_NUMBER = Finding("numbers the rows, like an identifier")
_IDENTIFIER = Finding("has another value in nearly every row, like an identifier")
_SERIAL = Finding(f"is a serial number with a range of its own for each class, {HIDES}")
_IN_ORDER = Finding(
    f"follows the order of rows that are sorted by label, {HIDES}. To keep it, shuffle the rows"
)
_PART_OF_COPY = Finding(f"spells the label out together with other columns, {HIDES}")


def holds_old_labels(name: object) -> bool:
    """Tell whether a column's name is one that `truelabel apply` gave it."""
    return OLD_LABELS in str(name).casefold()


def screened_rows(y: np.ndarray) -> np.ndarray:
    """Return the positions of the rows that columns are judged by: labelled ones, evenly spaced.

    >>> screened_rows(np.array([0, -1, 1])).tolist()
    [0, 2]
    """
    return leaks.evenly(np.flatnonzero(y >= 0), MAX_ROWS)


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
    sample, labels = frame if len(rows) == len(frame) else frame.iloc[rows], ClassCounts(y[rows])
    found = {
        name: finding
        for (name, column), kind in zip(sample.items(), kinds, strict=True)
        if (finding := _examine(column, kind, labels, n_rows))
    }
    # Each column of a one-hot label says little, and together they say all.
    following = [name for name, finding in found.items() if finding == leaks.FOLLOWS]
    if following:
        codes = np.column_stack([as_category(sample[name])[0] for name in following])
        together = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
        if leaks.by_values(together, labels.y) in (leaks.COPY, leaks.SETTLES):
            found |= dict.fromkeys(following, _PART_OF_COPY)
    return found | old


def screen_numbered(table: Table, kinds: list[Kind], y: np.ndarray) -> dict[int, Finding]:
    """Return, by position, the copies of the label and the tagged texts among columns that have no names.

    These may be thousands of pixels or an embedding, so a few pairs of rows pick the columns to look at.
    """
    rows = screened_rows(y)
    if len(rows) < MIN_ROWS or (labels := ClassCounts(y[rows])).outside_largest < leaks.MIN_RARE:
        return {}
    by_class = rows[np.argsort(labels.y, kind="stable")]

    def share_equal(shift: int, *, same_label: bool) -> Any:
        partners = np.roll(by_class, shift)
        pairs = leaks.evenly(np.flatnonzero((y[by_class] == y[partners]) == same_label), leaks.PROBES)
        equal = _cells(table, by_class[pairs]) == _cells(table, partners[pairs])
        return equal.sum(axis=0) / max(len(pairs), 1)

    within, between = share_equal(1, same_label=True), share_equal(len(rows) // 2, same_label=False)
    likely = (within > MIN_AGREEMENT) & (between < 1 - MIN_AGREEMENT)
    found = {}
    for i in np.flatnonzero(likely).tolist():
        if leaks.by_values(pd.factorize(_cells(table, rows, i))[0], labels.y) == leaks.COPY:
            found[i] = leaks.COPY
    for i, kind in enumerate(kinds):
        if kind == "text" and i not in found:
            codes, levels = as_category(table.iloc[rows, i])
            if tagged := leaks.by_words(levels[codes], labels):
                found[i] = tagged
    return found


def _cells(table: Table, rows: np.ndarray, column: int | None = None) -> np.ndarray:
    """Return some rows as an array, or only their cells in one column."""
    if isinstance(table, pd.DataFrame):
        cells = (table if column is None else table.iloc[:, column]).iloc[rows].to_numpy()
        return np.where(pd.isna(cells), np.nan, cells) if cells.dtype == object else cells
    if sparse.issparse(table):
        return table[rows].toarray() if column is None else table[:, [column]].toarray()[rows, 0]
    return table[rows] if column is None else table[rows, column]


def _examine(column: pd.Series, kind: Kind, labels: ClassCounts, n_rows: int) -> Finding | None:
    """Return the first finding that leaves a column out or, failing that, the first that names it."""
    if kind == "image":
        return None
    if kind in WIDTHS:
        findings = _examine_numbers(column, kind, labels, n_rows)
    else:
        findings = _examine_texts(column, kind, labels)
    return max(filter(None, findings), key=lambda finding: finding.leave_out, default=None)


def _examine_texts(column: pd.Series, kind: Kind, labels: ClassCounts) -> list[Finding | None]:
    codes, levels = as_category(column)
    blank = np.array([level in _BLANK for level in levels])
    found = [
        leaks.by_values(np.where((levels == "")[codes], -1, codes), labels.y),
        leaks.by_blanks(np.where(blank[codes], -1, codes), labels),
    ]
    if kind != "text" and not found[0]:
        found.append(_as_identifier(codes, levels))
    if not any(found) and (
        kind == "text" or len(levels) > max(len(codes) / leaks.MIN_ROWS_A_VALUE, MAX_CODES)
    ):
        found.append(leaks.by_words(levels[codes], labels))
    return found


def _as_identifier(codes: np.ndarray, levels: np.ndarray) -> Finding | None:
    unique = np.count_nonzero(np.bincount(codes) == 1) > MIN_DISTINCT * len(codes)
    if len(levels) > MAX_CODES and np.mean([bool(_AMOUNT.match(level)) for level in levels[:200]]) > 0.9:
        advice = f"looks like amounts or dates, such as {levels[0]!r}, that cannot be read as such"
        return Finding(f"{advice}. Convert it first", leave_out=bool(unique))
    return _IDENTIFIER if unique else None


def _examine_numbers(column: pd.Series, kind: Kind, labels: ClassCounts, n_rows: int) -> list[Finding | None]:
    numbers, dates = as_numbers(column, kind)[:, 0], kind in DAY_FIRST
    codes, distinct = pd.factorize(numbers)
    if not len(distinct):
        return []
    whole = bool(np.isfinite(distinct).all() and (distinct == distinct.round()).all())
    found: list[Finding | None] = []
    if len(distinct) < MIN_DISTINCT * len(codes):
        found.append(None if dates else leaks.by_values(codes, labels.y))
    elif whole and not dates:
        consecutive = np.ptp(distinct) + 1 < MAX_SPAN * n_rows and _seldom_repeat(
            codes, distinct, ROW_NUMBER_RARITY
        )
        if consecutive or _NAMED_AS_ID.search(str(column.name)):
            return [_ROW_NUMBER]
    found.append(leaks.by_blanks(codes, labels))

    # The classes may be bands of a measurement, such as an income, and the rows sorted by it. So ranges leave
    # a column out only with a sign that it measures nothing: a time of day, pages, numbers that never repeat.
    own_ranges, in_order = leaks.by_ranges(numbers, labels)
    if own_ranges and whole and not dates and _seldom_repeat(codes, distinct, SERIAL_RARITY):
        found.append(_SERIAL)
    elif in_order and (not whole if dates else whole and _are_pages(codes, labels)):
        found.append(_IN_ORDER)
    elif in_order or (own_ranges and (whole or dates)):
        found.append(leaks.RANGES)
    return found


def _seldom_repeat(codes: np.ndarray, distinct: np.ndarray, times: int) -> bool:
    """Tell whether whole numbers repeat so many `times` less often than amounts of their span would."""
    n_drawn, span = np.count_nonzero(codes >= 0), np.ptp(distinct) + 1
    # n uniform draws from s values give s * (1 - exp(-n / s)) distinct ones.
    repeats_by_chance = n_drawn + span * np.expm1(-n_drawn / span)
    return bool(n_drawn - len(distinct) + 1 < repeats_by_chance / times)


def _are_pages(codes: np.ndarray, labels: ClassCounts) -> bool:
    """Tell whether the values come in runs of one length, some of which go on from one class into the next."""
    turns = np.diff(codes) != 0
    lengths = np.diff(np.flatnonzero(turns))
    if len(lengths) < leaks.MIN_RARE or np.ptp(lengths) > 1 or lengths.min() < 2:
        return False
    return bool((np.diff(labels.y) != 0)[~turns].any())
