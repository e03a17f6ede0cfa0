"""A table's cells as typed columns: numbers, dates and categories, the same from every format."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.files.dates import read_dates
from truelabel.files.numbers import Readings, read_numbers
from truelabel.files.table import Table, counted, listed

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
# A column holds numbers, or dates, if this share of its distinct values does.
MOSTLY = 0.9
SAMPLE = 1000


@dataclass
class Conventions:
    """What settles values that read two ways, such as 1,234 and 01/02/2024.

    Attributes
    ----------
    decimal : {".", ",", None}
        The decimal mark.
    day_first : bool or None
        Whether the day comes before the month.
    """

    decimal: str | None = None
    day_first: bool | None = None


@dataclass(frozen=True)
class Unread:
    """The values of a column of numbers or dates that are none, and so count as missing."""

    kind: str
    examples: list[str]
    count: int
    filled: int  # cells of the column that hold anything

    def __add__(self, other: "Unread") -> "Unread":
        examples = list(dict.fromkeys(self.examples + other.examples))[:SAMPLE]
        return Unread(self.kind, examples, self.count + other.count, self.filled + other.filled)


@dataclass
class Columns:
    """Typed columns, the conventions they were read with, and notices. `tell_unread` gives further ones."""

    frame: pd.DataFrame
    conventions: Conventions
    notices: list[str]
    unread: dict[str, Unread] = field(default_factory=dict)


def read_columns(
    table: Table, kinds: Mapping[str, str | None], fallback: Conventions | None = None, *, dates: bool = True
) -> Columns:
    """Convert columns of a table to numbers, dates or categories.

    Parameters
    ----------
    table : Table
        The file's cells.
    kinds : mapping of column name to {"number", "date", "category", "text", None}
        The columns to convert. With None, the values decide.
    fallback : Conventions, optional
        Used only for values that the file itself leaves open.
    dates : bool, default=True
        If False, dates written as text stay text.
    """
    return _Converter(table, fallback or Conventions(), dates=dates).convert_all(kinds)


def read_part(table: Table, kinds: Mapping[str, str], conventions: Conventions) -> Columns:
    """Convert a part of a table as a sample of the whole was converted.

    Whole numbers become floats, categories become categorical, and the columns may come in another order.
    """
    converter = _Converter(table, conventions, dates=True, is_part=True)
    # Numbers go into one block, since pandas spends longer on a column of a wide table than on its values.
    block = np.empty((list(kinds.values()).count("number"), len(table)))
    plain: set[str] = set()
    for name, kind in kinds.items():
        if kind == "number" and (numbers := converter.plain_numbers(name)) is not None:
            block[len(plain)] = numbers
            plain.add(name)
    block = block[: len(plain)]
    block[np.isinf(block)] = np.nan
    columns = converter.convert_all({name: kind for name, kind in kinds.items() if name not in plain})
    first = pd.DataFrame(block.T, columns=[name for name in kinds if name in plain], copy=False)
    columns.frame = pd.concat([first, columns.frame], axis="columns")
    return columns


def tell_unread(unread: Mapping[str, Unread], file: str) -> list[str]:
    """Return a notice for each column with values that could not be read, or refuse one that has no others."""
    notices = []
    for name, found in unread.items():
        if found.count and found.count == found.filled:
            raise ValueError(
                f"Column {name!r} held {found.kind}s when the model was fitted, but {file} has "
                f"{listed(found.examples, 3)} there. Correct the column, or leave its cells empty."
            )
        if found.count:
            notices.append(
                f"Column {name!r} holds {found.kind}s, so {counted(found.count, 'other value')} counted as "
                f"missing: {listed(found.examples, 3)}."
            )
    return notices


class _ReadsTwoWaysError(Exception):
    """Makes a column wait until the others have shown the file's conventions."""


class _Converter:
    """Converts the columns of one file, which share a decimal mark and an order of day and month."""

    def __init__(self, table: Table, fallback: Conventions, *, dates: bool, is_part: bool = False) -> None:
        self.table = table
        self.fallback = fallback
        self.dates = dates
        self.is_part = is_part
        self.seen = replace(fallback) if is_part else Conventions()
        self.must_decide = False
        self.notices: list[str] = []
        self.unread: dict[str, Unread] = {}

    def convert_all(self, kinds: Mapping[str, str | None]) -> Columns:
        done: dict[str, pd.Series] = {}
        for name, kind in kinds.items():
            with suppress(_ReadsTwoWaysError):
                done[name] = self.convert(name, kind)
        self.must_decide = True
        columns = {name: done[name] if name in done else self.convert(name, kinds[name]) for name in kinds}
        frame = pd.DataFrame(columns, pd.RangeIndex(len(self.table)), copy=False)
        return Columns(frame, self.seen, self.notices, self.unread)

    def convert(self, name: str, kind: str | None) -> pd.Series:
        column = self.table.cells[name]
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            if kind in (None, "date"):
                return column.cast(pa.timestamp("us"), safe=False).to_pandas()
        elif kind in (None, "number") and (numbers := self.plain_numbers(name)) is not None:
            return _tidy(numbers)

        # The rest is worked out once for each distinct text.
        encoded = self.table.strings(name).fill_null("").combine_chunks().dictionary_encode()
        texts, codes = pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()
        if kind in (None, "number", "date") and (typed := self._typed(name, kind, texts, codes)) is not None:
            return typed
        if not self.is_part:
            return _categories(texts).take(codes).to_pandas()
        merged = _categories(texts).dictionary_encode()
        return pa.DictionaryArray.from_arrays(merged.indices.take(codes), merged.dictionary).to_pandas()

    def _typed(self, name: str, kind: str | None, texts: pa.Array, codes: np.ndarray) -> pd.Series | None:
        """Return the column ``texts[codes]`` as numbers or dates, if it holds those."""
        missing = pc.is_in(pc.ascii_lower(texts), pa.array([word.lower() for word in MISSING], texts.type))
        filled = ~missing.to_numpy(zero_copy_only=False)
        readers = {"number": self._numbers} | ({"date": self._dates} if self.dates else {})
        for candidate, read in readers.items():
            if kind not in (None, candidate) or (found := read(name, texts.filter(filled), kind)) is None:
                continue
            values = np.full(len(texts), None, dtype=found.dtype)
            values[filled] = found
            unread = filled & pd.isna(values)
            examples = texts.filter(unread)[:SAMPLE].to_pylist()
            self.unread[name] = Unread(
                candidate, examples, int(unread[codes].sum()), int(filled[codes].sum())
            )
            return _tidy(values[codes]) if candidate == "number" else pd.Series(values[codes])
        return None

    def plain_numbers(self, name: str) -> np.ndarray | None:
        """Return a column of numbers as programs write them, quickly."""
        if (numbers := self._cast(name)) is not None:
            self.unread[name] = Unread("number", [], 0, len(numbers) - np.count_nonzero(np.isnan(numbers)))
        return numbers

    def _cast(self, name: str) -> np.ndarray | None:
        column = self.table.cells[name]
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return column.to_numpy().astype(np.float64, copy=False)
        if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
            return None
        try:
            if len(column) > 10 * SAMPLE:
                _cast_to_numbers(column[:SAMPLE])  # text fails sooner this way
            numbers = _cast_to_numbers(column)
        except pa.ArrowInvalid:
            return None
        if name in self.table.stored_fractions:
            return numbers
        if self.is_part and self.seen.decimal == ".":
            return numbers
        if pc.any(pc.match_substring_regex(column[:SAMPLE], r"^-?0\.|\d{4}\.|\.(\d{1,2}|\d{4,})$")).as_py():
            self.seen.decimal = self.seen.decimal or "."
            return numbers
        return None if pc.any(pc.match_substring(column, ".")).as_py() else numbers  # 1.234 needs thought

    def _numbers(self, name: str, texts: pa.Array, kind: str | None) -> np.ndarray | None:
        if kind and not np.isnan(truths := _truths(texts)).any():
            return truths
        if not kind and np.isnan(read_numbers(texts[:SAMPLE]).numbers()).sum() > min(len(texts), SAMPLE) / 2:
            return None
        readings = read_numbers(texts)
        if not kind and np.isfinite(readings.numbers()).sum() < MOSTLY * len(texts):
            return None
        if name in self.table.stored_fractions:
            return readings.numbers(".")
        self.seen.decimal = self.seen.decimal or readings.shown
        if readings.shown or not readings.open.any():
            return readings.numbers(readings.shown or ".")
        if not self.must_decide:
            raise _ReadsTwoWaysError
        return readings.numbers(self.seen.decimal or self._assume_decimal(name, texts, readings))

    def _assume_decimal(self, name: str, texts: pa.Array, readings: Readings) -> str:
        """Choose a decimal mark for a file that shows none, and say so unless the file is a plain one."""
        example = int(readings.open.argmax())
        text, semicolons = texts[example].as_py(), self.table.delimiter == ";"
        if not semicolons and "," not in text:
            return "."
        decimal = self.fallback.decimal or ("," if semicolons and "," in text else ".")
        self.notices.append(
            f"In column {name!r}, {text!r} could mean two numbers and was read as "
            f"{readings.numbers(decimal)[example]:g}. If that is wrong, save the file with decimal points "
            "and no thousands separators."
        )
        return decimal

    def _dates(self, name: str, texts: pa.Array, kind: str | None) -> np.ndarray | None:
        candidates = texts.to_pandas()
        readings = read_dates(candidates) or {None: pd.Series(index=candidates.index, dtype="datetime64[us]")}
        order = next(iter(readings))
        if not kind and readings[order].count() < MOSTLY * len(texts):
            return None
        if len(readings) == 2:
            if not self.must_decide:
                raise _ReadsTwoWaysError
            order = self.fallback.day_first if self.seen.day_first is None else self.seen.day_first
            if order is None:
                example = candidates[readings[True].notna() & (readings[True] != readings[False])].iloc[0]
                raise ValueError(
                    f"The dates in column {name!r}, such as {example!r}, could have the day or the month "
                    "first. Say which with --day-first or --month-first."
                )
        if self.seen.day_first is None:
            self.seen.day_first = order
        return readings[order].to_numpy()


def _cast_to_numbers(column: pa.ChunkedArray) -> np.ndarray:
    missing = pc.is_in(column, pa.array(MISSING, column.type))
    present = pc.if_else(missing, None, column) if pc.any(missing).as_py() else column
    return present.cast(pa.float64()).to_numpy()


def _tidy(numbers: np.ndarray) -> pd.Series:
    """Return whole numbers as integers, and infinities as missing."""
    if not (finite := np.isfinite(numbers)).all():
        return pd.Series(np.where(finite, numbers, np.nan), copy=False)
    whole = all((some == np.rint(some)).all() for some in (numbers[:SAMPLE], numbers))
    return pd.Series(
        numbers.astype(np.int64) if whole and np.abs(numbers).max(initial=0) < 2**53 else numbers
    )


def _truths(texts: pa.Array) -> np.ndarray:
    """Return 0 for false and 1 for true, in any letter case, and NaN for the rest."""
    found = pc.index_in(pc.ascii_lower(texts), pa.array(["false", "true"], texts.type))
    return found.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _categories(texts: pa.Array) -> pa.Array:
    """Give one spelling to texts that differ only in what a program, not a person, chose."""
    texts = pc.if_else(np.isnan(_truths(texts)), texts, pc.ascii_lower(texts))
    for old, new in (("\r\n", "\n"), ("\N{NO-BREAK SPACE}", " ")):
        texts = pc.replace_substring(texts, old, new)
    return pc.if_else(pc.equal(texts, ""), None, pc.utf8_normalize(texts, "NFC"))
