"""Hands the trainer its batches: from the device if the data fits there, otherwise streamed."""

import hashlib
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from truelabel.threads import parts

DEVICE_SHARE = 0.4  # Data stays on a GPU if it takes at most this share of the free memory.
GATHER_VALUES = 2**20  # Small batches are gathered this many values at a time.
HASHED_ROWS = 64  # Of streamed data, which would take an epoch to read whole.


class Inputs(Dataset):
    """Features or images, read by an array of row positions.

    `X` is an array, a tensor, a sparse matrix, or anything with `shape`, `dtype` and NumPy's indexing by an
    array of rows. Bytes of shape (n, height, width[, channels]) are images; all else is read as float32.
    """

    def __init__(self, X: Any) -> None:
        if isinstance(X, Tensor):
            X = X.detach().cpu().numpy()
        elif sparse.issparse(X):
            X = sparse.csr_array(X)
        elif not hasattr(X, "dtype") or hasattr(X, "iloc"):
            X = np.asarray(X)
        if len(X.shape) < 2 or 0 in X.shape:
            raise ValueError(f"X must hold one or more rows of features or images, but has shape {X.shape}.")
        self.X, self.images = X, bool(X.dtype == np.uint8 and len(X.shape) in (3, 4))
        self.stored_shape = self.input_shape = tuple(X.shape[1:])
        if self.images:
            height, width, channels = self.stored_shape = (*self.stored_shape, 1)[:3]
            if channels > 4:
                raise ValueError(f"Images must have the shape (n, height, width, channels), not {X.shape}.")
            self.input_shape = (channels, height, width)

    def __len__(self) -> int:
        return self.X.shape[0]

    @property
    def width(self) -> int:
        """The number of values in a row."""
        return math.prod(self.stored_shape)

    def check_shape(self, input_shape: tuple[int, ...]) -> None:
        """Refuse rows of another shape than those trained on."""
        if self.input_shape != tuple(input_shape):
            raise ValueError(f"The network takes rows of shape {tuple(input_shape)}, not {self.input_shape}.")

    @cached_property
    def digest(self) -> str:
        """A hash of all the rows if they are in memory, and otherwise of some."""
        X, total = self.X, hashlib.sha256(repr(self.X.shape).encode())
        if sparse.issparse(X):
            blocks: Any = (X.data, X.indices, X.indptr)
        elif isinstance(X, np.ndarray) and not isinstance(X, np.memmap):
            blocks = (self[part].numpy() for part in parts(len(self), self.width))
        else:
            blocks = [self[np.arange(0, len(self), math.ceil(len(self) / HASHED_ROWS))].numpy()]
        for block in blocks:
            total.update(np.ascontiguousarray(block).data)
        return total.hexdigest()

    def __getitem__(self, rows: np.ndarray | slice) -> Tensor:
        block = self.X[rows]
        try:
            block = np.require(
                block.toarray() if sparse.issparse(block) else block,
                np.uint8 if self.images else np.float32,
                ["C", "W", "E"],
            )
        except (TypeError, ValueError) as error:
            raise ValueError(f"X must be numeric ({error}). NeuralClassifier takes any table.") from error
        if not self.images and not np.isfinite(block).all():
            raise ValueError("X has missing or infinite values. Fill them in, or use NeuralClassifier.")
        return torch.from_numpy(block).reshape(-1, *self.stored_shape)


class Loader:
    """Batches of `rows` on a device."""

    def __init__(self, rows: Inputs, device: torch.device, workers: int = 0) -> None:
        self.rows, self.device, self.workers = rows, device, workers
        self.resident = rows[:].to(device) if self._fits() else None

    def _fits(self) -> bool:
        X = self.rows.X
        if not isinstance(X, np.ndarray):
            return False
        if self.device.type != "cuda":
            return not isinstance(X, np.memmap)
        free = torch.cuda.mem_get_info(self.device)[0]
        return X.size * (1 if self.rows.images else 4) <= DEVICE_SHARE * free

    def batches(self, order: Tensor) -> Iterator[Tensor]:
        """Yield a batch for each row of `order`, a CPU tensor of row positions."""
        if self.resident is None:
            yield from self._stream(order)
            return
        together = max(1, GATHER_VALUES // (order.shape[1] * self.rows.width))
        for part in order.to(self.device, non_blocking=True).split(together):
            yield from self.resident.index_select(0, part.reshape(-1)).split(order.shape[1])

    def _stream(self, order: Tensor) -> Iterator[Tensor]:
        loader = DataLoader(
            self.rows,
            batch_size=None,
            sampler=list(order.numpy()),
            num_workers=min(self.workers, len(order) - 1),
            pin_memory=self.device.type == "cuda",
            generator=torch.Generator(),  # Otherwise it draws from the generator that dropout uses.
        )
        for batch in loader:
            yield batch.to(self.device, non_blocking=True)


def in_batches(rows: Tensor, size: int) -> Tensor:
    """Lay out row positions one batch a row, filling the last batch from the start."""
    count = -(-len(rows) // size)
    return rows[torch.arange(count * size) % len(rows)].view(count, size)
