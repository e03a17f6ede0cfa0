"""What the views give: a model for each fold, and its out-of-fold scores for the training rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from truelabel.data.parts import Positions, take_rows
from truelabel.features.blocks import Features
from truelabel.graph.elementwise import MANY_CLASSES
from truelabel.graph.node import INPUT, Node
from truelabel.inference.labels import Targets
from truelabel.threads import each, parts

Kind = Literal["linear", "probability", "logit"]
ByView = dict[str, np.ndarray]  # each view's scores for some rows, of shape (n_rows, n_classes)

PART_ROWS = 2048  # enough to give each fold's model a fair batch
COMPARED_ROWS = 2000  # on which views are compared, where their scores are not held


@dataclass(frozen=True)
class Scorer:
    """A fitted view.

    Attributes
    ----------
    kind : {"linear", "probability", "logit"}
        What its scores are: a regression on the one-hot given labels, probabilities of the given label, or
        logits of the true class. The first two are corrected for the noise.
    folds : list of Node
        The graph of each fold's model, which has not seen the labels of that fold.
    whole : Node, optional
        The model for new rows. By default, the mean of the folds' scores.
    training : ndarray of shape (n_training_rows, n_classes), optional
        The out-of-fold scores, if fitting has worked them out anyway.
    baseline : bool, default=True
        Whether it may stand for a plain model, against which the audit measures the gain.
    """

    kind: Kind
    folds: Sequence[Node]
    whole: Node | None = None
    training: np.ndarray | None = None
    baseline: bool = True

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise ValueError(f"The kind of a view's scores is one of {get_args(Kind)}, not {self.kind!r}.")

    @cached_property
    def node(self) -> Node:
        """The graph of its scores for new rows."""
        return self.whole or Node("mean", self.folds)

    def out_of_fold(
        self, known: dict[Node, Any], keys: np.ndarray, shared: frozenset[Node] | None = None
    ) -> np.ndarray:
        """Score each row by the model of its fold. `known` and `shared` are as in `Node.evaluate`."""
        common = {node: node.evaluate(known, shared) for node in self._common}
        folds, scores = keys % len(self.folds), np.empty(0)
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            found = self.folds[fold].evaluate(
                {node: take_rows(value, rows) for node, value in common.items()}
            )
            if not len(scores):
                scores = np.empty((len(keys), found.shape[1]), found.dtype)
            scores[rows] = found
        return scores

    @cached_property
    def _common(self) -> list[Node]:
        """The last nodes that the folds have in common, which are worked out once for all rows."""
        both = set(self.folds[0].nodes()) & set(self.folds[-1].nodes())
        read = (source for node in self.folds[0].nodes() if node not in both for source in node.inputs)
        return [node for node in dict.fromkeys([self.folds[0], *read]) if node in both]


@dataclass(frozen=True)
class Scores:
    """The fitted views by name, and their out-of-fold scores for the training rows.

    Attributes
    ----------
    scorers : dict of Scorer
    held : dict of ndarray of shape (n_training_rows, n_classes)
        The scores. With many classes it is empty, and `at` works them out on demand.
    plain : str or None
        The best of the views that model the given label.
    """

    scorers: dict[str, Scorer] = field(default_factory=dict)
    held: ByView = field(default_factory=dict)
    plain: str | None = None
    _on_demand: Callable[[Positions], ByView] | None = None

    @classmethod
    def given(cls, scores: Any, kind: Kind) -> "Scores":
        """Take out-of-fold scores that were made elsewhere as the only view. A row's input is then its scores."""
        return cls(
            {"given": Scorer(kind, [INPUT], INPUT)}, {"given": scores}, None if kind == "logit" else "given"
        )

    def add(self, fitted: Sequence[dict[str, Scorer]], features: Features, targets: Targets) -> "Scores":
        """Return these scores with those of further views. One of the same name as an earlier one replaces it."""
        new = {name: scorer for scorers in fitted for name, scorer in scorers.items()}
        held = {name: scores for name, scores in self.held.items() if name not in new}
        held |= {name: scorer.training for name, scorer in new.items() if scorer.training is not None}
        scores = Scores(self.scorers | {name: replace(scorer, training=None) for name, scorer in new.items()})
        read = features.only(scores._all_folds)

        def score(rows: Positions) -> ByView:
            at_hand = {name: array[rows] for name, array in held.items()}
            return scores.out_of_fold(read.take(rows).known(), targets.keys[rows], at_hand)

        if len(held) < len(scores.scorers) and targets.n_classes > MANY_CLASSES:
            held.clear()
            return replace(scores, plain=scores._best(score, targets, slice(COMPARED_ROWS)), _on_demand=score)
        if missing := [name for name in scores.scorers if name not in held]:
            pieces = each(score, parts(len(targets.y), 1, PART_ROWS))
            held |= {name: np.concatenate([piece[name] for piece in pieces]) for name in missing}
        scores = replace(scores, held={name: held[name] for name in scores.scorers})
        return replace(scores, plain=scores._best(scores.at, targets, slice(None)))

    def at(self, rows: Positions) -> ByView:
        """Return the out-of-fold scores of some training rows."""
        return (
            self._on_demand(rows)
            if self._on_demand
            else {name: array[rows] for name, array in self.held.items()}
        )

    def only(self, name: str) -> "Scores":
        """Return the held scores of one view that models the given label."""
        return Scores({name: self.scorers[name]}, {name: self.held[name]}, name)

    def out_of_fold(self, known: dict[Node, Any], keys: np.ndarray, at_hand: ByView | None = None) -> ByView:
        """Score rows with these fold keys, each by models that have not seen it. Scores `at_hand` are kept."""
        for name, scorer in self.scorers.items():  # in order, since a view may read an earlier one
            found = (at_hand or {}).get(name)
            known[scorer.node] = (
                scorer.out_of_fold(known, keys, self._all_folds.shared) if found is None else found
            )
        return {name: known[scorer.node] for name, scorer in self.scorers.items()}

    def of_new_rows(self, known: dict[Node, Any]) -> ByView:
        """Score rows that no model has seen."""
        return dict(zip(self.scorers, self._all_wholes.evaluate(known), strict=True))

    @cached_property
    def _all_folds(self) -> Node:
        return Node("together", [fold for scorer in self.scorers.values() for fold in scorer.folds])

    @cached_property
    def _all_wholes(self) -> Node:
        return Node("together", [scorer.node for scorer in self.scorers.values()])

    def _best(self, score: Callable[[Positions], ByView], targets: Targets, rows: slice) -> str | None:
        names = [name for name, scorer in self.scorers.items() if scorer.kind != "logit"]
        if len(names) < 2:
            return next(iter(names), None)
        found = score(rows)
        return min(names, key=lambda name: targets.squared_error(found[name], rows))
