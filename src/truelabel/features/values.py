"""One column: what kind it is, and its values read as that kind, whatever type they come in."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from truelabel.files.columns import MISSING
from truelabel.files.numbers import read_numbers

Kind = Literal["number", "date", "category", "text", "image"]

DATE_PARTS = 4
MAX_CODES = 32  # digits in a text column with no more values than this are codes, not amounts
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "timedelta", "timedelta64"}
_DATES = {"date", "datetime", "datetime64", "period"}
_MISSING = {word.lower() for word in MISSING}
_TRUTH = {"true": "1", "false": "0"}


def kind_of(column: pd.Series) -> Kind:
    """Return the kind of a column, by its type or, for text, by what every value reads as."""
    inferred = types.infer_dtype(column, skipna=True)
    if inferred in _NUMBERS:
        return "number"
    if inferred in _DATES:
        return "date"
    if inferred == "categorical":
        return "category"
    texts = as_category(column.iloc[:10_000])[1]
    levels = pd.Series(texts[~_are_missing(texts)], dtype=object)
    if len(levels) > MAX_CODES:
        if _parse_numbers(levels[:MAX_CODES]).notna().all() and _reads_as(as_number, column):
            return "number"
        if _parse_dates(levels[:MAX_CODES]).notna().all() and _reads_as(as_date_parts, column):
            return "date"
    return "category"


def is_prose(column: pd.Series) -> bool:
    """Tell whether a column holds running text."""
    texts = [value for value in column.dropna().iloc[:1000] if isinstance(value, str)]
    return bool(texts and np.mean([len(text.split()) for text in texts]) >= 3)


def as_number(column: pd.Series) -> np.ndarray:
    """Return floats, with NaN where a value is missing."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64)
    if types.infer_dtype(column, skipna=True).startswith("timedelta"):
        column = pd.to_timedelta(column).dt.total_seconds()
    elif not types.is_numeric_dtype(column):
        column = _parse(column, _parse_numbers, "numbers")
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def as_date_parts(column: pd.Series) -> np.ndarray:
    """Return, in UTC, the days since 1970, the weekday, the day of the year and the hour."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif not types.is_datetime64_any_dtype(column):
        column = _parse(column, _parse_dates, "dates (written as 2024-12-31)")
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
    texts = np.array([*map(_spell, values.tolist()), ""], dtype=object)
    merged, levels = pd.factorize(texts)
    return merged[codes], levels


def _spell(value: Any) -> str:
    """Spell a value the same way whether a reader took it for text, an integer, a float or a boolean."""
    text = str(value).strip()
    if text.endswith(".0") and text[:-2].lstrip("-").isdigit():
        return text[:-2]
    return text.lower() if len(text) in (4, 5) and text.lower() in _TRUTH else text


def _parse_numbers(texts: pd.Series) -> pd.Series:
    """Read numbers with a decimal point as the command does, thousands separators and currency included."""
    spelled = pa.array([_TRUTH.get(text, text) for text in texts], pa.string())
    return pd.Series(read_numbers(spelled).point)


def _are_missing(texts: np.ndarray) -> np.ndarray:
    return np.array([text.lower() in _MISSING for text in texts], dtype=bool)


def _parse_dates(texts: pd.Series) -> pd.Series:
    return pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)


def _parse(column: pd.Series, parse: Any, wanted: str) -> pd.Series:
    codes, levels = as_category(column)
    parsed = parse(pd.Series(levels, dtype=object))
    if len(unread := levels[parsed.isna().to_numpy() & ~_are_missing(levels)]):
        raise ValueError(
            f"The column {column.name!r} must hold {wanted}, as it did in training, but it has {unread[0]!r}. "
            "Correct that value, or leave it empty."
        )
    return parsed.take(codes)


def _reads_as(read: Any, column: pd.Series) -> bool:
    try:
        read(column)
    except ValueError:
        return False
    return True
