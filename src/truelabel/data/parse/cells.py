"""The cells of one column, and the ways in which they can be read. Each way is worked out at most once."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.data.parse.numbers import Readings, read_numbers
from truelabel.data.read.table import Table

# Among numbers and dates these mean "no value", in any letter case. Among categories they are categories.
MISSING = [
    "",
    "NA",
    "N/A",
    "n.a.",
    "NaN",
    "NaT",
    "null",
    "None",
    "nil",
    "missing",
    "?",
    ".",
    "-",
    "--",
    r"\N",
]
MISSING += ["\N{EN DASH}", "\N{EM DASH}", "inf", "-inf", "Infinity", "-Infinity"]
MISSING += ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
FIRST = 1000  # values that are tried before the rest


class Cells:
    """A column of a table.

    Attributes
    ----------
    column : pyarrow.ChunkedArray
    is_number, is_date : bool
        Whether the file stores it as such, and not as text.
    has_fractions : bool
        Whether the file itself says that a point in it is a decimal point.
    """

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name, self.column = table, name, table.cells[name]
        kind = self.column.type
        self.is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        self.is_date = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        self.has_fractions = self.is_number or name in table.stored_fractions

    @cached_property
    def plain(self) -> np.ndarray | None:
        """The numbers, if they are stored as such or all written as programs write them. This way is quick."""
        if self.is_number:
            return self.column.to_numpy().astype(np.float64, copy=False)
        if not (pa.types.is_string(self.column.type) or pa.types.is_large_string(self.column.type)):
            return None
        try:
            if len(self.column) > 10 * FIRST:
                _cast(self.column[:FIRST])  # text fails sooner this way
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


def _cast(column: pa.ChunkedArray) -> np.ndarray:
    missing = pc.is_in(column, pa.array(MISSING, column.type))
    present = pc.if_else(missing, None, column) if pc.any(missing).as_py() else column
    return present.cast(pa.float64()).to_numpy()
