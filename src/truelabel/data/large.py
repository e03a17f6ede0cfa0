"""Arrays of rows by classes that are too large to hold. They are kept on disk, or worked out again when read."""

import tempfile
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from truelabel.data.parts import PART_CELLS, Positions
from truelabel.threads import all_cores, each, parts

MAX_HELD_CELLS = 30_000_000
MAX_DOUBLE_CELLS = 5_000_000  # a larger array is kept in single precision


def is_large(n_rows: int, n_classes: int) -> bool:
    """Tell whether an array of this shape is too large to hold."""
    return n_rows * n_classes > MAX_HELD_CELLS


def empty(n_rows: int, n_classes: int) -> Any:
    """Return an array to be filled, or what stands in for a large one. Either is indexed by rows alone."""
    if is_large(n_rows, n_classes):
        return OnDisk(n_rows, n_classes)
    return np.empty((n_rows, n_classes), "f8" if n_rows * n_classes <= MAX_DOUBLE_CELLS else "f4")


class OnDisk:
    """An array in a temporary file, which has no name and so cannot outlast the process."""

    def __init__(self, n_rows: int, n_classes: int) -> None:
        self.shape = (n_rows, n_classes)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __setitem__(self, rows: Positions, values: np.ndarray) -> None:
        # Not through a memory map, where a full disk would kill the process.
        values = np.ascontiguousarray(values, dtype=np.float32)
        runs = [(rows.start, values)] if isinstance(rows, slice) else zip(rows.tolist(), values, strict=True)
        try:
            for start, run in runs:
                self._file.seek(start * self.shape[1] * values.itemsize)
                self._file.write(run.data)
            self._file.flush()
        except OSError as error:
            raise OSError(
                f"{tempfile.gettempdir()} has no room for {np.prod(self.shape) * 4 / 1e9:.1f} GB of probabilities "
                f"({error.strerror}). Free some space, or name another folder in TMPDIR."
            ) from None

    def __getitem__(self, rows: Positions) -> np.ndarray:
        # A map of its own for each read, so that the pages read are given back with the result.
        return np.asarray(np.memmap(self._file, np.float32, "r", shape=self.shape)[rows])

    def __reduce__(self) -> tuple:
        return np.asarray, (self[:],)


class Recomputed:
    """An array whose rows are worked out by `compute` whenever they are read."""

    def __init__(self, n_rows: int, n_classes: int, compute: Callable[[np.ndarray], np.ndarray]) -> None:
        self.shape, self._compute = (n_rows, n_classes), compute

    def __getitem__(self, rows: Positions) -> np.ndarray:
        rows = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        found = np.empty((len(rows), self.shape[1]), dtype=np.float32)
        with all_cores():
            each(
                lambda part: np.copyto(found[part], self._compute(rows[part])),
                parts(*found.shape, PART_CELLS),
            )
        return found

    def __reduce__(self) -> tuple:
        return np.asarray, (self[:],)
