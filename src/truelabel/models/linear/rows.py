"""Labelled rows, checked and ready for a solver."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import _check_sample_weight

from truelabel.features.inputs import check_length
from truelabel.features.labels import encode_labels


class Rows(NamedTuple):
    """Features, class numbers and positive weights."""

    X: Any
    codes: np.ndarray
    weight: np.ndarray

    @classmethod
    def check(cls, X: Any, y: Any, sample_weight: Any, classes: Any) -> tuple["Rows", np.ndarray]:
        """Return the rows that have a label and a weight, and the classes."""
        classes, codes = encode_labels(y, classes)
        check_length("X", X.shape[0], len(codes))
        rows = cls(
            X, codes, _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        )
        used = (codes >= 0) & (rows.weight > 0)
        if not used.any():
            raise ValueError("sample_weight is zero for every row that has a label.")
        return rows if used.all() else rows.take(used), classes

    @classmethod
    def join(cls, batches: list["Rows"]) -> "Rows":
        """Return several batches as one."""
        if len(batches) == 1:
            return batches[0]
        parts, codes, weights = zip(*batches, strict=True)
        if any(map(sparse.issparse, parts)):
            X = sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
        else:
            X = np.vstack(parts)
        return cls(X, np.concatenate(codes), np.concatenate(weights))

    def take(self, rows: slice | np.ndarray) -> "Rows":
        """Return some of the rows."""
        return Rows(self.X[rows], self.codes[rows], self.weight[rows])
