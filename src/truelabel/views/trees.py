"""The tree view: boosted trees, stopped early on the held-out rows of all folds together.

The loss is ``-log (p T)_y``, so labels that a first guess at T explains as noise do not pull on the trees.
Boosting starts from a first guess at the logits; where that is good, few trees are needed.
"""

from typing import Any

import numpy as np

from truelabel.features.blocks import MAX_TREE_LEVELS, Features
from truelabel.graph.elementwise import softmax_columns
from truelabel.graph.learners import tree_logits
from truelabel.graph.node import Node
from truelabel.inference.belief import Belief
from truelabel.inference.labels import Targets
from truelabel.inference.scores import Scorer, Scores
from truelabel.threads import each
from truelabel.views.linear import LinearView
from truelabel.views.tree_columns import choose_columns
from truelabel.views.tree_settings import ROUNDS_A_STEP, TreeSettings

START_SHARE = 0.4  # of the belief's logits that the trees start from, which leaves them room to overrule it
NOISE_FLOOR = 1e-3  # spread over all labels, so that the first guess at T rules none out


class TreeView:
    """LightGBM's trees for each fold. Their scores are what they add to the logits."""

    def cross_fit(
        self, features: Features, targets: Targets, belief: Belief, scores: Scores
    ) -> dict[str, Scorer]:
        """Grow the folds' trees in step. There is no scorer if no tree helps."""
        transition = belief.noise.matrix() + NOISE_FLOOR / targets.n_classes
        shares = belief.predict(scores.held).mean(axis=0)
        start = START_SHARE * belief.logits(scores.held) + (1 - START_SHARE) * np.log(shares)
        loss = _ForwardLoss(start.T, transition[:, targets.y], targets.weight)
        settings = TreeSettings.of(targets, transition)

        node, X = _columns(features, scores)
        allowed = choose_columns(X, features.n_categories, loss.first_gradient(), settings.held_out)
        columns = np.flatnonzero(allowed.any(axis=0))
        is_category = columns >= X.shape[1] - features.n_categories
        if len(columns) < X.shape[1]:
            node, X = node.then("take", columns=columns), X.take(columns, axis=1)
        data = _binned(X, is_category, settings.lightgbm)
        bins = np.array([data.feature_num_bin(column) for column in range(len(columns))])
        if bins.max() < 2:
            return {}
        factors = allowed[:, columns] * np.where(is_category, settings.category_factors(bins), 1)
        folds = each(
            lambda fold: _Booster(settings.lightgbm, data, loss, *fold),
            zip(settings.held_out, factors, strict=True),
        )
        rounds, held_out = _boost(folds, loss, settings)
        if not rounds:
            return {}
        graphs = [
            node.then("trees", model=fold.booster.model_to_string(num_iteration=rounds)) for fold in folds
        ]
        return {"trees": Scorer("logit", graphs, training=held_out)}


def _columns(features: Features, scores: Scores) -> tuple[Node, np.ndarray]:
    """Return what the trees split on. The sparse view's scores let them cross rare categories with the rest."""
    node, X, name = features.nodes["columns"], features["columns"], LinearView("sparse").name
    if name not in scores.held or features["sparse"].shape[1] <= MAX_TREE_LEVELS:
        return node, X
    return scores.scorers[name].node.then("concat", node), np.hstack([scores.held[name], X], dtype=np.float32)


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
        given = np.einsum("kn,kn->n", softmax_columns(scores + self.start), self.likelihood)
        return -float((self.weight * np.log(given)).sum(dtype=np.float64))

    def first_gradient(self) -> np.ndarray:
        return self.derivatives(np.zeros_like(self.start).T, None)[0].reshape(len(self.weight), -1)

    def derivatives(self, raw: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        p = softmax_columns(tree_logits(raw) + self.start)
        posterior = p * self.likelihood
        posterior /= posterior.sum(axis=0)
        if len(p) == 2:
            p, posterior = p[1], posterior[1]
        return ((p - posterior) * self.weight).T, (p * (1 - p) * self.weight + 1e-6).T


class _Booster:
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
            scores[:, self.held_out] = own = tree_logits(raw)
            return "loss", self.held_out_loss.value(own), False

        return self.booster.eval_valid(record)[0][2]


def _boost(folds: list[_Booster], loss: _ForwardLoss, settings: TreeSettings) -> tuple[int, np.ndarray]:
    """Grow trees while they gain enough. Return the best number of rounds, and its held-out scores."""
    scores = np.zeros_like(loss.start)
    lowest, best, best_scores = loss.value(scores), 0, scores.T
    for rounds in range(ROUNDS_A_STEP, settings.max_rounds + 1, ROUNDS_A_STEP):
        value = sum(each(lambda fold: fold.grow(scores), folds))
        if value < lowest - settings.min_gain * (rounds - best):
            lowest, best, best_scores = value, rounds, scores.T.copy()
        elif rounds - best >= settings.patience:
            break
    return best, best_scores
