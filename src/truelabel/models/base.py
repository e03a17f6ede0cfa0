"""What the estimators that end in the head share: prediction, the noise matrix and the audit."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from truelabel.audit.judge import judge
from truelabel.audit.result import Audit
from truelabel.features.inputs import check_length
from truelabel.features.labels import is_blank
from truelabel.noise.head import Head
from truelabel.parted import Parted


class HeadClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of the true class, made of some views' scores and the head that combines them.

    A subclass gives `_scores` or `_probabilities`, and ends its `fit` with `_conclude`.
    """

    def _scores(self, X: Any) -> list[np.ndarray]:
        """Return each view's scores for new rows."""
        raise NotImplementedError

    def _conclude(
        self,
        classes: np.ndarray,
        y: np.ndarray,
        head: Head,
        scores: np.ndarray | Parted,
        *,
        class_order: np.ndarray | None = None,
        **about: Any,
    ) -> None:
        """Set the fitted attributes.

        The arguments are those of `truelabel.audit.judge.judge`. By default, the head numbers the classes in order.
        """
        self.classes_, self.head_ = classes, head
        self.class_order_ = np.arange(len(classes)) if class_order is None else class_order
        self.audit_: Audit = judge(classes, y, head, scores, class_order=self.class_order_, **about)
        self.noise_matrix_ = self.audit_.noise_matrix.to_numpy(copy=True)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each true class.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        check_is_fitted(self, "head_")
        return self._probabilities(X)

    def _probabilities(self, X: Any) -> np.ndarray:
        return self._from_scores(self._scores(X))

    def _from_scores(self, scores: list[np.ndarray]) -> np.ndarray:
        return self.head_.probabilities(scores)[:, self.class_order_]

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest true class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the labelled rows whose label is predicted. On noisy labels, see `corrected_scorer`."""
        labels = np.asarray(y, dtype=object).ravel()
        present = ~pd.isna(labels)
        present[present] = [not is_blank(label) for label in labels[present]]
        predicted = self.predict(X)
        check_length("X", len(predicted), len(labels))
        weight = None if sample_weight is None else np.asarray(sample_weight)[present]
        return float(np.average(predicted[present] == labels[present], weights=weight))


def trusted_classes(trusted: Any, classes: np.ndarray, known: np.ndarray | None) -> list[int]:
    """Return the positions in `classes` of the `trusted` label or labels, given any `known` noise matrix."""
    names = classes.tolist()
    labels = [] if trusted is None else np.array(trusted, dtype=object).ravel().tolist()
    if unknown := [label for label in labels if label not in names]:
        raise ValueError(f"The trusted label {unknown[0]!r} is not among the classes {names[:20]}.")
    if labels and known is not None:
        raise ValueError(
            "Pass trusted or noise_matrix, not both: a known matrix already says which labels are right."
        )
    if set(labels) == set(names):
        raise ValueError(
            "Every label is trusted, which leaves none to judge. Trust only those that are never wrong."
        )
    return sorted(set(map(names.index, labels)))
