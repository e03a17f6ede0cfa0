"""What every estimator of truelabel shares."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from truelabel.features.inputs import check_length
from truelabel.inference.encoding import has_label
from truelabel.pickling import numbered, unnumbered


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier for which a row may lack its label."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the labelled rows whose label is predicted. On noisy labels, see `corrected_scorer`."""
        present, predicted = has_label(y), self.predict(X)
        check_length("X", len(predicted), len(present))
        if not present.any():
            raise ValueError("No row has a label.")
        labels = np.asarray(y, dtype=object).ravel()[present]
        weight = None if sample_weight is None else np.asarray(sample_weight)[present]
        return float(np.average(predicted[present] == labels, weights=weight))

    def __getstate__(self) -> dict[str, Any]:
        return numbered(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(unnumbered(state))


def forget_fit(estimator: BaseEstimator) -> None:
    """Remove the fitted attributes, so that the next fit keeps nothing from the one before."""
    for name in [name for name in vars(estimator) if name.endswith("_") and not name.startswith("_")]:
        delattr(estimator, name)
