"""The network view, which takes the kernel view's place on large tables: it learns more from many rows, sooner."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from truelabel.features.table import Features
from truelabel.models.budget import LARGE_FOLDS
from truelabel.models.by_fold import score_by_fold
from truelabel.models.network import Network
from truelabel.models.ridge import Examples
from truelabel.noise.head_basis import Kind
from truelabel.threads import each


@dataclass(frozen=True)
class NetworkView:
    """A network for each fold, on the dense features."""

    kind: ClassVar[Kind] = "linear"

    networks: list[Network]

    @classmethod
    def fit(cls, features: Features, examples: Examples) -> tuple["NetworkView", np.ndarray]:
        """Return the view, and the training rows' out-of-sample scores."""
        X, folds = features.dense, examples.held_out(LARGE_FOLDS)
        scores = np.empty((len(X), examples.n_classes), dtype=np.float32)

        def fit_fold(fold: int) -> Network:
            held_out = folds[fold]
            network = Network.fit(X, examples, np.delete(np.arange(len(X)), held_out), seed=fold)
            for rows in np.array_split(held_out, len(held_out) // 10_000 + 1):
                scores[rows] = network.scores(X[rows])
            return network

        return cls(each(fit_fold, range(len(folds)))), scores

    def scores(self, features: Features, tickets: np.ndarray | None = None) -> np.ndarray:
        """Score each row by the model of its ticket's fold or, without tickets, by the mean of all."""
        return score_by_fold(self.networks, lambda net, rows: net.scores(features.dense[rows]), tickets)
