"""Forward and backward loss correction (Patrini et al., 2017, https://arxiv.org/abs/1609.03683)."""

from numpy.typing import ArrayLike
from torch import Tensor

from truelabel.nn.losses.base import FLOOR, Loss, as_array, as_columns, at, constant, probabilities, through
from truelabel.noise import check_noise_matrix, exact_correction


class KnownNoiseLoss(Loss):
    """A loss that is told the noise matrix."""

    noise_matrix: Tensor

    def __init__(self, noise_matrix: ArrayLike) -> None:
        super().__init__()
        self.register_buffer("noise_matrix", constant(check_noise_matrix(as_array(noise_matrix))))

    def transition(self) -> Tensor:
        """Return the noise matrix that the loss was given."""
        return self.noise_matrix


class ForwardLoss(KnownNoiseLoss):
    """``-log (p T)_y``, with T fixed.

    Parameters
    ----------
    noise_matrix : array-like of shape (n_classes, n_classes)
        Entry ``[i, j]`` is P(given label j | true class i).

    Examples
    --------
    >>> import torch
    >>> ForwardLoss([[0.9, 0.1], [0.3, 0.7]])(torch.zeros(1, 2), torch.tensor([0]))
    tensor(0.5108)
    """

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of each row."""
        return -log_given(logits, labels, self.noise_matrix)


class BackwardLoss(KnownNoiseLoss):
    """``-sum_k inv(T)[y, k] log p_k``, whose expectation is the clean cross entropy (also called ULE).

    It is unbounded below, so train with weight decay and keep the best validation epoch.

    Parameters
    ----------
    noise_matrix : array-like of shape (n_classes, n_classes)
        Entry ``[i, j]`` is P(given label j | true class i).

    Examples
    --------
    >>> import torch
    >>> BackwardLoss([[0.9, 0.1], [0.3, 0.7]])(torch.zeros(1, 2), torch.tensor([0]))
    tensor(0.6931)
    """

    inverse: Tensor

    def __init__(self, noise_matrix: ArrayLike) -> None:
        super().__init__(noise_matrix)
        self.register_buffer("inverse", constant(exact_correction(as_array(noise_matrix))))

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of each row."""
        return -at(through(as_columns(logits).log_softmax(1), self.inverse.T), labels)


def log_given(logits: Tensor, labels: Tensor, transition: Tensor) -> Tensor:
    """Return ``log (p T)_y``, the log probability of each row's given label."""
    return at(through(probabilities(logits), transition), labels).clamp_min(FLOOR).log()
