"""What users pass as X, as one of three things: a pandas frame, an array of numbers or a sparse matrix."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array

from truelabel.data.limits import check_column_count

Table = Any  # pd.DataFrame, np.ndarray or sparse.csr_array


def as_table(X: Any) -> Table:
    """Return X as a table, without copying where it is one already. Texts or paths become one nameless column."""
    if hasattr(X, "to_pandas"):  # polars or Arrow
        X = X.to_pandas()
    if isinstance(X, str | PathLike):
        raise ValueError(f"X must have a row for each label, so pass a list: [{str(X)[:40]!r}, ...].")
    if _is_one_column(X):
        X = X.to_frame(0) if isinstance(X, pd.Series) else pd.DataFrame({0: pd.Series(X, dtype=object)})
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X has {X.shape[0]} rows and {X.shape[1]} columns; it needs some of each.")
        check_column_count(X.shape[1], "X")
        if len({isinstance(name, str) for name in X.columns}) == 2:  # as after a pivot: all are names
            X = X.set_axis([str(name) for name in X.columns], axis=1)
        if not X.columns.is_unique:
            raise ValueError(f"Two columns are named {X.columns[X.columns.duplicated()][0]!r}. Rename one.")
        return X
    if sparse.issparse(X):
        check_column_count(X.shape[-1], "X", matrix=True)
        return sparse.csr_array(
            check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)
        )
    array = np.asarray(X)
    if array.dtype.kind in "OUSMm" and array.ndim == 2:
        return as_table(pd.DataFrame(X if isinstance(X, list) else array))
    if array.dtype.kind in "OUS":
        raise ValueError(
            f"X must have a row for each label and a column for each feature, but it has shape {array.shape}. "
            "Reshape your data, or pass a DataFrame."
        )
    return check_array(array, dtype=[np.float64, np.float32], ensure_all_finite=False)


def _is_one_column(X: Any) -> bool:
    """Tell whether X is a plain sequence of texts or of images' paths."""
    if not (isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and X.dtype.kind in "OUT")):
        return False
    present = (value for value in X if not (pd.api.types.is_scalar(value) and pd.isna(value)))
    # If every value is missing, a first None marks a column of texts.
    blank = "" if any(value is None for value in X[:1]) else None
    return isinstance(next(present, blank), str | bytes | PathLike)


def as_any_table(X: Any) -> Table:
    """Return as a table whatever an estimator of the user's may take, such as texts or images.

    This table only shows which rows are alike. The estimator gets X itself.
    """
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not (isinstance(X, pd.DataFrame | pd.Series) or sparse.issparse(X)):
        texts = isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], str | dict)
        X = np.array(X, dtype=object) if texts else np.asarray(X)
        X = pd.Series(X) if X.ndim == 1 else X.reshape(len(X), -1) if X.ndim > 2 else X
    table = as_table(X.to_frame() if isinstance(X, pd.Series) else X)
    if not isinstance(table, pd.DataFrame):
        return table
    return table.astype({name: str for name, column in table.items() if column.dtype == object})


def column_names(table: Table) -> list[str] | None:
    """Return a frame's column names. As in scikit-learn, columns that are only numbered go by position."""
    names = list(table.columns) if isinstance(table, pd.DataFrame) else None
    return names if names and all(isinstance(name, str) for name in names) else None


def check_length(name: str, length: int, n_labels: int) -> None:
    """Refuse an argument that has not one row for each label."""
    if length != n_labels:
        raise ValueError(f"{name} has {length:,} rows but y has {n_labels:,} labels: inconsistent lengths.")


def row_index(*candidates: Any) -> pd.Index | None:
    """Return the index of the first pandas object among `candidates`."""
    return next((item.index for item in candidates if isinstance(item, pd.DataFrame | pd.Series)), None)
