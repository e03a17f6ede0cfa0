"""The optimizers of a run: one for the network, and one without weight decay for the loss's parameters."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from truelabel.nn.training.recipe import Recipe

_FUSED: dict[str, Any] = {"fused": True, "maximize": False}
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}


class Optimizer:
    """The fused SGD or Adam of `torch.optim`, called as functions.

    Its classes take 1.2 s to load the compiler, and make the training of a perceptron 9 to 20% slower. They also
    make their state only at the first step, whereas a captured step needs it at fixed addresses.
    """

    def __init__(self, kind: str, parameters: list[Any], rate: float, momentum: float, decay: float) -> None:
        self.kind, self.full_rate, self.momentum, self.decay = kind, rate, momentum, decay
        device = parameters[0].device
        self.rate: Any = torch.zeros((), device=device) if device.type == "cuda" else 0.0
        self.states = [self._state(parameter) for parameter in parameters]

    def _state(self, parameter: Tensor) -> tuple[Tensor, ...]:
        """Return a parameter, its momentum and, for Adam, its second moment and step count."""
        state = parameter, torch.zeros_like(parameter)
        if self.kind != "adam":
            return state
        return *state, torch.zeros_like(parameter), torch.zeros((), device=parameter.device)

    def set_rate(self, share: float) -> None:
        """Set the learning rate to a share of the full one."""
        rate = share * self.full_rate
        self.rate = self.rate.fill_(rate) if isinstance(self.rate, Tensor) else rate

    def step(self) -> None:
        """Update the parameters that have a gradient, and drop it."""
        states = [state for state in self.states if state[0].grad is not None]
        if not states:
            return
        parameters, momenta, *more = map(list, zip(*states, strict=True))
        gradients = [parameter.grad for parameter in parameters]
        shared: dict[str, Any] = _FUSED | {"lr": self.rate, "weight_decay": self.decay}
        if self.kind == "adam":
            squares, counts = more
            adam(parameters, gradients, momenta, squares, [], counts, **_ADAM, **shared)
        else:
            shared |= {"momentum": self.momentum, "dampening": 0, "nesterov": self.kind == "nesterov"}
            sgd(parameters, gradients, momenta, **shared)
        for parameter in parameters:
            parameter.grad = None


class Optimizers:
    """Both optimizers of a run."""

    def __init__(self, network: nn.Module, loss: nn.Module, recipe: Recipe) -> None:
        own = [parameter for parameter in loss.parameters() if parameter.requires_grad]
        self.weights = [p for p in network.parameters() if p.requires_grad and all(p is not q for q in own)]
        if not self.weights:
            raise ValueError("The network has no parameters to train.")
        network.zero_grad()
        loss.zero_grad()
        momentum, self.clip, self.share = recipe.momentum, recipe.clip, 0.0
        self.all = [
            Optimizer(recipe.optimizer, self.weights, recipe.learning_rate, momentum, recipe.weight_decay)
        ]
        if own:
            # RobVolMinNet's authors train T by SGD on CIFAR-10, and by Adam on CIFAR-100.
            few_classes = own[0].ndim == 2 and len(own[0]) <= 10
            kind = recipe.loss_optimizer or ("sgd" if few_classes and recipe.optimizer != "adam" else "adam")
            self.all.append(Optimizer(kind, own, recipe.loss_learning_rate, momentum, 0.0))

    def set_rate(self, share: float) -> None:
        """Set the learning rates to a share of the recipe's."""
        if share != self.share:
            self.share = share
            for optimizer in self.all:
                optimizer.set_rate(share)

    @torch.no_grad()
    def step(self) -> None:
        """Update every parameter."""
        if self.clip is not None:
            nn.utils.clip_grad_norm_(self.weights, self.clip)
        for optimizer in self.all:
            optimizer.step()

    def state(self) -> list[Tensor]:
        """Return the momenta and step counts."""
        return [tensor for optimizer in self.all for state in optimizer.states for tensor in state[1:]]
