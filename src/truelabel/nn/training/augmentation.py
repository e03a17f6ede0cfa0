"""Turns batches of bytes into the network's input, and augments them, all on the device.

Chance comes in as `draws`, uniform numbers with one row an image. So a step holds no generator: it can be
compiled and captured, and a resumed run sees the same images.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MEAN, DEVIATION = (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)  # Of CIFAR-10, as in the papers.
SHIFT = 1 / 8  # Of the side: 4 pixels of 32.
DRAWS = {"none": 0, "crop": 3, "strong": 18}
WARP_CHANCE, COLOUR_CHANCE, GREY_CHANCE = 0.4, 0.6, 0.05
MIXUP_CHANCE, CUTMIX_CHANCE = 0.25, 0.35  # The other images get a cut-out.


class Augmentation(nn.Module):
    """Maps bytes (n, height, width, channels) to normalised floats (n, channels, height, width)."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        channels: int,
        augment: str = "none",
        flip: bool = False,
        mean: Sequence[float] = MEAN,
        deviation: Sequence[float] = DEVIATION,
    ) -> None:
        super().__init__()
        self.augment, self.flip, self.n_draws = augment, flip, DRAWS[augment]
        for name, values in {"mean": mean, "deviation": deviation}.items():
            each = values if channels == 3 else [sum(values) / 3] * channels
            self.register_buffer(name, torch.tensor(each), persistent=False)

    def plain(self, images: Tensor) -> Tensor:
        """Return the images as they are, for scoring."""
        return self._normalised(images / 255).permute(0, 3, 1, 2)

    def forward(self, images: Tensor, targets: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        """Return the augmented images, and the targets that go with them."""
        if self.augment == "none":
            return self.plain(images), targets
        if self.augment == "crop":
            return self.plain(crop(images, draws, self.flip)), targets
        x = recolour(warp(images / 255, draws[:, :8], self.flip), draws[:, 8:13])
        x, targets = mix(self._normalised(x), targets, draws[:, 13:])
        return x.contiguous().permute(0, 3, 1, 2), targets

    def _normalised(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.deviation


def _shifted(side: int, draw: Tensor) -> Tensor:
    """Return the positions along one side, moved by a whole number of pixels for each image."""
    reach = round(SHIFT * side)
    return torch.arange(side, device=draw.device) + (draw[:, None] * (2 * reach + 1)).long() - reach


def _source_pixels(images: Tensor, draws: Tensor, flip: bool) -> tuple[Tensor, Tensor]:
    """Return the row, shape (n, height, 1), and column, (n, 1, width), that each pixel is taken from."""
    rows, columns = _shifted(images.shape[1], draws[:, 0]), _shifted(images.shape[2], draws[:, 1])
    if flip:
        columns = torch.where(draws[:, 2:3] < 0.5, images.shape[2] - 1 - columns, columns)
    return rows[:, :, None], columns[:, None, :]


def crop(images: Tensor, draws: Tensor, flip: bool) -> Tensor:
    """Crop each image from a copy padded with black, and mirror half of them."""
    n, height, width, _ = images.shape
    rows, columns = _source_pixels(images, draws, flip)
    row, column = rows.clamp(0, height - 1), columns.clamp(0, width - 1)
    image = torch.arange(n, device=images.device)[:, None, None]
    return images[image, row, column] * ((row == rows) & (column == columns))[..., None]


def warp(x: Tensor, draws: Tensor, flip: bool) -> Tensor:
    """Shift and mirror each image, and turn, stretch and shear some. Edges are filled by reflection."""
    _, height, width, _ = x.shape
    rows, columns = _source_pixels(x, draws, flip)
    down, across = rows - (height - 1) / 2, columns - (width - 1) / 2
    amounts = (2 * draws[:, 4:8] - 1) * (draws[:, 3:4] < WARP_CHANCE)
    turn, zoom, stretch, shear = amounts[:, :, None, None].unbind(1)
    cos, sin = (0.35 * turn).cos(), (0.35 * turn).sin()
    new_across = (0.2 * zoom + 0.1 * stretch).exp() * (cos * across + (0.2 * shear - sin) * down)
    new_down = (0.2 * zoom - 0.1 * stretch).exp() * (sin * across + cos * down)
    grid = torch.stack([2 * new_across / width, 2 * new_down / height], 3)
    warped = F.grid_sample(x.permute(0, 3, 1, 2), grid, padding_mode="reflection", align_corners=False)
    return warped.permute(0, 2, 3, 1)


def recolour(x: Tensor, draws: Tensor) -> Tensor:
    """Change the brightness, contrast and saturation of some images, and turn a few grey."""
    amounts = (2 * draws[:, 1:4] - 1) * (draws[:, :1] < COLOUR_CHANCE)
    brightness, contrast, saturation = (0.5 * amounts).exp()[:, :, None, None, None].unbind(1)
    grey, level = x.mean(3, keepdim=True), x.mean((1, 2, 3), keepdim=True)
    x = grey + (x - grey) * saturation * (draws[:, 4, None, None, None] >= GREY_CHANCE)
    return (brightness * (level + (x - level) * contrast)).clamp(0, 1)


def mix(x: Tensor, targets: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
    """Blend each image with the one before, paste in a box from it, or blank a box.

    Soft targets are mixed in the same shares. With class numbers as targets, every image gets a blank box.
    """
    _, height, width, _ = x.shape
    kind, share, size, down, across = draws[:, :, None, None].unbind(1)
    soft = targets.ndim == 2
    blended = (kind < MIXUP_CHANCE) & soft
    pasted = (kind < MIXUP_CHANCE + CUTMIX_CHANCE) & soft
    half = torch.where(pasted, size.sqrt(), size / 2) / 2
    rows = (torch.arange(height, device=x.device)[:, None] + 0.5) / height
    columns = (torch.arange(width, device=x.device) + 0.5) / width
    box = ((rows - down).abs() < half) & ((columns - across).abs() < half)
    replaced = torch.where(blended, share / 2, box.to(x.dtype))
    x = x.lerp(x.roll(1, 0) * pasted[..., None], replaced[..., None])
    if soft:
        targets = targets.lerp(targets.roll(1, 0), (replaced * pasted).mean((1, 2))[:, None])
    return x, targets
