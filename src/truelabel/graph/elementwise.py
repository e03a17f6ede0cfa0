"""Operations on each value, or on each row of values."""

import numpy as np

# Past this many classes a class has few rows, and nothing may cost rows x classes^2.
MANY_CLASSES = 128
MAX_LOG_ODDS = 60.0  # exp(-60) is far above the least positive float32, so no probability is zero


def add(X: np.ndarray, *, value: np.ndarray) -> np.ndarray:
    """Return ``X + value``."""
    return X + value


def exp(X: np.ndarray) -> np.ndarray:
    """Return ``exp(X)``."""
    return np.exp(X)


def log(X: np.ndarray, *, floor: float) -> np.ndarray:
    """Return ``log(max(X, 0) + floor)``."""
    raised = X.clip(0, np.inf)
    raised += floor
    return np.log(raised, out=raised)


def mean(*values: np.ndarray) -> np.ndarray:
    """Return the mean of several matrices."""
    return sum(values[1:], values[0]) / len(values)


def normalise(X: np.ndarray, *, order: int) -> np.ndarray:
    """Scale each row to a norm of 1: the sum of its absolute values for `order` 1, and its length for 2."""
    return X / (np.linalg.norm(X, order, axis=1, keepdims=True) + np.float32(1e-12))


def softmax(logits: np.ndarray, *, max_log_odds: float, dtype: str) -> np.ndarray:
    """Return each row's softmax, with no logit more than `max_log_odds` below the largest."""
    p = softmax_columns(by_class(logits, copy=True), max_log_odds)
    if p.dtype != dtype:
        p = p.astype(dtype)
        p /= p.sum(axis=0)
    return p.T


def by_class(scores: np.ndarray, *, copy: bool | None = None) -> np.ndarray:
    """Transpose scores to (n_classes, n_rows), in single precision.

    The longer side runs along in memory, which makes sums over the classes several times faster.
    """
    return np.array(scores.T, np.float32, order="F" if scores.shape[1] > MANY_CLASSES else "C", copy=copy)


def softmax_columns(logits: np.ndarray, max_log_odds: float = MAX_LOG_ODDS) -> np.ndarray:
    """Turn each column of `logits` into probabilities, in place."""
    logits -= logits.max(axis=0)
    np.exp(logits.clip(-max_log_odds, 0, out=logits), out=logits)
    logits /= logits.sum(axis=0)
    return logits
