"""Symmetric cross entropy (Wang et al., 2019, https://arxiv.org/abs/1908.06112)."""

import math

from torch import Tensor

from truelabel.nn.losses.base import Loss, as_columns, at, check_not_negative


class SCELoss(Loss):
    """``-alpha log p_y + beta R (1 - p_y)``, with ``R = -log(eps)``.

    Parameters
    ----------
    alpha, beta : float, default=0.1 and 1.0
        Weights of cross entropy and of its reverse. (6, 0.1) is usual with 100 classes.
    eps : float, default=1e-4
        The floor under the one-hot label inside the reverse term's logarithm.

    Examples
    --------
    >>> import torch
    >>> SCELoss(alpha=0)(torch.zeros(1, 2), torch.tensor([0]))
    tensor(4.6052)
    """

    def __init__(self, alpha: float = 0.1, beta: float = 1.0, eps: float = 1e-4) -> None:
        super().__init__()
        check_not_negative(alpha=alpha, beta=beta)
        if not 0 < eps < 1:
            raise ValueError(f"eps must be between 0 and 1, not {eps}.")
        self.alpha, self.beta, self.eps = alpha, beta, eps

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of each row."""
        return self.from_log_likelihood(at(as_columns(logits).log_softmax(1), labels))

    def from_log_likelihood(self, log_p: Tensor) -> Tensor:
        """Return the loss of each row, from the log probability of its given label."""
        losses = -self.alpha * log_p
        return losses.add(log_p.expm1(), alpha=self.beta * math.log(self.eps)) if self.beta else losses
