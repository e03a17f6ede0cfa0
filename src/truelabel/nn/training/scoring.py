"""Scores rows with a network, each exactly once however many processes share the work."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from truelabel.nn.losses.base import Loss
from truelabel.nn.training.augmentation import Augmentation
from truelabel.nn.training.devices import Devices
from truelabel.nn.training.inputs import Inputs, Loader, in_batches
from truelabel.nn.training.step import logits_of

GPU_BATCH_VALUES, CPU_BATCH_VALUES = 1000 * 3 * 32 * 32, 128 * 3 * 32 * 32
LARGEST_BATCH, SMALLEST_BATCH = 8192, 16


@dataclass
class Predictor:
    """A network with all that turns its rows into scores."""

    network: nn.Module
    loss: Loss
    augmentation: Augmentation | None
    devices: Devices
    bfloat16: bool
    compiled: Callable[[Tensor], Tensor] | None = None

    @torch.no_grad()
    def __call__(self, loader: Loader, rows: Tensor | None = None, mirror: bool = False) -> Tensor:
        """Return one score a class for `rows`, by default all; with `mirror`, the mean over both sides."""
        rows = torch.arange(len(loader.rows)) if rows is None else rows
        self.network.eval()
        order = in_batches(rows, self.batch_size(loader, len(rows)) * self.devices.count)
        parts = [self._score(x, mirror) for x in loader.batches(self.devices.shard(order))]
        # The last batch was filled with repeats, which are dropped here.
        return self.devices.gather(torch.stack(parts)).flatten(0, 1)[: len(rows)]

    def batch_size(self, loader: Loader, n_rows: int) -> int:
        """Return the rows that a process scores at a time. A tuned network gets one size only."""
        values = GPU_BATCH_VALUES if self.devices.cuda else CPU_BATCH_VALUES
        size = min(max(values // loader.rows.width, SMALLEST_BATCH), LARGEST_BATCH)
        if self.compiled is not None or (self.devices.cuda and self.augmentation is not None):
            return size
        return math.ceil(n_rows / (math.ceil(n_rows / (size * self.devices.count)) * self.devices.count))

    def _score(self, x: Tensor, mirror: bool) -> Tensor:
        if self.augmentation is not None and mirror:
            return (self._score(x, False) + self._score(x.flip(2), False)) / 2
        x = x if self.augmentation is None else self.augmentation.plain(x)
        network = self.network if self.compiled is None else self.compiled
        return self.loss.scores(logits_of(network, x, self.bfloat16))

    @torch.no_grad()
    def renormalise(self, inputs: Iterable[Tensor]) -> None:
        """Measure batch normalisation's statistics anew, which averaged weights need."""
        norms = {
            m: m.momentum for m in self.network.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)
        }
        self.network.train()
        for seen, x in enumerate(inputs if norms else ()):
            for norm in norms:
                norm.momentum = 1 / (seen + 1)
            logits_of(self.network, x, self.bfloat16)
        for norm, momentum in norms.items():
            norm.momentum = momentum


def score_rows(
    network: nn.Module, loss: Loss, rows: Inputs, mirror: bool, workers: int = 0, **normalisation: Any
) -> np.ndarray:
    """Score rows in this process alone, and in float32, so that the device hardly changes the result.

    `normalisation` is the `mean` and `deviation` of `Augmentation`, with which a stored network was trained.
    """
    device = next(network.parameters()).device
    augmentation = Augmentation(rows.input_shape[0], **normalisation).to(device) if rows.images else None
    predictor = Predictor(network, loss, augmentation, Devices(device, together=False), bfloat16=False)
    return predictor(Loader(rows, device, workers), mirror=mirror).cpu().numpy()
