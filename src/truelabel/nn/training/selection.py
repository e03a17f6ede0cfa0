"""Which epochs' weights are kept: the best on validation, and the best that has not memorised the labels."""

import math
from dataclasses import dataclass, field

from torch import Tensor, nn

# A network has memorised once it agrees with this share of the training labels that it would otherwise
# dispute, judging by the validation rows.
MEMORISED = 0.1


@dataclass
class Kept:
    """The weights of the epoch with the highest merit so far. Of equals, the later wins."""

    epoch: int = 0
    merit: float = -math.inf
    weights: dict[str, Tensor] = field(default_factory=dict)

    def offer(self, epoch: int, merit: float, model: nn.Module) -> None:
        """Keep the model's weights if they are the best so far."""
        if merit >= self.merit:
            self.epoch, self.merit, self.weights = epoch, merit, copy_weights(model)


def copy_weights(model: nn.Module) -> dict[str, Tensor]:
    """Return a copy of a model's state, on its device."""
    return {name: value.clone() for name, value in model.state_dict().items()}


def early_merit(seen: float, held_out: float) -> float:
    """Rank an epoch as a source of audit scores, from its agreement with training and validation labels.

    Any epoch that has not memorised beats any that has; among the latter, the least memorised wins.
    """
    absorbed = (seen - held_out) / max(1 - held_out, 0.05)
    return held_out if absorbed <= MEMORISED else -absorbed
