"""An audit from any model's out-of-sample probabilities."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from truelabel.audit.judge import judge_array
from truelabel.audit.result import Audit
from truelabel.features.inputs import check_length, row_index
from truelabel.inference.calibration.calibrate import Calibration
from truelabel.inference.calibration.coefficients import Origin, check_origin
from truelabel.inference.encoding import check_weights, encode_labels
from truelabel.inference.infer import MAX_ROWS, Inference
from truelabel.inference.labels import FEW_ROWS, Labels
from truelabel.inference.scores import Scores
from truelabel.threads import all_cores, each, parts

ROUNDING_A_CLASS, MAX_ROUNDING = 0.0051, 0.05  # how far a row of rounded probabilities may be from 1
MIN_FITTED_ROWS, FITTED_ROWS_A_CLASS = 25_000, 200
MIN_ROWS = 50  # to tell memorised or misplaced probabilities from chance


def audit_labels(
    y: Any, probabilities: Any, classes: Any = None, *, sample_weight: Any = None, origin: Origin = "unknown"
) -> Audit:
    """Judge labels by the probabilities that a model gave each row without seeing its label.

    The probabilities are recalibrated first, so those of an overconfident or class-weighted model will do.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        Labels of any one type. They may be missing.
    probabilities : array-like or DataFrame of shape (n_rows, n_classes)
        Out-of-sample, as from ``cross_val_predict(model, X, y, method="predict_proba")``, in the rows' order.
    classes : array-like of shape (n_classes,), optional
        The class of each column. By default, a DataFrame's column names where they are the classes (or
        ``p_<class>``), and otherwise the sorted labels.
    sample_weight : array-like of shape (n_rows,), optional
        How much each row counts beside the others.
    origin : {"unknown", "judged", "recorded"}, default="unknown"
        Where the labels come from, as in `RobustClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_predict
    >>> X, y = make_blobs(n_samples=200, centers=[[-5, 0], [5, 0]], random_state=0)
    >>> y[[3, 17, 90]] = 1 - y[[3, 17, 90]]
    >>> probabilities = cross_val_predict(LogisticRegression(), X, y, method="predict_proba")
    >>> audit_labels(y, probabilities).rows.query("verdict == 'wrong'").index.tolist()
    [3, 17, 90]
    """
    index, origin = row_index(y, probabilities), check_origin(origin)
    found, codes = encode_labels(y, classes)
    if classes is None and (named := _named_classes(probabilities, found)) is not None:
        found, codes = encode_labels(y, named)
    weight = check_weights(sample_weight, codes)
    matrix = _as_matrix(probabilities, len(codes), found)
    with all_cores():
        predicted, confidence = _check_rows(matrix)
        labelled = codes >= 0
        _check_order(predicted[labelled], codes[labelled], found)
        notices = _memorised(predicted[labelled] != codes[labelled], confidence[labelled])
        for notice in notices:
            warnings.warn(notice, stacklevel=2)
        scores, labels = (
            Scores.given(matrix, "probability"),
            Labels(found, np.arange(len(found)), codes, weight),
        )
        unscored = _never_scored(matrix, codes)
        scored = np.where(unscored[codes], -1, codes) if unscored.any() else codes
        inference = Inference(scores, scored, weight, len(found), max_rows=_fitted_rows(*matrix.shape))
        belief = replace(Calibration(inference, origin).for_audit(), unlearned=unscored)
        return Audit(judge_array(belief, matrix, labels, index, notices))


def _never_scored(matrix: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Tell which classes have enough rows to learn from, and a probability of zero on every row."""
    n_classes, some = matrix.shape[1], slice(None, None, len(y) // MIN_FITTED_ROWS + 1)
    seen = y[some][matrix[np.arange(len(y))[some], y[some]] > 0]  # so that few columns are read whole
    never = np.bincount(y[y >= 0], minlength=n_classes) >= FEW_ROWS
    never[seen[seen >= 0]] = False
    never[never] = [not matrix[:, k].any() for k in np.flatnonzero(never)]
    return never & (np.unique(seen).size > 1)  # else nothing would be left to fit


def _fitted_rows(n_rows: int, n_classes: int) -> int:
    """Return how many rows the belief is fitted to. Here that is most of the work, and one view needs few."""
    for_classes = min(FITTED_ROWS_A_CLASS * n_classes, n_rows // 4)
    return min(max(MIN_FITTED_ROWS, n_rows // 50, for_classes), MAX_ROWS)


def _named_classes(probabilities: Any, labels: np.ndarray) -> list | None:
    """Return the class of each column of a frame, if every label names one."""
    columns = list(getattr(probabilities, "columns", []))
    by_name = {str(label): label for label in labels.tolist()}
    if set(labels.tolist()) <= set(columns):
        return columns
    for prefix in ("", "p_"):
        names = [str(column).removeprefix(prefix) for column in columns]
        if set(names) == set(by_name):
            return [by_name[name] for name in names]
    return None


def _as_matrix(probabilities: Any, n_rows: int, classes: np.ndarray) -> np.ndarray:
    try:
        matrix = np.asarray(probabilities)
        matrix = matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "probabilities must be a table of numbers, with one column for each class."
        ) from error
    if matrix.ndim != 2 or matrix.shape == (len(classes), n_rows) != (n_rows, len(classes)):
        advice = "Transpose it." if matrix.ndim == 2 else "For two classes, pass np.column_stack([1 - p, p])."
        raise ValueError(
            f"probabilities has shape {matrix.shape}, but {n_rows:,} labels of {len(classes)} classes need shape "
            f"({n_rows}, {len(classes)}). {advice}"
        )
    check_length("probabilities", len(matrix), n_rows)
    if matrix.shape[1] != len(classes):
        raise ValueError(
            f"probabilities has {matrix.shape[1]} columns but there are {len(classes)} classes. Give it one "
            "column for each class, and pass classes=[...] to name them in order."
        )
    return matrix


def _check_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Refuse rows that are not probabilities. Return each row's likeliest class, and its probability."""
    tolerance = min(ROUNDING_A_CLASS * matrix.shape[1], MAX_ROUNDING)

    def check(part: slice) -> np.ndarray:
        block = matrix[part]
        block = block.astype(np.float32) if block.dtype == np.float16 else block  # which NumPy is slow on
        sums = block @ np.ones(block.shape[1], dtype=block.dtype)
        if block.min() >= -1e-6 and (np.abs(sums - 1) <= tolerance).all():
            return block.argmax(axis=1)
        row = int(np.argmin((block.min(axis=1) >= -1e-6) & (np.abs(sums - 1) <= tolerance)))
        if not np.isfinite(sums[row]):
            cause = "holds a missing or infinite value. Every row needs its probabilities"
        elif block[row].min() < -1e-6:
            cause = "holds a negative value. If these are logits or log-probabilities, apply a softmax first"
        elif abs(sums[row] - 100) <= 100 * tolerance:
            cause = "sums to 100, not 1. If these are percentages, divide them by 100"
        else:
            cause = (
                f"sums to {sums[row]:.3g}, not 1. If a class's column is missing, add it; if these are "
                "one-against-rest scores, divide each row by its sum"
            )
        raise ValueError(f"Row {part.start + row} of the probabilities {cause}.")

    predicted = np.concatenate(each(check, parts(*matrix.shape)))
    return predicted, matrix[np.arange(len(matrix)), predicted].astype(np.float64)


def _check_order(predicted: np.ndarray, y: np.ndarray, classes: np.ndarray) -> None:
    """Refuse columns that agree far better with the labels under other names."""
    n_classes = len(classes)
    by_column, by_label = np.bincount(predicted, minlength=n_classes), np.bincount(y, minlength=n_classes)
    columns, labels, better, now = _best_matches(predicted, y, by_column)
    # By chance, a column agrees with a label as often as the label is common.
    chance = by_column[columns] * by_label[labels] / len(y)
    clear = (better > 1.5 * now) & (better - chance > 5 * np.sqrt(chance * (1 - chance / len(y)) / 2) + 2)
    # Among many small classes, noise alone makes a few look so.
    certain = clear & (better - now > np.sqrt(3 * np.log(n_classes) * (better + now)))
    if certain.sum() >= 2 or clear.sum() >= max(min(2, n_classes - 1), n_classes / 4):
        column, label = classes[columns[clear][:1]].item(), classes[labels[clear][:1]].item()
        raise ValueError(
            f"The columns of the probabilities look out of order: the one taken for {column!r} is highest on "
            f"rows labelled {label!r}. Name each column's class in order, as in classes=model.classes_."
        )


def _best_matches(predicted: np.ndarray, y: np.ndarray, by_column: np.ndarray) -> tuple[np.ndarray, ...]:
    """Match anew the columns that are highest on another label's rows more often than on their own.

    Returns the columns, their new labels, and the rows on which they would agree and on which they now do.
    """
    agreed = np.bincount(y[predicted == y], minlength=len(by_column))
    astray = (agreed < by_column / 2)[predicted]
    counts = sparse.csr_array((np.ones(astray.sum()), (predicted[astray], y[astray])), (len(agreed),) * 2)
    suspects = np.flatnonzero(counts.max(axis=1).toarray().ravel() > np.maximum(agreed, 2))
    among = counts[suspects][:, suspects].toarray()
    columns, labels = linear_sum_assignment(among, maximize=True)
    return suspects[columns], suspects[labels], among[columns, labels], agreed[suspects[columns]]


def _memorised(disagrees: np.ndarray, confidence: np.ndarray) -> list[str]:
    """Warn where a model agrees with the labels always, or far more often than it expects to."""
    seen, expected = disagrees.sum(), (1 - confidence).sum()
    if len(disagrees) < MIN_ROWS or not (
        seen == 0 or (seen < 0.02 * len(disagrees) and expected > 8 * seen + 20)
    ):
        return []
    return [
        f"The probabilities look memorised: they agree with {1 - disagrees.mean():.1%} of the labels. A model "
        "that was trained on these rows repeats their wrong labels, and hides them. Use out-of-sample "
        "probabilities, as from cross_val_predict; if these are, the labels are nearly clean."
    ]
