"""From what a user passes as X, a table or images, to what a network reads."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from truelabel.features.columns import Columns, Values
from truelabel.features.folds import Folds, assign_folds
from truelabel.features.inputs import as_table, check_length
from truelabel.features.labels import check_weights, encode_labels
from truelabel.features.table import TableEncoder
from truelabel.nn.training.feed import Rows


@dataclass
class Inputs:
    """Training data made ready. `columns` and `encoder` are None for images."""

    matrix: Any
    classes: np.ndarray
    codes: np.ndarray
    weight: np.ndarray
    folds: Folds
    columns: Columns | None
    encoder: TableEncoder | None
    notices: list[str]

    @classmethod
    def prepare(cls, X: Any, y: Any, sample_weight: Any, groups: Any, seed: int) -> "Inputs":
        """Encode the rows and labels, and deal the rows into folds."""
        source = X if are_images(X) else as_table(X)
        classes, codes = encode_labels(y)
        check_length("X", source.shape[0], len(codes))
        weight = check_weights(sample_weight, codes)
        columns, notices = (None, []) if are_images(X) else Columns.choose(source, codes)
        values = _fingerprints(Rows(X)) if columns is None else columns.read(source)
        folds = assign_folds(values, codes, weight, groups=groups, seed=seed, limit=len(codes))
        encoder = None if columns is None else TableEncoder.fit(values.take(folds.rows))
        matrix = X if encoder is None else _matrix(encoder, values)
        return cls(matrix, classes, codes, weight, folds, columns, encoder, notices)


def are_images(X: Any) -> bool:
    """Tell images from a table, and refuse images that are not bytes."""
    if len(getattr(X, "shape", ())) < 3:
        return False
    if not Rows(X).images:
        raise ValueError(
            f"X has the shape {tuple(X.shape)} and type {X.dtype}. Images must be uint8, from 0 to 255, of "
            "shape (n, height, width) or (n, height, width, channels); a table must have 2 dimensions."
        )
    return True


def encode(X: Any, columns: Columns | None, encoder: TableEncoder | None) -> Any:
    """Return new rows in the form that the training rows had."""
    if columns is not None and encoder is not None:
        return _matrix(encoder, columns.read(as_table(X), "NeuralClassifier"))
    if not are_images(X):
        raise ValueError(
            "This model was trained on images, so X must be uint8 of shape (n, height, width, channels)."
        )
    return X


def encode_test_labels(y: Any, classes: np.ndarray) -> np.ndarray:
    """Return the test labels as positions in `classes`."""
    given = pd.Series(np.asarray(y, dtype=object)).dropna()
    if unknown := sorted(map(str, set(given) - set(classes.tolist()))):
        raise ValueError(f"The test data has classes that the training data lacks: {', '.join(unknown[:5])}.")
    return encode_labels(y, classes)[1]


def _matrix(encoder: TableEncoder, values: Values) -> Any:
    features = encoder.transform(values)
    if features.sparse is None:
        if not features.dense.shape[1]:
            raise ValueError(
                "There is no usable column: no value occurs twice. Add columns that describe each row."
            )
        return features.dense
    return sparse.hstack([sparse.csr_array(features.dense), features.sparse], format="csr")


def _fingerprints(rows: Rows) -> Values:
    """Return numbers that only copies of an image share. Streamed images are all taken to differ."""
    if not isinstance(rows.X, np.ndarray):
        return Values(np.arange(len(rows), dtype=np.float64)[:, None], [])
    images = (image.tobytes() for image in rows.X)
    return Values(np.array([(zlib.crc32(image), zlib.adler32(image)) for image in images], np.float64), [])
