"""Where an encoder runs, and in which kind of numbers."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import torch

from truelabel.features.encoders import int8
from truelabel.threads import Item, Result

VARIABLE = "TRUELABEL_PRECISION"
MAX_WORKERS = 8  # More would queue for the interpreter.

_gpu = threading.Lock()


@dataclass(frozen=True)
class Hardware:
    """A device, and "float32", "bfloat16" or "int8" for its matrix products."""

    device: str
    precision: str

    @classmethod
    def find(cls) -> "Hardware":
        """Return a GPU if there is one, with its fastest precision unless ``TRUELABEL_PRECISION`` names one."""
        if torch.cuda.is_available():
            device, fast = "cuda", ["bfloat16"] * torch.cuda.is_bf16_supported(including_emulation=False)
        elif torch.backends.mps.is_available():
            device, fast = "mps", []
        else:
            native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
            device, fast = "cpu", ["bfloat16"] * native + ["int8"] * int8.available()
        offered = [*fast, "float32"]
        precision = os.environ.get(VARIABLE) or offered[0]
        if precision not in offered:
            raise ValueError(
                f"{VARIABLE} is {precision!r}. On this machine it can be {' or '.join(offered)}."
            )
        return cls(device, precision)

    def prepare(self, model: torch.nn.Module, probe: Callable[[], object] | None = None) -> torch.nn.Module:
        """Return a float32 model, made ready to run here. `probe` runs it on a typical input."""
        if self.precision == "int8":
            int8.convert(model, probe)
        return model.to(self.device)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run a model inside this. Threads take turns on a GPU."""
        device = "cuda" if self.device == "cuda" else "cpu"
        autocast = torch.autocast(device, torch.bfloat16, enabled=self.precision == "bfloat16")
        with nullcontext() if self.device == "cpu" else _gpu, torch.inference_mode(), autocast:
            yield

    def each(self, task: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
        """Yield `task` of every batch, in order, on as many cores as PyTorch would use.

        A batch for each core beats PyTorch's own threads, which wait for each other after every small step,
        and slow down many times over when another program holds a core.
        """
        cores = torch.get_num_threads()
        workers = min(cores, MAX_WORKERS)
        pool = ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(cores // workers,))
        try:
            yield from pool.map(task, batches)
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(cores)


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # A thread's first call sets it up, which would undo the next line.
    torch.set_num_threads(count)
