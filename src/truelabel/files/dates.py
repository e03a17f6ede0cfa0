"""Dates as people write them."""

import re
import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

# A whole date holds three numbers, or two and the name of a month.
_DATE = re.compile(
    r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}|\d{1,2}[-. ]+[^\W\d]{3,9}[-., ]+\d{2}|[^\W\d]{3,9}\.? \d{1,2},? \d{4}"
)
# pandas guesses no format whose year has two digits.
_SHORT_YEARS = ["%d/%m/%y", "%d/%m/%y %H:%M", "%d.%m.%y", "%d-%m-%y", "%d-%b-%y", "%d %b %y"]
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
SAMPLE = 200


def read_dates(texts: pd.Series) -> dict[bool | None, pd.Series]:
    """Return the best readings of distinct texts as dates, with NaT where a text is no date.

    The keys are True for day first, False for month first, and None where the order is plain. Two readings
    mean that the texts fit both orders equally well, and none that they are not dates.

    >>> list(read_dates(pd.Series(["31/01/2024", "01/02/2024"])))
    [True]
    """
    sample = texts.iloc[:: max(1, len(texts) // SAMPLE)]
    shaped = [text for text in sample if len(text) < 50 and _DATE.match(text)]
    if len(shaped) <= len(sample) / 2:
        return {}
    formats = _formats(shaped)
    readings: dict[bool | None, pd.Series] = {}
    for day_first in (True, False):
        dates = pd.Series(pd.NaT, index=texts.index, dtype="datetime64[us]")
        for form in formats:
            left = texts[dates.isna()]
            ordered = form if day_first else re.sub(r"^%d(\W)%m", r"%m\1%d", form)
            parsed = pd.to_datetime(left, format=ordered, errors="coerce", utc=True)
            dates[left.index] = parsed.dt.tz_localize(None).astype("datetime64[us]")
        readings[day_first] = dates
        if not any(re.match(r"%d\W%m", form) for form in formats):
            return {None: dates}
    if readings[True].equals(readings[False]):
        return {None: readings[True]}
    most = max(dates.count() for dates in readings.values())
    return {order: dates for order, dates in readings.items() if dates.count() == most}


def _formats(texts: list[str]) -> list[str]:
    """Return the formats of some dates, each with the day before the month where the order is open."""
    formats: dict[str, None] = {}
    shapes = {re.sub(r"\d", "0", re.sub(r"[^\W\d]", "a", text)): text for text in texts}
    for text in shapes.values():
        with warnings.catch_warnings(action="ignore"):  # pandas remarks on the order of day and month
            form = "ISO8601" if _ISO.match(text) else guess_datetime_format(text)
        formats |= dict.fromkeys([re.sub(r"^%m(\W)%d", r"%d\1%m", form)] if form else _SHORT_YEARS)
    return list(formats)
