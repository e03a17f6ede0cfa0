"""Labels of any type, and their weights, checked."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from truelabel.data.limits import check_class_count

MISSING = -1


def encode_labels(y: Any, classes: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, and each row's position among them (-1 where the label is missing or blank).

    Parameters
    ----------
    y : array-like of shape (n_rows,)
    classes : array-like of shape (n_classes,), optional
        The classes in the order wanted. By default they are the labels that occur, sorted.

    Examples
    --------
    >>> encode_labels([30, None, 10, 30])
    (array([10, 30]), array([ 1, -1,  0,  1]))
    """
    try:
        codes, found = pd.factorize(_as_vector(y))
    except TypeError as error:
        raise ValueError(
            "Each row must have one label, such as a text or a whole number, not a list."
        ) from error
    check_class_count(len(found), "The label column")
    labels = [None if is_blank(label) else _plain(label) for label in found.tolist()]
    present = [label for label in labels if label is not None]
    if not present:
        raise ValueError("No row has a label.")
    if classes is None:
        classes = _sorted_classes(present, found.dtype)
    else:
        classes = np.asarray(
            list(classes), dtype=object if any(isinstance(c, str) for c in classes) else None
        )
    position = {label: i for i, label in enumerate(classes.tolist())}
    if len(position) < len(classes):
        raise ValueError(f"classes names a class twice: {classes.tolist()[:20]}.")
    if unknown := [label for label in present if label not in position]:
        raise ValueError(f"The labels {unknown[:5]} are not among the classes {classes.tolist()[:20]}.")
    if len(classes) < 2:
        raise ValueError(
            f"There is only one class: every label is {present[0]!r}. Check that this is the label column; "
            "finding wrong labels needs at least two classes."
        )
    check_class_count(len(classes), "classes")
    return classes, np.array([position.get(label, MISSING) for label in labels] + [MISSING])[codes]


def _plain(label: Any) -> Any:
    return str(label) if isinstance(label, np.str_) else label


def is_blank(label: Any) -> bool:
    """Tell whether a label is text with nothing in it, which counts as no label."""
    return isinstance(label, str) and not label.strip()


def has_label(y: Any) -> np.ndarray:
    """Tell which rows have a label that is neither missing nor blank."""
    codes, found = pd.factorize(np.ravel(y))
    return np.array([not is_blank(label) for label in found.tolist()] + [False])[codes]


def check_weights(sample_weight: Any, codes: np.ndarray) -> np.ndarray:
    """Return one weight a row, all 1 by default."""
    if sample_weight is None:
        return np.ones(len(codes))
    weight = np.array(np.asarray(sample_weight), dtype=np.float64)
    if weight.shape != codes.shape:
        raise ValueError(f"sample_weight has shape {weight.shape}, but there are {len(codes)} rows.")
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative.")
    if len(np.unique(codes[(weight > 0) & (codes >= 0)])) < 2:
        raise ValueError(
            "sample_weight is zero for all rows, or for all but one class. Two classes must count."
        )
    return weight


def _as_vector(y: Any) -> Any:
    if y is None:
        raise ValueError("Learning from labels requires y to be passed, but the target y is None.")
    if isinstance(y, pd.Series | pd.Index):
        return y.array if isinstance(y.dtype, pd.api.extensions.ExtensionDtype) else y.to_numpy()
    if hasattr(y, "null_count") and hasattr(y, "to_list"):  # polars would turn integers with gaps into floats
        y = y.to_list()
    # As objects, a list's None stays missing and its numbers stay numbers.
    vector = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if vector.ndim == 2 and vector.shape[1] == 1:
        column_or_1d(np.zeros((1, 1)), warn=True)  # scikit-learn's usual warning about a column vector
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(
            f"y should be a 1d array with one label a row, but it has shape {vector.shape}. "
            "For one-hot labels, pass y.argmax(axis=1)."
        )
    return vector


def _sorted_classes(labels: list, dtype: Any) -> np.ndarray:
    texts = [label for label in labels if isinstance(label, str)]
    if texts and len(texts) < len(labels):
        other = next(label for label in labels if not isinstance(label, str))
        raise ValueError(f"The labels mix text ({texts[0]!r}) with other values ({other!r}). Use one type.")
    if texts:
        return np.array(sorted(texts), dtype=dtype if getattr(dtype, "kind", "") == "U" else object)
    if any(isinstance(label, complex) for label in labels):
        raise ValueError("Complex data not supported. The labels must name classes.")
    classes = np.array(
        sorted(labels), dtype=dtype if isinstance(dtype, np.dtype) and dtype.kind != "O" else None
    )
    if classes.dtype.kind == "f" and not (np.isfinite(classes) & (classes == np.round(classes))).all():
        raise ValueError(
            f"Unknown label type: continuous. The labels are numbers such as {classes[:3].tolist()}, not "
            "classes. If they do name classes, pass them as text; if they are measurements, bin them first."
        )
    return classes
