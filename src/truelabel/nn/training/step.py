"""One training step: augment, forward, backward, update and average, with no wait for the device."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from truelabel.nn.training.devices import Devices
from truelabel.nn.training.optimizers import Optimizers

WARM_UP_STEPS = 3
Batch = tuple[Tensor, Tensor, Tensor | None, Tensor | None]  # Inputs, targets, weights, draws.


class BatchLoss(nn.Module):
    """A batch's loss. Holding the loss beside the network keeps T the same in every process."""

    def __init__(
        self, augmentation: nn.Module | None, network: nn.Module, loss: nn.Module, bfloat16: bool
    ) -> None:
        super().__init__()
        self.augmentation, self.network, self.loss, self.autocast = augmentation, network, loss, bfloat16

    def forward(self, x: Tensor, targets: Tensor, weight: Tensor | None, draws: Tensor | None) -> Tensor:
        """Return the loss of one batch."""
        if self.augmentation is not None:
            x, targets = self.augmentation(x, targets, draws)
        return self.loss(logits_of(self.network, x, self.autocast), targets, weight)

    def compile_parts(self) -> None:
        """Compile the three parts apart, so that runs of other methods reuse the network's kernels."""
        for name, part in list(self.named_children()):
            setattr(self, name, torch.compile(part, dynamic=False))


def logits_of(network: Callable[[Tensor], Tensor], x: Tensor, bfloat16: bool) -> Tensor:
    """Apply a network, and return float32."""
    if not bfloat16:
        return network(x)
    with torch.autocast(x.device.type, torch.bfloat16, cache_enabled=False):
        return network(x).float()


class Average:
    """An exponential moving average of a network's weights.

    PyTorch's `AveragedModel` reads its count of updates from the device, which a captured step cannot do.
    """

    def __init__(self, network: nn.Module, horizon: int) -> None:
        self.network = deepcopy(network).requires_grad_(False)
        self.averaged, self.current = list(self.network.parameters()), list(network.parameters())
        self.blend = torch.optim.swa_utils.get_ema_multi_avg_fn(1 - 1 / horizon)

    def update(self) -> None:
        """Move the average toward the current weights."""
        self.blend(self.averaged, self.current, None)


class Step:
    """Trains on one batch when called, and adds its loss to `total`."""

    def __init__(
        self, batch_loss: BatchLoss, optimizers: Optimizers, average: Average | None, devices: Devices
    ) -> None:
        self.batch_loss, self.optimizers, self.average = batch_loss, optimizers, average
        self.distributed, self.device = devices.distribute(batch_loss), devices.device
        self.total = torch.zeros((), device=self.device)
        self.graph: Any = None
        self.static_batch: list[Tensor | None] = []

    def __call__(self, batch: Batch) -> None:
        """Take the step."""
        if self.graph is None:
            self._run(*batch)
            return
        for static, value in zip(self.static_batch, batch, strict=True):
            if static is not None and value is not None:
                static.copy_(value)
        self.graph.replay()

    def _run(self, *batch: Tensor | None) -> None:
        loss = self.distributed(*batch)
        loss.backward()
        self.optimizers.step()
        if self.average is not None:
            self.average.update()
        self.total += loss.detach()

    def prepare(self, batch: Batch, capture: bool) -> None:
        """Compile and tune on a batch, capture the step as a CUDA graph if asked, and undo the training."""
        state = [*self.batch_loss.parameters(), *self.batch_loss.buffers(), *self.optimizers.state()]
        state += [] if self.average is None else self.average.averaged
        before = [tensor.detach().clone() for tensor in state]
        self.static_batch = [None if part is None else part.clone() for part in batch]
        if capture:
            self._capture()
        else:
            self._run(*self.static_batch)
        with torch.no_grad():
            for tensor, value in zip(state, before, strict=True):
                tensor.copy_(value)

    def _capture(self) -> None:
        current = torch.cuda.current_stream(self.device)
        # cuBLAS keeps a workspace for each stream, so a run that has a stream of its own captures on it.
        side = (
            torch.cuda.Stream(self.device) if current == torch.cuda.default_stream(self.device) else current
        )
        side.wait_stream(current)
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_STEPS):
                self._run(*self.static_batch)
        self.graph = torch.cuda.CUDAGraph()
        # Other threads, such as a loader's, may use the device meanwhile.
        try:
            with torch.cuda.graph(self.graph, stream=side, capture_error_mode="thread_local"):
                self._run(*self.static_batch)
        except torch.cuda.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise ValueError(
                f"The step could not be captured as a CUDA graph ({str(error).splitlines()[0]}). "
                "Train with --no-compile, or in Python with Runtime(compile=False)."
            ) from error
        current.wait_stream(side)


def is_built_in(module: nn.Module) -> bool:
    """Say whether a module is made of known parts alone, which keep no state that a capture would freeze."""
    return all(type(part).__module__.startswith(("truelabel.", "torch.nn.")) for part in module.modules())
