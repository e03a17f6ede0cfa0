"""The device of this process and, under `torchrun`, its place among the others."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn


class Devices:
    """One device, or with `together` one for each process that was launched, joined by accelerate."""

    def __init__(self, device: str | torch.device | None = None, together: bool = True) -> None:
        self.device = _choose(device)
        self.accelerator: Any = None
        self.rank, self.count = 0, 1
        if together and int(os.environ.get("WORLD_SIZE", "1")) > 1:
            from accelerate import Accelerator

            self.accelerator = Accelerator(cpu=self.device.type == "cpu")
            self.rank, self.count = self.accelerator.process_index, self.accelerator.num_processes
            if self.device.type != "cpu":
                self.device = self.accelerator.device
        self.cuda = self.device.type == "cuda"

    def has_bfloat16(self) -> bool:
        """Say whether the device computes in bfloat16 natively."""
        if self.cuda:
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return self.device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()

    def distribute(self, model: nn.Module) -> nn.Module:
        """Return the model, wrapped so that its gradients are averaged over the processes."""
        return model if self.accelerator is None else self.accelerator.prepare_model(model)

    def shard(self, batches: Tensor) -> Tensor:
        """Return this process's part of each batch, given one batch of row positions a row."""
        return batches if self.count == 1 else batches.chunk(self.count, 1)[self.rank].contiguous()

    def gather(self, parts: Tensor) -> Tensor:
        """Undo `shard` on results of shape (batches, rows, ...)."""
        if self.accelerator is None:
            return parts
        return self.accelerator.gather(parts.transpose(0, 1).contiguous()).transpose(0, 1)

    def mean(self, value: Tensor) -> Tensor:
        """Return the mean of a tensor over the processes."""
        return value if self.accelerator is None else self.accelerator.reduce(value, "mean")

    def broadcast(self, tensors: list[Tensor]) -> None:
        """Overwrite tensors with those of the first process."""
        if self.accelerator is not None:
            from accelerate import utils

            utils.broadcast(tensors)

    def synchronize(self) -> None:
        """Wait until the work queued by this run is done."""
        if self.cuda:
            torch.cuda.current_stream(self.device).synchronize()

    def seed(self, seed: int) -> None:
        """Seed the generators that layers draw from. Call it only inside `forked_state`."""
        torch.default_generator.manual_seed(seed)
        if self.cuda:
            torch.cuda.manual_seed(seed)


@contextmanager
def forked_state(device: torch.device) -> Iterator[None]:
    """Let a run seed PyTorch's generators and tune cuDNN, and put both back afterwards."""
    if device.type != "cuda":
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
        return
    benchmark, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        with torch.cuda.device(device), torch.random.fork_rng(devices=[device]), torch.enable_grad():
            yield
    finally:
        torch.backends.cudnn.benchmark = benchmark


def _choose(device: str | torch.device | None) -> torch.device:
    try:
        chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        if chosen.type not in ("cpu", "cuda"):
            torch.empty(0, device=chosen)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"PyTorch finds no device called {device!r}. Use cpu, cuda or cuda:N.") from error
    if chosen.type != "cuda":
        return chosen
    if (chosen.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"PyTorch finds no GPU {device!r} on this machine. Use the device cpu.")
    return chosen if chosen.index is not None else torch.device("cuda", torch.cuda.current_device())
