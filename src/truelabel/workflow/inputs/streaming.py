"""A table of any size: a sample decides how its columns are read, and every part is then read in that way.

A table that fits in memory is its own sample and its only part, so it is parsed once.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple
from warnings import catch_warnings

import numpy as np
import pandas as pd

from truelabel.data.cluster import check_shared, on_cluster
from truelabel.data.parse.cells import FileCells
from truelabel.data.parse.columns import (
    Parsed,
    TypedColumns,
    Unread,
    add_unread,
    parse_columns,
    read_columns,
    whole_if_possible,
)
from truelabel.data.parse.notation import Conventions, Kind, Notation
from truelabel.data.parts import InMemory, Parted
from truelabel.data.read.pieces import TableFiles
from truelabel.data.read.reading import read_whole
from truelabel.data.read.table import Table
from truelabel.data.stored import StoredFrame
from truelabel.features.hashing.identity import row_hashes
from truelabel.features.screening.screen import screened_rows
from truelabel.threads import all_cores
from truelabel.workflow.inputs.media import (
    byte_columns,
    image_home,
    is_image_folder,
    paths_as_ids,
    read_images,
)
from truelabel.workflow.progress import Progress

HELD_CELLS = 16_000_000  # rows x classes that are predicted of a table in memory, before they are written
MAX_SAMPLE_BYTES = 100_000_000


class Passes:
    """A `Progress` that also tells how far each pass over a large table has come."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._step, self._number = progress, "", 1

    def __call__(self, step: str) -> None:
        """Begin a step."""
        self._step, self._number = step, 1
        self._progress(step)

    def watch(self, done: int, total: int) -> None:
        """Tell how many rows this pass has read."""
        if done < total:
            self._progress(f"{self._step}: pass {self._number}, {done:,} of {total:,} rows")
        else:
            self._number += 1
            self._progress(self._step)


@contextmanager
def in_parts(progress: Progress, scheduler: Any) -> Iterator[Passes]:
    """Run a command that may work in parts, here or on a cluster."""
    # `catch_warnings` is not thread-safe, so the readers' filters could outlive them. This one restores the user's.
    with catch_warnings(), on_cluster(scheduler):
        yield Passes(progress)


def check_outside(folder: Path, data: Path) -> None:
    """Refuse to write into a folder that is being read as one table, which the results would then be part of."""
    if folder.is_dir() and data.is_dir() and folder.samefile(data) and not is_image_folder(data):
        raise FileExistsError(
            f"{data} holds the data, which these results would mix with. Choose another --out."
        )


class Opened:
    """A table that has been opened. Of a large one, only the columns `names` are held in memory.

    Attributes
    ----------
    held : Table
        All rows, of at least those columns.
    """

    def __init__(self, found: Table | TableFiles, names: Iterable[str | None], passes: Passes | None) -> None:
        if isinstance(found, Table):
            self.held, self._files = found, None
        else:
            self.held = read_whole(found.only(filter(None, names)))
            self._files = replace(found, n_rows=len(self.held), watch=passes.watch if passes else None)
        self._sampled = pd.RangeIndex(len(self.held))  # the positions of the sample's rows

    def sample(self, names: Iterable[str], labelled: np.ndarray | None = None) -> Table:
        """Return all rows or, of a large table, some from all along it, with many of those that are `labelled`."""
        if self._files is None:
            return self.held
        everywhere = np.zeros(len(self.held), dtype=np.int8)
        rows = screened_rows(everywhere)
        if labelled is not None:
            rows = np.union1d(rows[~labelled[rows]], screened_rows(np.where(labelled, everywhere, -1)))
        affordable = MAX_SAMPLE_BYTES * len(self._files) // self._files.size + 1
        self._sampled = pd.Index(rows := rows[:: len(rows) // affordable + 1])
        with all_cores():
            return self._files.only(names).take(rows)

    def read(
        self,
        sample: Table,
        kinds: Mapping[str, Kind | None],
        fallback: Conventions,
        *,
        dates: bool = True,
        width: int = 1,
    ) -> tuple[TypedColumns, Parted]:
        """Return some columns of the `sample`, as `read_columns` does, and all rows in parts that are `Parsed` alike.

        `width` is how many values will be made of each row, which bounds the parts of a large table.
        """
        plain = {name: kind for name, kind in kinds.items() if kind != "image"}
        typed = read_columns(sample, plain, fallback, dates=dates)
        homes = {name: image_home(sample, name) for name in kinds if name not in plain}
        _add_images(typed.frame, sample, homes)
        typed.frame.index = self._sampled
        if self._files is None:
            return typed, in_memory(typed.frame, typed.unread)
        homes = {name: home.absolute() for name, home in homes.items()}
        for home in homes.values():
            check_shared(home)
        files = self._files.only(kinds or self._files.names[:1])
        return typed, Parted(files, width=width).then(partial(_read_part, typed.notations, homes))

    def drop_empty_columns(self, typed: TypedColumns, parts: Parted) -> Parsed:
        """Drop them from the sample, and return all rows without them: as a DataFrame, or else a `StoredFrame`."""
        if self._files is None:
            typed.frame = typed.frame.dropna(axis="columns", how="all")
            return Parsed(typed.frame, typed.unread)
        stored = _stored(parts, typed.frame)
        typed.frame = stored.frame.sample
        return stored

    def path_ids(self, sample: Table, images: Iterable[str]) -> pd.Series | None:
        """Return the first of the columns of images whose paths each name one row."""
        for name in images:
            if name not in byte_columns(sample.cells.schema):
                table = self.held if self._files is None else read_whole(self._files.only([name]))
                if (ids := paths_as_ids(table, name)) is not None:
                    return ids
        return None


def in_memory(X: Any, unread: dict[str, Unread]) -> Parted:
    """Return rows that have been read as parts, as few as can be, since a model spreads its own work on them."""
    return Parted(InMemory(Parsed(X, unread), len(X), HELD_CELLS), in_turn=True)


def _read_part(notations: dict[str, Notation], homes: dict[str, Path], table: Table) -> Parsed:
    part = parse_columns(
        {name: FileCells(table, name) for name in notations}, notations, len(table), compact=True
    )
    _add_images(part.frame, table, homes)
    return part


def _add_images(frame: pd.DataFrame, table: Table, homes: dict[str, Path]) -> None:
    for name, home in homes.items():
        frame[name] = read_images(table, name, home)


def _stored(parts: Parted, sample: pd.DataFrame) -> Parsed:
    """Read all rows once, for their fingerprints, their unread values and the columns that hold anything."""
    hashes, ids = np.empty(len(parts), np.uint64), []
    filled: set[str] = set()
    unread: dict[str, Unread] = {}
    with all_cores():
        for rows, found in parts.then(_survey).results():
            hashes[rows] = found.hashes
            ids.append(found.ids)
            filled.update(found.filled)
            add_unread(unread, found.unread)
    empty = [name for name in sample if name not in filled]
    hashes -= row_hashes(sample[empty][:1])  # a row's hash is a sum over its columns
    held = pd.concat(ids, ignore_index=True)
    if "id" in held and held["id"].dtype == np.float64:
        held["id"] = whole_if_possible(held["id"].to_numpy())
    return Parsed(
        StoredFrame(parts.then(attrgetter("frame")), sample.drop(columns=empty), hashes, held), unread
    )


class _Surveyed(NamedTuple):
    hashes: np.ndarray
    ids: pd.DataFrame  # any column `id`, by which checked rows may be named
    filled: list[str]
    unread: dict[str, Unread]


def _survey(part: Parsed) -> _Surveyed:
    frame, unread = part
    ids = frame.filter(["id"])
    ids = ids.astype(dict.fromkeys(ids.select_dtypes("category"), "string[pyarrow]")).copy()
    return _Surveyed(row_hashes(frame), ids, frame.columns[frame.notna().any()].tolist(), unread)
