"""The cells of one column, and the ways in which they can be read. Each way is worked out at most once."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.data.parse.dates import ISO, Dates, date_formats, mostly_dates
from truelabel.data.parse.numbers import Readings, read_numbers
from truelabel.data.parse.quantities import read_quantities
from truelabel.data.read.table import Table
from truelabel.spelling import TRUTH_DIGITS

# Among numbers and dates these mean "no value", in any letter case. Among categories they are categories.
MISSING = ["", "NA", "N/A", "n.a.", "NaN", "NaT", "null", "None", "nil", "missing", r"\N"]
MISSING += ["?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "inf", "-inf", "Infinity", "-Infinity"]
MISSING += ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
FIRST = 1000  # values that are tried before the rest


class FileCells:
    """A column of a file.

    The fingerprints of rows are made of what is read here, so it must never take more texts for numbers or dates.

    Attributes
    ----------
    column : pyarrow.ChunkedArray
    is_number, is_date : bool
        Whether the file stores it as such, and not as text.
    has_fractions : bool
        Whether the file itself says that a point in it is a decimal point.
    """

    min_share = 0.9  # of the distinct texts, that make it a column of numbers or of dates

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name, self.column = table, name, table.cells[name]
        kind = self.column.type
        self.is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        self.is_date = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        self.has_fractions = self.is_number or name in table.stored_fractions

    @cached_property
    def plain(self) -> np.ndarray | None:
        """The numbers, if they are stored as such or Arrow's cast reads them all, which is the quickest way."""
        if self.is_number:
            return self.column.to_numpy().astype(np.float64, copy=False)
        if not (pa.types.is_string(self.column.type) or pa.types.is_large_string(self.column.type)):
            return None
        try:
            if len(self.column) > 10 * FIRST:
                _cast(self.column[:FIRST])  # a column of words fails here, before all of it is scanned
            return _cast(self.column)
        except pa.ArrowInvalid:
            return None

    @cached_property
    def has_point(self) -> bool:
        """Whether any text holds a point."""
        return bool(pc.any(pc.match_substring(self.column, ".")).as_py())

    @cached_property
    def encoded(self) -> tuple[pa.Array, np.ndarray]:
        """The distinct texts, trimmed, and each row's position among them."""
        found = self.table.strings(self.name).fill_null("").combine_chunks().dictionary_encode()
        return pc.utf8_trim_whitespace(found.dictionary), found.indices.to_numpy()

    @cached_property
    def filled(self) -> np.ndarray:
        """Which of the distinct texts are not `MISSING`."""
        texts = self.encoded[0]
        missing = pc.is_in(pc.ascii_lower(texts), pa.array([word.lower() for word in MISSING], texts.type))
        return ~missing.to_numpy(zero_copy_only=False)

    @cached_property
    def texts(self) -> pa.Array:
        """The distinct texts that are filled."""
        return self.encoded[0].filter(self.filled)

    @cached_property
    def numbers(self) -> Readings:
        """What the `texts` mean as numbers."""
        return read_numbers(self.texts)

    @cached_property
    def dates(self) -> Dates:
        """What the `texts` mean as dates."""
        return Dates(self.texts.to_pandas())

    def are_numbers(self) -> bool:
        """Tell whether enough of the texts are numbers."""
        first = read_numbers(self.texts[:FIRST]).numbers()
        return np.isnan(first).sum() < len(first) / 2 and self._are_enough(self.numbers)

    def are_quantities(self) -> bool:
        """Tell whether the texts are numbers only as `FrameCells` reads them, so that they are left to the model."""
        if self._are_enough(self.numbers):
            return False
        return self._are_enough(read_quantities(self.texts.to_pylist()))

    def may_be_dates(self) -> bool:
        """Tell whether it is worth reading the texts as dates."""
        return mostly_dates(self.dates.texts)

    def date_formats(self) -> tuple[str, ...]:
        """Return the formats to read them by."""
        return date_formats(self.dates.texts)

    def _are_enough(self, readings: Readings) -> bool:
        return bool(not len(self.texts) or np.isfinite(readings.numbers()).mean() >= self.min_share)


class FrameCells(FileCells):
    """The distinct, trimmed texts of a column that a model is given, by a user or by a file's reader.

    A model has no way to report a value that it skips, so every text must read. In return it knows more
    spellings: quantities, true and false among numbers, and every form of ISO 8601.
    """

    min_share = 1.0

    def __init__(self, texts: list[str] | np.ndarray) -> None:
        try:
            valid = pa.array(texts, pa.large_string())
        except UnicodeEncodeError:  # half of a surrogate pair
            valid = pa.array([text.encode(errors="replace") for text in texts], pa.large_string())
        super().__init__(Table(Path(), pa.table({"": valid})), "")
        self.encoded = valid, np.arange(len(valid))

    @cached_property
    def numbers(self) -> Readings:
        """What the `texts` mean as numbers or, unless all are such, as quantities."""
        if self._are_enough(readings := read_numbers(self.texts)):
            return readings
        return read_quantities([TRUTH_DIGITS.get(text, text) for text in self.texts.to_pylist()])

    def are_numbers(self) -> bool:
        """Tell whether all texts are numbers or quantities."""
        if len(self.texts) > FIRST and not FrameCells(self.texts[:10].to_pylist()).are_numbers():
            return False  # before the slow reading of every text as a quantity
        return self._are_enough(self.numbers)

    def may_be_dates(self) -> bool:
        """Ask only for a digit, since ISO 8601 allows dates that do not look like one, such as 2024-01."""
        return any(map(str.isdigit, self.texts[0].as_py()))

    def date_formats(self) -> tuple[str, ...]:
        """Return ISO 8601, and the formats of the other texts."""
        return ISO + date_formats(self.dates.texts[np.isnat(self.dates.read(ISO))])


def _cast(column: pa.ChunkedArray) -> np.ndarray:
    missing = pc.is_in(column, pa.array(MISSING, column.type))
    present = pc.if_else(missing, None, column) if pc.any(missing).as_py() else column
    return present.cast(pa.float64()).to_numpy()
