"""The tree view: boosted trees, stopped early on the held-out rows of all folds together.

The loss is ``-log (p T)_y``, so labels that a first guess at T explains as noise do not pull on the trees.
Boosting starts from a first guess at the logits; where that is good, few trees are needed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from truelabel.features.table import Features
from truelabel.models.by_fold import score_by_fold
from truelabel.models.ridge import Examples
from truelabel.models.tree_columns import choose_columns
from truelabel.models.tree_plan import ROUNDS_A_STEP, Plan
from truelabel.noise.head_basis import Kind, softmax
from truelabel.threads import each


@dataclass(frozen=True)
class TreeView:
    """A LightGBM model for each fold, as text, and the positions of their columns. Its scores add to logits."""

    kind: ClassVar[Kind] = "logit"

    models: list[str]
    columns: np.ndarray

    @classmethod
    def fit(
        cls, features: Features, examples: Examples, start: np.ndarray, transition: np.ndarray
    ) -> tuple["TreeView", np.ndarray] | None:
        """Return the view and the training rows' out-of-sample scores, or None if no tree helps."""
        plan = Plan.of(examples, transition)
        loss = _ForwardLoss(start.T, transition[:, examples.y], examples.weight)
        allowed = choose_columns(features, loss.first_gradient(), plan.held_out)
        columns = np.flatnonzero(allowed.any(axis=0))
        is_category = columns >= features.columns.shape[1] - features.n_categories
        data = _binned(_take_columns(features.columns, columns), is_category, plan.settings)
        bins = np.array([data.feature_num_bin(column) for column in range(len(columns))])
        if bins.max() < 2:
            return None
        factors = allowed[:, columns] * np.where(is_category, plan.category_factors(bins), 1)
        folds = each(
            lambda fold: _Fold(plan.settings, data, loss, *fold), zip(plan.held_out, factors, strict=True)
        )
        rounds, scores = _boost(folds, loss, plan)
        if not rounds:
            return None
        return cls([fold.booster.model_to_string(num_iteration=rounds) for fold in folds], columns), scores

    @cached_property
    def _boosters(self) -> list[Any]:
        import lightgbm

        return [lightgbm.Booster(model_str=model) for model in self.models]

    def __reduce__(self) -> tuple:
        return TreeView, (self.models, self.columns)

    def scores(self, features: Features, tickets: np.ndarray | None = None) -> np.ndarray:
        """Score each row by the model of its ticket's fold or, without tickets, by the mean of all."""
        X = _take_columns(features.columns, self.columns)

        def score(booster: Any, rows: Any) -> np.ndarray:
            return _by_class(booster.predict(X[rows], raw_score=True, num_threads=1)).T

        return score_by_fold(self._boosters, score, tickets)


def _take_columns(X: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return X if len(columns) == X.shape[1] else X.take(columns, axis=1)


def _binned(X: np.ndarray, is_category: np.ndarray, settings: dict[str, Any]) -> Any:
    import lightgbm

    categories = np.flatnonzero(is_category).tolist()
    return lightgbm.Dataset(X, np.zeros(len(X)), categorical_feature=categories, params=settings).construct()


class _ForwardLoss:
    """The loss on some rows. Arrays are of shape (n_classes, n_rows)."""

    def __init__(self, start: np.ndarray, likelihood: np.ndarray, weight: np.ndarray) -> None:
        self.start = np.ascontiguousarray(start, dtype=np.float32)
        self.likelihood = np.ascontiguousarray(likelihood, dtype=np.float32)
        self.weight = weight.astype(np.float32)

    def take(self, rows: np.ndarray) -> "_ForwardLoss":
        return _ForwardLoss(self.start[:, rows], self.likelihood[:, rows], self.weight[rows])

    def value(self, scores: np.ndarray) -> float:
        given = np.einsum("kn,kn->n", softmax(scores + self.start), self.likelihood)
        return -float((self.weight * np.log(given)).sum(dtype=np.float64))

    def first_gradient(self) -> np.ndarray:
        return self.derivatives(np.zeros_like(self.start).T, None)[0].reshape(len(self.weight), -1)

    def derivatives(self, raw: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        p = softmax(_by_class(raw) + self.start)
        posterior = p * self.likelihood
        posterior /= posterior.sum(axis=0)
        if len(p) == 2:
            p, posterior = p[1], posterior[1]
        return ((p - posterior) * self.weight).T, (p * (1 - p) * self.weight + 1e-6).T


class _Fold:
    """The trees that grow on all rows but those held out. `factors` scale the gain of each column's splits."""

    def __init__(
        self,
        settings: dict[str, Any],
        data: Any,
        loss: _ForwardLoss,
        held_out: np.ndarray,
        factors: np.ndarray,
    ) -> None:
        import lightgbm

        rows = np.delete(np.arange(len(loss.weight)), held_out)
        self.held_out, self.training_loss, self.held_out_loss = held_out, loss.take(rows), loss.take(held_out)
        if factors.min() < 1:
            settings = settings | {"feature_contri": factors.tolist()}
        self.booster = lightgbm.Booster(settings, data.subset(rows.tolist()))
        self.booster.add_valid(data.subset(held_out.tolist()), "held out")

    def grow(self, scores: np.ndarray) -> float:
        """Add some trees, write the held-out rows' scores into `scores`, and return their loss."""
        self.booster.reset_parameter({"verbose": -1})  # LightGBM keeps this setting for each thread
        for _ in range(ROUNDS_A_STEP):
            self.booster.update(fobj=self.training_loss.derivatives)

        def record(raw: np.ndarray, _: Any) -> tuple[str, float, bool]:
            scores[:, self.held_out] = own = _by_class(raw)
            return "loss", self.held_out_loss.value(own), False

        return self.booster.eval_valid(record)[0][2]


def _boost(folds: list[_Fold], loss: _ForwardLoss, plan: Plan) -> tuple[int, np.ndarray]:
    """Grow trees while they gain enough. Return the best number of rounds, and its held-out scores."""
    scores = np.zeros_like(loss.start)
    lowest, best, best_scores = loss.value(scores), 0, scores.T
    for rounds in range(ROUNDS_A_STEP, plan.max_rounds + 1, ROUNDS_A_STEP):
        value = sum(each(lambda fold: fold.grow(scores), folds))
        if value < lowest - plan.min_gain * (rounds - best):
            lowest, best, best_scores = value, rounds, scores.T.copy()
        elif rounds - best >= plan.patience:
            break
    return best, best_scores


def _by_class(raw: np.ndarray) -> np.ndarray:
    """Lay LightGBM's scores out as (n_classes, n_rows). For two classes it gives only their difference."""
    return (np.stack([-raw, raw]) / 2 if raw.ndim == 1 else raw.T).astype(np.float32, order="C")
