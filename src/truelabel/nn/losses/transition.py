"""The learned noise matrix of VolMinNet, and the watch that it is being trained as it should be."""

import math
from typing import Any

import torch
from torch import Tensor, nn

DECAY_CHECKS = (2, 10)  # The backward passes at which to look for weight decay.
PATIENCE = 50  # The backward pass by which the weights must have moved.
_ADVICE = "Make the optimizer from loss.param_groups(network)"


class Transition(nn.Module):
    """A learned noise matrix: 1 on the diagonal, a sigmoid elsewhere, and each row divided by its sum.

    Early in training it raises a ValueError if no optimizer moves it, or if one applies weight decay.

    Parameters
    ----------
    n_classes : int
    initial : float, optional
        The starting weight. By default -2 up to 10 classes and -4.5 at 100, as in the authors' code,
        and otherwise the value that starts the diagonal at one half.
    watch : bool, default=True
        Pass False if the first update comes after more than 50 backward passes.

    Examples
    --------
    >>> Transition(2)().detach()
    tensor([[0.8935, 0.1065],
            [0.1065, 0.8935]])
    """

    diagonal: Tensor

    def __init__(self, n_classes: int, initial: float | None = None, watch: bool = True) -> None:
        super().__init__()
        if n_classes < 2:
            raise ValueError(f"A noise matrix needs at least 2 classes, not {n_classes}.")
        if initial is None:
            initial = -2.0 if n_classes <= 10 else -4.5 if n_classes == 100 else -math.log(n_classes - 2)
        self.weight = nn.Parameter(torch.full((n_classes, n_classes), float(initial)))
        self.register_buffer("diagonal", torch.eye(n_classes, dtype=torch.bool), persistent=False)
        self.watch = watch
        self._passes = 0
        self._first_seen: Tensor | None = None
        self.weight.register_post_accumulate_grad_hook(self._check_training)

    def forward(self) -> Tensor:
        """Return the matrix, ``[i, j]`` = P(given j | true i)."""
        odds = self.weight.sigmoid().masked_fill(self.diagonal, 1.0)
        return odds / odds.sum(1, keepdim=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.weight.requires_grad:  # Copies of a parameter lose its hooks.
            self.weight.register_post_accumulate_grad_hook(self._check_training)

    def _check_training(self, weight: Tensor) -> None:
        if not self.watch or self._passes >= PATIENCE:
            return
        self._passes += 1
        if self._first_seen is None:
            self._first_seen = weight.detach().clone()
        elif self._passes in (*DECAY_CHECKS, PATIENCE):
            moved = weight.detach() != self._first_seen.to(weight)
            # The diagonal weights are unused and have no gradient, so only decay can move them.
            if moved.diagonal().any():
                raise ValueError(
                    f"The optimizer applies weight decay to the noise matrix, which drags it to uniform. "
                    f"{_ADVICE}."
                )
            if self._passes == PATIENCE and not moved.any():
                raise ValueError(
                    f"The noise matrix has not moved in {PATIENCE} steps, so no optimizer is training it. "
                    f"{_ADVICE}, or pass watch=False if its first update comes later."
                )
