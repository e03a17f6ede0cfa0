"""Rows that are worked through a part at a time, be they in memory or in files, here or on a cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from truelabel.data.cluster import spread
from truelabel.threads import parts

PART_CELLS = 1 << 18  # of rows in memory: a part's arrays then stay in the processor's cache
MIN_WIDTH = 16

Positions = np.ndarray | slice
_Job = tuple[
    Positions, Callable[[], Any], list[list[Any]]
]  # some rows, what loads them, and theirs of `alongside`


class Part(NamedTuple):
    """Some consecutive rows. A cluster calls `load` on a worker."""

    rows: slice
    load: Callable[[], Any]


class Source(Protocol):
    """Where rows come from."""

    def __len__(self) -> int: ...

    def parts(self, width: int) -> Iterator[Part]:
        """Yield all rows, in parts small enough for work that makes `width` values of each row."""


@dataclass(frozen=True)
class InMemory:
    """A source of rows that are at hand, in anything that `take_rows` takes."""

    data: Any
    n_rows: int
    cells: int = PART_CELLS  # about how many values are made of a part

    def __len__(self) -> int:
        return self.n_rows

    def parts(self, width: int) -> Iterator[Part]:
        """Yield all rows, in parts."""
        slices = parts(self.n_rows, max(width, MIN_WIDTH), self.cells)
        for rows in slices:
            yield Part(rows, partial(same, self.data if len(slices) == 1 else take_rows(self.data, rows)))


@dataclass(frozen=True)
class Parted:
    """A source of rows, and the steps that each part goes through. Nothing is done until results are asked for.

    No step's result for a row may depend on the other rows of its part.

    Examples
    --------
    >>> Parted.of(np.arange(5), 5).then(np.multiply, np.full(5, 2)).array().tolist()
    [0, 2, 4, 6, 8]
    """

    source: Source
    steps: tuple[Callable[..., Any], ...] = ()
    alongside: tuple[tuple[Any, ...], ...] = ()  # for each step, the arrays whose rows it gets too
    width: int = 1  # how many values the steps make of each row on the way
    in_turn: bool = False  # whether parts stay in the calling thread, for steps that spread their own work

    @classmethod
    def of(cls, data: Any, n_rows: int) -> "Parted":
        """Take rows that are in memory."""
        return cls(InMemory(data, n_rows))

    def __len__(self) -> int:
        return len(self.source)

    def then(self, step: Callable[..., Any], *alongside: Any) -> "Parted":
        """Add a step. It gets what a part has become so far, and the same rows of each array `alongside`."""
        return replace(self, steps=(*self.steps, step), alongside=(*self.alongside, alongside))

    def results(self, width: int = 1, only: np.ndarray | None = None) -> Iterator[tuple[Any, Any]]:
        """Yield the rows of each part, and what the steps make of them.

        Parameters
        ----------
        width : int, default=1
            How many values the steps make of each row, which bounds the size of a part.
        only : ndarray, optional
            Ascending positions of the rows to work on. By default, all.
        """
        return (map if self.in_turn else spread)(
            partial(_apply, self.steps), self._jobs(max(width, self.width), only)
        )

    def array(self, width: int = 1) -> np.ndarray:
        """Return the `results` of steps that end in an array, as one."""
        whole = np.empty(0)
        for rows, found in self.results(width):
            if rows.start == 0:
                whole = np.empty((len(self), *found.shape[1:]), found.dtype)
            whole[rows] = found
        return whole

    def at(self, rows: np.ndarray, join: Callable[[list[Any]], Any]) -> Any:
        """Return what the steps make of some rows, in the order given. `join` puts parts together."""
        if isinstance(self.source, InMemory):
            return _apply(self.steps, self._job(rows, partial(take_rows, self.source.data, rows)))[1]
        wanted, order = np.unique(rows, return_inverse=True)
        found = take_rows(join([found for _, found in self.results(only=wanted)]), order)
        release_memory()
        return found

    def _jobs(self, width: int, only: np.ndarray | None) -> Iterator[_Job]:
        for rows, load in self.source.parts(width):
            if only is None:
                yield self._job(rows, load)
            elif len(chosen := only[slice(*np.searchsorted(only, [rows.start, rows.stop]))]):
                yield self._job(chosen, partial(_load_some, load, chosen - rows.start))

    def _job(self, rows: Positions, load: Callable[[], Any]) -> _Job:
        return rows, load, [[array[rows] for array in arrays] for arrays in self.alongside]


def _apply(steps: tuple[Callable[..., Any], ...], job: _Job) -> tuple[Positions, Any]:
    rows, load, alongside = job
    found = load()
    for step, arrays in zip(steps, alongside, strict=True):
        found = step(found, *arrays)
    return rows, found


def _load_some(load: Callable[[], Any], rows: np.ndarray) -> Any:
    return take_rows(load(), rows)


def release_memory() -> None:
    """Hand back what Arrow and NumPy have freed. Each would keep it from the other, and the peak be their sum."""
    import pyarrow as pa  # the networks run on a host without it

    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def same(value: Any) -> Any:
    """Return the argument. With `functools.partial`, this is a `Part.load` of rows that are at hand."""
    return value


def take_rows(data: Any, rows: Positions) -> Any:
    """Return some rows of one of our own tables, which have a `take`, or of anything that scikit-learn indexes."""
    if isinstance(data, np.ndarray):
        return data[rows]
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.iloc[rows]
    return data.take(rows) if type(data).__module__.startswith("truelabel.") else _safe_indexing(data, rows)
