"""Saves a run so that it can resume. A checkpoint is plain data: loading it runs no code."""

import hashlib
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from truelabel.nn.training.devices import Devices


class Checkpoint:
    """One run's file in a folder. Its name is a hash of the run, so no other run can resume from it."""

    def __init__(self, folder: str | Path, run: list[Any], seconds: float, devices: Devices) -> None:
        digest = hashlib.sha256()
        for part in run:
            digest.update(part.cpu().numpy().tobytes() if isinstance(part, Tensor) else repr(part).encode())
        self.path = Path(folder, f"{digest.hexdigest()[:16]}.checkpoint")
        self.seconds, self.devices, self.saved_at = seconds, devices, time.monotonic()

    def load(self) -> dict[str, Any] | None:
        """Return the saved state, or None if there is none."""
        found = self.path.exists()
        if 0 < self.devices.mean(torch.tensor(float(found), device=self.devices.device)) < 1:
            raise OSError(f"Only some processes see {self.path}. Keep checkpoints on a shared file system.")
        try:
            return torch.load(self.path, self.devices.device, weights_only=True) if found else None
        except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise OSError(f"The checkpoint {self.path} is damaged. Delete it to start afresh.") from error

    def save(self, state: Callable[[], dict[str, Any]], last: bool) -> None:
        """Write the state if it is the last or enough time has passed. A kill leaves the old file whole."""
        if self.devices.rank or not (last or time.monotonic() - self.saved_at >= self.seconds):
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        with partial.open("wb") as file:
            torch.save(state(), file)
        partial.replace(self.path)
        self.saved_at = time.monotonic()


def settings_of(module: torch.nn.Module) -> list[Any]:
    """Return what tells one untrained network or loss from another."""
    plain = (bool, int, float, str, tuple)
    return [
        (
            type(part).__name__,
            {k: v for k, v in vars(part).items() if isinstance(v, plain) and k != "training"},
        )
        for part in module.modules()
    ]
