"""What a training run gives back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor, nn

from truelabel.nn.losses.base import Loss
from truelabel.nn.training.inputs import Inputs
from truelabel.nn.training.recipe import Recipe
from truelabel.nn.training.scoring import score_rows


@dataclass(repr=False)
class Trained:
    """A trained network, and the record of its run.

    Attributes
    ----------
    network : Module
        With the weights of the kept epoch.
    loss : Loss
    recipe : Recipe
    input_shape : tuple of int
    history : list of dict
        For each epoch: `epoch` (from 1), `epochs`, `loss`, `seconds` and, if rows were held out,
        `validation`, the share of their noisy labels that the model matches.
    best_epoch : int
        The epoch with the highest `validation`, or the last if no rows were held out.
    validation_rows : ndarray
        The positions of the held-out rows.
    test : dict
        If test data was given, its accuracy at the `best` epoch and at the `last`.
    problem : str or None
        Why the run ended early, if it did.
    setup_seconds : float
        The time taken to move the data, compile and capture, which the history leaves out.
    """

    network: nn.Module
    loss: Loss
    recipe: Recipe
    input_shape: tuple[int, ...]
    history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    validation_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    test: dict[str, float] = field(default_factory=dict)
    problem: str | None = None
    setup_seconds: float = 0.0
    first_stage_seconds: float = 0.0
    # For an audit: every row's scores at the best epoch that had not memorised the labels, and its weights.
    early_scores: np.ndarray | None = None
    early_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        """The time spent in the epochs of both stages, validation included."""
        return self.first_stage_seconds + sum(entry["seconds"] for entry in self.history)

    @property
    def transition(self) -> np.ndarray | None:
        """The loss's T, ``[i, j]`` = P(given j | true i). RobVolMinNet's is biased toward the identity."""
        matrix = self.loss.transition()
        if matrix is None:
            return None
        rows = matrix.cpu().double().numpy()
        return rows / rows.sum(axis=1, keepdims=True)

    def scores(self, X: Any, workers: int = 0) -> np.ndarray:
        """Return one score a class for each row of `X`, of shape (n_samples, n_classes)."""
        rows = Inputs(X)
        rows.check_shape(self.input_shape)
        return score_rows(self.network, self.loss, rows, self.recipe.mirrors, workers)

    def predict(self, X: Any) -> np.ndarray:
        """Return the number of each row's predicted true class."""
        return self.scores(X).argmax(axis=1)
