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


def mostly_dates(texts: pd.Series) -> bool:
    """Tell whether most of some distinct texts have the shape of a date."""
    sample = _sample(texts)
    return sum(map(_is_shaped, sample)) > len(sample) / 2


def read_dates(texts: pd.Series, formats: list[str] | None = None) -> dict[bool | None, pd.Series]:
    """Return the best readings of distinct texts as dates, with NaT where a text is no date.

    The keys are True for day first, False for month first, and None where the order is plain. Two readings
    mean that the texts fit both orders equally well. Without `formats`, none means that they are not dates.

    >>> list(read_dates(pd.Series(["31/01/2024", "01/02/2024"])))
    [True]
    """
    if formats is None and not mostly_dates(texts):
        return {}
    formats = date_formats(texts) if formats is None else formats
    day_first = parse_dates(texts, formats, True)
    if not any(re.match(r"%d\W%m", form) for form in formats):
        return {None: day_first}
    readings: dict[bool | None, pd.Series] = {True: day_first, False: parse_dates(texts, formats, False)}
    if day_first.equals(readings[False]):
        return {None: day_first}
    most = max(dates.count() for dates in readings.values())
    return {order: dates for order, dates in readings.items() if dates.count() == most}


def parse_dates(texts: pd.Series, formats: list[str], day_first: bool | None) -> pd.Series:
    """Read each text by the first of the `date_formats` that fits it, or as NaT."""
    dates = pd.Series(pd.NaT, index=texts.index, dtype="datetime64[us]")
    for form in formats or ["ISO8601"]:
        left = texts[dates.isna()]
        ordered = re.sub(r"^%d(\W)%m", r"%m\1%d", form) if day_first is False else form
        parsed = pd.to_datetime(left, format=ordered, errors="coerce", utc=True)
        dates[left.index] = parsed.dt.tz_localize(None).astype("datetime64[us]")
    return dates


def date_formats(texts: pd.Series) -> list[str]:
    """Return the formats of those texts that are dates, each with the day before the month where the order is open."""
    formats: dict[str, None] = {}
    shapes = {
        re.sub(r"\d", "0", re.sub(r"[^\W\d]", "a", text)): text for text in filter(_is_shaped, _sample(texts))
    }
    for text in shapes.values():
        with warnings.catch_warnings(action="ignore"):  # pandas remarks on the order of day and month
            form = "ISO8601" if _ISO.match(text) else guess_datetime_format(text)
        formats |= dict.fromkeys([re.sub(r"^%m(\W)%d", r"%d\1%m", form)] if form else _SHORT_YEARS)
    # May is both a month's name and its short form.
    return list(formats | dict.fromkeys(form.replace("%B", "%b") for form in formats))


def _sample(texts: pd.Series) -> list[str]:
    return texts.iloc[:: max(1, len(texts) // SAMPLE)].tolist()


def _is_shaped(text: str) -> bool:
    return len(text) < 50 and bool(_DATE.match(text))
