"""What a view must do, and a base for those that fit each fold by itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from truelabel.features.blocks import BLOCKS, Features
from truelabel.graph.node import Node
from truelabel.inference.belief import Belief
from truelabel.inference.labels import Targets
from truelabel.inference.scores import Kind, Scorer, Scores
from truelabel.threads import each


class View(Protocol):
    """A way to predict the labels from the features."""

    def cross_fit(
        self, features: Features, targets: Targets, belief: Belief, scores: Scores
    ) -> dict[str, Scorer]:
        """Fit a model for each of ``targets.folds(n)``, without the labels of the rows that the fold holds out.

        `belief` and `scores` are those of the earlier stages, for a view that starts from them. Return the scorer
        under its name. A view that finds nothing to learn returns none, and views that share their work several.
        """


# Chooses the views that suit some training rows, in stages.
ChooseStages = Callable[[Features, Targets], Sequence[Sequence[View]]]


class FoldView(ABC):
    """A view of one block of the features. A subclass sets these attributes, and writes `fit_fold`."""

    name: str
    block: str = "dense"
    kind: Kind = "linear"
    n_folds: int = 5

    @abstractmethod
    def fit_fold(self, X: Any, targets: Targets, node: Node, fold: int) -> Node:
        """Fit to one fold's training rows, and return the graph that scores any rows. `node` stands for their X."""

    def cross_fit(
        self, features: Features, targets: Targets, belief: Belief, scores: Scores
    ) -> dict[str, Scorer]:
        """Fit the folds side by side. Rows without the block get no scorer."""
        if self.block not in BLOCKS:
            raise ValueError(f"A view reads one of the blocks {BLOCKS}, not {self.block!r}.")
        if self.block not in features:
            return {}
        X, node, folds = features[self.block], features.nodes[self.block], targets.folds(self.n_folds)

        def fit(fold: int) -> Node:
            rows = targets.others(folds[fold])
            return self.fit_fold(X[rows], targets.take(rows), node, fold)

        return {self.name: Scorer(self.kind, each(fit, range(len(folds))))}
