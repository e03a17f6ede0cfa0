"""Labelled rows, checked and ready for a solver."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from truelabel.features.inputs import check_length
from truelabel.inference.encoding import encode_labels


class Batch(NamedTuple):
    """Features, class numbers and positive weights."""

    X: Any
    codes: np.ndarray
    weight: np.ndarray

    @classmethod
    def check(cls, X: Any, y: Any, sample_weight: Any, classes: Any) -> tuple["Batch", np.ndarray]:
        """Return the rows that have a label and a weight, and the classes."""
        classes, codes = encode_labels(y, classes)
        check_length("X", X.shape[0], len(codes))
        rows = cls(X, codes, np.ones(len(codes)) if sample_weight is None else _weights(sample_weight, codes))
        used = (codes >= 0) & (rows.weight > 0)
        if not used.any():
            raise ValueError("sample_weight is zero for every row that has a label.")
        return rows if used.all() else rows.take(used), classes

    @classmethod
    def join(cls, batches: list["Batch"]) -> "Batch":
        """Return several batches as one."""
        if len(batches) == 1:
            return batches[0]
        parts, codes, weights = zip(*batches, strict=True)
        if any(map(sparse.issparse, parts)):
            X = sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
        else:
            X = np.vstack(parts)
        return cls(X, np.concatenate(codes), np.concatenate(weights))

    def take(self, rows: slice | np.ndarray) -> "Batch":
        """Return some of the rows."""
        return Batch(self.X[rows], self.codes[rows], self.weight[rows])


def _weights(sample_weight: Any, codes: np.ndarray) -> np.ndarray:
    """Check the weights of a batch, in which they may all belong to one class."""
    weight = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name="sample_weight"
    )
    if weight.shape != codes.shape:
        raise ValueError(f"sample_weight has shape {weight.shape}, but there are {len(codes)} rows.")
    return weight
