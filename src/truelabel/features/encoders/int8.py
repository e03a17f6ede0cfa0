"""Linear layers in 8-bit integers, for x86 processors without bfloat16.

PyTorch's own dynamic quantisation takes one scale for a whole batch, so that a row's result depends on the
rows beside it. Here each token has its own scale.
"""

import platform
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

# AVX2 adds two products of an input and a weight in 16 bits, so one of the two must give up a bit. These are
# the largest input and weight. Inputs can spare the bit once their channels are evened out.
EVENED, UNEVEN = (127, 127), (255, 64)
ROW_STEP = 8  # Each new number of rows has a kernel compiled for it.


class Int8Linear(nn.Module):
    """Stands in for a trained `torch.nn.Linear`.

    Given a `sample` of inputs, their channels are centred and part of their spread is moved into the weights,
    as in SmoothQuant (https://arxiv.org/abs/2211.10438).
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, sample: Tensor | None = None) -> None:
        super().__init__()
        self.bias, self.evening = torch.zeros(len(weight)) if bias is None else bias.data, None
        self.levels, largest = UNEVEN if sample is None else EVENED
        if sample is not None:
            mean, spread = sample.mean(dim=0), sample.std(dim=0)
            size = weight.square().mean(dim=0).sqrt()
            moved = ((spread + 0.3 * spread.mean() + 1e-12) / (size + 1e-3 * size.mean() + 1e-12)).sqrt()
            self.bias, self.evening, weight = (
                self.bias + weight @ mean,
                (-mean / moved, 1 / moved),
                weight * moved,
            )
        self.scale = weight.abs().amax(dim=1).clamp_min(1e-20) / largest
        rounded = (weight / self.scale[:, None]).round()
        self.packed = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), [256, weight.shape[1]])
        self.zeros, self.sums = torch.zeros(len(weight), dtype=torch.long), rounded.sum(dim=1) * self.scale
        self.weight = torch.empty(0)  # Some models look up its type.

    def forward(self, x: Tensor) -> Tensor:
        """Return about ``x @ weight.T + bias``."""
        rows = x.reshape(-1, x.shape[-1])
        rows = rows.clone() if self.evening is None else torch.addcmul(self.evening[0], rows, self.evening[1])
        low = rows.amin(dim=1, keepdim=True)
        step = rows.sub_(low).amax(dim=1, keepdim=True).div_(self.levels).add_(1e-20)
        levels = torch.empty(len(rows) + -len(rows) % ROW_STEP, rows.shape[1], dtype=torch.uint8)
        levels[: len(rows)] = rows.div_(step).round_().to(torch.int16)  # twice as fast as straight to bytes
        weights = self.packed, self.scale, self.zeros
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )[: len(rows)]
        return torch.addcmul(self.bias, y, step, out=y).addcmul_(low, self.sums).view(*x.shape[:-1], -1)


def convert(model: nn.Module, probe: Callable[[], object] | None = None) -> None:
    """Replace the linear layers in a model's stacks of blocks, where nearly all its work is.

    `probe` runs the model on a fixed and typical input.
    """
    stacks = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
    places = {
        child: (parent, name)
        for stack in stacks
        for parent in stack.modules()
        for name, child in parent.named_children()
        if type(child) is nn.Linear
    }
    samples: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if len(rows := inputs[0].reshape(-1, inputs[0].shape[-1])) > 1:
            samples[layer] = rows.clone()

    if probe is not None:
        for layer in places:
            layer.register_forward_pre_hook(note)
        probe()
    for layer, (parent, name) in places.items():
        setattr(parent, name, Int8Linear(layer.weight.data, layer.bias, samples.get(layer)))


@cache
def available() -> bool:
    """Tell whether this processor and this build of PyTorch compute such a layer correctly."""
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    if not x86 or torch.backends.cpu.get_cpu_capability() == "DEFAULT":
        return False
    weight, x = torch.ones(64, 64), 1 - torch.eye(64)  # the largest products that can occur
    try:
        return torch.allclose(Int8Linear(weight, None)(x), x @ weight, rtol=0.01)
    except (AttributeError, RuntimeError, TypeError):
        return False
