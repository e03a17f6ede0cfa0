"""What a run trains on: the rows, their labels and weights, and which of them are held out."""

from copy import copy
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from truelabel.nn.losses.base import as_array
from truelabel.nn.training.inputs import Inputs


class TrainingSet:
    """Checked training data. See `truelabel.nn.train` for the parameters."""

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        weight: ArrayLike | None = None,
        validation: ArrayLike | None = None,
        test: tuple[Any, ArrayLike] | None = None,
    ) -> None:
        self.rows = Inputs(X)
        self.labels = _codes(y, len(self.rows), "y")
        self.weight = None if weight is None else np.asarray(as_array(weight), dtype=np.float32)
        self.used = self.labels >= 0
        if self.weight is not None:
            sound = (np.isfinite(self.weight) & (self.weight >= 0)).all()
            if self.weight.shape != self.labels.shape or not sound:
                raise ValueError("sample_weight must hold one finite number, 0 or more, for each row.")
            self.used &= self.weight > 0
        if len(np.unique(self.labels[self.used])) < 2:
            raise ValueError(
                "Training needs rows of at least 2 classes, numbered from 0. (-1 means no label.)"
            )
        self.validation = None if validation is None else np.asarray(as_array(validation))
        self.test = None
        if test is not None:
            rows = Inputs(test[0])
            rows.check_shape(self.rows.input_shape)
            self.test = rows, _codes(test[1], len(rows), "The test labels")

    def within(self, used: np.ndarray) -> "TrainingSet":
        """Return a copy of the data, on only the rows marked in `used`."""
        part = copy(self)
        part.used = self.used & used
        return part

    def split(self, share: float, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the positions of the training rows and of the validation rows."""
        held_out = np.zeros(len(self.labels), bool)
        if self.validation is None:
            candidates = np.random.default_rng(seed).permutation(np.flatnonzero(self.used))
            held_out[candidates[: int(share * len(candidates))]] = True
        elif self.validation.size:
            try:
                held_out[self.validation] = True
            except IndexError as error:
                raise ValueError(f"validation must hold positions of rows of X: {error}.") from error
        training, validation = np.flatnonzero(self.used & ~held_out), np.flatnonzero(self.used & held_out)
        if not len(training):
            raise ValueError("Every labelled row is held out for validation, so none is left to train on.")
        return torch.from_numpy(training), torch.from_numpy(validation)


def _codes(y: ArrayLike, n_rows: int, name: str) -> np.ndarray:
    labels = np.asarray(as_array(y))
    if labels.shape != (n_rows,):
        raise ValueError(
            f"{name} must hold one label for each of the {n_rows} rows, not shape {labels.shape}."
        )
    if labels.dtype.kind not in "biuf" or not ((labels >= -1) & (labels % 1 == 0)).all():
        raise ValueError(f"{name} must be class numbers from 0. NeuralClassifier takes labels of any type.")
    return labels.astype(np.int64)
