"""Numbers as people write them: 1,234.5 or 1.234,5 or 1 234,5, with a currency or a per cent sign."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_END = r"([eE][+-]?\d+)?%?$"
_WITH_POINT = r"^[+-]?((\d+|[1-9]\d{0,2}([, ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)" + _END
_WITH_COMMA = r"^[+-]?(\d+|[1-9]\d{0,2}([. ]\d{3})+)(,\d+)?" + _END


class Readings(NamedTuple):
    """What some texts mean with a decimal point, and with a decimal comma. NaN is no number."""

    point: np.ndarray
    comma: np.ndarray

    @property
    def ambiguous(self) -> np.ndarray:
        """Which texts read both ways, as 1,234 does."""
        return np.abs(self.point - self.comma) > 0

    @property
    def shown(self) -> str | None:
        """The decimal mark that more of the texts allow, if there is one."""
        lead = np.isnan(self.point).sum() - np.isnan(self.comma).sum()
        return "," if lead > 0 else "." if lead < 0 else None

    def numbers(self, decimal: str = ".") -> np.ndarray:
        """Return each text's only reading or, where it has two, the one with this decimal mark."""
        first, second = (self.point, self.comma) if decimal == "." else (self.comma, self.point)
        return np.where(np.isnan(first), second, first)


def read_numbers(texts: pa.Array) -> Readings:
    """Read texts, none of them missing, as numbers.

    >>> read_numbers(pa.array(["1.234,5", "12,5 %", "(3 €)", "1.234", "soon"])).numbers(",").tolist()
    [1234.5, 0.125, -3.0, 1234.0, nan]
    """
    adorned = pc.match_substring_regex(texts, r"[^0-9.,+-]")
    texts = pc.replace_with_mask(texts, adorned, _unadorn(texts.filter(adorned)))
    scale = np.where(pc.ends_with(texts, "%").to_numpy(zero_copy_only=False), 100, 1)
    return Readings(_read(texts, _WITH_POINT, ",", ".") / scale, _read(texts, _WITH_COMMA, ".", ",") / scale)


def _unadorn(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "\N{MINUS SIGN}", "-")
    texts = pc.replace_substring_regex(texts, r" ?[$€£¥₹] ?| (%)$", r"\1")
    texts = pc.replace_substring_regex(texts, "(\\d)['\N{RIGHT SINGLE QUOTATION MARK}]", r"\1 ")
    return pc.replace_substring_regex(texts, r"^\(([\d., ]+)\)$", r"-\1")  # an accountant's minus


def _read(texts: pa.Array, pattern: str, thousands: str, decimal: str) -> np.ndarray:
    texts = pc.if_else(pc.match_substring_regex(texts, pattern), texts, None)
    for old, new in ((thousands, ""), (" ", ""), ("%", ""), (decimal, ".")):
        texts = pc.replace_substring(texts, old, new)
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
