"""The optimizers of a run: one for the network, and one without weight decay for the loss's parameters."""

from typing import Any

import torch
from torch import Tensor, nn

from truelabel.nn.training.recipe import Recipe


class Optimizers:
    """Fused optimizers whose learning rates can change under a captured step."""

    def __init__(self, network: nn.Module, loss: nn.Module, recipe: Recipe, device: torch.device) -> None:
        self.recipe, self.device = recipe, device
        own = [parameter for parameter in loss.parameters() if parameter.requires_grad]
        self.weights = [p for p in network.parameters() if p.requires_grad and all(p is not q for q in own)]
        if not self.weights:
            raise ValueError("The network has no parameters to train.")
        self.parameters = self.weights + own
        self.all = [self._make(recipe.optimizer, self.weights, recipe.weight_decay)]
        if own:
            few_classes = len(own[0].shape) == 2 and len(own[0]) <= 10
            kind = recipe.loss_optimizer or ("sgd" if few_classes and recipe.optimizer != "adam" else "adam")
            self.all.append(self._make(kind, own, 0.0))
        self.rate: float | None = None

    def _make(self, kind: str, parameters: list[Any], decay: float) -> torch.optim.Optimizer:
        rate: Any = torch.zeros((), device=self.device) if self.device.type == "cuda" else 0.0
        if kind == "adam":
            return torch.optim.Adam(parameters, rate, weight_decay=decay, fused=True)
        momentum, nesterov = self.recipe.momentum, kind == "nesterov"
        return torch.optim.SGD(parameters, rate, momentum, weight_decay=decay, nesterov=nesterov, fused=True)

    def set_rate(self, rate: float) -> None:
        """Set the learning rates to `rate` times the recipe's."""
        if rate == self.rate:
            return
        self.rate = rate
        for optimizer, full in zip(
            self.all, (self.recipe.learning_rate, self.recipe.loss_learning_rate), strict=False
        ):
            group = optimizer.param_groups[0]
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(rate * full)
            else:
                group["lr"] = rate * full

    def allow_capture(self) -> None:
        """Say that the next step is captured. Adam warns if it is told so any sooner."""
        for optimizer in self.all:
            optimizer.param_groups[0]["capturable"] = True

    def step(self) -> None:
        """Update every parameter, and drop the gradients."""
        if self.recipe.clip is not None:
            nn.utils.clip_grad_norm_(self.weights, self.recipe.clip)
        for optimizer in self.all:
            optimizer.step()
        for parameter in self.parameters:
            parameter.grad = None

    def tensors(self) -> list[Tensor]:
        """Return the momenta and step counts. All 0 is the same as not having stepped."""
        return [
            value for optimizer in self.all for state in optimizer.state.values() for value in state.values()
        ]

    def state_dict(self) -> list[dict]:
        """Return what a checkpoint must hold."""
        return [optimizer.state_dict()["state"] for optimizer in self.all]

    def load_state_dict(self, states: list[dict]) -> None:
        """Continue from a checkpoint."""
        for optimizer, state in zip(self.all, states, strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
