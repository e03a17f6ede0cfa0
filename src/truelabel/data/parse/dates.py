"""Dates as people write them."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

# A whole date holds three numbers, or two and the name of a month.
_DATE = re.compile(
    r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}|\d{1,2}[-. ]+[^\W\d]{3,9}[-., ]+\d{2}|[^\W\d]{3,9}\.? \d{1,2},? \d{4}"
)
# pandas guesses no format whose year has two digits.
_SHORT_YEARS = ["%d/%m/%y", "%d/%m/%y %H:%M", "%d.%m.%y", "%d-%m-%y", "%d-%b-%y", "%d %b %y"]
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
ISO = ("ISO8601",)
SAMPLE = 200  # texts whose shapes are looked at


def mostly_dates(texts: pd.Series) -> bool:
    """Tell whether most of some distinct texts have the shape of a date."""
    sample = _sample(texts)
    return sum(map(_is_shaped, sample)) > len(sample) / 2


class Dates:
    """Some distinct texts, read as dates. No list of formats is tried twice."""

    def __init__(self, texts: pd.Series) -> None:
        self.texts = texts
        self._read: dict[tuple[str, ...], np.ndarray] = {(): np.full(len(texts), None, "datetime64[us]")}

    def read(self, formats: tuple[str, ...], day_first: bool | None = None) -> np.ndarray:
        """Read each text by the first of the `date_formats` that fits it, or as NaT."""
        tried: tuple[str, ...] = ()
        for form in formats or ISO:
            dates = self._read[tried]
            tried += (re.sub(r"^%d(\W)%m", r"%m\1%d", form) if day_first is False else form,)
            if tried not in self._read:
                dates, left = dates.copy(), np.isnat(dates)
                if left.any():
                    more = pd.to_datetime(self.texts.array[left], format=tried[-1], errors="coerce", utc=True)
                    dates[left] = more.tz_localize(None).as_unit("us")
                self._read[tried] = dates
        return self._read[tried]

    def best_readings(self, formats: tuple[str, ...]) -> dict[bool | None, np.ndarray]:
        """Return the readings that leave the fewest texts unread.

        The keys are True for day first, False for month first, and None where the order makes no difference.

        >>> list(Dates(pd.Series(["31/01/2024", "01/02/2024"])).best_readings(("%d/%m/%Y",)))
        [True]
        """
        readings = {day_first: self.read(formats, day_first) for day_first in (True, False)}
        if np.array_equal(readings[True], readings[False], equal_nan=True):
            return {None: readings[True]}
        fewest = min(np.isnat(dates).sum() for dates in readings.values())
        return {order: dates for order, dates in readings.items() if np.isnat(dates).sum() == fewest}


def date_formats(texts: pd.Series) -> tuple[str, ...]:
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
    return tuple(formats | dict.fromkeys(form.replace("%B", "%b") for form in formats))


def _sample(texts: pd.Series) -> list[str]:
    return texts.iloc[:: max(1, len(texts) // SAMPLE)].tolist()


def _is_shaped(text: str) -> bool:
    return len(text) < 50 and bool(_DATE.match(text))
