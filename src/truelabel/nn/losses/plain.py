"""The two losses that take no account of noise."""

from torch import Tensor
from torch.nn import functional as F

from truelabel.nn.losses.base import Loss, as_columns, at


class CELoss(Loss):
    """Cross entropy, ``-log p_y``.

    Examples
    --------
    >>> import torch
    >>> CELoss()(torch.zeros(2, 4), torch.tensor([0, 3]))
    tensor(1.3863)
    """

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of each row."""
        return F.cross_entropy(as_columns(logits), labels.long().reshape(-1), reduction="none")


class SquaredLoss(Loss):
    """Squared distance from the one-hot label, or for one output from -1 or +1. It is CWD without noise.

    Examples
    --------
    >>> import torch
    >>> SquaredLoss()(torch.tensor([[0.5, 0.5]]), torch.tensor([0]))
    tensor(0.5000)
    """

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of each row."""
        if logits.numel() == len(labels):
            return (logits.reshape(-1) - (2 * labels.reshape(-1).long() - 1)).square()
        return 1 + logits.square().sum(1) - 2 * at(logits, labels)
