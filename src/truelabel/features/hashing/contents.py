"""What tells rows apart: a hash of each row's features, and of each of its texts and images."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from truelabel.data.parts import Parted
from truelabel.features.ngrams import MAX_CHARACTERS
from truelabel.features.screening.leaks import evenly
from truelabel.features.values import Values
from truelabel.threads import parts

MAX_REFERENCE_ROWS, MAX_REFERENCE_CELLS = 50_000, 20_000_000  # of the sample that estimates frequencies
# A table is coarse if at most this share of its rows are distinct, and this share of its repeated rows have two labels.
COARSE_DISTINCT, COARSE_DISPUTED = 0.25, 0.25


@dataclass(frozen=True)
class Contents:
    """The hashes of all rows.

    Attributes
    ----------
    values : Parted
        Gives the `Values` of each part.
    width : int
        The mean size of a row, as a number of columns: see `_size`.
    keys : ndarray of shape (n_rows,)
    media : list of ndarray of shape (n_rows,)
        For each column of texts or images, a hash that ignores letter case and spacing; 0 for none.
    unreadable : dict
        The name of each image that cannot be read, by its row.
    """

    values: Parted
    width: int
    keys: np.ndarray
    media: list[np.ndarray]
    unreadable: dict[int, str]

    @classmethod
    def of(cls, values: Values | Parted) -> "Contents":
        """Hash every row."""
        parted = values if isinstance(values, Parted) else Parted.of(values, len(values))
        hashes, size = [], 0
        unreadable: dict[int, str] = {}
        for rows, (found, failed, part_size) in parted.then(_hash).results():
            size += part_size
            hashes.append(found)
            unreadable |= {rows.start + row: name for row, name in failed.items()}
        keys, *media = map(np.concatenate, zip(*hashes, strict=True))
        return cls(parted, round(size / len(keys)), keys, media, unreadable)

    def observations(self, y: np.ndarray) -> np.ndarray:
        """Return keys that only copies of one observation share.

        Rows that are equal only because the columns are few and coarse are separate observations, and get keys of
        their own: held out together, they would leave a model no example of their kind. In a coarse table that is
        every repeated row, and in any other those that chance alone is likely to repeat.
        """
        if self.media or not len(repeats := _repeats(self.keys)):  # chance repeats no text or image
            return self.keys
        content, distinct = pd.factorize(self.keys[repeats])
        n_labels = int(y.max()) + 1
        pairs = pd.unique((content * n_labels + y[repeats])[y[repeats] >= 0])
        disputed = np.count_nonzero(np.bincount(pairs // n_labels) > 1)
        n_distinct = len(y) - len(repeats) + len(distinct)
        if n_distinct > COARSE_DISTINCT * len(y) or disputed < COARSE_DISPUTED * len(distinct):
            natural = self._likely_by_chance(repeats)
            repeats, content = repeats[natural], content[natural]
        keys = self.keys.copy()
        keys[repeats] += pd.util.hash_array(pd.Series(content).groupby(content).cumcount().to_numpy())
        return keys

    def _likely_by_chance(self, rows: np.ndarray) -> np.ndarray:
        n_rows = len(self.keys)
        size = min(n_rows, MAX_REFERENCE_ROWS, MAX_REFERENCE_CELLS // max(self.width, 1))
        reference = self.values.at(evenly(np.arange(n_rows), size), Values.join)
        found = self.values.then(partial(_expected_once, reference, n_rows)).results(only=rows)
        return np.concatenate([likely for _, likely in found])


def _repeats(keys: np.ndarray) -> np.ndarray:
    """Return the rows whose key another row has too."""
    ordered = np.sort(keys)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.flatnonzero(pd.Series(keys, copy=False).isin(repeated)) if len(repeated) else repeated


def _expected_once(reference: Values, n_rows: int, values: Values) -> np.ndarray:
    """Tell for which rows n_rows * prod_j P(column j has this value) >= 1, by the frequencies in `reference`."""
    rows, expected = np.arange(len(values)), np.full(len(values), float(n_rows))
    if values.sparse is not None:  # the dense columns are only a part of such a row
        expected[np.diff(values.sparse.indptr) > 2] = 0
    for seen, own in zip(reference.each_column(), values.each_column(), strict=True):
        codes = pd.factorize(np.concatenate([own[rows], seen]), use_na_sentinel=False)[0]
        expected *= np.bincount(codes[len(rows) :], minlength=len(codes))[codes[: len(rows)]] / len(seen)
        rows, expected = rows[expected >= 1], expected[expected >= 1]
        if not len(rows):
            break
    return np.isin(np.arange(len(values)), rows[expected >= 1])


def _hash(values: Values) -> tuple[list[np.ndarray], dict[int, str], int]:
    n_rows, n_numbers = values.numbers.shape
    width, media = n_numbers + len(values.categories), [*map(_text_keys, values.texts), *values.images]
    odd = pd.util.hash_array(np.arange(1, width + 2)) | np.uint64(1)
    keys = np.zeros(n_rows, dtype=np.uint64)
    for part in parts(n_rows, n_numbers, 1 << 17):
        keys[part] = _bits(values.numbers[part]) @ odd[:n_numbers]
    for (codes, texts), factor in zip(values.categories, odd[n_numbers:], strict=False):
        keys += (pd.util.hash_array(texts, categorize=False) * factor)[codes]
    for content in media:
        keys = pd.util.hash_array(keys) + content
    if values.sparse is not None:
        matrix = values.sparse
        cells = _bits(matrix.data) * (pd.util.hash_array(matrix.indices.astype(np.int64) + 1) | np.uint64(1))
        keys += np.diff(np.append(np.uint64(0), np.cumsum(cells))[matrix.indptr]) * odd[-1]
    return [keys, *media], values.unreadable, _size(values)


def _size(values: Values) -> int:
    """Count a number, a category and a character of text as one, and a stored value of a sparse row as two."""
    size = values.numbers.size + len(values) * len(values.categories)
    for codes, texts in values.texts:
        size += int(np.minimum(np.fromiter(map(len, texts), np.intp), MAX_CHARACTERS)[codes].sum())
    return size + (0 if values.sparse is None else 2 * values.sparse.nnz)


def _text_keys(column: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    codes, texts = column
    plain = np.array(["".join(text.lower().split()).encode(errors="replace") for text in texts], dtype=object)
    return np.where(texts == "", np.uint64(0), pd.util.hash_array(plain, categorize=False))[codes]


def _bits(numbers: np.ndarray) -> np.ndarray:
    """Return the bits of each number, the same for all zeros and for all kinds of NaN."""
    numbers = np.add(numbers, 0.0, dtype=np.float64)
    numbers[np.isnan(numbers)] = np.nan
    bits = numbers.view(np.uint64)
    bits ^= bits >> np.uint64(32)
    return bits
