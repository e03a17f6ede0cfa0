"""A table too large to hold: its columns are typed by a sample, and every part is then read in the same way."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd
from pandas.api import types

from truelabel.audit.review.identity import row_hashes
from truelabel.cluster import check_shared, on_cluster
from truelabel.features.screen import screened_rows
from truelabel.files.columns import Columns, Conventions, Unread, read_part, tell_unread
from truelabel.files.pieces import TableFiles
from truelabel.files.reading import read_whole
from truelabel.files.stored import StoredFrame
from truelabel.files.table import Table
from truelabel.parted import Parted
from truelabel.threads import all_cores
from truelabel.workflow.media import byte_columns, image_home, is_image_folder, paths_as_ids, read_images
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
        self._number += done == total
        news = f": pass {self._number}, {done:,} of {total:,} rows"
        self._progress(self._step + news * (done < total))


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
    """A table that has been read whole or, if it is large, is still in its `files`. Either answers the same calls."""

    def __init__(self, found: Table | TableFiles, passes: Passes | None) -> None:
        self.files = (
            None if isinstance(found, Table) else replace(found, watch=passes.watch if passes else None)
        )
        self.header = found if isinstance(found, Table) else Table.empty(found.path, found.names)

    def columns(self, *names: str | None) -> Table:
        """Return all rows of at least these columns. This comes first, since it counts the rows."""
        if self.files is None:
            return self.header
        narrow = read_whole(self.files.only(filter(None, names)))
        self.files = replace(self.files, n_rows=len(narrow))
        return narrow

    def sample(self, names: Iterable[str], labelled: np.ndarray) -> tuple[Table, np.ndarray]:
        """Return all rows or, of a large table, `labelled` ones from all along it, with their positions."""
        if self.files is None:
            return self.header, np.arange(len(labelled))
        rows = screened_rows(labelled.view(np.int8) - 1)
        rows = rows[:: self.files.size * len(rows) // (len(self.files) * MAX_SAMPLE_BYTES) + 1]
        with all_cores():
            return self.files.only(names).take(rows), rows

    def path_ids(self, sample: Table, images: Iterable[str]) -> pd.Series | None:
        """Return the first of the columns of images whose paths each name one row."""
        paths = (name for name in images if name not in byte_columns(sample.cells.schema))
        found = (paths_as_ids(self.columns(name), name) for name in paths)
        return next((ids for ids in found if ids is not None), None)


@dataclass(frozen=True)
class PartReader:
    """Reads a part of a table as its sample was read.

    Attributes
    ----------
    kinds : dict
        "number", "date" or "category" for each column that is not of images.
    homes : dict
        For each column of images, the folder at which its paths start.
    """

    kinds: dict[str, str]
    homes: dict[str, Path]
    conventions: Conventions

    @classmethod
    def like(
        cls, sample: Table, frame: pd.DataFrame, images: list[str], conventions: Conventions
    ) -> "PartReader":
        """Take the kinds from the `frame` that was made of the `sample`."""
        homes = {name: image_home(sample, name).absolute() for name in images}
        for home in homes.values():
            check_shared(home)
        return cls({name: _kind(frame[name]) for name in frame if name not in images}, homes, conventions)

    @property
    def names(self) -> list[str]:
        """The columns that it reads."""
        return [*self.kinds, *self.homes]

    def columns(self, table: Table) -> Columns:
        """Return the typed columns, and the values among them that could not be read."""
        columns = read_part(table, self.kinds, self.conventions)
        for name, home in self.homes.items():
            columns.frame[name] = read_images(table, name, home)
        return columns

    def frame(self, table: Table) -> pd.DataFrame:
        """Return the typed columns."""
        return self.columns(table).frame


def add_unread(total: dict[str, Unread], part: dict[str, Unread]) -> None:
    """Count a part's unread values in with those before it."""
    for name, found in part.items():
        total[name] = total[name] + found if name in total else found


def store(files: TableFiles, reader: PartReader, sample: pd.DataFrame) -> tuple[StoredFrame, list[str]]:
    """Read all rows once, for their fingerprints, and return them as a frame with notices of what was unread."""
    parted = Parted(files.only(reader.names or files.names[:1]))
    hashes, narrow = np.empty(len(files), np.uint64), []
    unread: dict[str, Unread] = {}
    with all_cores():
        for rows, (found, kept, missed) in parted.then(partial(_survey, reader)).results():
            hashes[rows] = found
            narrow.append(kept)
            add_unread(unread, missed)
    frame = StoredFrame(parted.then(reader.frame), sample, hashes, pd.concat(narrow, ignore_index=True))
    return frame, tell_unread(unread, files.path.name)


def _survey(reader: PartReader, table: Table) -> tuple[np.ndarray, pd.DataFrame, dict[str, Unread]]:
    columns = reader.columns(table)
    # Checked rows may be named by a column `id`.
    return row_hashes(columns.frame), columns.frame.filter(["id"]).copy(), columns.unread


def _kind(column: pd.Series) -> str:
    if types.is_datetime64_any_dtype(column):
        return "date"
    return "number" if types.is_numeric_dtype(column) else "category"
