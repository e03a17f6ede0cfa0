"""Corrections of the class centroids, the only part of a linear model's risk that label noise damages.

The noisy centroids are ``M = X.T @ onehot(y) / n``. Each correction is a matrix ``A`` that estimates the
clean ones as ``M @ A``, which is the same as training on the target ``A[y]`` in place of ``onehot(y)``.
With two classes, ``A @ [-1, 1]`` gives the targets that replace the signs -1 and +1.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from truelabel.noise.matrix import check_noise_matrix

PRIOR_FLOOR = 1e-3  # The prior of a class that comes out negative, as a multiple of an even share.
BALANCED = 0.01  # CEGE divides by the gap between the two priors; below this it does without that term.


def clean_prior(counts: ArrayLike, matrix: ArrayLike, *, warn: bool = True) -> np.ndarray:
    """Return the share of each true class.

    If the labels cannot have come from this matrix, a share comes out negative. It is then raised to a
    small positive value, with a warning unless `warn` is False.

    Parameters
    ----------
    counts : array-like of shape (n_classes,)
        The number or share of rows with each given label, such as ``np.bincount(y)``.
    matrix : array-like of shape (n_classes, n_classes)
        Entry ``[i, j]`` is P(given label j | true class i).

    Examples
    --------
    >>> clean_prior([50, 50], [[0.9, 0.1], [0.3, 0.7]]).round(3)
    array([0.333, 0.667])
    """
    transition, shares = _check_pair(matrix, counts, "counts")
    prior = np.linalg.solve(transition.T, shares)  # shares = prior @ T
    if warn and prior.min() < -1e-9:
        warnings.warn(
            f"The noise matrix does not fit the labels: it implies that class number {prior.argmin()} makes "
            f"up {prior.min():.1%} of the rows. That class is taken as very rare. Check the matrix and its "
            "order of classes; with few rows this can be chance.",
            stacklevel=2,
        )
    prior = np.where(prior > 0, prior, PRIOR_FLOOR / len(prior))
    return prior / prior.sum()


def cwd_correction(matrix: ArrayLike, prior: ArrayLike) -> np.ndarray:
    """Return the correction of Class-Wise Denoising (Gong et al., 2022).

    It has less variance than `exact_correction`, but a bias that more rows do not shrink, and it tends to
    the identity as classes are added. With two classes, ``A[1, 1] - A[1, 0]`` is the paper's Omega.

    Parameters
    ----------
    matrix : array-like of shape (n_classes, n_classes)
        Entry ``[i, j]`` is P(given label j | true class i).
    prior : array-like of shape (n_classes,)
        Share of each true class; see `clean_prior`.

    Examples
    --------
    >>> (cwd_correction([[0.6, 0.4], [0.4, 0.6]], [0.5, 0.5]) @ [-1, 1]).round(3)
    array([-2.333,  2.333])
    """
    transition, prior = _check_pair(matrix, prior, "prior")
    # A = diag(colsum(r)) + U' diag(1 / s) U, with a[c, j] = prior[c] T[c, j] off the diagonal, r = a / (1 - a),
    # U = I - r and s = 1 - rowsum(r). This closed form replaces the paper's sum of one pseudo-inverse a class.
    flipped = prior[:, None] * transition
    np.fill_diagonal(flipped, 0)
    odds = flipped / (1 - flipped)
    slack = 1 - odds.sum(axis=1)
    if slack.min() <= 1e-9:
        worst = slack.argmin()
        raise ValueError(
            f"CWD's correction does not exist for this noise: the wrong labels of class number {worst} "
            f"alone are {flipped[worst].sum():.0%} of all rows. Use the exact correction."
        )
    spread = np.eye(len(prior)) - odds
    return np.diag(odds.sum(axis=0)) + spread.T @ (spread / slack[:, None])


def exact_correction(matrix: ArrayLike) -> np.ndarray:
    """Return the unbiased correction, which is the inverse of the noise matrix.

    Examples
    --------
    >>> exact_correction([[0.6, 0.4], [0.4, 0.6]]) @ [-1, 1]
    array([-5.,  5.])
    """
    return np.linalg.inv(check_noise_matrix(matrix))


def lics_correction(matrix: ArrayLike, prior: ArrayLike) -> np.ndarray:
    """Return the correction of LICS (Gao et al., 2016), for two classes.

    It divides the signed centroid by ``1 - 2 * overall noise rate``, which is unbiased when both classes
    have the same rate. Parameters are as in `cwd_correction`.

    Examples
    --------
    >>> (lics_correction([[0.9, 0.1], [0.3, 0.7]], [1 / 3, 2 / 3]) @ [-1, 1]).round(3)
    array([-1.875,  1.875])
    """
    transition, prior = _check_pair(matrix, prior, "prior")
    if len(prior) != 2:
        raise ValueError(
            f"LICS and CEGE take two classes, not {len(prior)}. Use CWD or the exact correction."
        )
    rate = 1 - prior @ transition.diagonal()
    if rate >= 0.5 - 1e-9:
        raise ValueError(
            f"LICS and CEGE need under half of the labels to be wrong, not {rate:.0%}. "
            "Use the exact correction."
        )
    return _from_signed(np.array([-1, 1]) / (1 - 2 * rate))


def cege_correction(matrix: ArrayLike, prior: ArrayLike, weight: float) -> np.ndarray:
    """Return the correction of CEGE (Gong et al., 2020; a reconstruction), for two classes.

    It mixes LICS's centroid, with the share `weight` (see `cege_weight`), and one that takes every row
    as positive. The other parameters are as in `cwd_correction`.

    Examples
    --------
    >>> (cege_correction([[0.9, 0.1], [0.3, 0.7]], [1 / 3, 2 / 3], 0.8) @ [-1, 1]).round(3)
    array([-0.9,  2.1])
    """
    if not 0 <= weight <= 1:
        raise ValueError(f"CEGE's weight must be from 0 to 1, not {weight}.")
    labelled, all_positive = _cege_targets(matrix, prior)
    return _from_signed(weight * labelled + (1 - weight) * all_positive)


def cege_weight(
    X: Any,
    y: ArrayLike,
    matrix: ArrayLike,
    prior: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    centre: bool = False,
) -> float:
    """Return the `weight` for `cege_correction` that gives the centroid of `X` the least variance.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, ...)
        Numeric features. Images are flattened.
    y : array-like of shape (n_samples,)
        Given labels: 1 for the positive class, 0 for the negative.
    matrix, prior
        As in `cwd_correction`.
    sample_weight : array-like of shape (n_samples,), optional
    centre : bool, default=False
        Take the mean out of the features first, as suits a model with an intercept.

    Examples
    --------
    >>> round(cege_weight([[1], [2], [-1], [-3]], [1, 1, 0, 1], [[0.9, 0.1], [0.3, 0.7]], [1 / 3, 2 / 3]), 2)
    1.0
    """
    labelled, all_positive = _cege_targets(matrix, prior)
    positive = (np.asarray(y) > 0).astype(np.intp)
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=np.float64)
        norms = (X * X).sum(axis=1)
    else:
        X = np.asarray(X).reshape(len(positive), -1)
        norms = np.einsum("ij,ij->i", X, X, dtype=np.float64)
    share = np.ones(len(positive)) if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    share = share / share.sum()
    origin = share @ X if centre else np.zeros(X.shape[1])
    if centre:
        norms = norms - 2 * (X @ origin) + origin @ origin

    def centroid(targets: np.ndarray) -> np.ndarray:
        return (share * targets) @ X - (share @ targets) * origin

    def covariance(left: np.ndarray, right: np.ndarray) -> float:
        return (share * left * right) @ norms - centroid(left) @ centroid(right)

    # Var(w u + (1 - w) v) is least at w = Cov(v, v - u) / Var(v - u), for the two estimators u and v.
    gap = (all_positive - labelled)[positive]
    variance = covariance(gap, gap)
    return float(np.clip(covariance(all_positive[positive], gap) / variance, 0, 1)) if variance > 0 else 1.0


def _cege_targets(matrix: ArrayLike, prior: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the signed targets of each label under CEGE's two estimators."""
    labelled = lics_correction(matrix, prior) @ [-1, 1]
    negative, positive = np.asarray(prior) / np.sum(prior)
    balanced = abs(positive - negative) < BALANCED
    return labelled, labelled if balanced else np.full(2, 1 / (positive - negative))


def _from_signed(targets: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - targets, 1 + targets]) / 2


def _check_pair(matrix: ArrayLike, amounts: ArrayLike, name: str) -> tuple[np.ndarray, np.ndarray]:
    transition, shares = check_noise_matrix(matrix), np.asarray(amounts, dtype=np.float64)
    if shares.shape != (len(transition),) or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
        raise ValueError(
            f"{name} must hold one non-negative number for each of the {len(transition)} classes of the "
            f"noise matrix, but is {np.array2string(shares, threshold=10)}."
        )
    return transition, shares / shares.sum()
