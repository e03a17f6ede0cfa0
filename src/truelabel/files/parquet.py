"""Parquet files."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from truelabel.files.header import column_names
from truelabel.files.table import Table, damage_explained

BUFFER_BYTES = 1 << 16  # for each column, so that no row group is read whole
PIECE_BYTES = 16_000_000
VALUE_BYTES = 8  # that a value takes at least, once it is unpacked and typed


class ParquetFile:
    """A file whose footer has been read.

    Attributes
    ----------
    names : list of str
    size : int
        About the bytes that it takes in memory.
    """

    def __init__(self, path: Path) -> None:
        with damage_explained(path), pq.ParquetFile(path) as file:
            stored, facts = file.schema_arrow.names, file.metadata
        groups = [facts.row_group(i) for i in range(facts.num_row_groups)]
        self.path, self.names, self._group_rows = path, column_names(stored), [g.num_rows for g in groups]
        self._stored = dict(zip(self.names, stored, strict=True))
        self.size = max(sum(g.total_byte_size for g in groups), facts.num_rows * len(stored) * VALUE_BYTES)
        self._piece_rows = PIECE_BYTES * facts.num_rows // max(self.size, 1) + 1

    def pieces(self, names: Sequence[str]) -> Iterator[Table]:
        """Yield some columns, a few rows at a time."""
        return _read(self.path, self._stored, names, self._piece_rows, None)

    def ranges(self, names: Sequence[str], max_rows: int) -> Iterator[tuple[int, Callable[[], Table]]]:
        """Yield the length of each run of rows, and what reads it without the row groups before it."""
        # A run in the middle of a row group is reached by unpacking those before it, so runs are long.
        step = min(4 * self._piece_rows, max_rows)
        for group, n_rows in enumerate(self._group_rows):
            for number, start in enumerate(range(0, n_rows, step)):
                run = partial(_read_run, self.path.absolute(), self._stored, names, step, group, number)
                yield min(step, n_rows - start), run


def _read_run(
    path: Path, stored: dict[str, str], names: Sequence[str], step: int, group: int, number: int
) -> Table:
    return next(piece for i, piece in enumerate(_read(path, stored, names, step, [group])) if i == number)


def _read(
    path: Path, stored: dict[str, str], names: Sequence[str], step: int, groups: list[int] | None
) -> Iterator[Table]:
    read = list(names if len(set(stored.values())) == len(stored) else stored)  # a repeated name picks both
    with damage_explained(path), pq.ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
        for batch in file.iter_batches(
            step, groups, [stored[name] for name in names] if read == names else None
        ):
            cells = pa.Table.from_batches([batch])
            cells = cells.rename_columns(read).select(names) if read else cells
            exact = {
                c.name for c in cells.schema if pa.types.is_decimal(c.type) or pa.types.is_duration(c.type)
            }
            yield Table(path, cells, stored_fractions=exact)
