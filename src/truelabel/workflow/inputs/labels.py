"""The label column of a file: one spelling for each class, and a refusal where it holds no classes."""

from typing import Literal
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from truelabel.data.limits import check_class_count
from truelabel.data.parse.numbers import read_numbers
from truelabel.data.read.header import name_key
from truelabel.data.read.table import counted, listed
from truelabel.workflow.inputs.typos import typo_notices

Spellings = Literal["merge", "keep"]

# A spelling is a slip if it has at most this share of the rows of the usual one, or only a row or two.
SLIP_SHARE = 0.05
SLIP_ROWS = 2
MAX_NUMERIC_CLASSES = 100
MIN_ROWS_FOR_A_CODE = 5
SHOWN_MERGES = 5
# Unlike NA and None, these are hardly ever a class.
PLACEHOLDERS = {"n/a", "#n/a", "n.a.", "nan", "null", "?", "??", "--", "tbd"}


def tidy_labels(texts: pd.Series, spellings: Spellings | None = None) -> tuple[pd.Series, list[str]]:
    """Merge the spellings of each label, and say which were merged.

    Spacing and Unicode form cannot be seen, so they never tell classes apart. Letter case and a final full
    stop can: such spellings are merged if they are rare, and otherwise only if `spellings` says so. The result is
    categorical, with the sorted labels as its categories.

    >>> tidy_labels(pd.Series(["stay"] * 9 + ["STAY "], name="plan"))[1]
    ["Merged 'STAY ' (1 row) into the label 'stay'."]
    """
    if spellings not in (None, "merge", "keep"):
        raise ValueError(f"spellings must be 'merge' or 'keep', not {spellings!r}.")
    texts = texts.astype("category")
    counts = _count(texts)
    families: dict[str, dict[str, list[str]]] = {}
    for text in counts:
        visible = " ".join(normalize("NFC", text).split())
        key = visible if spellings == "keep" else name_key(text).rstrip(".") or visible
        families.setdefault(key, {}).setdefault(visible, []).append(text)

    labels: dict[str, str] = {}
    sizes: dict[str, int] = {}
    notices = []
    for family in families.values():
        rows = {visible: sum(counts[text] for text in forms) for visible, forms in family.items()}
        usual = max(rows, key=rows.__getitem__)
        rivals = [
            visible for visible in rows if visible != usual and not _is_slip(rows[visible], rows[usual])
        ]
        if rivals and spellings is None:
            raise ValueError(
                f"Column {texts.name!r} has both {usual!r} ({counted(rows[usual], 'row')}) and {rivals[0]!r} "
                f"({counted(rows[rivals[0]], 'row')}). If they are one class, add --spellings merge. "
                "If they are two, add --spellings keep."
            )
        forms = [text for forms in family.values() for text in forms]
        labels |= dict.fromkeys(forms, usual)
        sizes[usual] = sum(rows.values())
        if len(forms) > 1:
            merged = [f"{text!r} ({counted(counts[text], 'row')})" for text in forms if text != usual]
            notices.append(f"Merged {', '.join(merged[:SHOWN_MERGES])} into the label {usual!r}.")
    if len(notices) > SHOWN_MERGES:
        notices[SHOWN_MERGES:] = [
            f"Merged the spellings of {counted(len(notices) - SHOWN_MERGES, 'more label')}."
        ]
    classes = sorted(sizes)
    numbers = np.append(pd.Index(classes).get_indexer(texts.cat.categories.map(labels)), -1)
    codes = texts.cat.codes.to_numpy()
    texts = pd.Series(
        pd.Categorical.from_codes(numbers.astype(codes.dtype)[codes], classes), texts.index, name=texts.name
    )
    notices += _numbers_written_twice(classes) + _placeholders(sizes)
    return texts, notices + typo_notices(sizes) + _totals_row(texts)


def _placeholders(sizes: dict[str, int]) -> list[str]:
    found = [label for label in sizes if label.casefold() in PLACEHOLDERS]
    rows = counted(sum(sizes[label] for label in found), "row")
    notice = f"Taken as a class, on {rows}: {listed(found)}. If that means no label, leave those cells empty."
    return [notice] if found else []


def _count(labels: pd.Series) -> dict[str, int]:
    """Return the rows of each label that has any, the commonest first."""
    counts = labels.value_counts(sort=False)
    counts = counts[counts > 0]
    check_class_count(len(counts), f"Column {labels.name!r}")
    return dict(sorted(zip(counts.index, counts.tolist(), strict=True), key=lambda pair: (-pair[1], pair[0])))


def _is_slip(rows: int, usual_rows: int) -> bool:
    return rows <= SLIP_SHARE * usual_rows or (rows <= SLIP_ROWS and rows < usual_rows / 3)


def _totals_row(labels: pd.Series) -> list[str]:
    if labels.iloc[-1:].notna().all() or labels.count() < len(labels) - 1:
        return []
    return ["Only the last row has no label, so nothing is learned from it. If it holds totals, delete it."]


def _numbers_written_twice(classes: list[str]) -> list[str]:
    numbers = pd.Series(_as_numbers(classes), index=classes).dropna()
    twice = numbers[numbers.duplicated(keep=False)]
    if twice.empty:
        return []
    same = list(twice.index[twice == twice.iloc[0]])
    return [f"The labels {listed(same)} count as separate classes. If they are one, write them the same way."]


def _as_numbers(classes: list[str]) -> np.ndarray:
    return read_numbers(pa.array(classes, pa.string())).numbers()


def check_classes(labels: pd.Series, *, many_classes: bool = False) -> None:
    """Refuse a column with fewer than two classes and, unless `many_classes`, one of amounts or names."""
    counts = pd.Series(_count(labels))
    column = f"Column {labels.name!r}"
    if len(counts) < 2:
        held = f"holds only one class, {counts.index[0]!r}" if len(counts) else "is empty"
        raise ValueError(
            f"{column} {held}. Name the column that holds the classes with --label, or add labelled rows of "
            "at least two classes."
        )
    if many_classes:
        return

    mostly_once = len(counts) > max(20, counts.sum() / 2)
    numbers = _as_numbers(list(counts.index))
    if np.isfinite(numbers).mean() > 0.9:
        numbered = (
            np.isin(numbers, np.arange(len(counts) + 1)).all() and counts.median() >= MIN_ROWS_FOR_A_CODE
        )
        if mostly_once or (len(counts) > MAX_NUMERIC_CLASSES and not numbered):
            raise ValueError(
                f"{column} holds {len(counts):,} different numbers, which look like amounts, not classes. "
                "Group them into a few ranges, such as low, middle and high, or name another column with "
                "--label. If each number is a class, add --many-classes."
            )
    elif mostly_once:
        raise ValueError(
            f"{column} holds {len(counts):,} different values in {counts.sum():,} rows, so it looks like "
            "names or free text, not classes. Name another column with --label. If each value is a class, "
            "add --many-classes."
        )
