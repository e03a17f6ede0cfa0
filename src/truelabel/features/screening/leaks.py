"""The ways in which one column gives the label away: by its values, its blanks, its ranges or its words.

Only counts are compared, never the names of the classes. The thresholds are rules of thumb, not estimates.
"""

import re
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

MIN_ROWS = 30  # on fewer, an honest column can look like a leak by chance
MIN_RARE = 10  # the same, for the rows on the smaller side of a split
MIN_FILLED = 0.9  # the share of rows with a value, below which most matches do not count
MAX_EXCEPTIONS = 0.01  # the share of rows that may break an exact match
MAX_MISSES = 0.1  # the same, for a near match
MIN_ROWS_A_VALUE = 5  # on average; a column with more values fits any label by chance
MIN_SEPARATION = 0.7  # |P(a > b) - P(a < b)| between two classes, below which their ranges overlap
MIN_TAGGED_ROWS = 5  # of its class, that a tag is in
MAX_TAG_OUTSIDE = 0.25  # the share of the other classes' rows that it may be in
PROBES = 64  # rows, or pairs of rows, by which most columns are ruled out at once
TEXTS = 2000  # whose words are counted
TEXT_ENDS = 300  # characters at each end of a long text
_WORD = re.compile(r"\w+")


class Finding(NamedTuple):
    """What is amiss with a column, as the end of a sentence that starts with "it"."""

    text: str
    leave_out: bool = True


def _warning(text: str, remedy: str = "leave it out") -> Finding:
    advice = f"If it was derived from the label, it hides the wrong labels: {remedy} and run again"
    return Finding(f"{text}. {advice}", leave_out=False)


HIDES = "which would hide every wrong label"
COPY = Finding(f"repeats the label under another name, {HIDES}")
SETTLES = _warning("all but settles the label, as a subcategory does")
FOLLOWS = _warning("is all but settled by the label, as a wider category is")
NEAR_COPY = _warning("matches the label one to one in most rows, as an earlier version of the label does")
RANGES = _warning("has a range of its own for each class")
_FILLED_AS_COPY = Finding(f"is filled for one class and blank for the other, {HIDES}")
_FILLED_BY_CLASS = _warning("is filled for some classes and blank for the others")
_PLACEHOLDER = _warning("has one value for one class and other values for the other")
_TAGGED = _warning("has words that tell each row's label, as a tag does", "take them out of the text")


def evenly(rows: np.ndarray, limit: int) -> np.ndarray:
    """Return at most `limit` of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), limit)).round().astype(int)]


class ClassCounts:
    """The labels and the size of each class. Classes are numbered as they first occur, so names change nothing."""

    def __init__(self, y: np.ndarray) -> None:
        self.y = pd.factorize(y)[0]
        self.sizes = np.bincount(self.y)
        # Exceptions are a share of these rows. As a share of all, a constant column would match a rare label.
        self.outside_largest = len(y) - self.sizes.max()
        self.are_sorted = 0 < np.count_nonzero(np.diff(self.y)) < len(self.sizes)

    @cached_property
    def probes(self) -> list[np.ndarray]:
        """A few rows of each of the two largest classes."""
        largest = np.argsort(-self.sizes, kind="stable")[:2]
        return [evenly(np.flatnonzero(self.y == label), PROBES) for label in largest]


def by_values(codes: np.ndarray, y: np.ndarray) -> Finding | None:
    """Tell whether a column's values settle the label, or the label settles them, or both. -1 is no value."""
    filled = codes >= 0
    codes, y = codes[filled], y[filled]
    sizes, label_sizes = np.bincount(codes), np.bincount(y)
    n_values, few_values = np.count_nonzero(sizes), len(y) / MIN_ROWS_A_VALUE
    if not 1 < n_values <= max(few_values, min(1.1 * len(label_sizes), len(y) - MIN_ROWS)):
        return None
    pairs, counts = np.unique(codes * len(label_sizes) + y, return_counts=True)

    def exceptions(by: np.ndarray) -> int:
        """Count the rows outside the commonest pair of their value, or of their label."""
        largest = np.zeros(by.max() + 1, dtype=int)
        np.maximum.at(largest, by, counts)
        return int(len(y) - largest.sum())

    other_labels, other_values = len(y) - label_sizes.max(), len(y) - sizes.max()
    # The errors of the best guess of the label from the value, and of the value from the label.
    label_misses, value_misses = map(exceptions, np.divmod(pairs, len(label_sizes)))
    mostly_filled = filled.mean() >= MIN_FILLED
    if other_labels and label_misses <= MAX_EXCEPTIONS * other_labels:
        if value_misses <= MAX_EXCEPTIONS * other_labels and (mostly_filled or other_labels >= MIN_ROWS):
            return COPY
        return SETTLES if mostly_filled and n_values <= few_values else None
    if not mostly_filled:
        return None
    if other_values >= MIN_RARE and value_misses <= MAX_EXCEPTIONS * other_values:
        return FOLLOWS
    near = max(label_misses, value_misses) < min(MAX_MISSES * len(y), other_labels / 3)
    return NEAR_COPY if near and other_labels >= MIN_ROWS else None


def by_blanks(codes: np.ndarray, labels: ClassCounts) -> Finding | None:
    """Tell whether the label decides where a column is blank (-1), or holds a placeholder such as 0."""
    binary = len(labels.sizes) == 2
    if codes.min() < 0:
        smaller, extra, missing = _split(codes >= 0, labels)
        if smaller >= MIN_RARE and extra + missing <= MAX_EXCEPTIONS * smaller:
            return _FILLED_AS_COPY if binary else _FILLED_BY_CLASS
        if smaller >= MIN_ROWS and extra <= MAX_MISSES / 2 * smaller:
            return _FILLED_BY_CLASS
    if binary and labels.outside_largest >= MIN_ROWS:
        sizes = np.bincount(codes + 1)
        if sizes.max() >= (1 - MAX_EXCEPTIONS) * labels.outside_largest:
            smaller, extra, missing = _split(codes + 1 != sizes.argmax(), labels)
            if smaller and extra + missing <= MAX_EXCEPTIONS * smaller:
                return _PLACEHOLDER
    return None


def _split(filled: np.ndarray, labels: ClassCounts) -> tuple[int, int, int]:
    """Split the classes into the mostly filled and the others.

    Return the rows of the smaller side, the filled rows among the others, and the blank rows among the filled.
    """
    counts = np.bincount(labels.y[filled], minlength=len(labels.sizes))
    mostly = 2 * counts >= labels.sizes
    rows = labels.sizes[mostly].sum()
    return min(rows, len(filled) - rows), counts[~mostly].sum(), rows - counts[mostly].sum()


def by_ranges(numbers: np.ndarray, labels: ClassCounts) -> tuple[bool, bool]:
    """Tell whether each class has a range of its own, and whether the numbers follow rows sorted by label."""
    if labels.outside_largest < MIN_RARE or _overlap(*(numbers[rows] for rows in labels.probes)):
        return False, False
    filled = ~np.isnan(numbers)
    y = labels.y[filled]
    sizes = np.bincount(y, minlength=len(labels.sizes))
    other_labels = len(y) - sizes.max()
    if filled.mean() < MIN_FILLED or other_labels < MIN_RARE:
        return False, False
    ranks = pd.Series(numbers[filled]).rank().to_numpy() - 1  # equal numbers share their mean rank
    rising = np.argsort(np.bincount(y, ranks, len(sizes)) / np.maximum(sizes, 1), kind="stable")
    misses = np.count_nonzero(np.repeat(rising, sizes[rising])[ranks.astype(int)] != y) / other_labels
    # drift = mean |rank - position| / class size: 0 if the column is sorted, 1/3 if shuffled within each class.
    places = np.arange(len(y))
    drift = min(np.abs(ranks - order).mean() for order in (places, places[::-1])) / sizes[y].mean()
    in_order = labels.are_sorted and misses <= 2 * MAX_MISSES and drift <= MAX_MISSES
    return bool(misses <= MAX_EXCEPTIONS), bool(in_order)


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether neither set of numbers lies mostly above the other."""
    above, below = np.count_nonzero(first[:, None] > second), np.count_nonzero(first[:, None] < second)
    return bool(abs(above - below) < MIN_SEPARATION * first.size * second.size)


def by_words(texts: np.ndarray, labels: ClassCounts) -> Finding | None:
    """Tell whether each class, but for one, has a word that is in all of its texts and in few others."""
    rows = evenly(np.arange(len(texts)), max(TEXTS, 10 * len(labels.sizes)))
    y, sizes = labels.y[rows], np.bincount(labels.y[rows])
    ends = (t if len(t) <= 2 * TEXT_ENDS else f"{t[:TEXT_ENDS]} {t[-TEXT_ENDS:]}" for t in texts[rows])
    each = [set(_WORD.findall(text)) for text in ends]
    words = pd.factorize(np.array(list(chain.from_iterable(each)), dtype=object))[0]
    pairs, inside = np.unique(words * len(sizes) + np.repeat(y, list(map(len, each))), return_counts=True)
    word, label = np.divmod(pairs, len(sizes))
    outside = np.bincount(words)[word] - inside
    in_all = inside >= np.maximum((1 - MAX_EXCEPTIONS) * sizes[label], MIN_TAGGED_ROWS)
    untagged = sizes.copy()
    untagged[label[in_all & (outside <= MAX_TAG_OUTSIDE * (len(y) - sizes[label]))]] = 0
    tagged, left = len(y) - untagged.sum(), untagged.sum() - untagged.max()
    return _TAGGED if min(tagged, len(y) - sizes.max()) >= MIN_ROWS and left <= MAX_MISSES * tagged else None
