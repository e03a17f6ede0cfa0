"""Values to the matrices that the views learn from."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from scipy import sparse

from truelabel.data.parse.quantities import TRUTHS
from truelabel.data.read.header import name_key
from truelabel.features.ngrams import Vocabulary, ngram_matrix
from truelabel.features.values import Values
from truelabel.threads import parts

MAX_SCALED_ROWS = 10_000  # that the centre and spread of each number are taken from
LINEAR_RANGE = 3.0  # typical deviations within which a number is kept linear; beyond, it is compressed
MAX_DEVIATIONS = 50.0
MAX_DENSE_LEVELS = 32  # of one column
MAX_DENSE_TOTAL = 512
MAX_DENSE_CELLS = 70_000_000  # training rows x one-hot levels
MAX_TREE_LEVELS = 250
BLOCK_CELLS = 1 << 17  # numbers that are worked on at once, which keeps them in the processor's cache


@dataclass(frozen=True)
class Features:
    """Some rows, in the form that each kind of view takes."""

    dense: np.ndarray  # standardised numbers, marks for missing ones, and the common categories one-hot
    columns: np.ndarray  # numbers with their gaps, then `n_categories` columns of category codes
    n_categories: int
    sparse: Any  # what is too wide to be dense, or None
    ngrams: Any = None  # of all text columns: CSR with rows of unit length, or None
    embedding: np.ndarray | None = None  # each encoder's output for each column, of unit length, side by side

    def take(self, rows: np.ndarray | slice) -> "Features":
        """Return some of the rows."""
        optional = (
            None if block is None else block[rows] for block in (self.sparse, self.ngrams, self.embedding)
        )
        return Features(self.dense[rows], self.columns[rows], self.n_categories, *optional)


@dataclass(frozen=True)
class TableEncoder:
    """The scale of each number, the levels of each category and the n-grams of each text column."""

    centre: np.ndarray
    spread: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    has_gaps: np.ndarray
    levels: list[list[str]]  # for each column, those seen twice or more, the commonest first
    n_dense: list[int]  # how many of them are one-hot in the dense matrix
    vocabularies: list[Vocabulary]

    @classmethod
    def fit(cls, values: Values) -> "TableEncoder":
        """Learn the scales and levels of some rows."""
        numbers = values.numbers
        centre, spread = centre_and_spread(numbers[:: len(numbers) // MAX_SCALED_ROWS + 1])
        mean, deviation, has_gaps = _moments(numbers, centre, spread)
        counted = [_repeated_levels(*column) for column in values.categories]
        n_dense = _dense_levels([counts for _, counts in counted], len(values))
        vocabularies = [Vocabulary.fit(*column) for column in values.texts]
        levels = [levels for levels, _ in counted]
        return cls(centre, spread, mean, deviation, has_gaps, levels, n_dense, vocabularies)

    @cached_property
    def _indexes(self) -> list["_LevelIndex"]:
        return list(map(_LevelIndex, self.levels))

    def transform(self, values: Values) -> Features:
        """Encode some rows. A category not seen in training counts as a rare one."""
        n_rows, n_numbers = values.numbers.shape
        codes = np.empty((len(self.levels), n_rows), dtype=np.int32)
        for found, index, (own, texts) in zip(codes, self._indexes, values.categories, strict=True):
            found[:] = index.positions(texts)[own]
        dense = np.zeros((n_rows, n_numbers + self.has_gaps.sum() + sum(self.n_dense)), dtype=np.float32)
        columns = np.empty((n_rows, n_numbers + len(codes)), dtype=np.float32)
        for part in parts(n_rows, columns.shape[1], BLOCK_CELLS):
            relative = _relative(values.numbers[part], self.centre, self.spread)
            columns[part, :n_numbers] = relative
            columns[part, n_numbers:] = np.minimum(codes[:, part].T, MAX_TREE_LEVELS)
            self._fill_dense(dense[part], relative, codes[:, part].T)
        ngrams = ngram_matrix(self.vocabularies, values.texts)
        return Features(
            dense, columns, len(codes), self._wide(values.sparse, codes), ngrams, values.embedding
        )

    def are_unseen(self, category: int, texts: np.ndarray) -> np.ndarray:
        """Tell which texts are no spelling of any level of one column of categories."""
        return self._indexes[category].positions(texts) == len(self.levels[category])

    def distances(self, number: int, values: np.ndarray) -> np.ndarray:
        """Return how far out some values of one column of numbers lie, in spreads or in deviations if fewer."""
        relative = _relative(values, self.centre[number], self.spread[number])
        standard = (_compress(relative.copy()) - self.mean[number]) / self.deviation[number]
        return np.minimum(np.abs(relative), np.abs(standard))

    def _fill_dense(self, dense: np.ndarray, relative: np.ndarray, codes: np.ndarray) -> None:
        """Write the standardised numbers, the marks of their gaps, and the common categories into zeros."""
        n_numbers, first_level = relative.shape[1], dense.shape[1] - sum(self.n_dense)
        gaps = np.isnan(relative)
        standard = _compress(np.where(gaps, np.float32(0), relative))
        standard -= self.mean.astype(np.float32)
        standard /= self.deviation.astype(np.float32)
        standard.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=dense[:, :n_numbers])
        dense[:, n_numbers:first_level] = gaps[:, self.has_gaps]
        if self.n_dense:
            starts = np.cumsum([first_level, *self.n_dense[:-1]])
            cells = codes + starts + dense.shape[1] * np.arange(len(dense))[:, None]
            dense.ravel()[cells[codes < self.n_dense]] = 1

    def _wide(self, given: Any, codes: np.ndarray) -> Any:
        """Return a `given` sparse matrix, and one-hot the columns that have more levels than are dense."""
        blocks = [] if given is None else [_finite(given)]
        if crowded := [i for i, levels in enumerate(self.levels) if len(levels) > self.n_dense[i]]:
            starts = np.cumsum([0, *(len(self.levels[i]) + 1 for i in crowded)], dtype=np.int32)
            places = (codes[crowded].T + starts[:-1]).ravel()
            ends = np.arange(0, len(places) + 1, len(crowded), dtype=np.int32)
            ones = np.ones(len(places), dtype=np.float32)
            blocks.append(sparse.csr_array((ones, places, ends), (codes.shape[1], starts[-1])))
        return sparse.hstack(blocks, format="csr") if len(blocks) > 1 else next(iter(blocks), None)


class _LevelIndex:
    """Finds texts among a column's levels. One that is not there gets the position after the last."""

    def __init__(self, levels: list[str]) -> None:
        self.exact = {level: position for position, level in enumerate(levels)}

    @cached_property
    def loose(self) -> dict[str, int]:
        """The levels by their `_level_key`, where only one has it, and a yes and a no by their other words."""
        keys = list(map(_level_key, self.exact))
        uses = Counter(keys)
        loose = {key: position for position, key in enumerate(keys) if uses[key] == 1}
        # Among other levels, a NO without a YES may be Norway.
        filled = uses.keys() - {""}
        pairs = [pair for pair in TRUTHS if filled.issuperset(pair) or filled.issubset(pair)]
        if len(pairs) == 1:
            for own, words in zip(pairs[0], zip(*TRUTHS, strict=True), strict=True):
                loose |= {word: loose[own] for word in words if own in loose and word not in uses}
        return loose

    def positions(self, texts: np.ndarray) -> np.ndarray:
        found = np.fromiter(map(self.exact.get, texts, repeat(-1)), np.int32, len(texts))
        if len(unknown := (found < 0).nonzero()[0]):
            found[unknown] = [self.loose.get(_level_key(text), len(self.exact)) for text in texts[unknown]]
        return found


def _level_key(text: str) -> str:
    """Return what is left of a text without its letter case, its spacing and the leading zeros of digits."""
    key = name_key(text)
    return (key.lstrip("0") or "0") if key.isdigit() else key


def _repeated_levels(codes: np.ndarray, texts: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the texts that occur twice or more, by falling count and then by spelling, and their counts."""
    counts = np.bincount(codes, minlength=len(texts))
    spelled = texts.tolist()
    order = np.array(sorted(np.flatnonzero(counts > 1).tolist(), key=spelled.__getitem__), dtype=np.intp)
    order = order[np.argsort(-counts[order], kind="stable")]
    return texts[order].tolist(), counts[order]


def _dense_levels(counts: list[np.ndarray], n_rows: int) -> list[int]:
    """Share the one-hot columns out to the commonest levels of all categories, whose `counts` are falling."""
    counts = [column[:MAX_DENSE_LEVELS] for column in counts]
    pooled = np.sort(np.concatenate([[0], *counts]))[::-1]
    too_rare = pooled[min(MAX_DENSE_TOTAL, MAX_DENSE_CELLS // n_rows, len(pooled) - 1)]
    return [int((column > too_rare).sum()) for column in counts]


def _moments(numbers: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each compressed column's mean and deviation, infinite if it is constant, and whether it has gaps."""
    sums, squares, has_gaps = np.zeros(len(centre)), np.zeros(len(centre)), np.zeros(len(centre), dtype=bool)
    for part in parts(len(numbers), len(centre), BLOCK_CELLS):
        compressed = _compress(_relative(numbers[part], centre, spread)).astype(np.float64)
        gaps = np.isnan(compressed)
        compressed[gaps] = 0
        has_gaps |= gaps.any(axis=0)
        sums += compressed.sum(axis=0)
        squares += np.einsum("ij,ij->j", compressed, compressed)
    mean = sums / len(numbers)
    variance = squares / len(numbers) - mean**2  # precise, since the columns are centred already
    return mean, np.sqrt(np.where(variance > 1e-12 * mean**2, variance, np.inf)), has_gaps


def centre_and_spread(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and the median distance from it of the values that differ from it."""

    def median(columns: np.ndarray, otherwise: float) -> np.ndarray:
        columns.sort(axis=1)
        middle = columns[np.arange(len(columns)), np.isfinite(columns).sum(axis=1) // 2]
        return np.where(np.isfinite(middle), middle, otherwise)

    centre, spread = np.empty(numbers.shape[1]), np.empty(numbers.shape[1])
    for part in parts(len(centre), len(numbers), BLOCK_CELLS):
        columns = np.array(numbers.T[part], dtype=np.float64, order="C")
        columns[~np.isfinite(columns)] = np.inf  # sorts last, and faster than NaN
        centre[part] = median(columns, 0.0)
        distance = np.abs(columns - centre[part, None])
        distance[distance == 0] = np.inf
        spread[part] = LINEAR_RANGE * median(distance, 1.0)
    return centre, spread


def _relative(numbers: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Centre before going to single precision, which would blur large numbers that are close together."""
    with np.errstate(over="ignore"):
        relative = numbers - centre
        relative /= spread
    return relative.clip(-1e15, 1e15, out=relative).astype(np.float32, order="C")


def _compress(relative: np.ndarray) -> np.ndarray:
    """Return the inverse hyperbolic sine, by a route that is several times faster than NumPy's."""
    size = np.square(relative)
    size += 1
    np.sqrt(size, out=size)
    size += np.abs(relative)
    return np.copysign(np.log(size, out=size), relative, out=size)


def _finite(matrix: Any) -> Any:
    data = np.nan_to_num(matrix.data, posinf=0, neginf=0)
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
