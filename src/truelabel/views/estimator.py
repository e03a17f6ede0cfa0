"""The user's own estimator as a view."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from truelabel.data.parts import take_rows
from truelabel.features.blocks import Features
from truelabel.graph.node import Node
from truelabel.inference.belief import Belief
from truelabel.inference.labels import Labels, Targets
from truelabel.inference.scores import Scorer, Scores

FOLDS = 5  # scikit-learn's default


@dataclass(frozen=True)
class EstimatorView:
    """Clones of an estimator. They get X as the user gave it, in its own order, with the user's labels and weights."""

    estimator: Any
    labels: Labels
    seed: int

    def cross_fit(
        self, features: Features, targets: Targets, belief: Belief, scores: Scores
    ) -> dict[str, Scorer]:
        """Fit the clones in turn, since each may use all cores."""
        estimator, classes, weight = self.estimator, self.labels.classes, self.labels.row_weight
        methods = [
            name for name in ("predict_proba", "decision_function", "predict") if hasattr(estimator, name)
        ]
        if not methods or not hasattr(estimator, "fit") or is_regressor(estimator):
            raise ValueError(f"estimator must be a scikit-learn classifier, not {estimator!r}.")
        unseeded = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None]
        estimator = clone(estimator).set_params(**dict.fromkeys(unseeded, self.seed))

        def fit_fold(held_out: np.ndarray) -> Node:
            rows = targets.others(held_out)
            rows = rows[np.argsort(targets.positions[rows])]
            y = classes[targets.y[rows]]
            if len(np.unique(targets.y[rows])) == 1:  # the fold holds every row of the other classes
                fitted = DummyClassifier().fit(np.zeros((len(y), 1)), y)
            else:
                options = (
                    {} if weight is None else {_weight_parameter(estimator): weight[targets.positions[rows]]}
                )
                fitted = clone(estimator).fit(take_rows(features["rows"], rows), y, **options)
            return features.nodes["rows"].then(
                "estimator", estimator=fitted, method=methods[0], classes=classes
            )

        graphs = list(map(fit_fold, targets.folds(FOLDS)))
        scorer = Scorer("logit" if methods[0] == "decision_function" else "probability", graphs)
        return {
            "estimator": Scorer(
                scorer.kind, graphs, training=scorer.out_of_fold(features.known(), targets.keys)
            )
        }


def estimator_scores(X: Any, *, estimator: Any, method: str, classes: np.ndarray) -> np.ndarray:
    """Return what a fitted estimator's `method` gives, with a column for each of `classes`."""
    if method == "predict" or not hasattr(estimator, method):
        return (np.asarray(estimator.predict(X)).reshape(-1, 1) == classes).astype(np.float64)
    found = np.asarray(getattr(estimator, method)(X), dtype=np.float64)
    found = np.column_stack([-found, found]) / 2 if found.ndim == 1 else found
    # A class that a fold never saw gets the lowest score there is.
    lowest = 0.0 if method == "predict_proba" else found.min(axis=1, keepdims=True)
    scores = np.zeros((len(found), len(classes))) + lowest
    position = {label: i for i, label in enumerate(classes.tolist())}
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
