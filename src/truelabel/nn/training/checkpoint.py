"""Saves a run so that it can resume. A checkpoint is plain data: loading it runs no code.

accelerate's `save_state` writes several files in place, so a kill while saving would spoil the only copy.
"""

import hashlib
import io
import os
import pickle
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from truelabel.nn.training.devices import Devices

_UNREADABLE = (
    zipfile.BadZipFile,
    pickle.UnpicklingError,
    RuntimeError,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
)


class Checkpoint:
    """One run's file in a folder. Its name is a hash of the run, so no other run can resume from it."""

    def __init__(self, folder: str | Path, run: list[Any], seconds: float, devices: Devices) -> None:
        digest = hashlib.sha256()
        for part in run:
            digest.update(part.cpu().numpy().tobytes() if isinstance(part, Tensor) else repr(part).encode())
        self.path = Path(folder, f"{digest.hexdigest()[:16]}.checkpoint")
        self.seconds, self.devices, self.saved_at = seconds, devices, time.monotonic()

    def load(self, restore: Callable[[dict[str, Any]], None]) -> None:
        """Pass the saved state, if there is one, to `restore`."""
        found = self.path.exists()
        if 0 < self.devices.mean(torch.tensor(float(found), device=self.devices.device)) < 1:
            raise OSError(f"Only some processes see {self.path}. Keep checkpoints on a shared file system.")
        if not found:
            return
        content = self.path.read_bytes()
        try:
            # PyTorch writes checksums, but does not read them.
            if zipfile.ZipFile(io.BytesIO(content)).testzip() is not None:
                raise zipfile.BadZipFile
            restore(torch.load(io.BytesIO(content), self.devices.device, weights_only=True))
        except _UNREADABLE as error:
            raise OSError(f"The checkpoint {self.path} is damaged. Delete it to start afresh.") from error

    def save(self, state: Callable[[], dict[str, Any]], last: bool) -> None:
        """Write the state if it is the last or enough time has passed. A kill leaves the old file whole."""
        if self.devices.rank or not (last or time.monotonic() - self.saved_at >= self.seconds):
            return
        content = io.BytesIO()  # Saving straight to a file would report a full disk as a RuntimeError.
        torch.save(state(), content)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".partial")
        try:
            with draft.open("wb") as file:
                file.write(content.getbuffer())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
        self.saved_at = time.monotonic()


def describe(module: torch.nn.Module) -> list[Any]:
    """Return what tells one untrained network or loss from another: each part's type and settings."""

    def is_setting(part: torch.nn.Module, name: str, value: Any) -> bool:
        # A class's own default is left out, so that giving it a new setting keeps its checkpoints valid.
        plain = isinstance(value, int | float | str | tuple)
        return plain and name != "training" and (name, value) not in vars(type(part)).items()

    return [
        (type(part).__name__, [item for item in vars(part).items() if is_setting(part, *item)])
        for part in module.modules()
    ]
