"""Noise matrices: the usual ones, and the check of one that a user gives.

Everywhere, entry ``[i, j]`` is P(given label j | true class i), so each row sums to 1.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truelabel.spelling import spell_value

ROUNDING = 0.02  # How far a row of typed or printed figures may be from summing to 1.
EXACT = 1e-6  # A difference this small is floating-point error.
MIN_SINGULAR_VALUE = 1e-4  # Below this, undoing the noise magnifies sampling error over 10,000 times.

_CONVENTION = "Entry [i, j] must be P(given label j | true class i)"


def check_noise_matrix(
    matrix: ArrayLike,
    n_classes: int | None = None,
    *,
    classes: ArrayLike | None = None,
    invertible: bool = True,
) -> np.ndarray:
    """Return a noise matrix as a new float64 array, or say what is wrong with it.

    Parameters
    ----------
    matrix : array-like or DataFrame of shape (n_classes, n_classes)
        Entry ``[i, j]`` is P(given label j | true class i). Rows must sum to 1, up to rounding.
    n_classes : int, optional
        The number of classes in the labels.
    classes : array-like of shape (n_classes,), optional
        The classes in the order wanted. A labelled DataFrame is put in this order.
    invertible : bool, default=True
        Refuse noise that cannot be undone. Pass False for a matrix that only adds noise.

    Returns
    -------
    ndarray of shape (n_classes, n_classes)
        Its rows sum to 1 exactly.

    Examples
    --------
    >>> check_noise_matrix([[0.9, 0.3], [0.1, 0.7]])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: The noise matrix looks transposed: its columns sum to 1 and its rows do not. ...
    """
    names = None if classes is None else np.asarray(classes).tolist()
    transition = _square_array(matrix, n_classes if names is None else len(names))
    if hasattr(matrix, "columns"):
        transition = _in_class_order(transition, matrix, names)
    transition = _as_probabilities(transition)
    if invertible:
        _check_invertible(transition)
    return transition


def symmetric_matrix(n_classes: int, rate: float) -> np.ndarray:
    """Return the matrix in which a share `rate` of each class gets any other label, evenly.

    Examples
    --------
    >>> symmetric_matrix(3, 0.2)
    array([[0.8, 0.1, 0.1],
           [0.1, 0.8, 0.1],
           [0.1, 0.1, 0.8]])
    """
    check_rate(rate, n_classes)
    transition = np.full((n_classes, n_classes), rate / (n_classes - 1))
    np.fill_diagonal(transition, 1 - rate)
    return transition


def pair_matrix(n_classes: int, rate: float) -> np.ndarray:
    """Return the matrix in which a share `rate` of each class gets the label of the next class.

    Examples
    --------
    >>> pair_matrix(3, 0.2)
    array([[0.8, 0.2, 0. ],
           [0. , 0.8, 0.2],
           [0.2, 0. , 0.8]])
    """
    check_rate(rate, min(n_classes, 2))  # Each class has a single rival, however many there are.
    identity = np.eye(n_classes)
    return (1 - rate) * identity + rate * np.roll(identity, 1, axis=1)


def binary_matrix(positive_rate: float, negative_rate: float) -> np.ndarray:
    """Return the matrix of two classes, the negative one first.

    Parameters
    ----------
    positive_rate : float
        Share of the true positives that are labelled negative.
    negative_rate : float
        Share of the true negatives that are labelled positive.

    Examples
    --------
    >>> binary_matrix(0.3, 0.1)
    array([[0.9, 0.1],
           [0.3, 0.7]])
    """
    if not (positive_rate >= 0 and negative_rate >= 0 and positive_rate + negative_rate < 1):
        raise ValueError(
            f"The noise rates {positive_rate} and {negative_rate} are impossible: each must be a share of "
            "at least 0, and they must sum to less than 1, or the labels are no better than chance."
        )
    return np.array([[1.0 - negative_rate, negative_rate], [positive_rate, 1.0 - positive_rate]])


def matrix_error(estimate: ArrayLike, truth: ArrayLike) -> float:
    """Return the summed absolute error of a noise matrix over the number of classes, from 0 to 2.

    This is the measure of the papers. It is twice the mean total variation between rows.

    Examples
    --------
    >>> matrix_error(np.eye(2), symmetric_matrix(2, 0.25))
    0.5
    """
    truth = check_noise_matrix(truth, invertible=False)
    estimate = check_noise_matrix(estimate, len(truth), invertible=False)
    return float(np.abs(estimate - truth).sum() / len(truth))


def check_rate(rate: float, n_classes: int) -> None:
    """Refuse a noise rate at which the true class is no longer the likeliest of `n_classes` labels."""
    if n_classes < 2:
        raise ValueError(f"Label noise needs at least 2 classes, not {n_classes}.")
    limit = 1 - 1 / n_classes
    if not 0 <= rate < limit - EXACT:
        raise ValueError(
            f"A noise rate of {rate} is impossible: it must be a share from 0 to below {limit:.4g}, where "
            "the true class stops being the likeliest label. Write 20% as 0.2."
        )


def _square_array(matrix: Any, n_classes: int | None) -> np.ndarray:
    try:
        transition = np.array(matrix, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "The noise matrix must be a square table of numbers. If its first column names the true "
            "classes, make that column the index (index_col=0 in pandas.read_csv)."
        ) from error
    size = n_classes or max(2, len(np.atleast_1d(transition)))
    if transition.shape != (size, size):
        raise ValueError(
            f"The noise matrix has shape {transition.shape}, but {size} classes need ({size}, {size}): "
            "one row for each true class and one column for each given label."
        )
    return transition


def _in_class_order(transition: np.ndarray, frame: Any, classes: list | None) -> np.ndarray:
    """Order a frame's rows and columns by name. An axis that is merely numbered follows the other."""
    numbered = list(range(len(transition)))
    rows, columns = list(getattr(frame, "index", numbered)), list(frame.columns)
    if str(getattr(getattr(frame, "index", None), "name", "")).lower().startswith("given"):
        raise ValueError(
            f"The noise matrix looks transposed: its rows are called given. {_CONVENTION}: pass matrix.T."
        )
    if rows == numbered and columns == numbered:
        return transition
    if set(map(spell_value, rows)) != set(map(spell_value, columns)):
        rows, columns = (columns if rows == numbered else rows), (rows if columns == numbered else columns)
    classes = rows if classes is None else classes
    return transition[np.ix_(_positions(classes, rows, "row"), _positions(classes, columns, "column"))]


def _positions(classes: Sequence, labels: Sequence, axis: str) -> list[int]:
    # Classes such as "1" and "1.0" that both occur are told apart.
    name = spell_value if len(set(map(spell_value, labels))) == len(labels) else str
    position = {name(label): i for i, label in enumerate(labels)}
    for label in classes:
        if name(label) not in position:
            raise ValueError(
                f"The noise matrix has no {axis} for the class {label!r}; its {axis}s are "
                f"{list(position)[:20]}. Name its rows and columns as the labels are spelled."
            )
    return [position[name(label)] for label in classes]


def _as_probabilities(transition: np.ndarray) -> np.ndarray:
    if not np.isfinite(transition).all():
        raise ValueError("The noise matrix has missing or infinite entries. Write 0 where no label flips.")
    if transition.min() < -EXACT or transition.max() > 1 + EXACT:
        worst = transition.min() if transition.min() < -EXACT else transition.max()
        raise ValueError(
            f"The noise matrix holds an impossible rate, {worst:g}. {_CONVENTION}, from 0 to 1. "
            "Divide counts or percentages by the sum of their row."
        )
    sums = transition.sum(axis=1)
    row_gap, column_gap = np.abs(sums - 1).max(), np.abs(transition.sum(axis=0) - 1).max()
    if (row_gap > ROUNDING >= column_gap) or (row_gap > ROUNDING / 10 and column_gap < EXACT):
        raise ValueError(
            "The noise matrix looks transposed: its columns sum to 1 and its rows do not. "
            f"{_CONVENTION}, which is the transpose of cleanlab's. Pass matrix.T."
        )
    if row_gap > ROUNDING:
        row = int(np.abs(sums - 1).argmax())
        raise ValueError(
            f"Row {row} of the noise matrix sums to {sums[row]:.4g}. {_CONVENTION}, so each row sums to 1."
        )
    transition = transition.clip(0)
    return transition / transition.sum(axis=1, keepdims=True)


def _check_invertible(transition: np.ndarray) -> None:
    if transition.diagonal().min() > 0.5 + MIN_SINGULAR_VALUE:
        return  # A dominant diagonal proves it, which spares thousands of classes a decomposition.
    if np.linalg.svd(transition, compute_uv=False)[-1] < MIN_SINGULAR_VALUE:
        raise ValueError(
            "The noise matrix is singular: some true classes get the same mix of labels, so no method can "
            "tell them apart. Check the rates, or merge those classes."
        )
    if transition.trace() <= 1:
        raise ValueError(
            f"The noise matrix holds impossible rates: only {transition.diagonal().mean():.0%} of a class "
            "keeps its label on average, which is no better than chance. The diagonal must hold the share "
            "of right labels, with rows and columns in the same order of classes."
        )
