"""Data sets whose wrong labels were made by people or rules, and whose true labels are known."""

from pathlib import Path

import pandas as pd

from benchmarks.data import load_cifar10_embeddings, load_labels
from benchmarks.table_cases import Case

NOISY = ("noisyag_med", "wrench_youtube", "wrench_trec", "hausa", "music_genre")
CLEAN = ("clean_banking77",)
CIFAR = ("cifar10n_aggregate", "cifar10n_random1", "cifar10n_worst")


def load_real(folder: Path, name: str) -> Case:
    """Return one of `NOISY`, `CLEAN` and `CIFAR`, in its published split.

    X is a frame with a column `text`, a frame of numbers, or an array of image embeddings.
    """
    if name in CIFAR:
        X, X_test = (load_cifar10_embeddings(folder, split) for split in ("train", "test"))
        true, y_test = (load_labels(folder, "cifar10", split) for split in ("train", "test"))
        return Case(X, true, load_labels(folder, "cifar10", "train", name.split("_")[1]), X_test, y_test)
    table = pd.read_parquet(folder / ("crowd" if name == "music_genre" else "text") / f"{name}.parquet")
    train = (table.pop("split") == "train").to_numpy()
    true, classes = pd.factorize(table.pop("gold"), sort=True)
    given = classes.get_indexer(table.pop("label"))
    X, X_test = (table[rows].reset_index(drop=True) for rows in (train, ~train))
    return Case(X, true[train], given[train], X_test, true[~train])
