"""The linear view: ridge on the dense features, or on the sparse ones."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from truelabel.features.table import Features
from truelabel.models.ridge import Examples, Ridge, fit_ridge
from truelabel.noise.head_basis import Kind


@dataclass(frozen=True)
class LinearView:
    """Ridge on the field `block` of the features."""

    kind: ClassVar[Kind] = "linear"

    block: str
    ridge: Ridge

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
