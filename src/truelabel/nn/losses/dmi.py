"""Determinant-based mutual information (Xu et al., 2019, https://arxiv.org/abs/1909.03388)."""

import math

import torch
from torch import Tensor

from truelabel.nn.losses.base import Loss, check_not_negative, log_abs_det, probabilities


class DMILoss(Loss):
    """``-log(|det(Y^T P)| + offset)``, one value a batch.

    It cannot tell the outputs from a permutation of them, and a batch that lacks a class gives no gradient.
    So start from a network trained by cross entropy, and use batches much larger than the number of classes.

    Parameters
    ----------
    offset : float, default=0.001
        As in the authors' code. 0 gives the textbook form, ``-log|det(Y^T P / n)|``.

    Examples
    --------
    >>> DMILoss(offset=0)(100 * torch.eye(2), torch.tensor([0, 1]))
    tensor(1.3863)
    """

    def __init__(self, offset: float = 1e-3) -> None:
        super().__init__()
        check_not_negative(offset=offset)
        self.offset = offset

    def per_batch(self, logits: Tensor, labels: Tensor, weight: Tensor | None) -> Tensor:
        """Return the loss of the whole batch."""
        p = probabilities(logits)
        given = (labels.reshape(-1, 1) == torch.arange(p.shape[1], device=p.device)).to(p)
        joint = given.T @ (p if weight is None else p * weight[:, None])
        if not self.offset:
            return -log_abs_det(joint / len(p))
        log_det = log_abs_det(joint)  # The determinant itself overflows with many classes.
        return -torch.logaddexp(log_det, torch.full_like(log_det, math.log(self.offset)))
