"""A table in a CSV or Parquet file, or in a folder of them, read whole or a part at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from truelabel.data.cluster import check_shared, is_on_cluster
from truelabel.data.parts import Part, Parted, release_memory, same
from truelabel.data.read.members import PARQUET, Member, files_in, passed_over
from truelabel.data.read.table import Table, join_tables, listed

MAX_WHOLE_BYTES = 200_000_000  # a larger table is not held in memory
# A part holds max(PART_BYTES, COLUMN_BYTES * min(columns, MAX_COLUMNS_COUNTED)) bytes. Each column of a part has
# a fixed cost, so a wide table gets larger parts.
PART_BYTES, COLUMN_BYTES, MAX_COLUMNS_COUNTED = 12_000_000, 25_000, 2500
MADE_CELLS = 4_000_000  # the bound on a part's rows x the values that are computed for each


@dataclass(frozen=True)
class TableFiles:
    """The files of one table, opened. As a `truelabel.data.parts.Source`, it gives a `Table` for each part.

    Attributes
    ----------
    names : list of str
        The columns to read.
    n_rows : int
        Zero until a first pass has counted them.
    watch : callable, optional
        Called with the rows read so far and all rows, in each pass over the parts.
    """

    path: Path
    members: list[Member]
    names: list[str]
    n_rows: int = 0
    watch: Callable[[int, int], None] | None = None

    @classmethod
    def open(cls, path: Path, wanted: Sequence[str]) -> "TableFiles":
        """Read the header of each file. `wanted` is as in `truelabel.data.read.reading.read_table`."""
        paths = files_in(path) if path.is_dir() else [path]
        if len({file.suffix.lower() in PARQUET for file in paths}) != 1:
            raise ValueError(f"{path} must hold the parts of one table: all CSV, or all Parquet.")
        first = Member.open(paths[0], path, wanted, None)
        others = [Member.open(file, path, wanted, first) for file in paths[1:]]
        return cls(path, [first, *others], first.names)

    def __len__(self) -> int:
        return self.n_rows

    @property
    def header(self) -> Table:
        """What to look names up in."""
        return Table.empty(self.path, self.names)

    @property
    def size(self) -> int:
        """About the bytes that the table takes in memory."""
        return sum(member.file.size for member in self.members)

    @property
    def is_large(self) -> bool:
        """Whether it is to be worked through in parts."""
        return self.size > MAX_WHOLE_BYTES

    def only(self, names: Iterable[str]) -> "TableFiles":
        """Return the same rows with fewer columns."""
        return replace(self, names=list(dict.fromkeys(names)))

    def read(self) -> Table:
        """Return all rows."""
        table = join_tables(list(self._pieces()), self.path)
        if self.path.is_dir():
            names = [str(member.file.path.relative_to(self.path)) for member in self.members]
            table.layout = None
            table.notices.append(f"Read as one table, in this order: {listed(names, 4)}.")
            table.notices += passed_over(self.path)
        return table

    def take(self, rows: np.ndarray) -> Table:
        """Return the rows at some positions."""
        return Parted(self).at(rows, partial(join_tables, path=self.path))

    def parts(self, width: int) -> Iterator[Part]:
        """Yield all rows, in parts. Workers read Parquet themselves where they can, and the rest is read here."""
        max_rows, start = max(MADE_CELLS // width, 1), 0
        by_workers = is_on_cluster() and all(member.file.has_ranges(max_rows) for member in self.members)
        release_memory()
        for n_rows, load in self._ranges(max_rows) if by_workers else self._runs(max_rows):
            stop = start + n_rows
            yield Part(slice(start, stop), load)
            if self.watch:
                self.watch(stop, self.n_rows)
            start = stop
        release_memory()

    def _pieces(self) -> Iterator[Table]:
        return chain.from_iterable(member.pieces(self.names) for member in self.members)

    def _runs(self, max_rows: int) -> Iterator[tuple[int, Callable[[], Table]]]:
        wide = COLUMN_BYTES * min(len(self.names), MAX_COLUMNS_COUNTED)
        for table in _gathered(self._pieces(), max(PART_BYTES, wide), self.path):
            for start in range(0, len(table), max_rows):
                run = table.take(slice(start, start + max_rows))
                yield len(run), partial(same, run)

    def _ranges(self, max_rows: int) -> Iterator[tuple[int, Callable[[], Table]]]:
        check_shared(self.path.absolute())
        for member in self.members:
            yield from member.ranges(self.names, max_rows)
        for member in self.members:
            member.check_unchanged()


def _gathered(pieces: Iterable[Table], part_bytes: int, path: Path) -> Iterator[Table]:
    waiting: list[Table] = []
    size = 0
    for piece in pieces:
        waiting.append(piece)
        if (size := size + piece.cells.get_total_buffer_size()) >= part_bytes:
            yield join_tables(waiting, path)
            waiting, size = [], 0
    if waiting:
        yield join_tables(waiting, path)
