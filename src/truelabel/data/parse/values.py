"""One column: what kind it is, and its values read as that kind, whatever type they come in."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from truelabel.data.parse.cells import MISSING
from truelabel.data.parse.dates import read_dates
from truelabel.data.parse.numbers import Readings, read_numbers
from truelabel.data.parse.quantities import read_quantities
from truelabel.spelling import TRUTH_DIGITS, spell_value

# The longer names settle texts that read two ways, such as 1,234 and 01/02/2024, as the training data did.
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

DATE_PARTS = 4
WIDTHS = dict.fromkeys(DECIMAL_MARK, 1) | dict.fromkeys(DAY_FIRST, DATE_PARTS)  # of what `as_numbers` gives
MAX_CODES = 32  # digits in a text column with no more values than this are codes, not amounts
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "timedelta", "timedelta64"}
_DATES = {"date", "datetime", "datetime64", "period"}
_MISSING = {word.lower() for word in MISSING}


def kind_of(column: pd.Series) -> Kind:
    """Return the kind of a column, by its type or, for text, by what every value reads as."""
    inferred = types.infer_dtype(column, skipna=True)
    if inferred in _NUMBERS:
        return "number"
    if inferred in _DATES:
        return "date"
    if inferred == "categorical":
        return "category"
    return _kind_of_texts(column)


def _kind_of_texts(column: pd.Series) -> Kind:
    first = _filled_levels(column.iloc[:10_000])
    if len(first) <= MAX_CODES:
        return "category"
    first = first[:MAX_CODES]  # most columns that are neither numbers nor dates show it at once
    if _parse_numbers(first).notna().all():
        readings = _number_readings(_filled_levels(column))
        if not np.isnan(readings.numbers()).any():
            return "decimal-comma number" if readings.shown == "," else "number"
    if _parse_dates(first, day_first=True).notna().all():
        orders = _date_readings(_filled_levels(column))
        for kind, day_first in DAY_FIRST.items():
            if list(orders) == [day_first] and orders[day_first].notna().all():
                return kind
    return "category"


def is_prose(column: pd.Series) -> bool:
    """Tell whether a column holds running text."""
    texts = [value for value in column.dropna().iloc[:1000] if isinstance(value, str)]
    return bool(texts and np.mean([len(text.split()) for text in texts]) >= 3)


def as_numbers(column: pd.Series, kind: Kind) -> np.ndarray:
    """Return a column of numbers or dates as floats of shape (n_rows, ``WIDTHS[kind]``)."""
    if kind in DAY_FIRST:
        return _as_date_parts(column, DAY_FIRST[kind])
    return as_number(column, DECIMAL_MARK[kind])[:, None]


def as_number(column: pd.Series, decimal: str = ".") -> np.ndarray:
    """Return floats, with NaN where a value is missing."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64)
    if types.infer_dtype(column, skipna=True).startswith("timedelta"):
        column = pd.to_timedelta(column).dt.total_seconds()
    elif not types.is_numeric_dtype(column):
        column = _parse(column, partial(_parse_numbers, decimal=decimal), "numbers")
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _as_date_parts(column: pd.Series, day_first: bool | None = None) -> np.ndarray:
    """Return, in UTC, the days since 1970, the weekday, the day of the year and the hour."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif not types.is_datetime64_any_dtype(column):
        column = _parse(column, partial(_parse_dates, day_first=day_first), "dates (such as 2024-12-31)")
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


def _are_missing(texts: np.ndarray) -> np.ndarray:
    return np.array([text.lower() in _MISSING for text in texts], dtype=bool)


def _filled_levels(column: pd.Series) -> pd.Series:
    levels = as_category(column)[1]
    return pd.Series(levels[~_are_missing(levels)], dtype=object)


def _number_readings(texts: pd.Series) -> Readings:
    spelled = [TRUTH_DIGITS.get(text, text) for text in texts]
    readings = read_numbers(pa.array(spelled, pa.string()))
    return read_quantities(spelled) if np.isnan(readings.numbers()).any() else readings


def _parse_numbers(texts: pd.Series, decimal: str = ".") -> pd.Series:
    return pd.Series(_number_readings(texts).numbers(decimal), texts.index)


def _date_readings(texts: pd.Series) -> dict[bool | None, pd.Series]:
    """Return what `read_dates` does, with any form of ISO 8601 known too."""
    dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    dates = dates.dt.tz_localize(None).astype("datetime64[us]")
    others = read_dates(texts[dates.isna()])
    return {order: dates.fillna(rest) for order, rest in others.items()} or {None: dates}


def _parse_dates(texts: pd.Series, day_first: bool | None = None) -> pd.Series:
    """Read dates in the order of day and month that they show or, if they show none, in the given one."""
    orders = _date_readings(texts)
    if len(orders) == 1:
        return orders.popitem()[1]
    return orders[True].where(orders[True] == orders[False]) if day_first is None else orders[day_first]


def _parse(column: pd.Series, parse: Callable[[pd.Series], pd.Series], wanted: str) -> pd.Series:
    codes, levels = as_category(column)
    parsed = parse(pd.Series(levels, dtype=object)[~_are_missing(levels)])
    if len(unread := parsed.index[parsed.isna()]):
        raise ValueError(
            f"The column {column.name!r} must hold {wanted}, as it did in training, but it has "
            f"{levels[unread[0]]!r}. Correct that value, or leave it empty."
        )
    return parsed.reindex(range(len(levels))).take(codes)
