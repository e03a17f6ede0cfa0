"""A user's own network or loss."""

from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import Any

from torch import Tensor

from truelabel.nn.losses.base import Loss, weighted_mean


def load_callable(name: str, kind: str, built_in: Iterable[str]) -> Callable[..., Any]:
    """Import and return what "module:callable" names. This runs the module's code."""
    if ":" not in name:
        raise ValueError(
            f"There is no {kind} called {name!r}. Choose from {', '.join(built_in)}, "
            "or name your own as module:callable."
        )
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"The {kind} {name!r} could not be loaded: {error}.") from error
    if not callable(found):
        raise ValueError(f"The {kind} {name!r} is a {type(found).__name__}, not a function or class.")
    return found


class OwnLoss(Loss):
    """Gives a user's ``loss(logits, labels)`` what the trainer asks of a `Loss`."""

    def __init__(self, function: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function
        self.name = getattr(function, "__qualname__", type(function).__name__)  # Tells checkpoints apart.

    def per_batch(self, logits: Tensor, labels: Tensor, weight: Tensor | None) -> Tensor:
        """Return the user's loss, or its mean if it gives one a row."""
        losses = self.function(logits, labels)
        if weight is not None and losses.shape != weight.shape:
            raise ValueError("To be used with sample weights, a loss must return one value for each row.")
        return weighted_mean(losses, weight)


def as_loss(loss: Callable[[Tensor, Tensor], Tensor]) -> Loss:
    """Return any loss module or function as a `Loss`."""
    if isinstance(loss, type) or not callable(loss):
        raise ValueError(f"The loss must be a module or function of (logits, labels), not {loss!r}.")
    return loss if isinstance(loss, Loss) else OwnLoss(loss)
