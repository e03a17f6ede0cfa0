"""How to train: the recipe, which decides the result, and the runtime, which decides where."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path

import numpy as np

WARM_UP = 0.1  # The share of a one-cycle schedule in which the rate rises.
_CHOICES = {
    "optimizer": ("sgd", "nesterov", "adam"),
    "loss_optimizer": (None, "sgd", "adam"),
    "schedule": ("steps", "cycle"),
    "augment": ("none", "crop", "strong"),
    "keep": ("best", "last"),
}


@dataclass(frozen=True)
class Recipe:
    """The settings of one training run. The defaults are those of RobVolMinNet (Wolnick et al., 2023).

    Parameters
    ----------
    epochs, batch_size : int
        `batch_size` is the total over all processes. The last batch of an epoch is filled from the first.
    optimizer : {"sgd", "nesterov", "adam"}
    learning_rate, momentum, weight_decay : float
    schedule : {"steps", "cycle"}
        Cut the rates tenfold at each milestone; or raise them for a tenth of the run, then lower them to 0.
    milestones : tuple of float
        Shares of the run. The default is after epochs 30 and 60 of 80.
    loss_optimizer : {"sgd", "adam"}, optional
        For the loss's own parameters, such as T, which never get weight decay. By default SGD with
        momentum if the network uses SGD and there are at most 10 classes, else Adam.
    loss_learning_rate : float
    clip : float, optional
        The largest norm of the network's gradient.
    augment : {"none", "crop", "strong"}
        For images: a padded random crop; or also warps, colour changes, cut-outs and, if the loss has soft
        targets, mixup and CutMix.
    flip : bool
        Whether a mirrored image keeps its class. Set it to False for digits, text or arrows.
    average : bool
        Score and keep a moving average of the weights, which also averages each image with its mirror.
    validation : float
        The share of the rows held out, with their noisy labels.
    keep : {"best", "last"}
        Which epoch's weights to keep. The best is the one that matches the most validation labels.

    Examples
    --------
    >>> recipe = Recipe(optimizer="adam", learning_rate=1e-3, epochs=8)
    >>> [recipe.rate(epoch) for epoch in (2, 3)]
    [1.0, 0.1]
    """

    epochs: int = 80
    batch_size: int = 128
    optimizer: str = "sgd"
    learning_rate: float = 0.01
    momentum: float = 0.9
    weight_decay: float = 1e-3
    schedule: str = "steps"
    milestones: tuple[float, ...] = (30 / 80, 60 / 80)
    loss_optimizer: str | None = None
    loss_learning_rate: float = 0.01
    clip: float | None = None
    augment: str = "crop"
    flip: bool = True
    average: bool = False
    validation: float = 0.1
    keep: str = "best"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                allowed = ", ".join(map(repr, choices))
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}.")
        for name in ("flip", "average"):
            if getattr(self, name) not in (True, False):
                raise ValueError(f"{name} must be true or false, not {getattr(self, name)!r}.")
        for name in ("epochs", "batch_size"):
            if not isinstance(getattr(self, name), Integral) or getattr(self, name) < 1:
                raise ValueError(f"{name} must be a whole number above 0, not {getattr(self, name)!r}.")
        for name in ("learning_rate", "loss_learning_rate", "weight_decay", "momentum"):
            if not (isinstance(getattr(self, name), Real) and getattr(self, name) >= 0):
                raise ValueError(f"{name} must be a number, 0 or more, not {getattr(self, name)!r}.")
        if self.clip is not None and not (isinstance(self.clip, Real) and self.clip > 0):
            raise ValueError(f"clip must be a number above 0, or None, not {self.clip!r}.")
        object.__setattr__(self, "milestones", tuple(np.ravel(self.milestones).tolist()))
        for name, shares in {"validation": [self.validation], "milestones": self.milestones}.items():
            if not all(isinstance(share, Real) and 0 <= float(share) < 1 for share in shares):
                raise ValueError(
                    f"{name} must be given as shares from 0 to below 1, not {getattr(self, name)}."
                )

    @property
    def mirrors(self) -> bool:
        """Whether predictions average each image with its mirror."""
        return self.average and self.flip

    def rate(self, epochs_done: float) -> float:
        """Return what the learning rates are multiplied by at a point of the run."""
        if self.schedule == "steps":
            return 0.1 ** sum(epochs_done >= max(1, round(share * self.epochs)) for share in self.milestones)
        done = epochs_done / self.epochs
        return 0.2 + 0.8 * done / WARM_UP if done < WARM_UP else (1 - done) / (1 - WARM_UP)


@dataclass(frozen=True)
class Runtime:
    """Where and how a run is carried out.

    Parameters
    ----------
    device : str, optional
        By default a CUDA device if there is one, else the CPU. Under `torchrun`, each process gets its own.
    compile : bool, optional
        Whether to compile the step and, on a GPU, capture it as a CUDA graph. By default a built-in network
        and loss are captured, and also compiled in long runs on images; those of your own run as they are.
    workers : int, default=0
        Processes that load the data which is not kept on the device.
    checkpoint : path, optional
        A folder in which the run is saved, and from which it resumes.
    checkpoint_seconds : float, default=60
        The least time between two checkpoints.
    on_epoch : callable, optional
        Called with each epoch's entry of the history.

    Examples
    --------
    >>> Runtime(device="cpu", on_epoch=print).workers
    0
    """

    device: str | None = None
    compile: bool | None = None
    workers: int = 0
    checkpoint: str | Path | None = None
    checkpoint_seconds: float = 60.0
    on_epoch: Callable[[dict[str, float]], None] | None = None
