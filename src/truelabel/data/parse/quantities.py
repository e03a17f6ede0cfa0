"""Quantities: 133.4 kg, 133.37-, 06:34:26, or yes and no. They count as numbers only if a whole column is alike.

The model reads them. A file's reader leaves them as text, because the fingerprints of stored runs hash that text.
"""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from truelabel.data.parse.numbers import Readings, read_numbers

TRUTHS = [("false", "true"), ("no", "yes"), ("n", "y"), ("0", "1")]
_TRUTH = {word: float(value) for pair in TRUTHS for value, word in enumerate(pair)}
# Only known units, since 12 Main is an address. One letter needs a space before it, since 3m may be a code.
_UNITS = (
    "AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|INR|JPY|KRW|MXN|NOK|NZD|PLN|SEK|SGD|TRY|USD|ZAR|kr|zł|"
    "mg|kg|lbs?|oz|mm|cm|km|ft|mi|m²|m³|ml|ms|sec|min|hrs|hours|days|months|years|pcs|"
    "km/h|mph|kW|kWh|kcal|[kKMGT]B|°[CF]"
)
_WITH_UNIT = re.compile(rf"(.*\d-?)(?:\s?({_UNITS})|\s([gtmlLsh]))")
_MINUS_LAST = re.compile(r"^(\d[\d., ]*)-$")
_CLOCK = re.compile(r"(\d{1,4}):([0-5]\d):([0-5]\d(?:\.\d+)?)")


def read_quantities(texts: list[str]) -> Readings:
    """Read a column's distinct texts as `read_numbers` does, or in the further form that most of them share.

    A time is its seconds. A number in another unit than the commonest is NaN.

    >>> read_quantities(["1.5 kg", "2- kg", "3 lb"]).numbers().tolist()
    [1.5, -2.0, nan]
    >>> read_quantities(["01:00:30"]).numbers().tolist(), read_quantities(["Yes", "No"]).numbers().tolist()
    ([3630.0], [1.0, 0.0])
    """
    if all(text.lower() in _TRUTH for text in texts):
        truths = np.array([_TRUTH[text.lower()] for text in texts])
        return Readings(truths, truths)
    clocks = list(map(_CLOCK.fullmatch, texts))
    if clocks.count(None) < len(texts) / 2:
        seconds = np.array([3600 * int(c[1]) + 60 * int(c[2]) + float(c[3]) if c else np.nan for c in clocks])
        return Readings(seconds, seconds)
    split = list(map(_split_unit, texts))
    usual = Counter(unit for _, unit in split).most_common(1)[0][0]
    bare = [_MINUS_LAST.sub(r"-\1", number) if unit in (usual, "") else "" for number, unit in split]
    return read_numbers(pa.array(bare, pa.string()))


def _split_unit(text: str) -> tuple[str, str]:
    found = _WITH_UNIT.fullmatch(text)
    if not found:
        return text, ""
    return found[1], found[2] or found[3]
