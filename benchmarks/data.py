"""Loaders for the benchmark data folder: the UCI sets, and MNIST and CIFAR as sheets of 100 x 100 images."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

# The class that Gong et al. (2022) call positive.
UCI_POSITIVE = {"heart": "present", "blood": "1", "diabetes": "tested_negative", "german": "bad", "eeg": "0"}
TILES = 100  # Images along each side of a sheet.


def load_uci(folder: str | Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the raw features of a UCI set, and labels that are 1 for the paper's positive class, else 0."""
    table = pd.read_csv(Path(folder, "uci", f"{name}.csv"), dtype={"label": str})
    positive = table.pop("label") == UCI_POSITIVE[name]
    return table.to_numpy(np.float64), positive.to_numpy(np.int64)


def load_classes(folder: str | Path, name: str) -> list[str]:
    """Return the class names of "mnist", "cifar10" or "cifar100", in their original order."""
    return Path(folder, "images", name, "classes.txt").read_text(encoding="utf-8").splitlines()


def load_labels(folder: str | Path, name: str, split: str = "train", column: str = "gold") -> np.ndarray:
    """Return the labels of an image set as positions in `load_classes`.

    `split` is "train" or "test". `column` is "gold", or for the training split one of the CIFAR-N columns:
    "aggregate", "random1" to "random3" and "worst" for CIFAR-10, "human" for CIFAR-100.
    """
    table = pd.read_parquet(Path(folder, "images", name, "labels.parquet"))
    labels = table[table["split"] == split].sort_values("index")[column]
    if labels.empty or labels.isna().any():
        raise ValueError(f"{name} has no {column!r} labels in its {split!r} split.")
    return pd.Index(load_classes(folder, name)).get_indexer(labels).astype(np.int64)


def load_images(folder: str | Path, name: str, split: str = "train") -> np.ndarray:
    """Return a split's images in their original order, as bytes of shape (n, height, width, channels)."""
    home = Path(folder, "images", name)
    sheets = sorted(home.glob(f"{split}-[0-9].*"))
    if not sheets:
        raise FileNotFoundError(f"{home} holds no {split} images. Pass the benchmark data folder.")
    return np.concatenate([_cut(sheet) for sheet in sheets])


def load_cifar10_embeddings(folder: str | Path, split: str = "train") -> np.ndarray:
    """Return the DINOv2-small features of CIFAR-10, as float32 of shape (n, 384)."""
    with np.load(Path(folder, "images", "cifar10", "dinov2_small.npz")) as arrays:
        return arrays[split] * arrays["scale"].astype(np.float32)


def _cut(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        sheet = np.asarray(image)
    side = len(sheet) // TILES
    return sheet.reshape(TILES, side, TILES, side, -1).swapaxes(1, 2).reshape(TILES * TILES, side, side, -1)
