"""f-divergence between predictions and labels (Wei and Liu, 2021, https://arxiv.org/abs/2011.03687)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus

from truelabel.nn.losses.base import Loss, at, probabilities

Function = Callable[[Tensor], Tensor]
# What a matched pair of row and label earns, and what an unrelated pair costs.
DIVERGENCES: dict[str, tuple[Function, Function]] = {
    "total-variation": (lambda v: v.tanh() / 2, lambda v: v.tanh() / 2),
    "kl": (lambda v: v, lambda v: (v - 1).exp()),
    "pearson": (lambda v: v, lambda v: v + v.square() / 4),
    "jensen-shannon": (lambda v: math.log(2) - softplus(-v), lambda v: softplus(v) - math.log(2)),
}


class FDivergenceLoss(Loss):
    """``-mean_i F(p[i, y_i]) + mean_ij G(p[i, y_j])``, over all pairs of the batch.

    The authors draw the unrelated pairs from other batches, and start from a cross-entropy network.

    Parameters
    ----------
    divergence : {"total-variation", "kl", "pearson", "jensen-shannon"}, default="total-variation"

    Examples
    --------
    >>> FDivergenceLoss()(100 * torch.eye(2), torch.tensor([0, 1]))
    tensor(-0.1904)
    """

    def __init__(self, divergence: str = "total-variation") -> None:
        super().__init__()
        if divergence not in DIVERGENCES:
            raise ValueError(f"divergence must be one of {', '.join(DIVERGENCES)}, not {divergence!r}.")
        self.divergence = divergence

    def per_batch(self, logits: Tensor, labels: Tensor, weight: Tensor | None) -> Tensor:
        """Return the loss of the whole batch."""
        p = probabilities(logits)
        reward, cost = DIVERGENCES[self.divergence]
        weight = torch.ones_like(p[:, 0]) if weight is None else weight.to(p)
        counts = torch.zeros_like(p[0]).index_add(0, labels.long().reshape(-1), weight)
        unrelated = cost(p) @ (counts / counts.sum().clamp_min(1e-12))
        return (weight * (unrelated - reward(at(p, labels)))).mean()
