"""Carries out several runs at once on one GPU, each on a CUDA stream of its own."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import torch

from truelabel.nn.training.devices import Devices, forked_state
from truelabel.nn.training.result import Trained
from truelabel.nn.training.trainer import Steps, finish

Key = TypeVar("Key")


def finish_together(
    runs: Iterable[tuple[Key, Steps]], at_once: int, device: str | None = None
) -> Iterator[tuple[Key, Trained]]:
    """Carry out several runs, yielding each key with its result. A run is drawn only when it can start.

    On a GPU, `at_once` runs take steps in turn, each on its own stream, so their kernels overlap; those of
    separate processes would only alternate. Their times then say nothing, and dropout is not reproducible.
    """
    devices = Devices(device)
    if not devices.cuda or devices.count > 1 or at_once <= 1:
        yield from ((key, finish(run, device)) for key, run in runs)
        return
    waiting = iter(runs)
    lanes: dict[Any, Any] = {torch.cuda.Stream(devices.device): next(waiting, None) for _ in range(at_once)}
    with forked_state(devices.device):
        while busy := [(stream, lane) for stream, lane in lanes.items() if lane is not None]:
            for stream, (key, run) in busy:
                try:
                    with torch.cuda.stream(stream):
                        next(run)
                except StopIteration as end:
                    stream.synchronize()
                    yield key, end.value
                    lanes[stream] = next(waiting, None)
