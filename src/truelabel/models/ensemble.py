"""The default views, fitted in turn: linear and kernel ones, then trees for tables and clusters for embeddings."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from truelabel.features.ready_embedding import as_embedding, follows_single_columns, is_embedding
from truelabel.features.table import MAX_TREE_LEVELS, Features, TableEncoder
from truelabel.features.values import Values
from truelabel.models import many_classes
from truelabel.models.budget import LARGE_ROWS
from truelabel.models.cluster_view import ClusterView
from truelabel.models.consistent_noise import lean_on_clusters
from truelabel.models.discriminant_view import DiscriminantView
from truelabel.models.embedding_view import EmbeddingView
from truelabel.models.kernel_view import KernelView
from truelabel.models.linear_view import LinearView, blocks_of
from truelabel.models.network_view import NetworkView
from truelabel.models.ridge import Examples
from truelabel.models.tree_view import TreeView
from truelabel.noise.head import Head, fit_head
from truelabel.noise.head_basis import MANY_CLASSES, Kind

MAX_TREE_CLASSES = 64  # each round grows a tree for every class
START_SHARE = 0.4  # of the other views' logits that the trees start from, which leaves them room to overrule

View = LinearView | KernelView | NetworkView | TreeView | EmbeddingView | ClusterView | DiscriminantView


@dataclass(frozen=True)
class Ensemble:
    """The encoder and the views that read from it."""

    encoder: TableEncoder
    ready_embedding: bool  # whether the numbers are an embedding that the user made
    views: list[View]

    @classmethod
    def fit(
        cls, values: Values, examples: Examples, transition: np.ndarray | None, trusted: Sequence[int] = ()
    ) -> tuple["Ensemble", list[Any]]:
        """Return the ensemble, and each view's out-of-sample scores for the training rows.

        With many classes these are no arrays, but are worked out when they are indexed by rows.
        """
        ready = is_embedding(values) and not (
            examples.n_classes <= MAX_TREE_CLASSES and follows_single_columns(values.numbers, examples.y)
        )
        empty = cls(TableEncoder.fit(as_embedding(values) if ready else values), ready, [])
        features = empty.features(values)
        del values  # a large share of the memory that training takes
        if not blocks_of(features):
            raise ValueError(
                "There is no usable column: no value occurs twice. Add columns that describe each row."
            )
        rough_head = partial(
            fit_head, y=examples.y, weight=examples.weight, transition=transition, trusted=trusted, rounds=1
        )
        fit_views = many_classes.fit_views if examples.n_classes > MANY_CLASSES else _fit_views
        views, scores = zip(*fit_views(features, examples, rough_head), strict=True)
        return replace(empty, views=list(views)), list(scores)

    @property
    def kinds(self) -> list[Kind]:
        """What each view's scores are, for the head."""
        return [view.kind for view in self.views]

    def fit_head(self, scores: list[Any], y: np.ndarray, weight: np.ndarray, **noise: Any) -> Head:
        """Fit the head to the views' out-of-sample scores. `noise` is as for `truelabel.noise.head.fit_head`."""
        head = fit_head(scores, y, weight, kinds=self.kinds, **noise)
        noise_is_given = noise.get("transition") is not None or bool(noise.get("trusted"))
        if noise_is_given or not head.informative or not isinstance(self.views[-1], ClusterView):
            return head
        linear = {view.block: i for i, view in enumerate(self.views) if isinstance(view, LinearView)}
        return lean_on_clusters(head, scores, y, weight, linear=linear["embedding"], words="ngrams" in linear)

    def features(self, values: Values) -> Features:
        """Encode some rows for the views."""
        return self.encoder.transform(as_embedding(values) if self.ready_embedding else values)

    def scores(self, values: Values, tickets: np.ndarray | None = None) -> list[np.ndarray]:
        """Score each row by the models of its ticket's folds or, without tickets, by the mean of all."""
        features = self.features(values)
        scored: list[tuple[View, np.ndarray]] = []
        for view in self.views:
            seen = _for_trees(features, scored) if isinstance(view, TreeView) else features
            scored.append((view, view.scores(seen, tickets)))
        return [scores for _, scores in scored]

    def for_prediction(self) -> "Ensemble":
        """Return the ensemble without what only out-of-sample scoring needs."""
        lighter = LinearView | EmbeddingView | DiscriminantView
        return replace(self, views=[v.averaged() if isinstance(v, lighter) else v for v in self.views])


def _fit_views(
    features: Features, examples: Examples, rough_head: Callable[..., Head]
) -> list[tuple[View, np.ndarray]]:
    """Return the views of few classes, each with its scores. Trees and clusters start from the others."""
    fitted: list[tuple[View, np.ndarray]]
    fitted = [LinearView.fit(block, features, examples) for block in blocks_of(features)]
    if features.dense.shape[1]:
        fitted.append((NetworkView if len(examples.y) > LARGE_ROWS else KernelView).fit(features, examples))
    if with_clusters := features.embedding is not None:
        fitted.append(EmbeddingView.fit(features, examples))
    fitted.sort(key=lambda pair: -examples.squared_error(pair[1]))  # the head wants the best one last

    # On macOS, LightGBM can crash in a process where an encoder has loaded PyTorch.
    beside_torch = sys.platform == "darwin" and features.embedding is not None
    with_trees = features.columns.shape[1] and examples.n_classes <= MAX_TREE_CLASSES and not beside_torch
    if with_trees or with_clusters:
        scores = [scores for _, scores in fitted]
        head = rough_head(scores)
        if with_trees:
            fitted += _fit_trees(_for_trees(features, fitted), examples, head, scores)
        if with_clusters:
            fitted += ClusterView.fit(features, examples, head.posterior(scores, examples.y))
    return fitted


def _for_trees(features: Features, scored: list[tuple[View, np.ndarray]]) -> Features:
    """Add the sparse view's scores to the columns, so that trees can cross rare categories with the rest."""
    if features.sparse is None or features.sparse.shape[1] <= MAX_TREE_LEVELS:
        return features  # the trees see it all already
    wide = [scores for view, scores in scored if isinstance(view, LinearView) and view.block == "sparse"]
    return replace(features, columns=np.hstack([*wide, features.columns], dtype="f4"))


def _fit_trees(
    features: Features, examples: Examples, head: Head, scores: list[np.ndarray]
) -> list[tuple[TreeView, np.ndarray]]:
    shares = head.probabilities(scores).mean(axis=0)
    start = START_SHARE * head.logits(scores) + (1 - START_SHARE) * np.log(shares)
    trees = TreeView.fit(features, examples, start, head.transition + 1e-3 / examples.n_classes)
    return [trees] if trees else []
