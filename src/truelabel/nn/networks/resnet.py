"""Residual networks (He et al., 2016, https://arxiv.org/abs/1512.03385)."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor, nn


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1, *, eps: float) -> list[nn.Module]:
    """Return a padded convolution and its batch normalisation."""
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs, eps)]


class Block(nn.Module):
    """Two 3 x 3 convolutions, or a bottleneck of three, around a shortcut."""

    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool, eps: float) -> None:
        super().__init__()
        conv = partial(conv_norm, eps=eps)
        self.outputs = 4 * width if bottleneck else width
        if bottleneck:
            layers = [*conv(inputs, width, 1), nn.ReLU(), *conv(width, width, 3, stride)]
        else:
            layers = conv(inputs, width, 3, stride)
        self.body = nn.Sequential(*layers, nn.ReLU(), *conv(width, self.outputs, 1 if bottleneck else 3))
        same = stride == 1 and inputs == self.outputs
        self.shortcut = nn.Identity() if same else nn.Sequential(*conv(inputs, self.outputs, 1, stride))

    def forward(self, x: Tensor) -> Tensor:
        """Apply the block."""
        return (self.body(x) + self.shortcut(x)).relu()


def resnet(
    input_shape: tuple[int, ...],
    n_outputs: int,
    *,
    blocks: Sequence[int],
    widths: Sequence[int] = (64, 128, 256, 512),
    bottleneck: bool = False,
    small_side: int = 64,  # Up to this side the first layer keeps the resolution, as is usual for CIFAR.
    eps: float = 1e-5,
) -> nn.Module:
    """Return a ResNet for images of shape (channels, height, width), given each stage's blocks and width."""
    channels = widths[0]
    if max(input_shape[1:]) <= small_side:
        layers = [*conv_norm(input_shape[0], channels, 3, eps=eps), nn.ReLU()]
    else:
        layers = [*conv_norm(input_shape[0], channels, 7, 2, eps=eps), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for stage, (width, count) in enumerate(zip(widths, blocks, strict=True)):
        for position in range(count):
            block = Block(channels, width, 2 if stage and not position else 1, bottleneck, eps)
            layers.append(block)
            channels = block.outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, n_outputs))
