"""A table in a CSV or Parquet file, or in a folder of them, read whole or a part at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from truelabel.cluster import check_shared, is_on_cluster
from truelabel.files.limits import check_cell_lengths
from truelabel.files.table import Table, join_tables, listed
from truelabel.parted import Part, Parted, same

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
PARQUET = (".parquet", ".pq")
IN_FOLDERS = (".csv", ".tsv", *PARQUET)

MAX_WHOLE_BYTES = 200_000_000  # a larger table is not held in memory
# Pieces are put together until they have this many bytes or, since each column of a part takes a moment, so many
# for each column, up to a limit.
PART_BYTES, COLUMN_BYTES, MAX_COLUMNS_COUNTED = 12_000_000, 25_000, 2500
MADE_CELLS = 4_000_000  # rows x the values that are made of each
EMPTY_BYTES = 4  # all that pandas writes of a frame without columns
# What pandas and Dask call a frame's unnamed index when they save one to Parquet.
SAVED_INDEX = ("__index_level_", "__null_dask_index__")
NO_KEY = "__HIVE_DEFAULT_PARTITION__"


def files_in(folder: Path) -> list[Path]:
    """Return the files of a table that is split over a folder, by name, with any numbers in their order."""
    return [path for path in _entries(folder) if _is_part(path) and path.stat().st_size > EMPTY_BYTES]


def _entries(folder: Path) -> Iterator[Path]:
    """Yield what a folder and its subfolders named ``column=value`` hold. Spark and Dask hide names with . or _."""
    for path in sorted(
        folder.iterdir(), key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name)
    ):
        if not path.name.startswith((".", "_")):
            yield from _entries(path) if "=" in path.name and path.is_dir() else [path]


def _is_part(path: Path) -> bool:
    return path.suffix.lower() in IN_FOLDERS and path.is_file()


def _passed_over(folder: Path) -> list[str]:
    """Return a notice of what else a folder holds, or refuse a file that looks like a part and cannot be one."""
    others = [path for path in _entries(folder) if not _is_part(path)]
    for path in others:
        if path.is_file() and {*IN_FOLDERS, ".jsonl", ".xlsx"} & {suffix.lower() for suffix in path.suffixes}:
            raise ValueError(
                f"{path} cannot be read with the other files of its folder. Save it as they are, or move it away."
            )
    return [f"Passed over {listed([path.name for path in others], 4)} in {folder.name}."] if others else []


@dataclass(frozen=True)
class _Member:
    """One file, its own name for each column of the table, and the columns that the names of its folders give."""

    file: Any
    own_names: dict[str, str]
    keys: dict[str, str]
    stamp: tuple[int, int]

    @classmethod
    def open(cls, path: Path, root: Path, wanted: Sequence[str], first: "_Member | None") -> "_Member":
        """Open a file, which must have the columns of the `first`."""
        stamp, file = _stamp(path), _open(path, wanted)
        folders = (map(unquote, folder.split("=", 1)) for folder in path.relative_to(root).parts[:-1])
        keys = {key: value for key, value in folders if key not in file.names}
        own = [name for name in [*file.names, *keys] if path == root or not name.startswith(SAVED_INDEX)]
        names = first.names if first else own
        found = dict(zip(names, Table.empty(path, own).match(names), strict=True))
        if first and (
            odd := [name for name in names if not found[name]] or sorted(set(own) - set(found.values()))
        ):
            raise ValueError(
                f"The files in {root} are not parts of one table: of {first.file.path.name} and {path.name}, only "
                f"one has {listed(odd, 3)}. Name one file, or move the others away."
            )
        stored = {name: str(own) for name, own in found.items() if own not in keys}
        return cls(file, stored, {name: keys[own] for name, own in found.items() if own in keys}, stamp)

    @property
    def names(self) -> list[str]:
        return [*self.own_names, *self.keys]

    def stored(self, names: Sequence[str]) -> list[str]:
        return [self.own_names[name] for name in names if name in self.own_names]

    def check_unchanged(self) -> None:
        if _stamp(self.file.path) != self.stamp:
            raise ValueError(
                f"{self.file.path} changed while it was being read. Run this again once it is complete."
            )


@dataclass(frozen=True)
class TableFiles:
    """The files of one table, opened. As a `truelabel.parted.Source`, it gives a `Table` for each part.

    Attributes
    ----------
    names : list of str
        The columns to read.
    n_rows : int
        Zero until someone has counted them.
    watch : callable, optional
        Told the rows handed out so far, in each pass over the parts.
    """

    path: Path
    members: list[_Member]
    names: list[str]
    n_rows: int = 0
    watch: Callable[[int, int], None] | None = None

    @classmethod
    def open(cls, path: Path, wanted: Sequence[str]) -> "TableFiles":
        """Read the header of each file. `wanted` is as in `truelabel.files.reading.read_table`."""
        paths = files_in(path) if path.is_dir() else [path]
        if len({file.suffix.lower() in PARQUET for file in paths}) != 1:
            raise ValueError(f"{path} must hold the parts of one table: all CSV, or all Parquet.")
        first = _Member.open(paths[0], path, wanted, None)
        return cls(
            path, [first, *(_Member.open(file, path, wanted, first) for file in paths[1:])], first.names
        )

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
            table.notices += _passed_over(self.path)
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
        for member in self.members:
            member.check_unchanged()
            for piece in member.file.pieces(member.stored(self.names)):
                yield _complete(piece, self.names, member.keys)
            member.check_unchanged()

    def _runs(self, max_rows: int) -> Iterator[tuple[int, Callable[[], Table]]]:
        wide = COLUMN_BYTES * min(len(self.names), MAX_COLUMNS_COUNTED)
        for table in _gathered(self._pieces(), max(PART_BYTES, wide), self.path):
            for start in range(0, len(table), max_rows):
                run = table.take(slice(start, start + max_rows))
                yield len(run), partial(same, run)

    def _ranges(self, max_rows: int) -> Iterator[tuple[int, Callable[[], Table]]]:
        check_shared(self.path.absolute())
        for member in self.members:
            for n_rows, load in member.file.ranges(member.stored(self.names), max_rows):
                yield n_rows, partial(_load_complete, load, self.names, member.keys)
        for member in self.members:
            member.check_unchanged()


def _open(path: Path, wanted: Sequence[str]) -> Any:
    # Each reader is imported when its format turns up, since imports are most of the time of a small run.
    if path.suffix.lower() in PARQUET:
        from truelabel.files.parquet import ParquetFile

        return ParquetFile(path)
    from truelabel.files.delimited import DelimitedFile

    return DelimitedFile(path, wanted)


def release_memory() -> None:
    """Hand back what Arrow and NumPy have freed. Each would keep it from the other, and the peak be their sum."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def _stamp(path: Path) -> tuple[int, int]:
    facts = path.stat()
    return facts.st_size, facts.st_mtime_ns


def _complete(piece: Table, names: list[str], keys: dict[str, str]) -> Table:
    """Give a piece of one file the table's own names, and the columns that the file does not store."""
    check_cell_lengths(piece.cells, piece.path)
    if piece.names == names:
        return piece
    stored = dict(zip(piece.names, [name for name in names if name not in keys], strict=True))
    cells = piece.cells.rename_columns(list(stored.values())) if stored else piece.cells
    for name in set(names) & set(keys):
        cells = cells.append_column(name, pa.repeat("" if keys[name] == NO_KEY else keys[name], len(piece)))
    return replace(
        piece, cells=cells.select(names), stored_fractions={stored[n] for n in piece.stored_fractions}
    )


def _load_complete(load: Callable[[], Table], names: list[str], keys: dict[str, str]) -> Table:
    return _complete(load(), names, keys)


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
