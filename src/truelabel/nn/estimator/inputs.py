"""From what a user passes as X, a table or images, to what a network reads."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from truelabel.features.inputs import Table, as_table
from truelabel.features.media import is_text, sample_of
from truelabel.features.schema import Schema
from truelabel.features.table import Features, TableEncoder
from truelabel.features.values import Values
from truelabel.nn.training.inputs import Inputs

# A network reads every column of every batch. Without a limit, a column of many categories would make its
# time grow with the square of the rows.
MAX_SPARSE_COLUMNS = 4096
_USE_FIT = "`truelabel fit` and RobustClassifier"


@dataclass(frozen=True)
class Encoding:
    """How a table becomes a matrix. For images, every field is None."""

    columns: Schema | None = None
    encoder: TableEncoder | None = None
    sparse_columns: np.ndarray | None = None  # Those that are read, where there are too many for all.

    @classmethod
    def fit(cls, columns: Schema, values: Values, rows: np.ndarray) -> tuple["Encoding", Any, list[str]]:
        """Return the encoding that suits some `rows`, the matrix of all rows, and any notices."""
        encoder = TableEncoder.fit(values.take(rows))
        encoding, features, notices = cls(columns, encoder), encoder.transform(values), []
        width = 0 if features.sparse is None else features.sparse.shape[1]
        if not width and not features.dense.shape[1]:
            raise ValueError(
                "There is no usable column: no value occurs twice. Add columns that describe each row."
            )
        if width > MAX_SPARSE_COLUMNS:
            filled = np.bincount(features.sparse[rows].indices, minlength=width)
            commonest = np.argsort(-filled, kind="stable")[:MAX_SPARSE_COLUMNS]
            encoding = replace(encoding, sparse_columns=np.sort(commonest))
            notices.append(
                f"The network reads the commonest {MAX_SPARSE_COLUMNS:,} of {width:,} categories and sparse "
                f"columns. {_USE_FIT} read all."
            )
        return encoding, encoding._matrix(features), notices

    def __call__(self, X: Any) -> Any:
        """Return new rows in the form that the training rows had."""
        if self.columns is not None and self.encoder is not None:
            return self._matrix(self.encoder.transform(self.columns.read(as_table(X), "NeuralClassifier")))
        if not are_images(X):
            raise ValueError(
                "This model was trained on images, so X must be uint8 of shape (n, height, width, channels)."
            )
        return X

    def _matrix(self, features: Features) -> Any:
        if features.sparse is None:
            return features.dense
        wide = features.sparse if self.sparse_columns is None else features.sparse[:, self.sparse_columns]
        return sparse.hstack([sparse.csr_array(features.dense), wide], format="csr")


def are_images(X: Any) -> bool:
    """Tell images from a table, and refuse images that are not bytes."""
    if len(getattr(X, "shape", ())) < 3:
        return False
    if not Inputs(X).images:
        raise ValueError(
            f"X has the shape {tuple(X.shape)} and type {X.dtype}. Images must be uint8, from 0 to 255, of "
            "shape (n, height, width) or (n, height, width, channels); a table must have 2 dimensions."
        )
    return True


def unread_texts(table: Table) -> list[str]:
    """Return a notice for each column of running text, or refuse a table that has nothing else."""
    named = table.items() if isinstance(table, pd.DataFrame) else ()
    texts = [name for name, column in named if column.dtype.kind in "OU" and is_text(sample_of(column))]
    if len(texts) == table.shape[1]:
        raise ValueError(f"A network cannot learn from running text alone. {_USE_FIT} can.")
    return [f"A network does not read the words in {name!r}. {_USE_FIT} do." for name in texts]


def image_fingerprints(X: Any) -> np.ndarray:
    """Return a table of numbers that only copies of an image share. Streamed images are all taken to differ."""
    X = Inputs(X).X
    if not isinstance(X, np.ndarray):
        return np.arange(X.shape[0], dtype=np.float64)[:, None]
    images = (image.tobytes() for image in X)
    return np.array([(zlib.crc32(image), zlib.adler32(image)) for image in images], np.float64)
