"""Generalized cross entropy (Zhang and Sabuncu, 2018, https://arxiv.org/abs/1805.07836)."""

from torch import Tensor

from truelabel.nn.losses.base import Loss, as_columns, at


class GCELoss(Loss):
    """``(1 - p_y ** exponent) / exponent``: cross entropy as the exponent nears 0, absolute error at 1.

    Parameters
    ----------
    exponent : float, default=0.7
        The paper's q, above 0 and at most 1.

    Examples
    --------
    >>> import torch
    >>> GCELoss(1.0)(torch.zeros(2, 4), torch.tensor([0, 3]))
    tensor(0.7500)
    """

    def __init__(self, exponent: float = 0.7) -> None:
        super().__init__()
        if not 0 < exponent <= 1:
            raise ValueError(f"exponent must be above 0 and at most 1, not {exponent}.")
        self.exponent = exponent

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of each row."""
        log_p = at(as_columns(logits).log_softmax(1), labels)
        return -(self.exponent * log_p).expm1() / self.exponent


class TruncatedGCELoss(GCELoss):
    """GCE on the rows last selected for having ``p_y > threshold``.

    The trainer selects halfway through the run and then every eighth of it: at 80 epochs, from epoch 40
    and every tenth. In a loop of your own, get the weights from `select` and pass each batch's as `weight`.

    Examples
    --------
    >>> import torch
    >>> TruncatedGCELoss().select(torch.tensor([[2.0, 0.0], [2.0, 0.0]]), torch.tensor([0, 1]))
    tensor([1., 0.])
    """

    def __init__(self, exponent: float = 0.7, threshold: float = 0.5) -> None:
        super().__init__(exponent)
        if not 0 <= threshold < 1:
            raise ValueError(f"threshold must be from 0 to below 1, not {threshold}.")
        self.threshold = threshold

    def select(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return 1 for each row to train on, else 0."""
        return (at(as_columns(logits).softmax(1), labels) > self.threshold).float()

    def revises(self, epoch: int, epochs: int) -> bool:
        """Select from halfway on."""
        first = max(1, epochs // 2)
        return epoch >= first and (epoch - first) % max(1, epochs // 8) == 0

    def revise(self, scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor | None]:
        """Keep the labels, and weigh the rows by `select`."""
        return labels, self.select(scores, labels)
