"""A table's cells as typed columns: numbers, dates and categories, the same from every format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.data.parse.cells import FIRST, FileCells
from truelabel.data.parse.notation import Conventions, Kind, Notation, notation_of, settle
from truelabel.data.parts import take_rows
from truelabel.data.read.table import Table, counted, listed

MAX_EXAMPLES = 1000


@dataclass(frozen=True)
class Unread:
    """The values in a column of numbers or dates that cannot be read as such, and so count as missing."""

    kind: str
    examples: list[str]
    count: int
    filled: int  # cells of the column that hold anything

    def __add__(self, other: "Unread") -> "Unread":
        examples = list(dict.fromkeys(self.examples + other.examples))[:MAX_EXAMPLES]
        return Unread(self.kind, examples, self.count + other.count, self.filled + other.filled)


class Parsed(NamedTuple):
    """Some rows with typed columns, and the values among them that could not be read."""

    frame: Any
    unread: dict[str, Unread]

    def take(self, rows: slice) -> "Parsed":
        """Return a part of the rows. The first part gets all of `unread`, so that the parts add up."""
        return Parsed(take_rows(self.frame, rows), {} if rows.start else self.unread)


@dataclass
class TypedColumns:
    """Typed columns, how they were read, and notices. `tell_unread` gives further ones."""

    frame: pd.DataFrame
    notations: dict[str, Notation]
    conventions: Conventions
    notices: list[str]
    unread: dict[str, Unread]


def read_columns(
    table: Table, kinds: Mapping[str, Kind | None], fallback: Conventions | None = None, *, dates: bool = True
) -> TypedColumns:
    """Convert columns of a table to numbers, dates or categories.

    Parameters
    ----------
    table : Table
        The file's cells.
    kinds : mapping of column name to Kind or None
        The columns to convert. With None, the values decide.
    fallback : Conventions, optional
        Used only for values that the file itself leaves open.
    dates : bool, default=True
        If False, dates written as text stay text.
    """
    cells = {name: FileCells(table, name) for name in kinds}
    notations = {name: notation_of(cells[name], kind, dates=dates) for name, kind in kinds.items()}
    conventions, notices = settle(notations, fallback or Conventions(), table.delimiter)
    frame, unread = parse_columns(cells, notations, len(table))
    return TypedColumns(frame, notations, conventions, notices, unread)


def parse_columns(
    cells: dict[str, FileCells], notations: Mapping[str, Notation], n_rows: int, *, compact: bool = False
) -> Parsed:
    """Convert columns by their notations, emptying `cells` on the way to free their memory.

    A `compact` frame is for a model alone: its numbers are one block of floats and its texts are categorical, which
    pandas handles faster. Any other frame has integers and plain text, as people expect to see them.
    """
    columns, unread = {}, {}
    for name, notation in notations.items():
        if notation.kind in ("number", "date"):
            values, unread[name] = parse_cells(cells.pop(name), notation)
            columns[name] = values if compact or notation.kind == "date" else whole_if_possible(values)
        else:
            texts = _categories(cells.pop(name), notation)
            columns[name] = (texts if compact else texts.dictionary_decode()).to_pandas()
    return Parsed(pd.DataFrame(columns, pd.RangeIndex(n_rows), copy=compact), unread)


def add_unread(total: dict[str, Unread], part: dict[str, Unread]) -> None:
    """Count a part's unread values in with those before it."""
    for name, found in part.items():
        total[name] = total[name] + found if name in total else found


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


def whole_if_possible(numbers: np.ndarray) -> np.ndarray:
    """Return floats as integers, if all of them are."""
    whole = all((some == np.rint(some)).all() for some in (numbers[:FIRST], numbers))
    return numbers.astype(np.int64) if whole and np.abs(numbers).max(initial=0) < 2**53 else numbers


def parse_cells(cells: FileCells, notation: Notation) -> tuple[np.ndarray, Unread]:
    """Return a column of numbers or dates. What is neither, or is infinite, is missing."""
    decimal = "." if cells.has_fractions else notation.decimal or "."
    if notation.kind == "date" and cells.is_date:
        dates = cells.column.cast(pa.timestamp("us"), safe=False).to_numpy()
        return dates, Unread("date", [], 0, len(dates) - cells.column.null_count)
    if notation.kind == "number" and cells.plain is not None and (decimal == "." or not cells.has_point):
        finite = np.isfinite(cells.plain)
        numbers = cells.plain if finite.all() else np.where(finite, cells.plain, np.nan)
        return numbers, Unread("number", [], 0, int(np.count_nonzero(finite)))

    # The rest is worked out once for each distinct text.
    if notation.kind == "date":
        found = cells.dates.read(notation.formats, notation.day_first)
    elif np.isnan(found := _truths(cells.texts)).any():
        found = cells.numbers.numbers(decimal)
    texts, codes = cells.encoded
    values = np.full(len(texts), None, dtype=found.dtype)
    values[cells.filled] = found if notation.kind == "date" else np.where(np.isinf(found), np.nan, found)
    lost = cells.filled & pd.isna(values)
    examples = texts.filter(lost)[:MAX_EXAMPLES].to_pylist()
    return values[codes], Unread(
        notation.kind, examples, int(lost[codes].sum()), int(cells.filled[codes].sum())
    )


def _truths(texts: pa.Array) -> np.ndarray:
    """Return 0 for false and 1 for true, in any letter case, and NaN for the rest."""
    found = pc.index_in(pc.ascii_lower(texts), pa.array(["false", "true"], texts.type))
    return found.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _categories(cells: FileCells, notation: Notation) -> pa.DictionaryArray:
    """Give one spelling to texts that differ only in what a program, not a person, chose."""
    texts, codes = cells.encoded
    texts = pc.if_else(np.isnan(_truths(texts)), texts, pc.ascii_lower(texts))
    for old, new in (("\r\n", "\n"), ("\N{NO-BREAK SPACE}", " ")):
        texts = pc.replace_substring(texts, old, new)
    blank = ~cells.filled if notation.kind == "empty" else pc.equal(texts, "")
    merged = pc.if_else(blank, None, pc.utf8_normalize(texts, "NFC")).dictionary_encode()
    return pa.DictionaryArray.from_arrays(merged.indices.take(codes), merged.dictionary)
