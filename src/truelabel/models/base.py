"""What the estimators that end in the head share: prediction, the noise matrix and the audit."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from truelabel.audit.judge import judge
from truelabel.audit.result import Audit
from truelabel.data.parts import Parted
from truelabel.models.classifier import Classifier
from truelabel.noise.head import Head


class HeadClassifier(Classifier):
    """A classifier of the true class, made of some views' scores and the head that combines them.

    A subclass gives `_probabilities`, and ends its `fit` with `_conclude`.
    """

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
        raise NotImplementedError

    def _combiner(self) -> Callable[[list[np.ndarray]], np.ndarray]:
        """Return what turns the views' scores into probabilities, in the order of `classes_`."""
        return partial(_combine, self.head_, self.class_order_)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest true class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _combine(head: Head, class_order: np.ndarray, scores: list[np.ndarray]) -> np.ndarray:
    return np.take(head.probabilities(scores), class_order, axis=1)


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
