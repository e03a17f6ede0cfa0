"""A scikit-learn scorer for choosing between models when the labels to score against are noisy too."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import make_scorer

from truelabel.inference.encoding import has_label
from truelabel.noise.matrix import check_noise_matrix
from truelabel.review.comparison import credit_matrix


def corrected_scorer(noise_matrix: Any, classes: Any = None) -> Any:
    """Return a scorer that estimates accuracy on the true labels from the noisy ones.

    Plain accuracy favours a model that repeats the labels' mistakes. This one weighs each given label through
    the inverse of the noise matrix, which is unbiased where mistakes depend only on the class. Every labelled
    row counts, and every model is scored by the same matrix. Being an estimate, a score can exceed 1.

    Parameters
    ----------
    noise_matrix : DataFrame or array-like of shape (n_classes, n_classes)
        Entry ``[i, j]`` is P(given label j | true class i), such as ``audit.noise_matrix``.
    classes : array-like of shape (n_classes,), optional
        The class of each row of an array. By default, 0 to n_classes - 1.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> y = [0] * 70 + [1] * 30  # half are truly 1, but 40% of those were labelled 0
    >>> model = DummyClassifier().fit(y, y)
    >>> round(corrected_scorer([[1.0, 0.0], [0.4, 0.6]])(model, y, y), 2)
    0.5
    """
    if classes is None:
        classes = noise_matrix.index if isinstance(noise_matrix, pd.DataFrame) else range(len(noise_matrix))
    credit = credit_matrix(check_noise_matrix(noise_matrix, classes=list(classes)))
    return make_scorer(_corrected_accuracy, credit=credit, classes=pd.Index(classes))


def _corrected_accuracy(
    y_true: Any, y_pred: Any, *, credit: np.ndarray, classes: pd.Index, sample_weight: Any = None
) -> float:
    labelled = has_label(y_true)
    labels = np.concatenate([np.ravel(y_true)[labelled], np.ravel(y_pred)[labelled]], dtype=object)
    if ((codes := classes.get_indexer(labels)) < 0).any():
        raise ValueError(
            f"The label {labels[codes < 0][0]!r} is not among the classes of the noise matrix, "
            f"{classes[:12].tolist()}. Pass classes=[...] to name its rows in order."
        )
    weight = None if sample_weight is None else np.asarray(sample_weight)[labelled]
    return float(np.average(credit[tuple(codes.reshape(2, -1))], weights=weight))
