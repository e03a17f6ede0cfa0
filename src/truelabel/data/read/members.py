"""The files that make up a table: which of a folder's they are, and each read under the table's own names."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from truelabel.data.limits import check_cell_lengths
from truelabel.data.read.table import Table, listed

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
PARQUET = (".parquet", ".pq")
IN_FOLDERS = (".csv", ".tsv", *PARQUET)

EMPTY_BYTES = 4  # all that pandas writes of a frame without columns
# What pandas and Dask call a frame's unnamed index when they save one to Parquet.
SAVED_INDEX = ("__index_level_", "__null_dask_index__")
NO_KEY = "__HIVE_DEFAULT_PARTITION__"


def files_in(folder: Path) -> list[Path]:
    """Return the files of a table that is split over a folder, by name, with any numbers in their order."""
    return [path for path in _entries(folder) if _is_part(path) and path.stat().st_size > EMPTY_BYTES]


def _entries(folder: Path) -> Iterator[Path]:
    """Yield what a folder and its subfolders named ``column=value`` hold. Spark and Dask hide names with . or _."""
    for path in sorted(folder.iterdir(), key=_natural_order):
        if not path.name.startswith((".", "_")):
            yield from _entries(path) if "=" in path.name and path.is_dir() else [path]


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name)


def _is_part(path: Path) -> bool:
    return path.suffix.lower() in IN_FOLDERS and path.is_file()


def passed_over(folder: Path) -> list[str]:
    """Return a notice of what else a folder holds, or refuse a file that looks like a part and cannot be one."""
    others = [path for path in _entries(folder) if not _is_part(path)]
    for path in others:
        if path.is_file() and {*IN_FOLDERS, ".jsonl", ".xlsx"} & {suffix.lower() for suffix in path.suffixes}:
            raise ValueError(
                f"{path} cannot be read with the other files of its folder. Save it as they are, or move it away."
            )
    return [f"Passed over {listed([path.name for path in others], 4)} in {folder.name}."] if others else []


@dataclass(frozen=True)
class Member:
    """One file of a table.

    Attributes
    ----------
    file : DelimitedFile or ParquetFile
    own_names : dict
        Its own name for each column of the table that it stores.
    keys : dict
        The value of each other column, which the names of its folders give.
    """

    file: Any
    own_names: dict[str, str]
    keys: dict[str, str]
    stamp: tuple[int, int]

    @classmethod
    def open(cls, path: Path, root: Path, wanted: Sequence[str], first: "Member | None") -> "Member":
        """Open a file, which must have the columns of the `first`."""
        stamp, file = _stamp(path), _open(path, wanted)
        folders = (map(unquote, folder.split("=", 1)) for folder in path.relative_to(root).parts[:-1])
        keys = {key: value for key, value in folders if key not in file.names}
        own = [name for name in [*file.names, *keys] if path == root or not name.startswith(SAVED_INDEX)]
        names = first.names if first else own
        found = dict(zip(names, Table.empty(path, own).match(names), strict=True))
        odd = [name for name in names if not found[name]] or sorted(set(own) - set(found.values()))
        if first and odd:
            raise ValueError(
                f"The files in {root} are not parts of one table: of {first.file.path.name} and {path.name}, only "
                f"one has {listed(odd, 3)}. Name one file, or move the others away."
            )
        stored = {name: str(own) for name, own in found.items() if own not in keys}
        return cls(file, stored, {name: keys[own] for name, own in found.items() if own in keys}, stamp)

    @property
    def names(self) -> list[str]:
        """The table's columns."""
        return [*self.own_names, *self.keys]

    def pieces(self, names: list[str]) -> Iterator[Table]:
        """Yield some columns, a few rows at a time."""
        self.check_unchanged()
        for piece in self.file.pieces(self._stored(names)):
            yield _complete(piece, names, self.keys)
        self.check_unchanged()

    def ranges(self, names: list[str], max_rows: int) -> Iterator[tuple[int, Callable[[], Table]]]:
        """Yield the length of each run of rows, and what reads it on a worker."""
        for n_rows, load in self.file.ranges(self._stored(names), max_rows):
            yield n_rows, partial(_load_complete, load, names, self.keys)

    def check_unchanged(self) -> None:
        """Refuse a file that has been written to since it was opened."""
        if _stamp(self.file.path) != self.stamp:
            raise ValueError(
                f"{self.file.path} changed while it was being read. Run this again once it is complete."
            )

    def _stored(self, names: list[str]) -> list[str]:
        return [self.own_names[name] for name in names if name in self.own_names]


def _open(path: Path, wanted: Sequence[str]) -> Any:
    # Each reader is imported when its format turns up, since imports are most of the time of a small run.
    if path.suffix.lower() in PARQUET:
        from truelabel.data.read.parquet import ParquetFile

        return ParquetFile(path)
    from truelabel.data.read.delimited import DelimitedFile

    return DelimitedFile(path, wanted)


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
