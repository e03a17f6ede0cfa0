"""Infer what a column holds, and how it writes its numbers or dates."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.data.parse.cells import FIRST, FileCells
from truelabel.data.parse.numbers import read_numbers

# What a model knows of a column. The longer names say how training read texts such as 1,234 and 01/02/2024.
Kind = Literal[
    "number",
    "decimal-comma number",
    "date",
    "day-first date",
    "month-first date",
    "category",
    "text",
    "image",
]
DECIMAL_MARK: dict[Kind, str] = {"number": ".", "decimal-comma number": ","}
DAY_FIRST: dict[Kind, bool | None] = {"date": None, "day-first date": True, "month-first date": False}

_DECIMAL_POINT = r"^-?0\.|\d{4}\.|\.(\d{1,2}|\d{4,})$"  # where a point cannot separate thousands


@dataclass
class Conventions:
    """What settles values that read two ways, such as 1,234 and 01/02/2024.

    Attributes
    ----------
    decimal : {".", ",", None}
        The decimal mark.
    day_first : bool or None
        Whether the day comes before the month.
    """

    decimal: str | None = None
    day_first: bool | None = None


@dataclass
class Notation:
    """All that it takes to read any rows of a column in the same way.

    A column is "empty" if no row that was looked at has a value.
    """

    kind: Literal["number", "date", "category", "empty"]
    decimal: str | None = None
    formats: tuple[str, ...] = ()
    day_first: bool | None = None
    ambiguous: str | None = None  # a value that reads two ways, if the column does not show which is meant


def notation_of(cells: FileCells, kind: Kind | None = None, *, dates: bool = True) -> Notation:
    """Return how a column is written. Without a `kind`, the values decide; without `dates`, no text is a date."""
    if cells.is_date and (kind is None or kind in DAY_FIRST):
        return Notation("date")
    if (kind is None or kind in DECIMAL_MARK) and (found := _as_numbers(cells, kind)):
        return found
    if kind is None and not len(cells.texts):
        return Notation("empty")
    if (kind is None or kind in DAY_FIRST) and dates and (found := _as_dates(cells, kind)):
        return found
    return Notation("category")


def settle(
    notations: dict[str, Notation], fallback: Conventions, delimiter: str | None
) -> tuple[Conventions, list[str]]:
    """Complete each notation of a file by what its other columns show or, failing that, by the `fallback`.

    Returns the conventions of the file, and a notice of each guess.
    """
    shown = Conventions(
        next((found.decimal for found in notations.values() if found.decimal), None),
        next((found.day_first for found in notations.values() if found.day_first is not None), None),
    )
    notices = []
    for name, found in notations.items():
        if found.kind == "number" and not found.decimal:
            found.decimal = shown.decimal or "."
            if not shown.decimal and found.ambiguous and (delimiter == ";" or "," in found.ambiguous):
                guess = "," if delimiter == ";" and "," in found.ambiguous else "."
                found.decimal = fallback.decimal or guess
                notices.append(_guessed(name, found.ambiguous, found.decimal))
        elif found.kind == "date" and found.day_first is None:
            found.day_first = fallback.day_first if shown.day_first is None else shown.day_first
            if found.ambiguous and found.day_first is None:
                raise ValueError(
                    f"The dates in column {name!r}, such as {found.ambiguous!r}, could have the day or the month "
                    "first. Say which with --day-first or --month-first."
                )
            shown.day_first = found.day_first if found.ambiguous else shown.day_first
    return shown, notices


def _as_numbers(cells: FileCells, kind: Kind | None) -> Notation | None:
    if cells.plain is not None and (kind or not np.isnan(cells.plain).all()):
        if cells.has_fractions or not cells.has_point:
            return Notation("number")
        if pc.any(pc.match_substring_regex(cells.column[:FIRST], _DECIMAL_POINT)).as_py():
            return Notation("number", ".")
    if cells.are_quantities() if kind else not cells.are_numbers():
        return None
    if cells.has_fractions:
        return Notation("number")
    two_ways = cells.texts.filter(cells.numbers.ambiguous)
    if cells.numbers.shown or not len(two_ways):
        return Notation("number", cells.numbers.shown)
    return Notation("number", "," if kind == "decimal-comma number" else None, ambiguous=two_ways[0].as_py())


def _as_dates(cells: FileCells, kind: Kind | None) -> Notation | None:
    if not (kind or cells.may_be_dates()):
        return None
    formats = cells.date_formats()
    (order, dates), *other = cells.dates.best_readings(formats).items()
    if not kind and np.count_nonzero(~np.isnat(dates)) < cells.min_share * len(dates):
        return None
    if not other:
        return Notation("date", formats=formats, day_first=order)
    two_ways = cells.dates.texts[~np.isnat(dates) & (dates != other[0][1])]
    return Notation("date", formats=formats, day_first=DAY_FIRST[kind or "date"], ambiguous=two_ways.iloc[0])


def _guessed(name: str, text: str, decimal: str) -> str:
    number = read_numbers(pa.array([text])).numbers(decimal)[0]
    return (
        f"In column {name!r}, {text!r} could mean two numbers and was read as {number:g}. If that is wrong, save "
        "the file with decimal points and no thousands separators."
    )
