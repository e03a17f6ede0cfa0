"""The default views, fitted in turn: linear, kernel, then trees for what those two miss."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from truelabel.features.columns import Values
from truelabel.features.table import Features, TableEncoder
from truelabel.models.kernel_view import KernelView
from truelabel.models.linear_view import LinearView
from truelabel.models.ridge import Examples
from truelabel.models.tree_view import TreeView
from truelabel.noise.head import fit_head
from truelabel.noise.head_basis import Kind

MAX_TREE_CLASSES = 64  # each round grows a tree for every class
START_SHARE = 0.5  # of the other views' logits that the trees start from, which leaves them room to overrule

View = LinearView | KernelView | TreeView


@dataclass(frozen=True)
class Ensemble:
    """The encoder and the views that read from it."""

    encoder: TableEncoder
    views: list[View]

    @classmethod
    def fit(
        cls, values: Values, examples: Examples, transition: np.ndarray | None, trusted: Sequence[int] = ()
    ) -> tuple["Ensemble", list[np.ndarray]]:
        """Return the ensemble, and each view's out-of-sample scores for the training rows."""
        encoder = TableEncoder.fit(values)
        features = encoder.transform(values)
        fitted: list[tuple[View, np.ndarray]] = []
        for block in ("sparse", "ngrams", "embedding"):
            if getattr(features, block) is not None:
                fitted.append(LinearView.fit(block, features, examples))
        if features.dense.shape[1]:
            fitted += [LinearView.fit("dense", features, examples), KernelView.fit(features, examples)]
        if not fitted:
            raise ValueError(
                "There is no usable column: no value occurs twice. Add columns that describe each row."
            )
        fitted.sort(key=lambda pair: -examples.squared_error(pair[1]))  # the head wants the best one last
        if examples.n_classes <= MAX_TREE_CLASSES and features.ngrams is None and features.embedding is None:
            trees = _fit_trees(features, examples, [scores for _, scores in fitted], transition, trusted)
            fitted += [trees] if trees else []
        return cls(encoder, [view for view, _ in fitted]), [scores for _, scores in fitted]

    @property
    def kinds(self) -> list[Kind]:
        """What each view's scores are, for the head."""
        return [view.kind for view in self.views]

    def scores(self, values: Values, tickets: np.ndarray | None = None) -> list[np.ndarray]:
        """Score each row by the models of its ticket's folds or, without tickets, by the mean of all."""
        features = self.encoder.transform(values)
        return [view.scores(features, tickets) for view in self.views]

    def for_prediction(self) -> "Ensemble":
        """Return the ensemble without what only out-of-sample scoring needs."""
        return Ensemble(self.encoder, [v.averaged() if isinstance(v, LinearView) else v for v in self.views])


def _fit_trees(
    features: Features,
    examples: Examples,
    scores: list[np.ndarray],
    transition: np.ndarray | None,
    trusted: Sequence[int],
) -> tuple[TreeView, np.ndarray] | None:
    head = fit_head(scores, examples.y, examples.weight, transition=transition, trusted=trusted, rounds=1)
    shares = head.probabilities(scores).mean(axis=0)
    start = START_SHARE * head.logits(scores) + (1 - START_SHARE) * np.log(shares)
    return TreeView.fit(features, examples, start, head.transition + 1e-3 / examples.n_classes)
