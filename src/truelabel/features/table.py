"""Values to the matrices that the views learn from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from truelabel.features.columns import Values
from truelabel.features.ngrams import Vocabulary, ngram_matrix

MAX_SCALED_ROWS = 10_000  # that the centre and spread of each number are taken from
LINEAR_RANGE = 3.0  # typical deviations within which a number is kept linear; beyond, it is compressed
MAX_DEVIATIONS = 50.0
MAX_DENSE_LEVELS = 32  # of one column
MAX_DENSE_TOTAL = 512
MAX_TREE_LEVELS = 250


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
        centre, spread = _centre_and_spread(numbers[:: len(numbers) // MAX_SCALED_ROWS + 1])
        compressed = _compress(_relative(numbers, centre, spread))
        has_gaps = np.isnan(compressed).any(axis=0)
        compressed[np.isnan(compressed)] = 0
        mean, deviation = compressed.mean(axis=0, dtype=np.float64), compressed.std(axis=0, dtype=np.float64)

        levels, counts = [], []
        for codes, texts in values.categories:
            count = np.bincount(codes, minlength=len(texts))
            order = sorted(np.flatnonzero(count > 1), key=lambda i: (-count[i], texts[i]))
            levels.append(texts[order].tolist())
            counts.append(count[order][:MAX_DENSE_LEVELS])
        pooled = np.sort(np.concatenate([[0], *counts]))[::-1]
        too_rare = pooled[min(MAX_DENSE_TOTAL, len(pooled) - 1)]
        n_dense = [int((count > too_rare).sum()) for count in counts]
        deviation = np.where(deviation > 0, deviation, np.inf)
        return cls(
            centre,
            spread,
            mean,
            deviation,
            has_gaps,
            levels,
            n_dense,
            [Vocabulary.fit(*text) for text in values.texts],
        )

    @cached_property
    def _positions(self) -> list[dict[str, int]]:
        return [{level: i for i, level in enumerate(levels)} for levels in self.levels]

    def transform(self, values: Values) -> Features:
        """Encode some rows. A category not seen in training counts as a rare one."""
        n_rows, n_numbers = values.numbers.shape
        relative = _relative(values.numbers, self.centre, self.spread)
        gaps = np.isnan(relative)
        filled = n_numbers + int(self.has_gaps.sum())
        dense = np.zeros((n_rows, filled + sum(self.n_dense)), dtype=np.float32)
        standard = _compress(np.where(gaps, np.float32(0), relative))
        standard -= self.mean.astype(np.float32)
        standard /= self.deviation.astype(np.float32)
        np.clip(standard, -MAX_DEVIATIONS, MAX_DEVIATIONS, out=dense[:, :n_numbers])
        dense[:, n_numbers:filled] = gaps[:, self.has_gaps]

        tree_codes, wide = [], [] if values.sparse is None else [_finite(values.sparse)]
        for (codes, texts), position, n_dense in zip(
            values.categories, self._positions, self.n_dense, strict=True
        ):
            if len(texts) > n_rows:
                used, codes = np.unique(codes, return_inverse=True)
                texts = texts[used]
            codes = np.array([position.get(text, len(position)) for text in texts], dtype=np.intp)[codes]
            common = np.flatnonzero(codes < n_dense)
            dense[common, filled + codes[common]] = 1
            filled += n_dense
            tree_codes.append(np.minimum(codes, MAX_TREE_LEVELS))
            if len(position) > n_dense:
                ones = np.ones(n_rows, dtype=np.float32)
                wide.append(
                    sparse.csr_array((ones, codes, np.arange(n_rows + 1)), (n_rows, len(position) + 1))
                )
        columns = (
            np.concatenate([relative, np.array(tree_codes).T], 1, dtype="f4") if tree_codes else relative
        )
        joined = sparse.hstack(wide, format="csr") if wide else None
        ngrams = ngram_matrix(self.vocabularies, values.texts)
        return Features(dense, columns, len(tree_codes), joined, ngrams, values.embedding)


def _centre_and_spread(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and the median distance from it of the values that differ from it."""

    def median(columns: np.ndarray, otherwise: float) -> np.ndarray:
        columns.sort(axis=1)
        middle = columns[np.arange(len(columns)), np.isfinite(columns).sum(axis=1) // 2]
        return np.where(np.isfinite(middle), middle, otherwise)

    columns = np.array(numbers.T, dtype=np.float64, order="C")
    columns[~np.isfinite(columns)] = np.inf  # sorts last, and faster than NaN
    centre = median(columns, 0.0)
    distance = np.abs(columns - centre[:, None])
    distance[distance == 0] = np.inf
    return centre, LINEAR_RANGE * median(distance, 1.0)


def _relative(numbers: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Centre before going to single precision, which would blur large numbers that are close together."""
    with np.errstate(over="ignore"):
        relative = numbers - centre
        relative /= spread
    return np.clip(relative, -1e15, 1e15, out=relative).astype(np.float32, order="C")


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
