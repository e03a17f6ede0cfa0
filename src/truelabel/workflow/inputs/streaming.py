"""A table too large to hold: its columns are typed by a sample, and every part is then read in the same way."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from warnings import catch_warnings

import numpy as np
import pandas as pd

from truelabel.data.cluster import check_shared, on_cluster
from truelabel.data.parse.columns import TypedColumns, Unread, read_part, tell_unread, whole_if_possible
from truelabel.data.parse.notation import Notation
from truelabel.data.parts import Parted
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
    # Readers silence a library's warnings for a moment. On several threads at once, that could last.
    with catch_warnings(), on_cluster(scheduler):
        yield Passes(progress)


def check_outside(folder: Path, data: Path) -> None:
    """Refuse to write into a folder that is being read as one table, which the results would then be part of."""
    if folder.is_dir() and data.is_dir() and folder.samefile(data) and not is_image_folder(data):
        raise FileExistsError(
            f"{data} holds the data, which these results would mix with. Choose another --out."
        )


class Opened:
    """A table that is held whole, or of which only some `names` are.

    Attributes
    ----------
    held : Table
        All rows, of at least those columns.
    files : TableFiles or None
        Where the rest is, if it is not held.
    """

    def __init__(self, found: Table | TableFiles, names: Iterable[str | None], passes: Passes | None) -> None:
        if isinstance(found, Table):
            self.held, self.files = found, None
        else:
            self.held = read_whole(found.only(filter(None, names)))
            self.files = replace(found, n_rows=len(self.held), watch=passes.watch if passes else None)

    def sample(self, names: Iterable[str], labelled: np.ndarray | None = None) -> tuple[Table, np.ndarray]:
        """Return all rows or, of a large table, some from all along it, with their positions.

        However few rows are `labelled`, the sample has many of those too.
        """
        everywhere = np.zeros(len(self.held), dtype=np.int8)
        if self.files is None:
            return self.held, np.arange(len(everywhere))
        rows = screened_rows(everywhere)
        if labelled is not None:
            rows = np.union1d(rows[~labelled[rows]], screened_rows(np.where(labelled, everywhere, -1)))
        affordable = MAX_SAMPLE_BYTES * len(self.files) // self.files.size + 1
        rows = rows[:: len(rows) // affordable + 1]
        with all_cores():
            return self.files.only(names).take(rows), rows

    def path_ids(self, sample: Table, images: Iterable[str]) -> pd.Series | None:
        """Return the first of the columns of images whose paths each name one row."""
        for name in images:
            if name not in byte_columns(sample.cells.schema):
                table = self.held if self.files is None else read_whole(self.files.only([name]))
                if (ids := paths_as_ids(table, name)) is not None:
                    return ids
        return None


@dataclass(frozen=True)
class PartReader:
    """Reads a part of a table as its sample was read.

    Attributes
    ----------
    notations : dict
        For each column that is not of images.
    homes : dict
        For each column of images, the folder at which its paths start.
    """

    notations: dict[str, Notation]
    homes: dict[str, Path]

    @classmethod
    def like(cls, sample: Table, typed: TypedColumns, images: Iterable[str]) -> "PartReader":
        """Follow what was made of the `sample`."""
        homes = {name: image_home(sample, name).absolute() for name in images}
        for home in homes.values():
            check_shared(home)
        return cls(typed.notations, homes)

    @property
    def names(self) -> list[str]:
        """The columns that it reads."""
        return [*self.notations, *self.homes]

    def read(self, table: Table) -> tuple[pd.DataFrame, dict[str, Unread]]:
        """Return the typed columns, and the values among them that could not be read."""
        frame, unread = read_part(table, self.notations)
        for name, home in self.homes.items():
            frame[name] = read_images(table, name, home)
        return frame, unread

    def frame(self, table: Table) -> pd.DataFrame:
        """Return the typed columns."""
        return self.read(table)[0]


def add_unread(total: dict[str, Unread], part: dict[str, Unread]) -> None:
    """Count a part's unread values in with those before it."""
    for name, found in part.items():
        total[name] = total[name] + found if name in total else found


def store(files: TableFiles, reader: PartReader, sample: pd.DataFrame) -> tuple[StoredFrame, list[str]]:
    """Read all rows once, and return the columns that hold anything, with notices of what could not be read."""
    parted = Parted(files.only(reader.names or files.names[:1]))
    hashes, ids = np.empty(len(files), np.uint64), []
    filled: set[str] = set()
    unread: dict[str, Unread] = {}
    with all_cores():
        for rows, found in parted.then(partial(_survey, reader)).results():
            hashes[rows] = found.hashes
            ids.append(found.ids)
            filled.update(found.filled)
            add_unread(unread, found.unread)
    empty = [name for name in sample if name not in filled]
    hashes -= row_hashes(sample[empty][:1])  # a hash is a sum over columns, and those are dropped
    sample, held = sample.drop(columns=empty), pd.concat(ids, ignore_index=True)
    if "id" in held and held["id"].dtype == np.float64:
        held["id"] = whole_if_possible(held["id"].to_numpy())
    return StoredFrame(parted.then(reader.frame), sample, hashes, held), tell_unread(unread, files.path.name)


class _Surveyed(NamedTuple):
    hashes: np.ndarray
    ids: pd.DataFrame  # any column `id`, by which checked rows may be named
    filled: list[str]
    unread: dict[str, Unread]


def _survey(reader: PartReader, table: Table) -> _Surveyed:
    frame, unread = reader.read(table)
    ids = frame.filter(["id"])
    ids = ids.astype(dict.fromkeys(ids.select_dtypes("category"), "string[pyarrow]")).copy()
    return _Surveyed(row_hashes(frame), ids, frame.columns[frame.notna().any()].tolist(), unread)
