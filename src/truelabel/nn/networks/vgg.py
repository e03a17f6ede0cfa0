"""VGG-19 with batch normalisation (Simonyan and Zisserman, 2015, https://arxiv.org/abs/1409.1556)."""

from collections.abc import Sequence

from torch import nn

from truelabel.nn.networks.resnet import conv_norm


def vgg19(
    input_shape: tuple[int, ...],
    n_outputs: int,
    *,
    widths: Sequence[int] = (64, 128, 256, 512, 512),
    convolutions: Sequence[int] = (2, 2, 4, 4, 4),
    hidden: Sequence[int] = (4096, 4096),
    eps: float = 1e-5,
) -> nn.Module:
    """Return VGG-19 for images of shape (channels, height, width), pooled to 512 features at any size."""
    layers: list[nn.Module] = []
    channels = input_shape[0]
    for width, count in zip(widths, convolutions, strict=True):
        for _ in range(count):
            layers += [*conv_norm(channels, width, 3, eps=eps), nn.ReLU()]
            channels = width
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    for width in hidden:
        layers += [nn.Linear(channels, width), nn.ReLU(), nn.Dropout()]
        channels = width
    return nn.Sequential(*layers, nn.Linear(channels, n_outputs))
