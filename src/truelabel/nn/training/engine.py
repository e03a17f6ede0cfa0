"""The parts of a run that live on the device, put together."""

import math
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import repeat
from typing import Any

import torch
from torch import Tensor, nn

from truelabel.nn.losses.base import Loss
from truelabel.nn.losses.transition import Transition
from truelabel.nn.training.augmentation import Augmentation
from truelabel.nn.training.devices import Devices
from truelabel.nn.training.inputs import Loader, in_batches
from truelabel.nn.training.optimizers import Optimizers
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.scoring import Predictor
from truelabel.nn.training.step import Average, Batch, BatchLoss, Step, is_built_in
from truelabel.nn.training.training_set import TrainingSet

COMPILE_FROM = 3_000_000  # The images seen in a run from which compiling is likely to pay.
NORM_BATCHES = 3  # Batches on which the averaged network's normalisation is measured.


class Engine:
    """Data, network, loss and optimizers on the device. Each epoch depends only on them and on the seed."""

    def __init__(
        self, network: nn.Module, loss: Loss, data: TrainingSet, recipe: Recipe, runtime: Runtime, seed: int
    ) -> None:
        self.recipe, self.runtime, self.seed = recipe, runtime, seed
        self.devices = devices = Devices(runtime.device)
        device, images = devices.device, data.rows.images
        self.training, self.validation = data.split(recipe.validation, seed)
        each = math.ceil(min(recipe.batch_size, len(self.training)) / devices.count)
        self.batch_size = each * devices.count
        self.n_steps = math.ceil(len(self.training) / self.batch_size)

        self.network, self.loss = network.to(device), loss.to(device)
        for part in loss.modules():
            if isinstance(part, Transition):
                part.watch = False  # The trainer does optimise T, and the check would wait for the device.
        self.augmentation = (
            Augmentation(data.rows.input_shape[0], recipe.augment, recipe.flip).to(device) if images else None
        )
        if images:
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizers = Optimizers(network, loss, recipe)
        self.average = Average(network, self.n_steps) if recipe.average else None
        scored = network if self.average is None else self.average.network
        self.predictor = Predictor(
            scored, loss, self.augmentation, devices, bfloat16=images and devices.has_bfloat16()
        )
        self.model = nn.ModuleList([scored, loss])  # What is scored, kept and returned.

        self.loader = Loader(data.rows, device, runtime.workers)
        self.labels = torch.from_numpy(data.labels).to(device)
        self.targets = loss.targets(self.labels.clamp_min(0)).clone()
        self.revising = any(loss.revises(epoch, recipe.epochs) for epoch in range(recipe.epochs))
        self.row_weight = torch.ones(len(self.labels), device=device)
        if data.weight is not None:
            self.row_weight = torch.from_numpy(data.weight / data.weight[data.used].mean()).to(device)
        self.weight = self.row_weight.clone() if self.revising or data.weight is not None else None

    def make_step(self) -> Step:
        """Return the step, compiled and captured where that is safe and pays."""
        devices, asked = self.devices, self.runtime.compile
        batch_loss = BatchLoss(self.augmentation, self.network, self.loss, self.predictor.bfloat16)
        capturable = is_built_in(batch_loss) if asked is None else asked
        if asked or (capturable and self._compiling_pays()):
            batch_loss.compile_parts()
            if self.revising:
                self.predictor.compiled = torch.compile(self.predictor.network, dynamic=False)
        step = Step(batch_loss, self.optimizers, self.average, devices)
        if devices.cuda or asked:
            batch = next(self.batches(0, limit=1))
            step.prepare(batch, capture=devices.cuda and capturable and devices.count == 1)
        return step

    def _compiling_pays(self) -> bool:
        long = self.augmentation is not None and len(self.training) * self.recipe.epochs >= COMPILE_FROM
        return long and self.devices.cuda and bool(find_spec("triton") and shutil.which("cc"))

    def batches(self, epoch: int, limit: int | None = None) -> Iterator[Batch]:
        """Return this process's part of an epoch's batches, or of the first `limit` of them."""
        self.network.train()
        # Seeding each epoch anew lets a resumed run draw what an unbroken one would.
        self.devices.seed(hash((self.seed, epoch)) % 2**32)
        order = in_batches(self.training[torch.randperm(len(self.training))], self.batch_size)[:limit]
        draws: Any = repeat(None)
        if self.augmentation is not None:
            draws = self.devices.shard(
                torch.rand(*order.shape, self.augmentation.n_draws, device=self.devices.device)
            )
        order = self.devices.shard(order)
        rows = order.to(self.devices.device, non_blocking=True)
        weight: Any = repeat(None) if self.weight is None else self.weight[rows]
        return zip(self.loader.batches(order), self.targets[rows], weight, draws, strict=False)

    def revise(self) -> None:
        """Let the loss set new targets and weights from the scores of the training rows."""
        rows = self.training.to(self.devices.device)
        scores = self.predictor(self.loader, self.training)
        self.targets[rows], weight = self.loss.revise(scores, self.labels[rows])
        if weight is not None and self.weight is not None:
            self.weight[rows] = weight * self.row_weight[rows]

    def prepare_scoring(self, epoch: int) -> None:
        """Make the model fit to be scored after an epoch, and the same in every process."""
        if self.average is not None:
            augmentation, batches = self.augmentation, self.batches(epoch, NORM_BATCHES)
            self.predictor.renormalise(
                x if augmentation is None else augmentation(x, y, draws)[0] for x, y, _, draws in batches
            )
        if self.devices.count > 1:
            self.devices.broadcast(list(self.predictor.network.buffers()))

    def agreement(self, rows: Tensor) -> float:
        """Return the share of the given labels of `rows` that the model matches."""
        expected = self.loss.expected_labels(self.predictor(self.loader, rows))
        weight = self.row_weight[rows]
        return ((expected == self.labels[rows]) * weight).sum().item() / weight.sum().item()

    def state_dict(self) -> dict[str, Any]:
        """Return all that changes in training."""
        return {
            "model": self.model.state_dict(),
            "network": self.network.state_dict(),
            "optimizers": self.optimizers.state(),
            "revised": (self.targets, self.weight) if self.revising else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Continue from `state_dict`."""
        self.model.load_state_dict(state["model"])
        self.network.load_state_dict(state["network"])
        for tensor, saved in zip(self.optimizers.state(), state["optimizers"], strict=True):
            tensor.copy_(saved)
        if self.revising:
            self.targets, self.weight = state["revised"]
