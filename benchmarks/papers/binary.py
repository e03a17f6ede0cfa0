"""The two-class tables of Gong et al. (2022): five UCI sets, and MNIST 5 against 8.

python -m benchmarks.papers.binary DATA_FOLDER [--data NAME ...] [--methods NAME ...] [--again]
"""

import sys
import time
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from benchmarks.common import Store, markdown
from benchmarks.data import UCI_POSITIVE, load_images, load_labels, load_uci
from benchmarks.papers.binary_methods import METHODS, Fold, Schedule, candidates, fit_and_predict
from benchmarks.papers.reporting import compare, make_parser, publish, summarise
from truelabel import noise

UCI = list(UCI_POSITIVE)
DATA = [*UCI, "mnist"]
GROUPS = {"five UCI sets": UCI, "four small UCI sets": UCI[:4], "MNIST": ["mnist"]}
RATES = [(0.0, 0.0), (0.2, 0.2), (0.3, 0.1), (0.4, 0.4)]
FOLDS = 5
VALIDATION = 0.2
MNIST_PER_CLASS = 6000
SMALL = Schedule(epochs=15, batch_size=128, learning_rates=(0.01, 0.02, 0.04))
SCHEDULES = {
    "eeg": Schedule(epochs=30, batch_size=1024, learning_rates=SMALL.learning_rates),
    "mnist": Schedule(epochs=5, batch_size=128, learning_rates=(3e-4, 1e-3, 3e-3)),
}
TUNED_ONCE = {"mnist"}  # Too slow to tune in every fold, so the first fold's choice serves the others.
CELL = ["data", "positive_rate", "negative_rate"]


def load(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return features and true labels. For MNIST: the first 6,000 fives, the positives, and 6,000 eights."""
    if name != "mnist":
        return load_uci(folder, name)
    digits = np.concatenate([load_labels(folder, name, split) for split in ("train", "test")])
    images = np.concatenate([load_images(folder, name, split) for split in ("train", "test")])
    rows = np.sort(np.concatenate([np.flatnonzero(digits == digit)[:MNIST_PER_CLASS] for digit in (5, 8)]))
    return images[rows].reshape(len(rows), -1) / np.float32(255), (digits[rows] == 5).astype(np.int64)


def make_folds(name: str, X: np.ndarray, y: np.ndarray, rates: tuple) -> Iterator[tuple[Fold, np.ndarray]]:
    """Yield each fold with its true test labels. The noise depends only on the data, rates and fold."""
    matrix = noise.binary_matrix(*rates)
    for number, (train, test) in enumerate(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, y)):
        rng = np.random.default_rng([DATA.index(name), RATES.index(rates), number])
        noisy = noise.add_noise(y[train], matrix, random_state=rng)
        validation = np.sort(rng.permutation(len(train))[: round(VALIDATION * len(train))])
        scaled = X if name == "mnist" else StandardScaler().fit(X[train]).transform(X).astype(np.float32)
        schedule = SCHEDULES.get(name, SMALL)
        yield Fold(scaled[train], noisy, validation, scaled[test], matrix, schedule, number), y[test]


def measure(method: str, settings: tuple[float, ...], fold: Fold, truth: np.ndarray) -> dict[str, Any]:
    """Return the test accuracy of the setting that did best on validation."""
    start = time.process_time()
    tried = {setting: fit_and_predict(method, setting, fold) for setting in settings}
    best = max(tried, key=lambda setting: tried[setting][1])
    accuracy = 100 * np.mean(tried[best][0] == truth)
    return {"accuracy": accuracy, "setting": best, "cpu_seconds": time.process_time() - start}


def run(store: Store, folder: Path, name: str, methods: list[str], again: bool) -> None:
    """Measure the cells of one data set that are not stored yet."""
    X, y = load(folder, name)
    for rates in RATES:
        cell = dict(zip(CELL, (name, *rates), strict=True))
        for (fold, truth), method in product(make_folds(name, X, y, rates), methods):
            key = cell | {"method": method, "fold": fold.seed}
            if key in store and not again:
                continue
            settings = candidates(method, fold.schedule)
            if name in TUNED_ONCE and fold.seed:
                settings = (store.run(key | {"fold": 0}, dict)["setting"],)
            store.add(key, measure(method, settings, fold, truth))
        print(f"{name} {rates} done", file=sys.stderr)


def report(results: pd.DataFrame) -> list[str]:
    """Return the tables, each figure beside the published one."""
    published = pd.read_csv(Path(__file__).with_name("published_binary.csv"), index_col=CELL)
    runs = results.pivot(index=[*CELL, "fold"], columns="method", values="accuracy")
    runs = runs[[method for method in METHODS if method in runs]]
    runs = runs.loc[[name for name in DATA if name in runs.index]]
    cells = runs.groupby(level=CELL, sort=False).apply(summarise, "CWD")
    beside = published.reindex_like(cells).map(lambda value: "" if pd.isna(value) else f" ({value})")
    averages = {}
    for title, names in GROUPS.items():
        group = runs[runs.index.isin(names, level="data")]
        group = group.loc[:, group.count() == len(names) * len(RATES) * FOLDS]
        averages[title] = {
            method: f"{values.mean():.1f} {compare(group.get('CWD', values), values)}".strip()
            for method, values in group.items()
        }
        averages[f"{title}, published"] = published.loc[names].mean(skipna=False).round(1)
    return [
        "# Two-class tables of Gong et al. (2022)",
        "Test accuracy in percent. w, l: CWD is better or worse by a paired t-test at 0.05.",
        "## Averages",
        "A method appears once all its cells are measured. Published figures are means of the printed cells.",
        markdown(pd.DataFrame(averages).reindex(runs.columns).rename_axis("method"), 1),
        "## Cells",
        f"Mean ±deviation over {FOLDS} folds, with the published mean in brackets.",
        markdown(cells + beside, 1),
    ]


def main() -> None:
    """Run the cells that are not stored yet, and report all of them."""
    parser = make_parser(__doc__)
    parser.add_argument("--data", nargs="+", choices=DATA, default=DATA)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--again", action="store_true", help="measure the chosen cells even if stored")
    arguments = parser.parse_args()
    store = Store(arguments.out / "binary.jsonl")
    warnings.filterwarnings("ignore", "The noise matrix does not fit")  # By chance, in some small folds.
    for name in arguments.data:
        run(store, arguments.folder, name, arguments.methods, arguments.again)
    publish(arguments.out / "binary.md", report(store.frame()))


if __name__ == "__main__":
    main()
