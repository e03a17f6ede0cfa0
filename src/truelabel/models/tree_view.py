"""The tree view: boosted trees, stopped early on the held-out rows of all folds together.

The loss is ``-log (p T)_y``, so labels that a first guess at T explains as noise do not pull on the trees.
Boosting starts from a first guess at the logits; where that is good, few trees are needed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import entr

from truelabel.features.table import Features
from truelabel.models.by_fold import score_by_fold
from truelabel.models.ridge import Examples
from truelabel.noise.head_basis import Kind, softmax
from truelabel.threads import core_count, each

ROUNDS_A_STEP, PATIENCE, MAX_ROUNDS = 3, 2, 300
MIN_GAIN = 5e-5  # nats a row that each further tree must bring; less where one class has nearly all rows


@dataclass(frozen=True)
class TreeView:
    """A LightGBM model for each fold, as text. Its scores are added to logits."""

    kind: ClassVar[Kind] = "logit"

    models: list[str]

    @classmethod
    def fit(
        cls, features: Features, examples: Examples, start: np.ndarray, transition: np.ndarray
    ) -> tuple["TreeView", np.ndarray] | None:
        """Return the view and the training rows' out-of-sample scores, or None if no tree helps."""
        import lightgbm

        n_rows, n_columns = features.columns.shape
        n_outputs = 1 if examples.n_classes == 2 else examples.n_classes
        folds = examples.held_out(6 if n_rows < 8000 else 4)
        settings = _settings(n_rows, n_outputs, transition) | {
            "num_threads": max(core_count() // len(folds), 1)
        }
        categories = list(range(n_columns - features.n_categories, n_columns))
        data = lightgbm.Dataset(features.columns, examples.y, categorical_feature=categories, params=settings)
        data.construct()
        if max(data.feature_num_bin(column) for column in range(n_columns)) < 2:
            return None
        loss = _ForwardLoss(start.T, transition[:, examples.y], examples.weight)
        boosters = each(lambda rows: _Fold(lightgbm, settings, data, loss, rows), folds)

        scores, best_scores = np.zeros_like(loss.start), None
        shares = np.bincount(examples.y, examples.weight) / examples.weight.sum()
        min_gain = MIN_GAIN * n_rows * n_outputs * min(2 * entr(shares).sum(), 1)
        lowest, best = loss.value(scores), 0
        for rounds in range(ROUNDS_A_STEP, MAX_ROUNDS + 1, ROUNDS_A_STEP):
            value = sum(each(lambda fold: fold.grow(scores), boosters))
            if value < lowest - min_gain * (rounds - best):
                lowest, best, best_scores = value, rounds, scores.T.copy()
            elif rounds - best >= PATIENCE * ROUNDS_A_STEP:
                break
        if best_scores is None:
            return None
        return cls([fold.booster.model_to_string(num_iteration=best) for fold in boosters]), best_scores

    @cached_property
    def _boosters(self) -> list[Any]:
        import lightgbm

        return [lightgbm.Booster(model_str=model) for model in self.models]

    def __reduce__(self) -> tuple:
        return TreeView, (self.models,)

    def scores(self, features: Features, tickets: np.ndarray | None = None) -> np.ndarray:
        """Score each row by the model of its ticket's fold or, without tickets, by the mean of all."""

        def score(booster: Any, rows: Any) -> np.ndarray:
            return _by_class(booster.predict(features.columns[rows], raw_score=True, num_threads=1)).T

        return score_by_fold(self._boosters, score, tickets)


def _settings(n_rows: int, n_outputs: int, transition: np.ndarray) -> dict[str, Any]:
    """Return LightGBM's settings: more rows, and cleaner labels, can support finer trees."""
    cleanness = max(1 - (1 - transition.diagonal().mean()) / 0.3, 0)
    return {
        "objective": "none",
        "metric": "none",
        "num_class": n_outputs,
        "learning_rate": 0.3,
        "num_leaves": int(np.clip(8 * (1 + 2 * cleanness) * np.sqrt(n_rows / 3000), 4, 48)),
        "min_data_in_leaf": int(np.clip(n_rows // 30, 1, 20)),
        "lambda_l2": 8 - 6 * cleanness,
        "feature_fraction_bynode": 0.5,
        "max_bin": 63 if n_rows < 8000 else 255,
        "max_cat_to_onehot": 8,
        "feature_pre_filter": False,
        "force_col_wise": True,
        "deterministic": True,
        "verbose": -1,
    }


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

    def derivatives(self, raw: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        p = softmax(_by_class(raw) + self.start)
        posterior = p * self.likelihood
        posterior /= posterior.sum(axis=0)
        if len(p) == 2:
            p, posterior = p[1], posterior[1]
        return ((p - posterior) * self.weight).T, (p * (1 - p) * self.weight + 1e-6).T


class _Fold:
    """The trees that grow on all rows but those held out."""

    def __init__(
        self, lightgbm: Any, settings: dict, data: Any, loss: _ForwardLoss, held_out: np.ndarray
    ) -> None:
        rows = np.setdiff1d(np.arange(len(loss.weight)), held_out, assume_unique=True)
        self.held_out, self.training_loss, self.held_out_loss = held_out, loss.take(rows), loss.take(held_out)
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


def _by_class(raw: np.ndarray) -> np.ndarray:
    """Lay LightGBM's scores out as (n_classes, n_rows). For two classes it gives only their difference."""
    return (np.stack([-raw, raw]) / 2 if raw.ndim == 1 else raw.T).astype(np.float32, order="C")
