"""RobVolMinNet against VolMinNet and its ablations as the share of outliers grows (Wolnick et al., 2023).

python -m benchmarks.papers.outliers DATA_FOLDER [--data mixture mnist] [--rate 0.3] [--seeds 3]
"""

import sys
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import Store, markdown
from benchmarks.data import load_images, load_labels
from benchmarks.papers.reporting import make_parser, publish, summarise
from truelabel import nn, noise

METHODS = {
    "RobVolMinNet": "robvolminnet",
    "no volume term": "robvolminnet-no-volume",
    "no T": "robvolminnet-no-matrix",
    "VolMinNet": "volminnet",
    "CE": "ce",
}
SHARES = [0.0, 0.1, 0.2, 0.4]
EXCESS_IN_CODE = (
    0.4  # The authors' code flips outliers this much more often than the rest; the paper, no more.
)
MNIST_ROWS = 10_000
# The paper's optimiser for every method, with no tuning, for fewer epochs; Adam for T, as in its MNIST code.
RECIPE = nn.Recipe(epochs=10, loss_optimizer="adam")
# CIFAR-10 with ResNet-18, from the paper's Table II. Its code suggests that the ablation there has no T.
PUBLISHED = pd.DataFrame(
    [
        [0.3, 0.1, 87.85, 87.93, 87.70, 85.22],
        [0.3, 0.2, 86.74, 86.16, 86.01, 83.04],
        [0.5, 0.1, 82.80, 80.45, 80.75, 76.93],
        [0.5, 0.2, 81.49, 79.55, 79.32, 75.46],
    ],
    columns=["rate", "outlier share", "RobVolMinNet", "lambda = 0", "VolMinNet", "CE"],
).set_index(["rate", "outlier share"])


@dataclass(frozen=True)
class Problem:
    """Standardised features with their true labels."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def make_mixture(seed: int) -> Problem:
    """Return 20,000 rows of ten Gaussian classes in 50 dimensions, which the best classifier gets 98% right."""
    rng = np.random.default_rng(seed)
    y = rng.integers(10, size=30_000)
    X = (rng.normal(size=(len(y), 50)) + 4 * np.eye(10, 50)[y]).astype(np.float32)
    return Problem(X[:20_000], y[:20_000], X[20_000:], y[20_000:])


def load_mnist(folder: Path) -> Problem:
    """Return the first 10,000 training images and all the test images."""
    X, X_test = (
        load_images(folder, "mnist", split)[:MNIST_ROWS].reshape(MNIST_ROWS, -1).astype(np.float32)
        for split in ("train", "test")
    )
    y, y_test = (load_labels(folder, "mnist", split)[:MNIST_ROWS] for split in ("train", "test"))
    return Problem((X - X.mean()) / X.std(), y, (X_test - X.mean()) / X.std(), y_test)


def measure(problem: Problem, key: dict) -> dict[str, float]:
    """Train one method, and return its test accuracy and how far its T is from the inliers' matrix."""
    noisy, _ = noise.add_outlier_noise(
        problem.X,
        problem.y,
        key["rate"],
        key["share"],
        outlier_rate=key["outlier rate"],
        random_state=key["seed"],
    )
    trained = nn.train_method(
        METHODS[key["method"]], problem.X, noisy, network="mlp", recipe=RECIPE, seed=key["seed"]
    )
    figures = {"accuracy": 100 * np.mean(trained.predict(problem.X_test) == problem.y_test)}
    if (learned := trained.transition) is not None:
        figures["T error"] = noise.matrix_error(learned, noise.symmetric_matrix(len(learned), key["rate"]))
        figures["diagonal"] = learned.diagonal().mean()
    return figures


def report(results: pd.DataFrame) -> list[str]:
    """Return a table of each measure, and the published one."""
    sections = [
        "# The outlier study",
        "Mean ±deviation over seeds. w, l: RobVolMinNet is better or worse by a paired t-test at 0.05.",
    ]
    cell = ["data", "rate", "outlier rate", "share"]
    for column, title, digits in [
        ("accuracy", "Test accuracy in percent", 1),
        ("T error", "Error of T, against the matrix of the rows that are not outliers", 3),
        ("diagonal", "Mean diagonal of T, which is 1 - rate for those rows", 3),
    ]:
        runs = results.pivot(index=[*cell, "seed"], columns="method", values=column)
        runs = runs.reindex(columns=list(METHODS)).dropna(axis=1, how="all")
        reference = "" if column == "diagonal" else "RobVolMinNet"
        table = runs.groupby(level=cell).apply(summarise, reference, digits, column == "accuracy")
        sections += [f"## {title}", markdown(table, 1)]
    return [
        *sections,
        "## Published accuracy, on CIFAR-10 (the paper has no figures for T)",
        markdown(PUBLISHED, 2),
    ]


def main() -> None:
    """Run the cells that are not stored yet, and report all of them."""
    parser = make_parser(__doc__)
    parser.add_argument("--data", nargs="+", choices=["mixture", "mnist"], default=["mixture", "mnist"])
    parser.add_argument("--rate", type=float, default=0.5, help="rate of the symmetric noise")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    store, rate = Store(arguments.out / "outliers.jsonl"), arguments.rate
    in_code = round(min(rate + EXCESS_IN_CODE, 1), 6)
    for name, seed in product(arguments.data, range(arguments.seeds)):
        problem = make_mixture(seed) if name == "mixture" else load_mnist(arguments.folder)
        settings = [(in_code, share) for share in SHARES]
        if name == "mixture":
            settings += [(rate, share) for share in SHARES if share]
        for (outlier_rate, share), method in product(settings, METHODS):
            key = {"data": name, "rate": rate, "outlier rate": outlier_rate, "share": share}
            key |= {"method": method, "seed": seed}
            store.run(key, partial(measure, problem, key))
        print(f"{name}, seed {seed} done", file=sys.stderr)
    publish(arguments.out / "outliers.md", report(store.frame()))


if __name__ == "__main__":
    main()
