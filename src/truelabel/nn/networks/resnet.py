"""Residual networks (He et al., 2016, https://arxiv.org/abs/1512.03385)."""

from torch import Tensor, nn

SMALL_IMAGE = 64  # Up to this side the first layer keeps the resolution, as is usual for CIFAR.
# The width and the number of blocks of each stage.
STAGES = {
    18: [(64, 2), (128, 2), (256, 2), (512, 2)],
    32: [(16, 5), (32, 5), (64, 5)],
    34: [(64, 3), (128, 4), (256, 6), (512, 3)],
    50: [(64, 3), (128, 4), (256, 6), (512, 3)],
}


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    """Return a padded convolution and its batch normalisation."""
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]


class Block(nn.Module):
    """Two 3 x 3 convolutions, or a bottleneck of three, around a shortcut."""

    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        if bottleneck:
            layers = [*conv_norm(inputs, width, 1), nn.ReLU(), *conv_norm(width, width, 3, stride)]
        else:
            layers = conv_norm(inputs, width, 3, stride)
        self.body = nn.Sequential(*layers, nn.ReLU(), *conv_norm(width, self.outputs, 1 if bottleneck else 3))
        same = stride == 1 and inputs == self.outputs
        self.shortcut = nn.Identity() if same else nn.Sequential(*conv_norm(inputs, self.outputs, 1, stride))

    def forward(self, x: Tensor) -> Tensor:
        """Apply the block."""
        return (self.body(x) + self.shortcut(x)).relu()


def resnet(input_shape: tuple[int, ...], n_outputs: int, depth: int) -> nn.Module:
    """Return ResNet-18, -32, -34 or -50 for images of shape (channels, height, width)."""
    channels = STAGES[depth][0][0]
    if max(input_shape[1:]) <= SMALL_IMAGE:
        layers = [*conv_norm(input_shape[0], channels, 3), nn.ReLU()]
    else:
        layers = [*conv_norm(input_shape[0], channels, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for stage, (width, blocks) in enumerate(STAGES[depth]):
        for position in range(blocks):
            block = Block(channels, width, 2 if stage and not position else 1, bottleneck=depth == 50)
            layers.append(block)
            channels = block.outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, n_outputs))
