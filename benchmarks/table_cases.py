"""The tables, split and given planted noise."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from truelabel.noise import add_instance_noise, add_noise, binary_matrix, pair_matrix, symmetric_matrix

NOISES = ("clean", "symmetric 20%", "symmetric 40%", "pair 30%", "instance 30%")
CLASS_CONDITIONAL = NOISES[1:4]


@dataclass(frozen=True)
class Case:
    """Training rows with true and given labels, and test rows with true ones. Labels are class numbers."""

    X: Any
    true: np.ndarray
    given: np.ndarray
    X_test: Any
    y_test: np.ndarray


def table_names(folder: Path) -> list[str]:
    """Return the tables in the data folder."""
    names = sorted(path.stem for path in (folder / "tables").glob("*.parquet"))
    if not names:
        raise SystemExit(f"There is no tables/NAME.parquet in {folder}.")
    return names


@cache
def load_table(folder: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table's features, and its column `label` as class numbers."""
    X = pd.read_parquet(folder / "tables" / f"{name}.parquet")
    return X, pd.factorize(X.pop("label"), sort=True)[0]


def training_rows(folder: Path, name: str, limit: int | None) -> int:
    """Return 70% of a table's rows, or `limit` if that is less."""
    rows = int(0.7 * len(load_table(folder, name)[1]))
    return min(rows, limit or rows)


def make_case(folder: Path, table: str, rows: int, noise: str, seed: int) -> Case:
    """Split a table by class, alike under every one of `NOISES`, and flip some training labels."""
    X, y = load_table(folder, table)
    train, test = train_test_split(
        np.arange(len(y)), train_size=rows, test_size=int(0.3 * len(y)), stratify=y, random_state=seed
    )
    X_train = X.iloc[train].reset_index(drop=True)
    given = _plant(X_train, y[train], y.max() + 1, noise, 10 * seed + NOISES.index(noise))
    return Case(X_train, y[train], given, X.iloc[test], y[test])


def _plant(X: pd.DataFrame, y: np.ndarray, n_classes: int, setting: str, seed: int) -> np.ndarray:
    chance = {"classes": np.arange(n_classes), "random_state": seed}
    if setting == "instance 30%":
        numbers = pd.get_dummies(X).astype(float)
        return add_instance_noise(numbers.fillna(numbers.mean()).fillna(0).to_numpy(), y, 0.3, **chance)
    if setting == "pair 30%":
        matrix = binary_matrix(0.3, 0.1) if n_classes == 2 else pair_matrix(n_classes, 0.3)
    else:
        rates = {"clean": 0.0, "symmetric 20%": 0.2, "symmetric 40%": 0.35 if n_classes == 2 else 0.4}
        matrix = symmetric_matrix(n_classes, rates[setting])
    return add_noise(y, matrix, **chance)
