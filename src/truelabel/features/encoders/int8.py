"""Linear layers in 8-bit integers, for x86 processors without bfloat16.

PyTorch's own dynamic quantisation takes one scale for a whole batch, so that a row's result depends on the
rows beside it. Here each token has its own scale.
"""

import platform
from functools import cache

import torch
from torch import Tensor, nn

# AVX2 adds two products of a byte and a weight in 16 bits, which overflow with any larger weight.
MAX_WEIGHT = 64


class Int8Linear(nn.Module):
    """Stands in for a trained `torch.nn.Linear`."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.scale = weight.abs().amax(dim=1).clamp_min(1e-20) / MAX_WEIGHT
        rounded = (weight / self.scale[:, None]).round()
        self.packed = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), [256, weight.shape[1]])
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.sums = rounded.sum(dim=1) * self.scale
        self.bias = torch.zeros(len(weight)) if bias is None else bias
        self.weight = torch.empty(0)  # Some models look up its type.

    def forward(self, x: Tensor) -> Tensor:
        """Return about ``x @ weight.T + bias``."""
        rows = x.reshape(-1, x.shape[-1])
        low, high = rows.amin(dim=1, keepdim=True), rows.amax(dim=1, keepdim=True)
        # What a layer narrows has come through an activation, and is hardly ever negative.
        one_sided = rows.shape[1] > len(self.scale)
        if not one_sided:
            high = torch.maximum(high, -low)
        step = (high - low if one_sided else high * (255 / 127)).clamp_min_(1e-20) / 255
        levels = (rows * step.reciprocal()).add_(0.5 - low / step if one_sided else 128.5)
        zero = 0 if one_sided else 128
        y = torch.ops.onednn.qlinear_pointwise(
            levels.to(torch.int16).to(torch.uint8), 1.0, zero, self.packed, self.scale, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )  # fmt: skip
        torch.addcmul(self.bias, y, step, out=y)
        if one_sided:
            y.addcmul_(low, self.sums)
        return y.view(*x.shape[:-1], -1)


def convert(model: nn.Module) -> None:
    """Replace the linear layers in a model's stacks of blocks, where nearly all its work is."""
    stacks = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
    for parent in [module for stack in stacks for module in stack.modules()]:
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(
                    parent,
                    name,
                    Int8Linear(child.weight.data, None if child.bias is None else child.bias.data),
                )


@cache
def available() -> bool:
    """Tell whether this processor and this build of PyTorch compute such a layer correctly."""
    if (
        platform.machine().lower() not in ("x86_64", "amd64")
        or torch.backends.cpu.get_cpu_capability() == "DEFAULT"
    ):
        return False
    ones = torch.ones(64, 64)
    try:
        return torch.allclose(Int8Linear(ones, None)(ones), ones * 64, rtol=0.01)
    except (AttributeError, RuntimeError, TypeError):
        return False
