"""The data and the run of one cell of the CIFAR tables."""

from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.data import load_images, load_labels
from benchmarks.networks.grids import RECIPES, Cell, Grid
from truelabel import nn
from truelabel.nn.plan import TrainingPlan
from truelabel.nn.training.trainer import Steps
from truelabel.nn.training.training_set import TrainingSet
from truelabel.noise.planting import plant_noise, planted_matrix

FOLDS = 5  # Of CIFAR-binary, where the seed also chooses the fold.
SMALL_ROWS, SMALL_EPOCHS = 10_000, 12
Split = tuple[np.ndarray, np.ndarray]


@cache
def load_split(folder: str, name: str, split: str) -> Split:
    """Return images and their original labels."""
    return load_images(folder, name, split), load_labels(folder, name, split)


def load_binary(folder: str) -> Split:
    """Return all 12,000 airplanes (1) and automobiles (0)."""
    X, y = map(
        np.concatenate, zip(*(load_split(folder, "cifar10", s) for s in ("train", "test")), strict=True)
    )
    return X[y < 2], 1 - y[y < 2]


def binary_fold(n_rows: int, seed: int) -> np.ndarray:
    """Mark the test rows of one of the five folds."""
    return np.random.default_rng(seed // FOLDS).permutation(n_rows) % FOLDS == seed % FOLDS


def _halved(images: np.ndarray) -> np.ndarray:
    n, height, width, channels = images.shape
    return (
        images.reshape(n, height // 2, 2, width // 2, 2, channels)
        .mean((2, 4), np.float32)
        .round()
        .astype(np.uint8)
    )


def load_cell(folder: str, cell: Cell, seed: int) -> tuple[Split, Split]:
    """Return a cell's training data, with noisy labels, and its clean test data."""
    if cell.data == "cifar-binary":
        X, y = load_binary(folder)
        held = binary_fold(len(y), seed)
        (X, y), test = (X[~held], y[~held]), (X[held], y[held])
    elif cell.data == "cifar10-small":
        (X, y), test = (load_split(folder, "cifar10", split) for split in ("train", "test"))
        X, y, test = _halved(X[:SMALL_ROWS]), y[:SMALL_ROWS], (_halved(test[0]), test[1])
    else:
        (X, y), test = (load_split(folder, cell.data, split) for split in ("train", "test"))
    if cell.noise == "worst":
        return (X, load_labels(folder, cell.data, "train", cell.noise)), test
    return (X, plant_noise(cell.noise, X, y, y.max() + 1, seed)), test


def start(folder: str, grid: Grid, cell: Cell, seed: int, runtime: nn.Runtime, epochs: int | None) -> Steps:
    """Return the run of a cell."""
    (X, y), test = load_cell(folder, cell, seed)
    epochs = epochs or (SMALL_EPOCHS if cell.data == "cifar10-small" else None)
    length = {"epochs": epochs} if epochs else {}
    recipe = nn.recipe_for("auto", X, **length)
    if cell.recipe == "cycle":  # The schedule of `auto`, without its averaging, mixing or soft targets.
        recipe = replace(recipe, augment="crop", average=False, keep="best")
    elif cell.recipe != "auto":
        recipe = replace(RECIPES[cell.recipe], clip=nn.recipe_for(cell.method, X).clip, **length)
    told = cell.data == "cifar-binary" and "noise_matrix" in nn.METHODS[cell.method].takes
    matrix = planted_matrix(cell.noise, 2) if told else None
    plan = TrainingPlan(cell.method, cell.network, recipe, matrix, grid.options.get(cell.method))
    return plan.steps(TrainingSet(X, y, test=test), seed, runtime)
