"""Operations that pick, join and linearly combine matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse


def field(values: Any, *, name: str) -> Any:
    """Return one field of the rows' `Values`, such as their numbers or their texts."""
    return vars(values)[name]


def together(*values: Any) -> tuple[Any, ...]:
    """Return several values, so that they are worked out in one evaluation."""
    return values


def take(X: Any, *, columns: np.ndarray) -> Any:
    """Return some columns."""
    return X[:, columns] if sparse.issparse(X) else X.take(columns, axis=1)


def concat(*blocks: Any) -> Any:
    """Return matrices side by side, in single precision. The result is sparse if any of them is."""
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack(list(map(sparse.csr_array, blocks)), format="csr", dtype=np.float32)
    return np.hstack(blocks, dtype=np.float32)


def affine(X: Any, *, weights: Any, bias: np.ndarray | None = None) -> np.ndarray:
    """Return ``X @ weights + bias``, dense. X may be sparse, and so may the weights."""
    product = X @ weights
    product = product.toarray() if sparse.issparse(product) else product
    if bias is not None:
        product += bias
    return product


def weighted_sum(*terms: np.ndarray, weights: Sequence[float], bias: np.ndarray | None = None) -> np.ndarray:
    """Return ``sum_t weights[t] * terms[t] + bias``, in the precision of the first term."""
    total = float(weights[0]) * terms[0]
    for term, weight in zip(terms[1:], weights[1:], strict=True):
        total += float(weight) * term
    if bias is not None:
        total += bias.astype(total.dtype)
    return total
