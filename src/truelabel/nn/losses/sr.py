"""Sparse regularization (Zhou et al., 2021, https://arxiv.org/abs/2108.00192)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from truelabel.nn.losses.base import FLOOR, Loss, as_columns, at, check_not_negative


class SRLoss(Loss):
    """``-log p_y + strength * sum_k p_k ** exponent``, where p is a sharpened softmax.

    The defaults are the authors' for CIFAR-10. They clip the gradient's norm at 5. In a loop of your own,
    call ``loss.start_epoch(epoch)`` to make the strength grow.

    Parameters
    ----------
    temperature, exponent, strength : float, default=0.5, 0.1 and 1.2
    growth : float, default=1.03
        Multiplies the strength every `period` epochs.
    period : int, default=1
    unit_length : bool, default=True
        Scale each row of logits to length 1 first. It needs one output for each class, even with two.

    Examples
    --------
    >>> SRLoss(exponent=1.0, strength=1.0)(torch.ones(1, 2), torch.tensor([0]))
    tensor(1.6931)
    """

    grown: Tensor

    def __init__(
        self,
        temperature: float = 0.5,
        exponent: float = 0.1,
        strength: float = 1.2,
        *,
        growth: float = 1.03,
        period: int = 1,
        unit_length: bool = True,
    ) -> None:
        super().__init__()
        check_not_negative(exponent=exponent, strength=strength, growth=growth)
        if not temperature > 0 or period < 1:
            raise ValueError(f"temperature and period must be above 0, not {temperature} and {period}.")
        self.temperature, self.exponent, self.strength = temperature, exponent, strength
        self.growth, self.period, self.unit_length = growth, period, unit_length
        # A tensor, so that a compiled or captured step sees it change.
        self.register_buffer("grown", torch.tensor(float(strength)))

    def start_epoch(self, epoch: int) -> None:
        """Grow the strength."""
        self.grown.fill_(self.strength * self.growth ** (epoch // self.period))

    def scores(self, logits: Tensor) -> Tensor:
        """Return the logits as the loss sees them."""
        if not self.unit_length:
            return as_columns(logits) / self.temperature
        if logits.numel() == len(logits):
            raise ValueError("SR scales logits to length 1, so the network needs one output for each class.")
        return F.normalize(logits, dim=1) / self.temperature

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of each row."""
        p = self.scores(logits).softmax(1).clamp_min(FLOOR)
        return self.grown.to(p) * p.pow(self.exponent).sum(1) - at(p, labels).log()
