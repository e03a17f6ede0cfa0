"""The user's own estimator as the only view."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from truelabel.models.by_fold import score_by_fold
from truelabel.models.ridge import Examples
from truelabel.noise.head import Head, fit_head
from truelabel.noise.head_basis import Kind

FOLDS = 5


@dataclass(frozen=True)
class OwnView:
    """Clones of an estimator, one for each fold. `classes` gives the order of the scores."""

    estimators: list[Any]
    classes: np.ndarray
    method: str

    @classmethod
    def fit(
        cls,
        estimator: Any,
        X: Any,
        rows: np.ndarray,
        examples: Examples,
        classes: np.ndarray,
        weight: np.ndarray | None,
        seed: int,
    ) -> tuple["OwnView", list[np.ndarray]]:
        """Return the view, and the out-of-sample scores of the `rows` of X, which `examples` describes.

        The clones get X as the user gave it, in its own order, with the user's own labels.
        """
        methods = [
            name for name in ("predict_proba", "decision_function", "predict") if hasattr(estimator, name)
        ]
        if not methods or not hasattr(estimator, "fit") or is_regressor(estimator):
            raise ValueError(f"estimator must be a scikit-learn classifier, not {estimator!r}.")
        estimator = clone(estimator)
        unseeded = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None]
        estimator.set_params(**dict.fromkeys(unseeded, seed))

        def fit_clone(held_out: np.ndarray) -> Any:
            training = np.setdiff1d(np.arange(len(rows)), held_out)
            training = training[np.argsort(rows[training])]
            labels, chosen = classes[examples.y[training]], rows[training]
            if len(np.unique(examples.y[training])) == 1:  # the fold holds every row of the other classes
                return DummyClassifier().fit(np.zeros((len(labels), 1)), labels)
            options = {} if weight is None else {_weight_parameter(estimator): weight[chosen]}
            return clone(estimator).fit(_safe_indexing(X, chosen), labels, **options)

        view = cls([fit_clone(held_out) for held_out in examples.held_out(FOLDS)], classes, methods[0])
        return view, view.scores(_safe_indexing(X, rows), examples.tickets)

    def fit_head(self, scores: list[np.ndarray], y: np.ndarray, weight: np.ndarray, **noise: Any) -> Head:
        """Fit the head to the out-of-sample scores. `noise` is as for `truelabel.noise.head.fit_head`."""
        kind: Kind = "logit" if self.method == "decision_function" else "probability"
        return fit_head(scores, y, weight, kinds=[kind], **noise)

    def scores(self, X: Any, tickets: np.ndarray | None = None) -> list[np.ndarray]:
        """Score each row by the clone of its ticket's fold or, without tickets, by the mean of all."""

        def score(estimator: Any, rows: Any) -> np.ndarray:
            return self._score(estimator, X if isinstance(rows, slice) else _safe_indexing(X, rows))

        return [score_by_fold(self.estimators, score, tickets)]

    def _score(self, estimator: Any, X: Any) -> np.ndarray:
        if self.method == "predict" or not hasattr(estimator, self.method):
            return (np.asarray(estimator.predict(X)).reshape(-1, 1) == self.classes).astype(np.float64)
        found = np.asarray(getattr(estimator, self.method)(X), dtype=np.float64)
        found = np.column_stack([-found, found]) / 2 if found.ndim == 1 else found
        # A class that a fold never saw gets the lowest score there is.
        lowest = 0.0 if self.method == "predict_proba" else found.min(axis=1, keepdims=True)
        scores = np.zeros((len(found), len(self.classes))) + lowest
        position = {label: i for i, label in enumerate(self.classes.tolist())}
        scores[:, [position[label] for label in np.asarray(estimator.classes_).tolist()]] = found
        return scores


def _weight_parameter(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    if hasattr(estimator, "estimator") or has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    raise ValueError(
        f"{type(estimator).__name__} takes no sample_weight. Use an estimator that does, or no weights."
    )
