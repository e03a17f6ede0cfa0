"""Add noise of a known kind to clean labels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from truelabel.noise.matrix import check_noise_matrix, check_rate, symmetric_matrix
from truelabel.threads import parts

RATE_SPREAD = 0.1  # Standard deviation of the flip rates of single rows (Xia et al., 2020).

Seed = int | np.random.Generator | None


def add_noise(
    y: ArrayLike, matrix: ArrayLike, *, classes: ArrayLike | None = None, random_state: Seed = None
) -> np.ndarray:
    """Return labels drawn, each on its own, from the matrix row of its true class.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        True classes, of any type.
    matrix : array-like or DataFrame of shape (n_classes, n_classes)
        Entry ``[i, j]`` is P(given label j | true class i). See `symmetric_matrix`, `pair_matrix` and
        `binary_matrix`.
    classes : array-like of shape (n_classes,), optional
        The classes in the order of the matrix. By default the sorted values of `y`.
    random_state : int or numpy.random.Generator, optional

    Examples
    --------
    >>> add_noise(["cat", "dog", "dog"], [[1, 0], [1, 0]]).tolist()
    ['cat', 'cat', 'cat']
    """
    classes, codes = _encode(y, classes)
    transition = check_noise_matrix(matrix, classes=classes, invertible=False)
    return classes[_flip(codes, transition, np.random.default_rng(random_state))]


def add_instance_noise(
    X: Any, y: ArrayLike, rate: float, *, classes: ArrayLike | None = None, random_state: Seed = None
) -> np.ndarray:
    """Return labels whose mistakes depend on the features (Xia et al., 2020).

    Each row has its own flip rate, normal around `rate` with deviation 0.1 and cut to [0, 1]. A random
    linear map of its standardised features chooses the wrong label. With two classes there is no choice,
    so the features play no part.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, ...)
        Numeric features. Images are flattened.
    y : array-like of shape (n_samples,)
        True classes, of any type.
    rate : float
        Centre of the flip rates. The cut makes the mean higher when this is below about 0.2.
    classes : array-like of shape (n_classes,), optional
        Every class, where `y` may lack some.
    random_state : int or numpy.random.Generator, optional

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(3000, 5)), np.arange(3000) % 3
    >>> round(float(np.mean(add_instance_noise(X, y, 0.3, random_state=0) != y)), 1)
    0.3
    """
    classes, codes = _encode(y, classes)
    check_rate(rate, len(classes))
    rng = np.random.default_rng(random_state)
    return classes[_flip_by_features(_as_features(X, len(codes)), codes, len(classes), rate, rng)]


def add_outlier_noise(
    X: Any,
    y: ArrayLike,
    rate: float,
    outlier_share: float,
    *,
    outlier_rate: float | None = None,
    classes: ArrayLike | None = None,
    random_state: Seed = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return labels with symmetric noise, but for outliers with instance noise (Wolnick et al., 2023).

    Parameters
    ----------
    X, y, classes, random_state
        As in `add_instance_noise`.
    rate : float
        Rate of the symmetric noise (the paper's tau).
    outlier_share : float
        Share of the rows that are outliers (the paper's eta).
    outlier_rate : float, optional
        Centre of the outliers' flip rates. By default `rate`, as in the paper; its code uses ``rate + 0.4``.

    Returns
    -------
    labels : ndarray of shape (n_samples,)
    is_outlier : ndarray of shape (n_samples,), dtype bool

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(3000, 5)), np.arange(3000) % 3
    >>> labels, is_outlier = add_outlier_noise(X, y, 0.3, 0.1, random_state=0)
    >>> int(is_outlier.sum())
    300
    """
    classes, codes = _encode(y, classes)
    transition = symmetric_matrix(len(classes), rate)
    outlier_rate = rate if outlier_rate is None else outlier_rate
    for name, share in {"outlier_share": outlier_share, "outlier_rate": outlier_rate}.items():
        if not 0 <= share <= 1:
            raise ValueError(f"{name}={share} is impossible: it must be from 0 to 1. Write 20% as 0.2.")
    rng = np.random.default_rng(random_state)
    # Every row gets both draws, so that under one seed a larger share only adds outliers.
    regular = _flip(codes, transition, rng)
    outlying = _flip_by_features(_as_features(X, len(codes)), codes, len(classes), outlier_rate, rng)
    is_outlier = rng.permutation(len(codes)) < round(outlier_share * len(codes))
    return classes[np.where(is_outlier, outlying, regular)], is_outlier


def _instance_probabilities(logits: np.ndarray, true_class: int, rates: np.ndarray) -> np.ndarray:
    """Return the label probabilities of rows of one class: `rates` shared out by a softmax of the others."""
    others = np.where(np.arange(logits.shape[1]) == true_class, -np.inf, logits)
    probabilities = special.softmax(others, axis=1) * rates[:, None]
    probabilities[:, true_class] = 1 - rates
    return probabilities


def _encode(y: ArrayLike, classes: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    y = np.asarray(y)
    if y.ndim != 1 or not len(y):
        raise ValueError(f"y must hold one label for each row, but has shape {y.shape}.")
    labels = y.tolist() if y.dtype.kind in "OU" else None  # Text is hashed, which is faster than sorting.
    try:
        present = np.unique(y if labels is None else np.array(list(set(labels)), dtype=y.dtype))
        if (present != present).any():
            raise TypeError("NaN is no label")
    except TypeError as error:
        raise ValueError("y has missing labels, or mixes text and numbers. Leave those rows out.") from error
    classes = present if classes is None else np.asarray(classes)
    position = {label: i for i, label in enumerate(classes.tolist())}
    if unknown := [label for label in present.tolist() if label not in position]:
        raise ValueError(f"y holds labels that are not in classes: {unknown[:10]}.")
    if labels is not None:
        return classes, np.array([position[label] for label in labels])
    return classes, np.array([position[label] for label in present.tolist()])[present.searchsorted(y)]


def _as_features(X: Any, n_rows: int) -> Any:
    X = sparse.csr_array(X) if sparse.issparse(X) else np.atleast_1d(X)
    if X.shape[0] != n_rows:
        raise ValueError(f"X has {X.shape[0]} rows but y has {n_rows} labels.")
    return X if X.ndim == 2 else X.reshape(n_rows, -1)


def _rows_by_class(codes: np.ndarray, n_classes: int) -> list[np.ndarray]:
    order = codes.astype(np.min_scalar_type(n_classes)).argsort(kind="stable")  # Small types sort by radix.
    return np.split(order, np.bincount(codes, minlength=n_classes).cumsum()[:-1])


def _flip(codes: np.ndarray, transition: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    noisy = np.empty_like(codes)
    for members, row in zip(_rows_by_class(codes, len(transition)), transition, strict=True):
        noisy[members] = rng.choice(len(row), size=len(members), p=row)
    return noisy


def _flip_by_features(
    X: Any, codes: np.ndarray, n_classes: int, rate: float, rng: np.random.Generator
) -> np.ndarray:
    mean, scale = _mean_and_scale(X)
    # Each rate is normal, truncated to [0, 1]: drawn by the inverse of the distribution function.
    low, high = special.ndtr((np.array([0, 1]) - rate) / RATE_SPREAD)
    rates = (rate + RATE_SPREAD * special.ndtri(rng.uniform(low, high, len(codes)))).clip(0, 1)
    noisy = np.empty_like(codes)
    for true_class, members in enumerate(_rows_by_class(codes, n_classes)):
        projection = rng.normal(size=(X.shape[1], n_classes)) / scale[:, None]
        offset = mean @ projection
        for part in parts(len(members), n_classes + X.size // len(codes)):
            rows = members[part]
            logits = X[rows].astype(np.float64) @ projection - offset
            cumulative = _instance_probabilities(logits, true_class, rates[rows]).cumsum(axis=1)
            noisy[rows] = (rng.random((len(rows), 1)) >= cumulative[:, :-1]).sum(axis=1)
    return noisy


def _mean_and_scale(X: Any) -> tuple[np.ndarray, np.ndarray]:
    n_rows, n_features = X.shape
    mean, square = np.zeros((2, n_features))
    for part in parts(n_rows, X.size // n_rows):
        try:
            block = X[part].astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError("Instance-dependent noise needs numeric features. Encode X first.") from error
        mean += block.sum(axis=0) / n_rows
        square += (block * block).sum(axis=0) / n_rows
    if not np.isfinite(square).all():
        raise ValueError("X has missing or infinite values. Fill them in before adding instance noise.")
    variance = square - mean**2
    return mean, np.sqrt(np.where(variance > 1e-12 * square, variance, np.inf))  # Constants drop out.
