"""VolMinNet (Li et al., 2021, https://arxiv.org/abs/2102.02400) and RobVolMinNet (Wolnick et al., 2023)."""

from typing import Any

from torch import Tensor, nn

from truelabel.nn.losses.base import check_not_negative, log_abs_det, weighted_mean
from truelabel.nn.losses.correction import log_given
from truelabel.nn.losses.sce import SCELoss
from truelabel.nn.losses.transition import Transition

# log|det T| rewards a singular T without limit, so it stops pushing once inv(T) has an entry this large.
LARGEST_INVERSE = 50.0


class RobVolMinNetLoss(SCELoss):
    """``-alpha log q_y + beta R (1 - q_y) + volume log|det T|``, where ``q = p T`` and T is learned.

    The reverse term helps the network but biases T toward the identity. For an estimate of the noise,
    use `VolMinNetLoss`.

    Parameters
    ----------
    n_classes : int
    alpha, beta, eps : float, default=0.9, 0.4 and 1e-4
        As in `SCELoss`.
    volume : float, default=1e-4
        The paper's lambda. 0 gives its ablation as described; ``SCELoss(0.9, 0.4)`` gives it as coded.
    initial, watch
        As in `Transition`.

    Examples
    --------
    >>> import torch
    >>> network, loss = nn.Linear(5, 3), RobVolMinNetLoss(3)
    >>> optimizer = torch.optim.SGD(loss.param_groups(network), lr=0.01, momentum=0.9, weight_decay=1e-3)
    >>> loss(network(torch.ones(2, 5)), torch.tensor([0, 2])).backward()
    >>> optimizer.step()
    """

    def __init__(
        self,
        n_classes: int,
        *,
        alpha: float = 0.9,
        beta: float = 0.4,
        eps: float = 1e-4,
        volume: float = 1e-4,
        initial: float | None = None,
        watch: bool = True,
    ) -> None:
        super().__init__(alpha, beta, eps)
        check_not_negative(volume=volume)
        self.volume = volume
        self.layer = Transition(n_classes, initial, watch)

    def param_groups(self, network: nn.Module) -> list[dict[str, Any]]:
        """Return what an optimizer must train: the network, and T without weight decay."""
        own = self.layer.weight
        return [
            {"params": [parameter for parameter in network.parameters() if parameter is not own]},
            {"params": [own], "weight_decay": 0.0},
        ]

    def transition(self) -> Tensor:
        """Return the T that the loss has learned, ``[i, j]`` = P(given j | true i)."""
        return self.layer().detach()

    def per_batch(self, logits: Tensor, labels: Tensor, weight: Tensor | None) -> Tensor:
        """Return the mean fit plus the volume term, which is left out of a step where it is not finite."""
        transition = self.layer().to(logits)
        fit = weighted_mean(self.from_log_likelihood(log_given(logits, labels, transition)), weight)
        if not self.volume:
            return fit
        return fit.add(log_abs_det(transition, LARGEST_INVERSE, singular=0.0), alpha=self.volume)

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the fit of each row, without the volume term."""
        return self.from_log_likelihood(log_given(logits, labels, self.layer()))


class VolMinNetLoss(RobVolMinNetLoss):
    """``-log (p T)_y + volume log|det T|``. Its learned T estimates the noise matrix.

    It is used like `RobVolMinNetLoss`, whose parameters it shares.

    Examples
    --------
    >>> VolMinNetLoss(3).transition().diagonal()
    tensor([0.8075, 0.8075, 0.8075])
    """

    def __init__(
        self, n_classes: int, *, volume: float = 1e-4, initial: float | None = None, watch: bool = True
    ) -> None:
        super().__init__(n_classes, alpha=1.0, beta=0.0, volume=volume, initial=initial, watch=watch)
