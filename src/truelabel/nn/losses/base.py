"""What every loss shares: the call, its precision, and what the trainer may ask of it."""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

FLOOR = 1e-7  # The smallest probability that goes into a logarithm.


class Loss(nn.Module):
    """Base class of the losses. A subclass writes `per_row`, or `per_batch` if the rows do not separate."""

    def forward(self, logits: Tensor, labels: Tensor, weight: Tensor | None = None) -> Tensor:
        """Return the mean loss of a batch, in at least float32 even under autocast.

        Parameters
        ----------
        logits : Tensor of shape (n, n_classes)
            The network's raw outputs. With two classes one output will do: the score of class 1.
        labels : int64 Tensor of shape (n,)
            The given labels, from 0 to n_classes - 1.
        weight : Tensor of shape (n,), optional
            Multiplies each row's loss.
        """
        if len(logits) != len(labels):
            raise ValueError(f"There are {len(logits)} rows of logits but {len(labels)} labels.")
        # On a GPU, the check would wait for the device at every step.
        if labels.is_cpu and not torch.compiler.is_compiling():
            _check_labels(logits, labels)
        if logits.dtype in (torch.bfloat16, torch.float16):
            logits = logits.float()
        if not torch.is_autocast_enabled(logits.device.type):
            return self.per_batch(logits, labels, weight)
        with torch.autocast(logits.device.type, enabled=False):
            return self.per_batch(logits, labels, weight)

    def per_batch(self, logits: Tensor, labels: Tensor, weight: Tensor | None) -> Tensor:
        """Return the loss of the whole batch."""
        return weighted_mean(self.per_row(logits, labels), weight)

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of each row."""
        raise NotImplementedError

    def transition(self) -> Tensor | None:
        """Return the loss's noise matrix, ``[i, j]`` = P(given j | true i), or None if it has none."""
        return None

    def scores(self, logits: Tensor) -> Tensor:
        """Return one score a class. The largest is the predicted true class."""
        return as_columns(logits)

    def expected_labels(self, scores: Tensor) -> Tensor:
        """Return the label that each row is likeliest to be given, to compare with noisy labels."""
        transition = self.transition()
        return (scores if transition is None else through(scores.softmax(1), transition)).argmax(1)

    def start_epoch(self, epoch: int) -> None:
        """Move any schedule of the loss to `epoch`, counted from 0."""

    def revises(self, epoch: int, epochs: int) -> bool:
        """Say whether the trainer should call `revise` before `epoch`."""
        return False

    def targets(self, labels: Tensor) -> Tensor:
        """Return what the trainer passes as `labels` until the first `revise`."""
        return labels

    def revise(self, scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return new targets and weights for all the training rows, given the network's scores for them."""
        raise NotImplementedError


def _check_labels(logits: Tensor, labels: Tensor) -> None:
    if not 0 < len(labels) == labels.numel():  # An empty batch, or soft targets.
        return
    n_classes = max(2, logits.numel() // len(labels))
    lowest, highest = (bound.item() for bound in labels.aminmax())
    if lowest < 0:
        raise ValueError(
            f"A label is {lowest}, but labels are class numbers from 0. Leave rows without a label out of the "
            "batch, and write the labels -1 and +1 as 0 and 1."
        )
    if highest >= n_classes:
        raise ValueError(
            f"A label is {highest}, but the network scores {n_classes} classes, numbered from 0."
        )


def weighted_mean(losses: Tensor, weight: Tensor | None) -> Tensor:
    """Return the mean of the rows' losses, each multiplied by its weight."""
    return (losses if weight is None else losses * weight).mean()


def as_columns(logits: Tensor) -> Tensor:
    """Turn a single output h into the two logits (-h/2, h/2), whose softmax is the sigmoid of h."""
    if logits.ndim == 2 and logits.shape[1] > 1:
        return logits
    half = logits.reshape(-1, 1) / 2
    return torch.cat([-half, half], 1)


def probabilities(logits: Tensor) -> Tensor:
    """Return the softmax of each row."""
    return as_columns(logits).softmax(1)


def at(values: Tensor, labels: Tensor) -> Tensor:
    """Return each row's value in the column of its label."""
    return values.gather(1, labels.long().reshape(-1, 1)).squeeze(1)


def through(values: Tensor, matrix: Tensor) -> Tensor:
    """Return ``values @ matrix``, for rows of one value a class."""
    if values.shape[1] != len(matrix):
        raise ValueError(
            f"The network has {values.shape[1]} outputs, but the loss was made for {len(matrix)} classes."
        )
    return values @ matrix.to(values)


def constant(matrix: ArrayLike) -> Tensor:
    """Return a matrix as a tensor that a loss can keep as a buffer."""
    return torch.tensor(np.asarray(matrix), dtype=torch.get_default_dtype())


def as_array(values: Tensor | ArrayLike) -> ArrayLike:
    """Return a tensor, wherever it lies, as an array; anything else as it is."""
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else values


def check_not_negative(**settings: float) -> None:
    """Refuse a setting that is negative or not a number."""
    for name, value in settings.items():
        if isinstance(value, str) or not value >= 0:
            raise ValueError(f"{name} must be a number, 0 or more, not {value!r}.")


def log_abs_det(matrix: Tensor, largest_inverse: float = math.inf, singular: float = -math.inf) -> Tensor:
    """Return ``log|det matrix|``, with no check on the host, so that a CUDA graph can capture it.

    The gradient is 0, where it would otherwise be huge or NaN, once an entry of the inverse reaches
    `largest_inverse`. A singular matrix gives the value `singular`.
    """
    fixed = matrix.detach()
    factors, pivots, _ = torch.linalg.lu_factor_ex(fixed)
    identity = torch.eye(len(fixed), dtype=fixed.dtype, device=fixed.device)
    inverse = torch.linalg.lu_solve(factors, pivots, identity)
    slope = torch.where(inverse.abs().amax() < largest_inverse, inverse.T, 0)
    value = factors.diagonal().abs().log().sum().nan_to_num(singular, neginf=singular)
    # The second term is 0, and carries the gradient of log|det M|, which is the transposed inverse.
    return value + (slope * (matrix - fixed)).sum()
