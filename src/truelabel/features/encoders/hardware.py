"""Where an encoder runs, and in which kind of numbers."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import torch

from truelabel.features.encoders import int8

VARIABLE = "TRUELABEL_PRECISION"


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

    def autocast(self) -> torch.autocast:
        """Return the context to run a model in."""
        device = "cuda" if self.device == "cuda" else "cpu"
        return torch.autocast(device, torch.bfloat16, enabled=self.precision == "bfloat16")
