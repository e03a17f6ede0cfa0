"""The values of some rows, as they were read and before they are encoded."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from truelabel.data.parts import Positions


@dataclass(frozen=True)
class Values:
    """The features of some rows, as they are."""

    numbers: np.ndarray
    categories: list[tuple[np.ndarray, np.ndarray]]  # for each column, positions and the texts they point to
    sparse: Any = None
    texts: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # held as the categories are
    images: list[np.ndarray] = field(default_factory=list)  # for each column, a hash of each file; 0 for none
    embedding: np.ndarray | None = None
    unreadable: dict[int, str] = field(default_factory=dict)  # by row, the path of each failed image, or ""

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Positions) -> "Values":
        """Return some of the rows."""
        failed = enumerate(np.arange(len(self))[rows].tolist()) if self.unreadable else []
        return Values(
            self.numbers[rows],
            [_some_levels(codes[rows], levels) for codes, levels in self.categories],
            None if self.sparse is None else self.sparse[rows],
            [_some_levels(codes[rows], levels) for codes, levels in self.texts],
            [keys[rows] for keys in self.images],
            None if self.embedding is None else self.embedding[rows],
            {new: self.unreadable[old] for new, old in failed if old in self.unreadable},
        )

    @classmethod
    def join(cls, parts: list["Values"]) -> "Values":
        """Put together the parts of a frame."""
        starts = np.cumsum([0, *map(len, parts)]).tolist()
        return cls(
            np.concatenate([part.numbers for part in parts]),
            [_join_levels(column) for column in zip(*(part.categories for part in parts), strict=True)],
            None,
            [_join_levels(column) for column in zip(*(part.texts for part in parts), strict=True)],
            [np.concatenate(keys) for keys in zip(*(part.images for part in parts), strict=True)],
            None if parts[0].embedding is None else np.concatenate([part.embedding for part in parts]),
            {starts[i] + row: name for i, part in enumerate(parts) for row, name in part.unreadable.items()},
        )

    def each_column(self) -> Iterator[np.ndarray]:
        """Yield each column of categories, as text, and then each of numbers."""
        yield from (levels[codes] for codes, levels in self.categories)
        yield from self.numbers.T


def _some_levels(codes: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop unused levels where there are many, so that work on a part does not grow with the whole."""
    if len(levels) <= len(codes):
        return codes, levels
    codes, used = pd.factorize(codes)
    return codes, levels[used]


def _join_levels(parts: tuple[tuple[np.ndarray, np.ndarray], ...]) -> tuple[np.ndarray, np.ndarray]:
    merged, levels = pd.factorize(np.concatenate([texts for _, texts in parts]))
    starts = np.cumsum([0, *(len(texts) for _, texts in parts)])
    return merged[np.concatenate([codes + starts[i] for i, (codes, _) in enumerate(parts)])], levels
