"""The discriminant view, for many classes with few rows each: probabilistic linear discriminant analysis.

Ridge on one-hot labels blurs classes that outnumber the columns, and all but ignores the rare ones. Here every class
is a Student t of the same shape around its centre (after Ioffe, 2006). A centre that few rows vouch for is shrunk
toward the middle, and its distribution is wider.
"""

from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import randomized_svd

from truelabel.features.blocks import Features
from truelabel.graph.node import Node
from truelabel.inference.belief import Belief
from truelabel.inference.labels import Targets, one_hot
from truelabel.inference.scores import PART_ROWS, Scorer, Scores
from truelabel.threads import each, parts
from truelabel.views.kernel import kernel_around, matern_node

FOLDS = 6
MAX_AXES, AXIS_ROWS = 512, 5000
MAX_SPARSE_COLUMNS = 16_000  # the commonest
SHRINKAGE = 0.1  # of the covariance within the classes toward a ball
MIN_VARIANCE = 0.01  # of that ball, as a share of the variance of all rows
MIN_SIGNAL = 0.2  # the share of the centres' spread along an axis that is never put down to chance
DEGREES = 10.0  # of freedom of the Student t
SIZES = np.append(
    0, 1.5 ** np.arange(-1, 14)
)  # a class is as wide as for the nearest of these numbers of rows
MIN_MEMBERSHIP = 0.05  # smaller entries of the posterior are dropped, which keeps it sparse


class DiscriminantView:
    """A discriminant in each of a few spaces. A later stage fits them again in the same spaces, to its posterior."""

    def __init__(self) -> None:
        self._spaces: dict[str, Node] = {}

    def cross_fit(
        self, features: Features, targets: Targets, belief: Belief, scores: Scores
    ) -> dict[str, Scorer]:
        """Fit each fold from the sums of all rows less its own, and one model to all rows for prediction."""
        self._spaces = self._spaces or _spaces(features)
        membership = _membership(belief, scores, targets)
        return {
            name: _cross_fit(space, features, targets, membership) for name, space in self._spaces.items()
        }


def _spaces(features: Features) -> dict[str, Node]:
    """Return a space for each block that adds to the others, and a curved one for a table's own columns."""
    blocks = features.linear_blocks
    covered = {"ngrams": "embedding" in blocks, "sparse": len(blocks) > 1}
    spaces = {
        f"discriminant on {block}": _main_axes(block, features) for block in blocks if not covered.get(block)
    }
    if "dense" in blocks:  # the Nystroem features of a kernel around the first rows
        kernel, norm = kernel_around(features["dense"][:MAX_AXES])
        sizes, axes = linalg.eigh(norm)
        similarity = matern_node(features.nodes["dense"], kernel)
        spaces["discriminant on kernel"] = similarity.then("affine", weights=axes / np.sqrt(sizes.clip(1e-3)))
    return spaces


def _main_axes(block: str, features: Features) -> Node:
    """Return a block as it is or, if it is wide, along its main axes."""
    node, X = features.nodes[block], features[block][:AXIS_ROWS]
    if sparse.issparse(X):
        columns = np.sort(np.argsort(-np.bincount(X.indices, minlength=X.shape[1]))[:MAX_SPARSE_COLUMNS])
        node, X = node.then("take", columns=columns), X[:, columns]
    elif X.shape[1] <= MAX_AXES:
        return node
    axes = randomized_svd(X, min(MAX_AXES, *X.shape), n_iter=2, random_state=0)[2].T
    return node.then("affine", weights=np.ascontiguousarray(axes, dtype=np.float32))


def _membership(belief: Belief, scores: Scores, targets: Targets) -> Any:
    """Return each row's posterior as a sparse matrix whose rows sum to 1. Before any scores, that is its label."""
    labels = one_hot(targets.y, targets.n_classes).astype(np.float32)
    if not belief.terms:
        return labels

    def likely(part: slice) -> Any:
        posterior = belief.posterior(scores.at(part), targets.y[part])
        places = np.divmod(np.flatnonzero(posterior > MIN_MEMBERSHIP), posterior.shape[1])
        return sparse.csr_array((posterior[places], places), posterior.shape)

    found = (
        sparse.vstack(each(likely, parts(len(targets.y), 1, PART_ROWS))) + 1e-3 * labels
    )  # no row is empty
    return sparse.csr_array(found / found.sum(axis=1)[:, None])


def _cross_fit(space: Node, features: Features, targets: Targets, membership: Any) -> Scorer:
    read = features.only(space)
    place = space.then("add", value=-space.evaluate(read.take(slice(1000)).known()).mean(axis=0))
    roots = np.sqrt(targets.weight / targets.weight.mean()).astype(np.float32)[:, None]

    def add_up(rows: np.ndarray) -> list[np.ndarray]:
        points = np.concatenate(
            [place.evaluate(read.take(rows[part]).known()) for part in parts(len(rows), MAX_AXES)]
        )
        points *= roots[rows]
        members = (membership[rows] * roots[rows]).T
        return [points.T @ points, members @ points, members @ roots[rows, 0]]

    def fit_without(fold: Any) -> Node:
        return _discriminant(place, *(total - part for total, part in zip(totals, fold, strict=True)))

    folds = each(add_up, targets.folds(FOLDS))
    totals = [np.sum(sums, axis=0, dtype=np.float64) for sums in zip(*folds, strict=True)]
    *graphs, whole = each(fit_without, [*folds, [0, 0, 0]])
    return Scorer("logit", graphs, whole)


def _discriminant(place: Node, gram: np.ndarray, sums: np.ndarray, sizes: np.ndarray) -> Node:
    """Fit to the rows' Gram matrix, and to the sum and the number of each class's rows."""
    centres, present = sums / np.maximum(sizes, 1e-3)[:, None], sizes.clip(1e-9, 1)
    origin, freedom = np.average(centres, 0, present), max(sizes.sum() - present.sum(), 1)
    within = (gram - sums.T @ centres) / freedom
    typical = max(within.diagonal().mean(), 0) + MIN_VARIANCE * gram.diagonal().mean() / sizes.sum() + 1e-20
    within[np.diag_indices(len(within))] += (SHRINKAGE + len(within) / freedom) * typical
    centres -= origin
    # Along these axes the rows of a class have variance 1, and the centres have variance `spread`.
    spread, axes = linalg.eigh((centres.T * present) @ centres / present.sum(), within)
    spread, axes = spread[-len(sizes) :], axes[:, -len(sizes) :]  # the centres span no more
    by_chance = np.average(1 / np.maximum(sizes, 1), weights=present)
    spread = np.maximum(spread - by_chance, MIN_SIGNAL * np.abs(spread))

    # After n rows, a centre's posterior mean is shrunk by 1 / (1 + n spread), and its variance is spread times that.
    centres = (centres @ axes) * (1 - 1 / (1 + sizes[:, None] * spread))
    precisions = 1 / (1 + spread / (1 + SIZES[:, None] * spread))
    level = np.searchsorted((SIZES[1:] + SIZES[:-1]) / 2, sizes)
    pulls = centres * precisions[level]
    weights = np.vstack([-2 * pulls.T, np.eye(len(SIZES))[:, level], (pulls * centres).sum(axis=1) + DEGREES])
    bias = 0.5 * np.log(precisions).sum(axis=1)[level]
    origin, axes, precisions, weights, bias = (
        np.ascontiguousarray(array, np.float32) for array in (origin, axes, precisions.T, weights, bias)
    )
    whitened = place.then("add", value=-origin).then("affine", weights=axes)
    return whitened.then("student_t", precisions=precisions, weights=weights, bias=bias, degrees=DEGREES)
