"""A table as its file holds it."""

import difflib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.data.read.header import name_key
from truelabel.threads import parts

SHOWN_NAMES = 12


@dataclass
class Table:
    """The cells of a file, before anything is taken for a number or a date.

    Attributes
    ----------
    path : Path
        The file.
    cells : pyarrow.Table
        Text exactly as it was written or, from Parquet, the stored types.
    delimiter : str or None
        What separates the values of a CSV or TSV file.
    stored_fractions : set of str
        Columns in which the file itself marks numbers with a fraction, so that a point is a decimal point.
    notices : list of str
        What the user should know about how the file was read.
    layout : Layout, SheetLayout, RecordsLayout or None
        Where the cells lie in the file, for writing a copy.
    filled : ndarray of bool, or None
        For each row below the header of such a file, whether it is kept. Blank ones are not.
    """

    path: Path
    cells: pa.Table
    delimiter: str | None = None
    stored_fractions: set[str] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)
    layout: Any = None
    filled: np.ndarray | None = None

    @classmethod
    def empty(cls, path: Path, names: Sequence[str]) -> "Table":
        """Return a table of no rows, in which names can be looked up."""
        return cls(path, pa.table({name: pa.array([], pa.string()) for name in names}))

    def __len__(self) -> int:
        return self.cells.num_rows

    @property
    def names(self) -> list[str]:
        """The column names, in the file's order."""
        return self.cells.column_names

    @property
    def header(self) -> "Table":
        """The table itself, so that names are looked up in it as in the header of `TableFiles`."""
        return self

    def take(self, rows: np.ndarray | slice) -> "Table":
        """Return some of the rows."""
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.take(rows)
        return Table(self.path, cells, self.delimiter, self.stored_fractions)

    def without_blank_rows(self) -> "Table":
        """Return a table of text without the rows in which every cell is blank."""
        blank = np.ones(len(self), dtype=bool)
        for column in self.cells.columns:
            if not blank.any():
                break
            blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
        return replace(self, cells=self.cells.filter(~blank) if blank.any() else self.cells, filled=~blank)

    def match(self, names: Sequence[str]) -> list[str | None]:
        """Return the file's own spelling of each name: the exact one, or the only one in another case."""
        exact = set(self.names)
        alike: dict[str, list[str]] = {}
        for name in sorted(exact.difference(names)):
            alike.setdefault(name_key(name), []).append(name)
        only = {key: found[0] for key, found in alike.items() if len(found) == 1}
        return [name if name in exact else only.get(name_key(name)) for name in names]

    def find(self, name: str) -> str:
        """Return the file's own spelling of a column name, or raise ValueError with the names it has."""
        if found := self.match([name])[0]:
            return found
        keys = {name_key(column): column for column in self.names}
        close = difflib.get_close_matches(name_key(name), keys, n=1)
        hint = f"Did you mean {keys[close[0]]!r}? " if close else ""
        raise ValueError(
            f"{self.path.name} has no column {name!r}. {hint}Its columns are {listed(self.names)}."
        )

    def is_plain(self, name: str) -> bool:
        """Tell whether a column holds one plain value a row, and not lists, records or bytes."""
        kind = self.cells.schema.field(name).type
        stored = getattr(kind, "storage_type", kind)
        return _is_uuid(kind) or not (pa.types.is_nested(stored) or "binary" in str(stored))

    def text(self, name: str) -> pd.Series:
        """Return a column as the text it holds, `NA`, `01` and `1.0` included. Blank cells are missing."""
        column = self.strings(name)
        blank = pc.equal(pc.utf8_trim_whitespace(column), "")
        return pc.if_else(blank, None, column).to_pandas().rename(name)

    def categories(self, name: str) -> pd.Series:
        """Return what `text` does as a categorical column, without a text for each row on the way."""
        chunks = (self.take(rows).strings(name).dictionary_encode() for rows in parts(len(self), 1))
        column = (
            pa.chunked_array([chunk for found in chunks for chunk in found.chunks]).to_pandas().rename(name)
        )
        return column.cat.remove_categories([text for text in column.cat.categories if not text.strip()])

    def strings(self, name: str) -> pa.ChunkedArray:
        """Return a column of any plain type as text."""
        if not self.is_plain(name):
            raise ValueError(
                f"Column {name!r} holds lists, records or bytes. It needs one plain value a row."
            )
        column = self.cells[name]
        if _is_uuid(column.type):
            column = pa.chunked_array([[value and str(value) for value in column.to_pylist()]], pa.string())
        elif pa.types.is_duration(column.type):  # in seconds, whatever unit this file stores
            column = pa.chunked_array([column.to_pandas().dt.total_seconds()])
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        return column.cast(pa.large_string())


def join_tables(pieces: Sequence[Table], path: Path) -> Table:
    """Put together pieces with the same names. A column that they store as different types becomes text."""
    if not pieces:
        return Table.empty(path, [])
    first, cells = pieces[0], [piece.cells for piece in pieces]
    fractions = set().union(*(piece.stored_fractions for piece in pieces))
    for position, name in enumerate(
        first.names if any(c.schema != first.cells.schema for c in cells) else []
    ):
        types = {table.schema.field(position).type for table in cells} - {pa.null()}
        if len(types) > 1:
            cells = [
                c.set_column(position, name, p.strings(name)) for c, p in zip(cells, pieces, strict=True)
            ]
            fractions |= {name} if any(map(pa.types.is_floating, types)) else set()
    return Table(
        path,
        pa.concat_tables(cells, promote_options="default")
        if first.names
        else _no_columns(sum(map(len, pieces))),
        first.delimiter,
        fractions,
        list(dict.fromkeys(notice for piece in pieces for notice in piece.notices)),
        first.layout,
        None if first.filled is None else np.concatenate([piece.filled for piece in pieces]),
    )


def _no_columns(n_rows: int) -> pa.Table:
    return pa.table([pa.nulls(n_rows)], [""]).select([])


@contextmanager
def damage_explained(path: Path) -> Iterator[None]:
    """Turn a reader's complaint about a file into one that names it."""
    try:
        yield
    except UnicodeError:
        raise ValueError(f"{path.name} is not text in a known encoding. Save it as UTF-8.") from None
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError) or getattr(
            error, "errno", None
        ):  # the machine's fault, not the file's
            raise
        if "invalid UTF8" in str(error):
            raise ValueError(f"{path.name} is not UTF-8 throughout. Save it as UTF-8.") from None
        raise ValueError(f"{path.name} is damaged, or is not a {path.suffix} file: {error}") from None


def _is_uuid(kind: pa.DataType) -> bool:
    return getattr(kind, "extension_name", None) == "arrow.uuid"


def listed(names: Sequence[object], limit: int = SHOWN_NAMES) -> str:
    """Quote names for a message, with a count in place of the end of a long list.

    >>> listed(["a", "b", "c"], limit=2)
    "'a', 'b' and 1 more"
    """
    texts = [str(name) for name in names[:limit]]
    shown = ", ".join(repr(text if len(text) <= 60 else text[:59] + "…") for text in texts)
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown


def counted(count: int, noun: str) -> str:
    """Put a count before a noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
