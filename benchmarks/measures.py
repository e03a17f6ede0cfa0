"""How an audit is scored against the true labels."""

import numpy as np
from sklearn.metrics import average_precision_score, f1_score


def detection(wrong: np.ndarray, suspicion: np.ndarray, /, **flags: np.ndarray) -> dict[str, float]:
    """Return the average precision of `suspicion`, and the share and F1 of each set of `flags`."""
    figures = {f"{name} share": float(flagged.mean()) for name, flagged in flags.items()}
    if wrong.any():
        figures["AP"] = average_precision_score(wrong, suspicion)
        figures |= {f"{name} F1": f1_score(wrong, flagged) for name, flagged in flags.items()}
    return figures


def calibration_gaps(wrong: np.ndarray, p_wrong: np.ndarray) -> np.ndarray:
    """Return what each of ten bins of equal width adds to the mean of `p_wrong`, less the share that is wrong."""
    return np.bincount(np.minimum((p_wrong * 10).astype(int), 9), p_wrong - wrong, 10) / len(wrong)


def calibration_error(wrong: np.ndarray, p_wrong: np.ndarray) -> float:
    """Return the mean gap between `p_wrong` and the share that is wrong."""
    return float(np.abs(calibration_gaps(wrong, p_wrong)).sum())


def realised_matrix_error(
    true: np.ndarray, given: np.ndarray, matrix: np.ndarray, classes: np.ndarray
) -> float:
    """Return the mean total variation of the rows of `matrix` from the flips that were really made.

    `classes` names its rows. A true class that no label shows counts as estimated to be free of noise.
    """
    size = max(true.max(), given.max()) + 1
    counts, estimate = np.zeros((size, size)), np.eye(size)
    np.add.at(counts, (true, given), 1)
    estimate[np.ix_(classes, classes)] = matrix
    seen = counts.sum(axis=1) > 0
    return float(
        np.abs(counts[seen] / counts[seen].sum(axis=1, keepdims=True) - estimate[seen]).sum(axis=1).mean() / 2
    )
