"""A column of a frame: what kind it is, and its values read as that kind, whatever type they come in."""

import numpy as np
import pandas as pd
from pandas.api import types

from truelabel.data.parse.cells import FrameCells
from truelabel.data.parse.columns import parse_cells
from truelabel.data.parse.notation import DAY_FIRST, DECIMAL_MARK, Kind, Notation, notation_of
from truelabel.spelling import spell_value

DATE_PARTS = 4
WIDTHS = dict.fromkeys(DECIMAL_MARK, 1) | dict.fromkeys(DAY_FIRST, DATE_PARTS)  # of what `as_numbers` gives
MAX_CODES = 32  # digits in a text column with no more values than this are codes, not amounts
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "timedelta", "timedelta64"}
_DATES = {"date", "datetime", "datetime64", "period"}


def kind_of(column: pd.Series) -> Kind:
    """Return the kind of a column, by its type or, for text, by what every value reads as."""
    inferred = types.infer_dtype(column, skipna=True)
    if inferred in _NUMBERS:
        return "number"
    if inferred in _DATES:
        return "date"
    if inferred == "categorical" or len(levels := as_category(column.iloc[:10_000])[1]) <= MAX_CODES:
        return "category"
    # Most columns that are neither numbers nor dates show it in their first values.
    first = FrameCells(levels[: 10 * MAX_CODES]).texts.to_pylist()
    if len(first) <= MAX_CODES or notation_of(FrameCells(first[:MAX_CODES])).kind == "category":
        return "category"
    found = notation_of(FrameCells(as_category(column)[1]))
    if found.kind == "number":
        return "decimal-comma number" if found.decimal == "," else "number"
    if found.kind == "date" and not found.ambiguous:
        return next(kind for kind, day_first in DAY_FIRST.items() if day_first == found.day_first)
    return "category"


def is_prose(column: pd.Series) -> bool:
    """Tell whether a column holds running text."""
    texts = [value for value in column.dropna().iloc[:1000] if isinstance(value, str)]
    return bool(texts and np.mean([len(text.split()) for text in texts]) >= 3)


def as_numbers(column: pd.Series, kind: Kind, day_first: bool | None = None) -> np.ndarray:
    """Return a column of numbers or dates as floats of shape (n_rows, ``WIDTHS[kind]``).

    `day_first` settles dates whose order neither they nor the `kind` shows.
    """
    if kind in DAY_FIRST:
        return _as_date_parts(column, day_first if kind == "date" else DAY_FIRST[kind])
    return as_number(column, DECIMAL_MARK[kind])[:, None]


def as_number(column: pd.Series, decimal: str = ".") -> np.ndarray:
    """Return floats, with NaN where a value is missing."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64)
    if types.infer_dtype(column, skipna=True).startswith("timedelta"):
        column = pd.to_timedelta(column).dt.total_seconds()
    elif not types.is_numeric_dtype(column):
        codes, levels = as_category(column)
        return _parse_all(FrameCells(levels), Notation("number", decimal), column.name)[codes]
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _as_date_parts(column: pd.Series, day_first: bool | None) -> np.ndarray:
    """Return, in UTC, the days since 1970, the weekday, the day of the year and the hour."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif not types.is_datetime64_any_dtype(column):
        codes, levels = as_category(column)
        found = notation_of(cells := FrameCells(levels), "date")
        if found.ambiguous and day_first is None:
            raise _unreadable(column.name, "date", found.ambiguous)
        found.day_first = day_first if found.ambiguous else found.day_first
        column = pd.Series(_parse_all(cells, found, column.name)[codes])
    moments = column.to_numpy(dtype="datetime64[us]", na_value=np.datetime64("NaT"))
    days = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    into_year = (moments - moments.astype("datetime64[Y]")) / np.timedelta64(1, "D")
    return np.column_stack([days, (np.floor(days) + 3) % 7, np.floor(into_year), days % 1 * 24])


def as_category(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's position in an array of texts. A missing value is the empty text."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"The column {column.name!r} holds lists or other containers, but each value in an argument must "
            "be a string, a number or a date. Spread it over several columns, or leave it out."
        ) from error
    texts = np.array([*map(spell_value, values.tolist()), ""], dtype=object)
    merged, levels = pd.factorize(texts)
    return merged[codes], levels


def _parse_all(cells: FrameCells, notation: Notation, name: object) -> np.ndarray:
    values, unread = parse_cells(cells, notation)
    if unread.count:
        raise _unreadable(name, notation.kind, unread.examples[0])
    return values


def _unreadable(name: object, kind: str, text: str) -> ValueError:
    wanted = "numbers" if kind == "number" else "dates (such as 2024-12-31)"
    return ValueError(
        f"The column {name!r} must hold {wanted}, as it did in training, but it has {text!r}. Correct that "
        "value, or leave it empty."
    )
