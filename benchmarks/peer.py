"""cleanlab at its best, on the features that truelabel has."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.calibration.episodes import as_numbers
from benchmarks.calibration.sources import Source
from benchmarks.measures import detection
from benchmarks.tables import for_boosting


def run_cleanlab(source: Source, given: np.ndarray) -> dict[str, float]:
    """Find label issues from tuned logistic regression and, on a table, from boosting, by two scores of quality.

    Each measure is the best that any of them reaches by the answer key, which flatters the peer.
    """
    wrong, given = given != source.true, np.unique(given, return_inverse=True)[1]
    Z, folds = as_numbers(source.X), StratifiedKFold(5, shuffle=True, random_state=0)
    found = []
    with warnings.catch_warnings(action="ignore"):
        search = LogisticRegressionCV(Cs=np.geomspace(1e-4, 1, 5), cv=3, max_iter=200, scoring="neg_log_loss")
        penalty = np.ravel(search.fit(Z[:10_000], given[:10_000]).C_)[0]
        models: list[tuple[Any, np.ndarray]] = [(LogisticRegression(C=penalty, max_iter=200), Z)]
        if isinstance(source.X, pd.DataFrame) and not source.is_text:
            models.append(for_boosting(source.X, source.X[:0], 0)[:2])
        for model, X in models:
            p = cross_val_predict(clone(model), X, given, cv=folds, method="predict_proba")
            issues = find_label_issues(given, p, n_jobs=1)
            for method in ("self_confidence", "normalized_margin"):
                figures = detection(wrong, -get_label_quality_scores(given, p, method=method), wrong=issues)
                found.append(figures | {"rate error": abs(issues.mean() - wrong.mean())})
    table = pd.DataFrame(found)
    return table.max().to_dict() | table[["wrong share", "rate error"]].min().to_dict()
