"""Parquet files."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from truelabel.data.read.header import column_names
from truelabel.data.read.table import Table, damage_explained

BUFFER_BYTES = 1 << 16  # for each column, so that no row group is read whole
PIECE_BYTES = 16_000_000
VALUE_BYTES = 8  # that a value takes at least, once it is unpacked and typed
MEASURED_ROWS = 200
# A run in the middle of a row group is reached by unpacking those before it, so runs are long and few.
PIECES_A_RUN, MAX_RUNS = 4, 16
# Spark's 96-bit timestamps. In Arrow's default of nanoseconds, 9999-12-31 would overflow to 1816.
INT96_UNIT = "us"


class ParquetFile:
    """A file whose footer has been read.

    Attributes
    ----------
    names : list of str
    size : int
        About the bytes that it takes in memory.
    """

    def __init__(self, path: Path) -> None:
        with damage_explained(path), _open(path) as file:
            stored, facts, row_bytes = file.schema_arrow.names, file.metadata, _row_bytes(file)
        groups = [facts.row_group(i) for i in range(facts.num_row_groups)]
        self.path, self.names, self._group_rows = path, column_names(stored), [g.num_rows for g in groups]
        self._stored = dict(zip(self.names, stored, strict=True))
        self.size = max(sum(group.total_byte_size for group in groups), facts.num_rows * row_bytes)
        self._piece_rows = PIECE_BYTES * facts.num_rows // max(self.size, 1) + 1

    def pieces(self, names: Sequence[str], int96_unit: str = INT96_UNIT) -> Iterator[Table]:
        """Yield some columns, a few rows at a time."""
        return _read(self.path, self._stored, names, self._piece_rows, None, int96_unit)

    def has_ranges(self, max_rows: int) -> bool:
        """Tell whether the row groups are small enough for `ranges` to waste little."""
        return max(self._group_rows, default=0) <= MAX_RUNS * self._run_rows(max_rows)

    def ranges(self, names: Sequence[str], max_rows: int) -> Iterator[tuple[int, Callable[[], Table]]]:
        """Yield the length of each run of rows, and what reads it without the row groups before it."""
        step = self._run_rows(max_rows)
        read = partial(_read_run, self.path.absolute(), self.path.stat().st_size, self._stored, names, step)
        for group, n_rows in enumerate(self._group_rows):
            for number, start in enumerate(range(0, n_rows, step)):
                yield min(step, n_rows - start), partial(read, group, number)

    def _run_rows(self, max_rows: int) -> int:
        return min(PIECES_A_RUN * self._piece_rows, max_rows)


def read_footer(path: Path) -> tuple[pa.Schema, pq.FileMetaData]:
    """Return the types in which a file's columns are read, and all that it says of itself."""
    with damage_explained(path), _open(path) as file:
        return file.schema_arrow, file.metadata


def without_views(field: pa.Field) -> pa.Field:
    """Put plain texts and bytes in the place of views of them, of which Arrow can take no rows."""
    kind = field.type
    if "string_view" not in str(kind) and "binary_view" not in str(kind):
        return field
    inner = [without_views(kind.field(i)) for i in range(kind.num_fields)]
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(inner))
    if pa.types.is_map(kind):
        return field.with_type(pa.map_(*inner[0].type))
    if inner:
        return field.with_type(pa.large_list(inner[0]))
    return field.with_type(pa.large_string() if kind == pa.string_view() else pa.large_binary())


def _open(path: Path, int96_unit: str = INT96_UNIT) -> pq.ParquetFile:
    return pq.ParquetFile(
        path, buffer_size=BUFFER_BYTES, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit
    )


def _row_bytes(file: pq.ParquetFile) -> int:
    """Measure the first rows. The footer counts a text that is repeated only once."""
    schema = file.schema_arrow
    texts = [field.name for field in schema if not pa.types.is_primitive(field.type)]
    first = next(file.iter_batches(MEASURED_ROWS, columns=texts), None) if texts else None
    if first is None:
        return VALUE_BYTES * len(schema)
    plain = (c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in first.columns)
    return VALUE_BYTES * (len(schema) - len(texts)) + sum(column.nbytes for column in plain) // len(first)


def _read_run(
    path: Path, size: int, stored: dict[str, str], names: Sequence[str], step: int, group: int, number: int
) -> Table:
    if path.stat().st_size != size:
        raise ValueError(f"{path} has changed, or a worker sees another copy of it. Run this again.")
    return next(islice(_read(path, stored, names, step, [group]), number, None))


def _read(
    path: Path,
    stored: dict[str, str],
    names: Sequence[str],
    step: int,
    groups: list[int] | None,
    int96_unit: str = INT96_UNIT,
) -> Iterator[Table]:
    repeats = len(set(stored.values())) < len(stored)  # asked for by name, those would come side by side
    with damage_explained(path), _open(path, int96_unit) as file:
        for batch in file.iter_batches(step, groups, None if repeats else [stored[name] for name in names]):
            cells = pa.Table.from_batches([batch])
            if cells.schema != (schema := pa.schema(map(without_views, cells.schema), cells.schema.metadata)):
                cells = cells.cast(schema)
            if repeats:
                cells = cells.rename_columns(list(stored)).select(names)
            elif cells.column_names != names:
                cells = cells.rename_columns(names)
            exact = {
                c.name for c in cells.schema if pa.types.is_decimal(c.type) or pa.types.is_duration(c.type)
            }
            yield Table(path, cells, stored_fractions=exact)
