"""The kernel view of an embedding. Its metric is the encoder's, so all folds share one kernel."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from truelabel.features.table import Features
from truelabel.models.kernel import BLOCK_CELLS, Kernel, fit_pilot
from truelabel.models.ridge import Examples, Ridge, fit_directly
from truelabel.noise.head_basis import Kind
from truelabel.threads import each, parts

MAX_CELLS = 100_000_000  # rows x centres that are held while fitting


@dataclass(frozen=True)
class EmbeddingView:
    """Ridge on the similarity of the embedding to some centres."""

    kind: ClassVar[Kind] = "linear"

    kernel: Kernel
    ridge: Ridge

    @classmethod
    def fit(cls, features: Features, examples: Examples) -> tuple["EmbeddingView", np.ndarray]:
        """Return the view, and the training rows' out-of-sample scores. The rows must be in random order."""
        X: Any = features.embedding
        n_folds = 12 if len(X) < 5000 else 6
        _, pilot, n_centres = fit_pilot(X, examples, n_folds)
        centres = X[: min(n_centres, MAX_CELLS // len(X))]
        kernel = Kernel.around(centres)
        similarity = _similarity(kernel, X)
        ridge = fit_directly(similarity, examples, n_folds, kernel.smoothness(centres), pilot.penalty)
        return cls(kernel, ridge), ridge.scores(similarity, examples.tickets)

    def scores(self, features: Features, tickets: np.ndarray | None = None) -> np.ndarray:
        """Score each row by the model of its ticket's fold or, without tickets, by the mean of all."""
        return self.ridge.scores(_similarity(self.kernel, features.embedding), tickets)

    def averaged(self) -> "EmbeddingView":
        """Return the view without the folds' own models."""
        return replace(self, ridge=self.ridge.averaged())


def _similarity(kernel: Kernel, X: Any) -> np.ndarray:
    similarity = np.empty((len(X), len(kernel.centres)), dtype=np.float32)
    each(lambda part: np.copyto(similarity[part], kernel(X[part])), parts(*similarity.shape, BLOCK_CELLS))
    return similarity
