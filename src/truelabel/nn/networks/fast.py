"""A shallow, wide network that trains in few epochs, after Jordan, 2024 (https://arxiv.org/abs/2404.00498)."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

BIAS_GAIN = 8  # Under SGD, a bias that is multiplied by 8 learns 64 times as fast.
LOGIT_SCALE = 1 / 9


class Whiten(nn.Module):
    """Splits each 2 x 2 patch into fixed, nearly uncorrelated parts, and scales them to unit variance."""

    basis: Tensor

    def __init__(self, channels: int, eps: float) -> None:
        super().__init__()
        haar = torch.tensor([[1.0, 1.0], [1.0, -1.0]])
        opponent = torch.tensor([[1.0, 1.0, 1.0], [1.0, 0.0, -1.0], [1.0, -2.0, 1.0]])
        colours = opponent if channels == 3 else torch.eye(channels)
        basis = F.normalize(torch.kron(colours, torch.kron(haar, haar))).reshape(-1, channels, 2, 2)
        self.register_buffer("basis", torch.cat([basis, -basis]), persistent=False)
        self.norm = nn.BatchNorm2d(len(self.basis), eps=eps, affine=False)

    def forward(self, x: Tensor) -> Tensor:
        """Return each part and its negative, rectified."""
        return F.gelu(self.norm(F.conv2d(x, self.basis)))


class Norm(nn.BatchNorm2d):
    """Batch normalisation with a fixed scale and a fast-learning bias."""

    bias_gain: float = BIAS_GAIN  # For a module that was pickled without its own.

    def __init__(self, channels: int, eps: float, bias_gain: float) -> None:
        super().__init__(channels, eps, momentum=0.4)
        self.bias_gain = bias_gain
        self.weight.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        """Normalise each channel."""
        mean, variance, bias = self.running_mean, self.running_var, self.bias_gain * self.bias
        return F.batch_norm(x, mean, variance, self.weight, bias, self.training, self.momentum or 0, self.eps)


class Stage(nn.Module):
    """A convolution that widens and pools, then one more, or two around a shortcut."""

    def __init__(
        self, inputs: int, width: int, pool: bool, residual: bool, norm: Callable[[int], Norm]
    ) -> None:
        super().__init__()
        self.residual = residual
        pooling = nn.MaxPool2d(2) if pool else nn.Identity()
        self.widen = nn.Sequential(_convolution(inputs, width), pooling, norm(width), nn.GELU())
        self.body = nn.Sequential()
        for _ in range(2 if residual else 1):
            self.body.extend([_convolution(width, width), norm(width), nn.GELU()])

    def forward(self, x: Tensor) -> Tensor:
        """Apply the stage."""
        x = self.widen(x)
        return x + self.body(x) if self.residual else self.body(x)


class Readout(nn.Linear):
    """A linear layer on the largest value of each channel."""

    logit_scale: float = LOGIT_SCALE  # For a module that was pickled without its own.

    def __init__(self, channels: int, n_outputs: int, logit_scale: float) -> None:
        super().__init__(channels, n_outputs)
        self.logit_scale = logit_scale

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits."""
        return self.logit_scale * super().forward(x.flatten(2).max(2).values)


def fast_network(
    input_shape: tuple[int, ...],
    n_outputs: int,
    *,
    widths: Sequence[int] = (128, 384, 512),
    residual: bool = True,
    largest_side: int = 48,  # Larger images are first halved by narrow stages.
    logit_scale: float = LOGIT_SCALE,
    bias_gain: float = BIAS_GAIN,
    whitening_eps: float = 5e-4,
    eps: float = 1e-5,
) -> nn.Module:
    """Return the network for images of shape (channels, height, width). It wants the rates of `auto`."""
    norm = partial(Norm, eps=eps, bias_gain=bias_gain)
    layers: list[nn.Module] = [Whiten(input_shape[0], whitening_eps)]
    channels, side = 8 * input_shape[0], min(input_shape[1:]) - 1
    while side > largest_side:
        layers.append(Stage(channels, widths[0] // 2, pool=True, residual=False, norm=norm))
        channels, side = widths[0] // 2, side // 2
    for width in widths:
        layers.append(Stage(channels, width, pool=side >= 4, residual=residual, norm=norm))
        channels, side = width, side // 2
    return nn.Sequential(*layers, Readout(channels, n_outputs, logit_scale))


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    nn.init.dirac_(convolution.weight.data[:inputs])  # Start by passing the input through.
    return convolution
