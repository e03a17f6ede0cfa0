"""Published estimators of the noise matrix.

Each starts from the probabilities of a classifier fitted to the noisy labels. They should be out of
sample, as from ``cross_val_predict``: a model that has memorised the labels shows no noise.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from truelabel.noise.matrix import ROUNDING
from truelabel.threads import parts

THRESHOLD_TOLERANCE = 1e-6  # Of the confident joint, as in cleanlab.
FEASIBLE = 1e-8  # How far outside the smallest simplex a row may end up.
MAX_ROUNDS = 30  # Of adding constraints, and of raising their penalty.


def estimate_by_anchors(probabilities: ArrayLike, *, percentile: float | None = None) -> np.ndarray:
    """Estimate the noise matrix from the most confident row of each class (Patrini et al., 2017).

    Parameters
    ----------
    probabilities : array-like of shape (n_samples, n_classes)
        Out-of-sample probabilities of the given labels.
    percentile : float, optional
        Take the most confident row below this percentile, which guards against overconfident models.
        The authors use 97. It must leave out less than the share of the rarest class.

    Returns
    -------
    ndarray of shape (n_classes, n_classes)
        Entry ``[i, j]`` is P(given label j | true class i).

    Examples
    --------
    >>> estimate_by_anchors([[0.9, 0.1], [0.5, 0.5], [0.3, 0.7]])
    array([[0.9, 0.1],
           [0.3, 0.7]])
    """
    P = _check_probabilities(probabilities)
    return _anchor_rows(P, percentile)


def estimate_by_dual_t(
    probabilities: ArrayLike, y: ArrayLike, *, percentile: float | None = None
) -> np.ndarray:
    """Estimate the noise matrix as anchor rows times the model's confusion matrix (Yao et al., 2020).

    `y` holds the given labels as column numbers of `probabilities`. The rest is as in `estimate_by_anchors`.

    Examples
    --------
    >>> estimate_by_dual_t([[1, 0], [1, 0], [0, 1]], [0, 1, 1])
    array([[0.5, 0.5],
           [0. , 1. ]])
    """
    P = _check_probabilities(probabilities)
    predicted = np.concatenate([P[part].argmax(axis=1) for part in parts(*P.shape)])
    counts = _count_pairs(predicted, _check_codes(y, P), P.shape[1])
    return _anchor_rows(P, percentile) @ _normalise_rows(counts)


def confident_joint(probabilities: ArrayLike, y: ArrayLike) -> np.ndarray:
    """Count rows by confidently predicted class (rows) and given label (columns) (Northcutt et al., 2021).

    A prediction is confident when it reaches the mean probability of that class among the rows labelled
    with it. Diagonal counts are at least 1. Parameters are as in `estimate_by_dual_t`.

    Examples
    --------
    >>> confident_joint([[0.9, 0.1], [0.9, 0.1], [0.2, 0.8]], [0, 1, 1])
    array([[1, 1],
           [0, 1]])
    """
    P = _check_probabilities(probabilities)
    codes, n_classes = _check_codes(y, P), P.shape[1]
    sizes = np.bincount(codes, minlength=n_classes)
    totals = np.bincount(codes, weights=P[np.arange(len(P)), codes], minlength=n_classes)
    thresholds = np.divide(totals, sizes, out=np.full(n_classes, np.inf), where=sizes > 0)
    assigned = np.empty(len(P), dtype=np.intp)
    for part in parts(*P.shape):
        reached = thresholds - THRESHOLD_TOLERANCE <= P[part]
        assigned[part] = np.where(reached.any(axis=1), np.where(reached, P[part], -1).argmax(axis=1), -1)
    counts = _count_pairs(assigned[assigned >= 0], codes[assigned >= 0], n_classes)
    return np.maximum(counts, np.eye(n_classes, dtype=counts.dtype))


def estimate_by_confident_joint(probabilities: ArrayLike, y: ArrayLike) -> np.ndarray:
    """Estimate the noise matrix from `confident_joint`, rescaled to the number of rows with each label.

    Examples
    --------
    >>> estimate_by_confident_joint([[0.9, 0.1], [0.9, 0.1], [0.2, 0.8]], [0, 1, 1])
    array([[0.5, 0.5],
           [0. , 1. ]])
    """
    counts = confident_joint(probabilities, y)
    sizes = np.bincount(np.asarray(y, dtype=np.intp), minlength=len(counts))
    return _normalise_rows(counts * sizes / counts.sum(axis=0))


def estimate_by_min_volume(probabilities: ArrayLike) -> np.ndarray:
    """Estimate the noise matrix as the smallest simplex that holds every row of probabilities.

    It needs no row that belongs to one class with certainty (Li et al., 2021), but a single overconfident
    row pulls it towards the identity. Parameters and result are as in `estimate_by_anchors`.

    Examples
    --------
    >>> estimate_by_min_volume([[0.9, 0.1], [0.5, 0.5], [0.3, 0.7]]).round(4)
    array([[0.9, 0.1],
           [0.3, 0.7]])
    """
    P = _check_probabilities(probabilities)
    P, n_classes = P / P.sum(axis=1, keepdims=True, dtype=np.float64), P.shape[1]
    if np.linalg.matrix_rank(P.T @ P, hermitian=True) < n_classes:
        raise ValueError(
            f"The probabilities do not tell all {n_classes} classes apart, so the smallest simplex around "
            "them is flat. Use a better classifier or more rows."
        )
    # Rows well inside the simplex never bind, so solve for the outermost and add any that get left out.
    # The search grows outwards from the anchors: under pair noise the identity is a local minimum.
    transition = anchors = 0.99 * P[P.argmax(axis=0)] + 0.01 * np.eye(n_classes)
    active = np.zeros(len(P), dtype=bool)
    for round_ in range(MAX_ROUNDS):
        clean = P @ np.linalg.inv(transition)
        if round_ and clean[~active].min(initial=0) >= -FEASIBLE:
            break
        active[np.argpartition(clean, min(10 * n_classes, len(P)) - 1, axis=0)[: 10 * n_classes]] = True
        transition = _smallest_simplex(P[active], anchors)
    # The corners come in no order: give each class the one that keeps most of its labels.
    return transition[optimize.linear_sum_assignment(transition.T, maximize=True)[1]]


def _smallest_simplex(P: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Minimise ``log|det T|`` subject to ``P inv(T) >= 0``, by an augmented Lagrangian."""
    n_classes = len(start)

    def objective(free: np.ndarray, multipliers: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        weights = free.reshape(n_classes, n_classes)
        sums = weights.sum(axis=1, keepdims=True)
        transition = weights / sums
        sign, volume = np.linalg.slogdet(transition)
        if sign == 0:
            return 1e30, np.zeros_like(free)
        inverse = np.linalg.inv(transition)
        clean = P @ inverse
        # L = log|det T| + |max(0, multipliers - penalty * P inv(T))|^2 / (2 penalty)
        violation = np.maximum(multipliers - penalty * clean, 0)
        gradient = (np.eye(n_classes) + clean.T @ violation) @ inverse.T
        gradient = (gradient - (gradient * transition).sum(axis=1, keepdims=True)) / sums
        return volume + (violation**2).sum() / (2 * penalty), gradient.ravel()

    free, multipliers = (start / start.diagonal()[:, None]).ravel(), np.zeros_like(P)
    diagonal = np.eye(n_classes).ravel()  # Rows are normalised, so their diagonal can stay at 1.
    bounds = optimize.Bounds(diagonal, np.where(diagonal, 1, np.inf))
    for penalty in np.minimum(10 * 3.0 ** np.arange(MAX_ROUNDS), 1e5):
        free = optimize.minimize(
            objective,
            free,
            args=(multipliers, penalty),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"ftol": 1e-14, "gtol": 1e-8, "maxiter": 300},
        ).x
        transition = _normalise_rows(free.reshape(n_classes, n_classes))
        step = np.maximum(-multipliers, -penalty * (P @ np.linalg.inv(transition)))
        multipliers += step
        if np.abs(step).max() < FEASIBLE * penalty:
            break
    return transition


def _anchor_rows(P: np.ndarray, percentile: float | None) -> np.ndarray:
    """Return each class's most confident row, or the most confident one below a percentile."""
    anchors = np.empty(P.shape[1], dtype=np.intp)
    for classes in parts(P.shape[1], len(P)):
        confidence = np.array(P[:, classes].T, order="C")
        if percentile is not None:
            above = confidence >= np.percentile(confidence, percentile, axis=1, method="higher")[:, None]
            confidence[above & ~above.all(axis=1, keepdims=True)] = -1
        anchors[classes] = confidence.argmax(axis=1)
    rows = P[anchors].astype(np.float64)
    return rows / rows.sum(axis=1, keepdims=True)


def _check_probabilities(probabilities: ArrayLike) -> np.ndarray:
    """Return the probabilities as floats, without a copy if they are such: they may be memory-mapped."""
    P = np.asarray(probabilities)
    P = P if P.dtype in (np.float32, np.float64) else P.astype(np.float64)
    if P.ndim != 2 or P.shape[1] < 2 or not len(P):
        raise ValueError(f"probabilities must have one column for each class, but have shape {P.shape}.")
    if not (P.min() >= 0 and np.abs(P.sum(axis=1) - 1).max() <= ROUNDING):
        raise ValueError(
            "Each row of probabilities must be non-negative and sum to 1, with none missing. "
            "Apply a softmax to raw scores first."
        )
    return P


def _check_codes(y: ArrayLike, P: np.ndarray) -> np.ndarray:
    codes = np.asarray(y)
    if codes.shape != (len(P),):
        raise ValueError(f"y has shape {codes.shape}, but the probabilities have {len(P)} rows.")
    if codes.dtype.kind not in "biuf" or not np.isin(codes, np.arange(P.shape[1])).all():
        raise ValueError(
            f"y must hold column numbers of the probabilities, from 0 to {P.shape[1] - 1}. "
            "Convert other labels with numpy.unique(y, return_inverse=True)[1]."
        )
    return codes.astype(np.intp)


def _count_pairs(rows: np.ndarray, columns: np.ndarray, n_classes: int) -> np.ndarray:
    return np.bincount(rows * n_classes + columns, minlength=n_classes**2).reshape(n_classes, n_classes)


def _normalise_rows(counts: np.ndarray) -> np.ndarray:
    """Divide each row by its sum. A class with no rows keeps its label."""
    counts = counts + np.diag(counts.sum(axis=1) == 0)
    return counts / counts.sum(axis=1, keepdims=True)
