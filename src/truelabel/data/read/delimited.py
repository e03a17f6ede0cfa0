"""CSV and TSV files."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from truelabel.data.limits import check_column_count, too_long
from truelabel.data.read.decoding import encoding_of
from truelabel.data.read.header import TOP_ROWS, column_names, count_named, header_row
from truelabel.data.read.table import Table, counted, damage_explained

# One row must fit in one block.
BLOCK_BYTES = 8 * 2**20
SNIFFED_CHARACTERS = 20_000


@dataclass
class Layout:
    """All that is needed to parse a file, whole or in parts."""

    encoding: str
    delimiter: str
    quoted: bool
    names: list[str]
    lines_above_data: int
    has_rows: bool


class DelimitedFile:
    """A file whose header has been found. Every cell is read as text.

    Attributes
    ----------
    names : list of str
    layout : Layout
    size : int
        About the bytes that it takes in memory.
    """

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        with damage_explained(path):
            encoding, self._notices = encoding_of(path)
            self.layout = _layout(path, encoding, wanted)
        self.path, self.names, self.size = path, self.layout.names, path.stat().st_size
        self._wanted, self._quotes_are_closed = wanted, False

    def pieces(self, names: Sequence[str]) -> Iterator[Table]:
        """Yield some columns, a few rows at a time, without the blank rows."""
        layout = self.layout
        with damage_explained(self.path):
            for batch in self._batches():
                cells = pa.Table.from_batches([batch])
                self._check_quotes(cells)
                self._check_one_header(cells)
                piece = Table(self.path, cells, layout.delimiter, notices=self._notices, layout=layout)
                piece = piece.without_blank_rows()
                yield replace(piece, cells=piece.cells.select(names))
        self._quotes_are_closed = True

    def has_ranges(self, max_rows: int) -> bool:
        """Return False: a row of a text file can be found only by reading all before it."""
        return False

    def _batches(self) -> Iterator[pa.RecordBatch]:
        layout = self.layout
        ragged: list[pyarrow.csv.InvalidRow] = []

        def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
            if row.text.replace(layout.delimiter, "").strip():
                ragged.append(row)
                return "error"
            return "skip"

        if not layout.has_rows:
            return
        try:
            yield from pyarrow.csv.open_csv(
                pa.input_stream(self.path, compression=None),
                pyarrow.csv.ReadOptions(
                    column_names=layout.names,
                    skip_rows=layout.lines_above_data,
                    encoding="utf8" if layout.encoding == "utf-8-sig" else layout.encoding,
                    block_size=BLOCK_BYTES,
                    use_threads=False,  # only then are rows numbered in errors
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.delimiter,
                    quote_char='"' if layout.quoted else False,
                    newlines_in_values=True,
                    invalid_row_handler=on_ragged_row,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(layout.names, pa.string())),
            )
        except pa.ArrowInvalid as error:
            if ragged:
                self._refuse(ragged[0])
            if "straddl" in str(error):  # the row does not fit in a block
                raise too_long(f"A row of {self.path.name}") from None
            raise

    def _refuse(self, row: pyarrow.csv.InvalidRow) -> None:
        header = Table.empty(self.path, self.names)
        if self._wanted and not any(header.match(self._wanted)):
            header.find(self._wanted[0])  # then the header is more likely at fault than the row
        raise ValueError(
            f"Near line {row.number:,}, a row of {self.path.name} has {counted(row.actual_columns, 'value')} "
            f"where the header has {row.expected_columns}: {row.text[:80]!r}. Correct or remove it. A value "
            f"that holds {self.layout.delimiter!r} or a line break needs double quotes around it."
        ) from None

    def _check_one_header(self, cells: pa.Table) -> None:
        """Refuse the header among the rows, as where exports were put end to end."""
        for name in self.names:  # the first may have a byte-order mark before it
            if not pc.any(same := pc.equal(pc.utf8_ltrim(cells[name], "\ufeff"), name)).as_py():
                return
            cells = cells.filter(same)
        if len(self.names) > 1:
            raise ValueError(
                f"{self.path.name} repeats its header among the rows. Delete those lines, or put the exports side by "
                "side in a folder and name that."
            )

    def _check_quotes(self, cells: pa.Table) -> None:
        """Refuse a quote that never closes, which would swallow the rows after it without a trace."""
        if self._quotes_are_closed or not any(
            pc.any(pc.match_substring(c, "\n")).as_py() for c in cells.columns
        ):
            return
        if line := _line_of_stray_quote(self.path, self.layout.encoding, self.layout.delimiter):
            raise ValueError(
                f"A quoted value on line {line:,} of {self.path.name} is not closed properly, so rows run "
                'together. Close it, and write a double quote inside a value as "".'
            )
        self._quotes_are_closed = True


def _layout(path: Path, encoding: str, wanted: Sequence[str]) -> Layout:
    """Take the file to be what its name says and, unless that yields the wanted columns, ask CleverCSV."""
    delimiter = "\t" if path.suffix.lower() in (".tsv", ".tab") else ","
    with _rows(path, encoding, delimiter) as rows:
        first: list[str] = next(rows, [])
    check_column_count(len(first), path.name)
    if len(first) < 2 or not count_named(first, wanted):
        sniffed = _sniff_delimiter(path, encoding) or delimiter
        is_whole_header = len(first) == 1 and count_named(first, wanted) == len(wanted)
        if not (is_whole_header and _is_one_column(path, encoding, sniffed)):
            delimiter = sniffed

    # Much TSV is written with no quoting at all, and then a quote is an ordinary character.
    quoted = delimiter != "\t" or not _line_of_stray_quote(path, encoding, delimiter)
    with _rows(path, encoding, delimiter, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE) as rows:
        top = [(row, rows.line_num) for row in islice(rows, TOP_ROWS)]
    header, line = top[header_row([row for row, _ in top], wanted)] if top else ([], 0)
    if not any(cell.strip() for cell in header):
        raise ValueError(f"{path.name} is empty.")
    has_rows = len(top) == TOP_ROWS or line < top[-1][1]
    return Layout(encoding, delimiter, quoted, column_names(header), line, has_rows)


def _sniff_delimiter(path: Path, encoding: str) -> str | None:
    import clevercsv  # slow to import, and plain files do without it

    with path.open(encoding=encoding) as file:
        sample = "".join(file.readlines(SNIFFED_CHARACTERS))[: 5 * SNIFFED_CHARACTERS].replace("\0", "")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|"])
    return dialect.delimiter if dialect else None


def _is_one_column(path: Path, encoding: str, delimiter: str) -> bool:
    """Tell whether a delimiter splits neither the first row nor most others, as a semicolon in a few texts does not."""
    with _rows(path, encoding, delimiter) as rows:
        split = [len(row) > 1 for row in islice(rows, TOP_ROWS) if row]
    return not split[0] and sum(split) < len(split) / 4


def _line_of_stray_quote(path: Path, encoding: str, delimiter: str) -> int | None:
    with path.open("rb") as file:
        if not any(b'"' in block for block in iter(lambda: file.read(BLOCK_BYTES), b"")):
            return None
    with _rows(path, encoding, delimiter, strict=True) as rows:
        line = 0
        try:
            for _ in rows:
                line = rows.line_num
        except csv.Error:
            return line + 1
    return None


@contextmanager
def _rows(path: Path, encoding: str, delimiter: str, **dialect: Any) -> Iterator[Any]:
    with any_field_size(), path.open(encoding=encoding, newline="") as file:
        yield csv.reader(file, delimiter=delimiter, **dialect)


@contextmanager
def any_field_size() -> Iterator[None]:
    """Let the `csv` module read values of any length."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)
