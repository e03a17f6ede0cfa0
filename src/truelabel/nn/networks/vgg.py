"""VGG-19 with batch normalisation (Simonyan and Zisserman, 2015, https://arxiv.org/abs/1409.1556)."""

from torch import nn

from truelabel.nn.networks.resnet import conv_norm


def vgg19(input_shape: tuple[int, ...], n_outputs: int) -> nn.Module:
    """Return VGG-19 for images of shape (channels, height, width), pooled to 512 features at any size."""
    layers: list[nn.Module] = []
    channels = input_shape[0]
    for width, convolutions in [(64, 2), (128, 2), (256, 4), (512, 4), (512, 4)]:
        for _ in range(convolutions):
            layers += [*conv_norm(channels, width, 3), nn.ReLU()]
            channels = width
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    for _ in range(2):
        layers += [nn.Linear(channels, 4096), nn.ReLU(), nn.Dropout()]
        channels = 4096
    return nn.Sequential(*layers, nn.Linear(channels, n_outputs))
