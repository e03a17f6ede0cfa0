"""What each column holds, and how it writes its numbers or dates. The columns of a file settle each other's doubts."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.data.parse.cells import FIRST, Cells
from truelabel.data.parse.dates import date_formats, mostly_dates, read_dates
from truelabel.data.parse.numbers import read_numbers
from truelabel.data.parse.quantities import read_quantities

MOSTLY = 0.9  # a column holds numbers, or dates, if this share of its distinct values does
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
    formats: list[str] = field(default_factory=list)
    day_first: bool | None = None
    doubtful: str | None = None  # a value that reads two ways, for all that the column itself shows


def notation_of(cells: Cells, kind: str | None, *, dates: bool) -> Notation:
    """Return what a column shows by itself. Without a `kind`, the values decide; without `dates`, text is none."""
    if cells.is_date and kind in (None, "date"):
        return Notation("date")
    if kind in (None, "number") and (found := _as_numbers(cells, known=bool(kind))):
        return found
    if kind is None and not len(cells.texts):
        return Notation("empty")
    if kind in (None, "date") and dates and (found := _as_dates(cells, known=bool(kind))):
        return found
    return Notation("category")


def settle(
    notations: dict[str, Notation], fallback: Conventions, delimiter: str | None
) -> tuple[Conventions, list[str]]:
    """Complete each notation by what the other columns show or, failing that, by the `fallback`.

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
            if not shown.decimal and found.doubtful and (delimiter == ";" or "," in found.doubtful):
                found.decimal = fallback.decimal or (
                    "," if delimiter == ";" and "," in found.doubtful else "."
                )
                notices.append(_guessed(name, found.doubtful, found.decimal))
        elif found.kind == "date" and found.day_first is None:
            found.day_first = fallback.day_first if shown.day_first is None else shown.day_first
            if found.doubtful and found.day_first is None:
                raise ValueError(
                    f"The dates in column {name!r}, such as {found.doubtful!r}, could have the day or the month "
                    "first. Say which with --day-first or --month-first."
                )
            shown.day_first = found.day_first if found.doubtful else shown.day_first
    return shown, notices


def _as_numbers(cells: Cells, *, known: bool) -> Notation | None:
    if cells.plain is not None and (known or not np.isnan(cells.plain).all()):
        if cells.has_fractions or not cells.has_point:
            return Notation("number")
        if pc.any(pc.match_substring_regex(cells.column[:FIRST], _DECIMAL_POINT)).as_py():
            return Notation("number", ".")
    if not known:
        first = read_numbers(cells.texts[:FIRST]).numbers()
        if np.isnan(first).sum() >= len(first) / 2 or np.isfinite(cells.numbers.numbers()).mean() < MOSTLY:
            return None
    elif _are_quantities(cells):
        return None
    if cells.has_fractions:
        return Notation("number")
    two_ways = cells.texts.filter(cells.numbers.open)
    return Notation("number", cells.numbers.shown, doubtful=two_ways[0].as_py() if len(two_ways) else None)


def _are_quantities(cells: Cells) -> bool:
    """Tell whether a column of numbers is to stay text, as it would at fit, for the model to read."""
    if not len(cells.texts) or np.isfinite(cells.numbers.numbers()).mean() >= MOSTLY:
        return False
    return bool(np.isfinite(read_quantities(cells.texts.to_pylist()).numbers()).mean() >= MOSTLY)


def _as_dates(cells: Cells, *, known: bool) -> Notation | None:
    texts = cells.texts.to_pandas()
    if not (known or mostly_dates(texts)):
        return None
    formats = date_formats(texts)
    (order, dates), *other = read_dates(texts, formats).items()
    if not known and dates.count() < MOSTLY * len(texts):
        return None
    if other:
        return Notation(
            "date", formats=formats, doubtful=texts[dates.notna() & (dates != other[0][1])].iloc[0]
        )
    return Notation("date", formats=formats, day_first=order)


def _guessed(name: str, text: str, decimal: str) -> str:
    number = read_numbers(pa.array([text])).numbers(decimal)[0]
    return (
        f"In column {name!r}, {text!r} could mean two numbers and was read as {number:g}. If that is wrong, save "
        "the file with decimal points and no thousands separators."
    )
