"""Every data set whose true labels are known, with any labels that people, rules or models gave it."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks.data import load_cifar10_embeddings, load_labels

# Sets that share their items or their source. Any other set is a family of its own.
FAMILIES = {
    "jira": "jira",
    "medical": "medical",
    "emotion": "emotion",
    "emoji": "emoji",
    "cifar": "cifar",
    "income94": "adult",
    "heart": "cleveland",
    "movie_reviews": "polarity",
}
CIFAR_10N = ("aggregate", "random1", "worst")
GRADED = {
    "airfoil": 4,
    "cpu_activity": 2,
    "diamonds": 6,
    "protein": 3,
    "yacht": 5,
}  # the grades of each target
BUNDLED = ("iris", "wine", "breast_cancer", "digits")


@dataclass(frozen=True)
class Source:
    """A data set. Labels are class numbers.

    `group` is "hard" (right labels that often cannot be predicted), "table" (right labels that mostly can) or "real"
    (with `labels` that are partly wrong). `labels` holds the published ones first, then any single votes.
    """

    name: str
    group: str
    X: Any
    true: np.ndarray
    labels: list[np.ndarray] = field(default_factory=list)

    @property
    def is_text(self) -> bool:
        """Whether X is a column of texts."""
        return list(getattr(self.X, "columns", ())) == ["text"]


def family_of(name: str) -> str:
    """Return what the sets that must stay on one side of any split have in common."""
    words = (word for word in FAMILIES if word in name.split("_") or name.startswith(word))
    return FAMILIES.get(next(words, ""), name)


@cache
def load_sources(folder: Path) -> dict[str, Source]:
    """Return all data sets of the benchmark data folder, and scikit-learn's own, by name."""
    found = []
    for group, pattern in (("hard", "hard/*.parquet"), ("hard", "uci/*.csv"), ("table", "tables/*.parquet")):
        for path in sorted(folder.glob(pattern)):
            X = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
            true = pd.factorize(X.pop("label"), sort=True)[0]
            found.append(Source(path.stem, group, X, true))
    for name, n_grades in GRADED.items():
        X = pd.read_parquet(folder / "numbers" / f"{name}.parquet").drop(columns="split")
        true = pd.qcut(X.pop("label"), n_grades, labels=False, duplicates="drop").to_numpy()
        found.append(Source(name, "hard", X, true))
    for name in BUNDLED:
        X, true = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        found.append(Source(name, "table", X, true.to_numpy()))
    paths = [
        path
        for part in ("real", "text", "crowd", "votes")
        for path in sorted(folder.glob(f"{part}/*.parquet"))
    ]
    found += filter(None, map(_real, paths))
    return {source.name: source for source in [*found, *_cifar(folder)]}


def _real(path: Path) -> Source | None:
    """Return the training rows of a set that has content and an answer key."""
    table = pd.read_parquet(path)
    content = table.columns.difference(["item", "label", "gold", "split"], sort=False)
    if "gold" not in table or content.empty:
        return None
    table = table[table["split"] == "train"]
    true, classes = pd.factorize(table["gold"], sort=True)
    labels = [classes.get_indexer(table["label"])]
    if (votes := path.with_stem(f"{path.stem}_votes")).exists():
        one = pd.read_parquet(votes).sample(frac=1, random_state=0).drop_duplicates("item").set_index("item")
        labels.append(classes.get_indexer(one["label"].reindex(table.index).fillna(table["label"])))
    noisy = [given for given in labels if (given != true).any()]
    return Source(path.stem, "real" if noisy else "table", table[content].reset_index(drop=True), true, noisy)


def _cifar(folder: Path) -> list[Source]:
    X, true = load_cifar10_embeddings(folder), load_labels(folder, "cifar10")
    found = [
        Source(f"cifar10n_{n}", "real", X, true, [load_labels(folder, "cifar10", "train", n)])
        for n in CIFAR_10N
    ]
    table = pd.read_parquet(folder / "real" / "cifar10h.parquet")
    true, classes = pd.factorize(table["gold"], sort=True)
    X = load_cifar10_embeddings(folder, "test")[table["item"]]
    return [*found, Source("cifar10h", "real", X, true, [classes.get_indexer(table["label"])])]
