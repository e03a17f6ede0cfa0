"""What tells a row from the others when the table is saved again, reordered or grown."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types
from pandas.util import hash_array
from scipy import sparse

from truelabel.data.parse.values import as_category, as_number
from truelabel.data.parts import take_rows
from truelabel.data.stored import StoredFrame
from truelabel.features.encoders.embedding import image_keys
from truelabel.features.screening.screen import holds_old_labels
from truelabel.spelling import TRUTH_DIGITS, spell_name
from truelabel.threads import parts

_TYPED = re.compile(r"[+-]?[\d.]+([eE][+-]?\d+)?$|true$|false$|\d{4}-\d\d-\d\d([T ]\d\d:|$)")


@dataclass(frozen=True)
class Identity:
    """The rows' own values and their ids, either of which may be unknown.

    Attributes
    ----------
    n_rows : int
    values : DataFrame, StoredFrame, array, sparse matrix or None
    ids : Index or None
    ids_last : bool
        Whether the ids are meant to outlast the table, so that they are handed out with each row.
    """

    n_rows: int
    values: Any = None
    ids: pd.Index | None = None
    ids_last: bool = True

    @classmethod
    def of(cls, n_rows: int, values: Any, index: pd.Index | None) -> "Identity":
        """Take as ids a named index, or else a column ``id``, or else an index that is not the row number."""
        if index is None or index.name is None:
            if "id" in getattr(values, "columns", ()):
                return cls(n_rows, values, pd.Index(values["id"]), ids_last=False)
            if index is None or index.equals(pd.RangeIndex(n_rows)):
                return cls(n_rows, values)
        return cls(
            n_rows, values, index, ids_last=index.name is not None and index.nunique(dropna=False) == n_rows
        )

    @property
    def are_images(self) -> bool:
        """Whether each row is an image file and nothing else."""
        alone = isinstance(self.values, pd.DataFrame) and self.values.shape[1] == 1
        return alone and isinstance(self.values.iloc[0, 0], Path)

    def fingerprints(self, rows: np.ndarray) -> np.ndarray:
        """Return the fingerprint of some rows as text, which no spreadsheet takes for a number."""
        if self.values is None:
            return np.full(len(rows), None)
        known = "hashes" in vars(self) or isinstance(self.values, StoredFrame)
        return as_fingerprints(self.hashes[rows] if known else row_hashes(take_rows(self.values, rows)))

    @cached_property
    def hashes(self) -> np.ndarray:
        """The number behind every row's fingerprint."""
        return self.values.hashes if isinstance(self.values, StoredFrame) else row_hashes(self.values)

    @cached_property
    def id_texts(self) -> pd.Series:
        """The ids, spelled as `spell` does, without a Python object for each where they are text or whole numbers."""
        ids = pd.Series(self.ids)
        if isinstance(ids.dtype, pd.StringDtype) or types.is_integer_dtype(ids):
            spelled = pc.utf8_trim_whitespace(pa.array(ids).cast(pa.large_string())).fill_null("")
            texts = spelled.to_pandas(types_mapper=pd.ArrowDtype)
        else:
            texts = pd.Series(spell(ids))
        if texts.nunique() < len(texts):
            raise ValueError(
                f"The id {texts[texts.duplicated()].iloc[0]!r} names more than one row of the data, so checked rows "
                "cannot be found by it. Make the ids unique, or name the checked rows by `row`."
            )
        return texts


def as_fingerprints(hashes: np.ndarray) -> np.ndarray:
    """Spell the `row_hashes` of some rows."""
    return np.array([f"f{key:016x}" for key in hashes.tolist()], dtype=object)


def spell(values: pd.Series) -> np.ndarray:
    """Return labels or ids as text, which is empty where they are missing."""
    codes, distinct = pd.factorize(values)
    return np.array([*map(spell_name, distinct.tolist()), ""], dtype=object)[codes]


def row_hashes(table: Any) -> np.ndarray:
    """Return 64 bits for each row, which depend on nothing but its values and the names of their columns.

    Stored reviews find their rows by these, so the result for a given row must never change.
    """
    if sparse.issparse(table):
        cells = _mix(_number_bits(table.data), _salts(table.shape[1])[table.indices]) * (table.data != 0)
        return np.diff(np.append(np.uint64(0), np.cumsum(cells))[table.indptr])
    if not isinstance(table, pd.DataFrame):
        return _sum_numbers(table, _salts(table.shape[1]))
    table = table.iloc[:, [not holds_old_labels(name) for name in table.columns]]
    salts = _salts(table.columns)
    plain = np.array([isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in table.dtypes], bool)
    total = _sum_numbers(table.iloc[:, plain].to_numpy(dtype=np.float64), salts[plain])
    for position in np.flatnonzero(~plain):
        total += _mix(_column_bits(table.iloc[:, position]), salts[position])
    return total


def _salts(names: Any) -> np.ndarray:
    names = range(names) if isinstance(names, int) else names
    return hash_array(np.array([str(name).strip().casefold() for name in names], object), categorize=False)


def _sum_numbers(numbers: np.ndarray, salts: np.ndarray) -> np.ndarray:
    blocks = [
        _mix(_number_bits(numbers[part]), salts).sum(axis=1)
        for part in parts(len(numbers), numbers.shape[1], 1 << 16)
    ]
    return np.concatenate([np.empty(0, np.uint64), *blocks])


def _mix(bits: np.ndarray, salts: np.ndarray) -> np.ndarray:
    """Return hash(bits XOR salt) for each cell, which a row's hash is the sum of.

    A missing value (bits 0) is hashed too. If it added nothing, a new column that is filled in one of two copies
    would leave the old fingerprint to the other alone, which would then take the answers of both.
    """
    return hash_array((bits ^ salts).ravel()).reshape(bits.shape)


def _number_bits(numbers: np.ndarray) -> np.ndarray:
    """Return the bits of numbers as float32, which every format keeps, or from 2**24 on as whole numbers."""
    numbers = numbers.astype(np.float64)
    with np.errstate(over="ignore"):
        exact = (np.abs(numbers) > 2**24) & (np.abs(numbers) < 1e15)
        kept = np.where(exact, np.rint(numbers), numbers.astype(np.float32)) + 0.0
    return np.where(np.isfinite(kept), ~kept.view(np.uint64), np.uint64(0))


def _moment_bits(moments: pd.Series) -> np.ndarray:
    counts = moments.to_numpy(dtype="datetime64[ms]", na_value=np.datetime64("NaT")).view(np.uint64)
    return np.where(moments.isna(), np.uint64(0), ~counts)


def _column_bits(column: pd.Series) -> np.ndarray:
    """Give a number or a date the same bits whether it is stored as one or written as text."""
    if types.is_datetime64_any_dtype(column):
        return _moment_bits(column)
    if types.is_timedelta64_dtype(column):
        return _number_bits(as_number(column))
    codes, levels = as_category(column.map(_hashable) if column.dtype == object else column)
    bits = np.where(levels == "", np.uint64(0), hash_array(levels, categorize=False))
    typed = {
        i: TRUTH_DIGITS.get(text, text)
        for i, text in enumerate(levels)
        if len(text) < 40 and _TYPED.match(text)
    }
    if typed:
        texts = pd.Series(typed, dtype=object)
        numbers = pd.to_numeric(texts, errors="coerce").dropna()
        moments = pd.to_datetime(
            texts.drop(numbers.index), format="ISO8601", errors="coerce", utc=True
        ).dropna()
        bits[numbers.index], bits[moments.index] = (
            _number_bits(numbers.to_numpy(np.float64)),
            _moment_bits(moments),
        )
    return bits[codes]


def _hashable(value: Any) -> Any:
    if isinstance(value, Path | bytes):  # an image is known by its content, wherever it lies
        return f"image {(image_keys([value])[0] or b'').hex()}"
    return str(value) if isinstance(value, list | dict | set | np.ndarray) else value
