"""The views of many classes. They cost no more than rows x classes, and keep no array of that size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from truelabel.features.table import Features
from truelabel.models.discriminant_view import DiscriminantView, Space
from truelabel.models.embedding_view import EmbeddingView
from truelabel.models.kernel_view import KernelView
from truelabel.models.linear_view import LinearView, blocks_of, fit_ridge
from truelabel.models.ridge import Examples
from truelabel.noise.head import Head
from truelabel.review.shrunk import one_hot
from truelabel.threads import each, parts

MAX_KERNEL_CLASSES = 500  # kernel ridge needs several centres a class
MAX_KERNEL_CELLS = 10_000_000  # rows x classes that a table's kernel view learns from: it holds their scores
COMPARED_ROWS = 2000
PART_ROWS = 1024  # enough to give each fold's model a fair batch
MIN_BELIEF = 0.05

View = LinearView | KernelView | EmbeddingView | DiscriminantView


@dataclass(frozen=True)
class ScoresOnDemand:
    """A view's out-of-sample scores of the training rows, worked out whenever some rows are asked for."""

    view: View
    features: Features
    examples: Examples

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and classes."""
        return len(self.examples.y), self.examples.n_classes

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.view.scores(self.features.take(rows), self.examples.tickets[rows])


def fit_views(
    features: Features, examples: Examples, rough_head: Callable[..., Head]
) -> list[tuple[Any, Any]]:
    """Return the views, each with its scores. `rough_head` fits a head to some scores and their `kinds`.

    A wrong label drags its class's centre along, so the discriminants are fitted twice: to the labels, then
    to the true classes that all views believe in.
    """
    ridges = [
        ScoresOnDemand(_fit_ridge(block, features, examples), features, examples)
        for block in blocks_of(features)
    ]
    some = slice(COMPARED_ROWS)
    ridges.sort(key=lambda scores: -examples.squared_error(scores[some], some))  # the best one last
    spaces = _spaces(features)

    def with_discriminants(belief: Any) -> list[ScoresOnDemand]:
        views = [DiscriminantView.fit(space, features, examples, belief) for space in spaces]
        return ridges + [ScoresOnDemand(view, features, examples) for view in views]

    labels = one_hot(examples.y, examples.n_classes).astype(np.float32)
    every = with_discriminants(labels)
    head = rough_head(every, kinds=[scores.view.kind for scores in every])
    belief = _likely_classes(head, every, examples.y) + 1e-3 * labels  # or a row might have no class
    every = with_discriminants(sparse.csr_array(belief / belief.sum(axis=1)[:, None]))
    return [(scores.view, scores) for scores in every]


def _fit_ridge(block: str, features: Features, examples: Examples) -> View:
    if block == "embedding" and examples.n_classes <= MAX_KERNEL_CLASSES:
        return EmbeddingView.fit(features, examples)[0]
    if block == "dense" and examples.n_classes <= MAX_KERNEL_CLASSES:
        some = slice(MAX_KERNEL_CELLS // examples.n_classes)
        return KernelView.fit(features.take(some), examples.take(some))[0]
    return LinearView(block, fit_ridge(getattr(features, block), examples))


def _spaces(features: Features) -> list[Space]:
    """Return a space for each block that adds to the others, and a curved one for a table's own columns."""
    blocks = blocks_of(features)
    covered = {"ngrams": "embedding" in blocks, "sparse": len(blocks) > 1}
    spaces = [Space.straight(block, features) for block in blocks if not covered.get(block)]
    return [*spaces, Space.curved("dense", features)] if "dense" in blocks else spaces


def _likely_classes(head: Head, every: list[ScoresOnDemand], y: np.ndarray) -> Any:
    """Return the posterior of each row as a sparse matrix, without its small entries."""

    def believe(part: slice) -> Any:
        posterior = head.posterior([scores[part] for scores in every], y[part])
        places = np.divmod(np.flatnonzero(posterior > MIN_BELIEF), posterior.shape[1])
        return sparse.csr_array((posterior[places], places), posterior.shape)

    return sparse.vstack(each(believe, parts(len(y), 1, PART_ROWS)))
