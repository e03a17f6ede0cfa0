"""The linear view: ridge on one block of the features."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from truelabel.features.table import Features
from truelabel.models.iterative_ridge import PrunedRidge, fit_iteratively
from truelabel.models.ridge import Examples, Ridge, fit_directly
from truelabel.noise.head_basis import Kind

BLOCKS = ("sparse", "ngrams", "embedding", "dense")
MAX_DIRECT_COLUMNS = 1024


@dataclass(frozen=True)
class LinearView:
    """Ridge on the field `block` of the features."""

    kind: ClassVar[Kind] = "linear"

    block: str
    ridge: Ridge | PrunedRidge

    @classmethod
    def fit(cls, block: str, features: Features, examples: Examples) -> tuple["LinearView", np.ndarray]:
        """Return the view, and the training rows' out-of-sample scores."""
        view = cls(block, fit_ridge(getattr(features, block), examples))
        return view, view.scores(features, examples.tickets)

    def scores(self, features: Features, tickets: np.ndarray | None = None) -> np.ndarray:
        """Score each row by the model of its ticket's fold or, without tickets, by the mean of all."""
        return self.ridge.scores(getattr(features, self.block), tickets)

    def averaged(self) -> "LinearView":
        """Return the view without the folds' own models."""
        return replace(self, ridge=self.ridge.averaged())


def blocks_of(features: Features) -> list[str]:
    """Return the names of the blocks that have any columns."""
    return [name for name in BLOCKS if (block := getattr(features, name)) is not None and block.shape[1]]


def fit_ridge(X: Any, examples: Examples) -> Ridge | PrunedRidge:
    """Fit a model for each fold to dense or sparse X, regularised as the held-out rows prefer."""
    if sparse.issparse(X) or X.shape[1] > MAX_DIRECT_COLUMNS:
        return fit_iteratively(X, examples)
    scale = float(X[:1000].var(axis=0).mean()) or 1.0
    return fit_directly(X, examples, 12 if len(X) < 5000 else 4, np.eye(X.shape[1], dtype="f4"), 30 * scale)
