"""The peer of the speed benchmarks: a training loop as it is usually written, eager and in float32."""

import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

from truelabel.nn.training.augmentation import DEVIATION, MEAN


class CroppedImages(Dataset):
    """Pads, crops, flips and normalises one image at a time."""

    def __init__(self, images: np.ndarray, labels: np.ndarray) -> None:
        self.images, self.labels = torch.from_numpy(images).permute(0, 3, 1, 2), labels.tolist()
        self.mean, self.deviation = torch.tensor(MEAN)[:, None, None], torch.tensor(DEVIATION)[:, None, None]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, row: int) -> tuple[Tensor, int]:
        top, left, coin = torch.randint(9, (3,)).tolist()
        image = F.pad(self.images[row], (4, 4, 4, 4))[:, top : top + 32, left : left + 32]
        image = image.flip(2) if coin % 2 else image
        return (image / 255 - self.mean) / self.deviation, self.labels[row]


class PlainRobVolMinNet(nn.Module):
    """The paper's objective, with its guard on the volume term."""

    def __init__(self, n_classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((n_classes, n_classes), -2.0))
        self.register_buffer("identity", torch.eye(n_classes))

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of a batch."""
        transition = F.normalize(self.identity + self.weight.sigmoid() * (1 - self.identity), p=1)
        q = (logits.softmax(1) @ transition).gather(1, labels[:, None]).clamp_min(1e-7)
        fit, volume = (-0.9 * q.log() + 0.4 * 9.21034 * (1 - q)).mean(), transition.slogdet().logabsdet
        return fit + 1e-4 * volume if volume.isfinite() else fit


def epoch_seconds(
    network: nn.Module,
    loss: Callable[[Tensor, Tensor], Tensor],
    optimizers: list[torch.optim.Optimizer],
    loader: DataLoader,
) -> Iterator[float]:
    """Train epoch after epoch, yielding the seconds that each took."""
    device = next(network.parameters()).device
    while True:
        start = time.perf_counter()
        for x, y in loader:
            value = loss(network(x.to(device, non_blocking=True)), y.to(device, non_blocking=True))
            for optimizer in optimizers:
                optimizer.zero_grad()
            value.backward()
            for optimizer in optimizers:
                optimizer.step()
        value.item()  # Waits for the device.
        yield time.perf_counter() - start
