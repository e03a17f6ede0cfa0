"""The linear view: ridge regression on one block of the features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from truelabel.features.blocks import Features
from truelabel.inference.belief import Belief
from truelabel.inference.labels import Targets
from truelabel.inference.scores import Scorer, Scores
from truelabel.views.iterative_ridge import fit_iteratively
from truelabel.views.ridge import Ridge, fit_directly

MAX_DIRECT_COLUMNS = 1024
FEW_ROWS, FOLDS_OF_FEW_ROWS, FOLDS = 5000, 12, 4
FIRST_PENALTY = 30  # times the mean variance of the columns; the search goes on from there


@dataclass(frozen=True)
class LinearView:
    """Ridge on one block of the features."""

    block: str

    @property
    def name(self) -> str:
        """The name of its scores."""
        return f"ridge on {self.block}"

    def cross_fit(
        self, features: Features, targets: Targets, belief: Belief, scores: Scores
    ) -> dict[str, Scorer]:
        """Fit all folds from shared sums, or in step with each other."""
        return {self.name: fit_ridge(features[self.block], targets).scorer(features.nodes[self.block])}


def fit_ridge(X: Any, targets: Targets) -> Ridge:
    """Fit a model for each fold to dense or sparse X, regularised as the held-out rows prefer."""
    if sparse.issparse(X) or X.shape[1] > MAX_DIRECT_COLUMNS:
        return fit_iteratively(X, targets)
    penalty = FIRST_PENALTY * (float(X[:1000].var(axis=0).mean()) or 1.0)
    n_folds = FOLDS_OF_FEW_ROWS if len(X) < FEW_ROWS else FOLDS
    return fit_directly(X, targets, n_folds, np.eye(X.shape[1], dtype=np.float32), penalty)
