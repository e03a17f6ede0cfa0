"""Fit time of the published linear estimators, beside scikit-learn's with the same kind of loss.

python -m benchmarks.linear [--again]
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.preprocessing import normalize

from benchmarks.common import OUT, Store, markdown, timed
from truelabel import models, noise

# Rows, features, classes, and for sparse input the values in each row.
SHAPES = {
    "small": (500, 20, 2, None),
    "large": (1_000_000, 50, 2, None),
    "wide": (1000, 20_000, 2, None),
    "sparse": (100_000, 100_000, 2, 40),
    "large, 10 classes": (200_000, 50, 10, None),
    "sparse, 10 classes": (50_000, 50_000, 10, 40),
}
ESTIMATORS = {
    "RidgeClassifier": RidgeClassifier(),
    "CWD": models.CWDClassifier(),
    "CWD, T estimated": models.CWDClassifier(),
    "CEGE": models.CEGEClassifier(),
    "LogisticRegression": LogisticRegression(max_iter=1000),
    "ULE": models.ULEClassifier(),
    "muSGD": models.MuSGDClassifier(),
    "LICS": models.LICSClassifier(),
}
TEST_ROWS = 1000


def generate(n_rows: int, n_features: int, n_classes: int, filled: int | None) -> tuple[Any, np.ndarray]:
    """Return correlated Gaussian features, or word counts, whose distribution depends on the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    if filled is None:
        X = rng.standard_normal((n_rows, n_features))
        X += rng.normal(size=(n_rows, 3)) @ rng.normal(0, 0.5, (3, n_features))
        X += rng.normal(0, 1.5 / n_features**0.4, (n_classes, n_features))[y]
        return X, y
    ranks = (n_features ** rng.random((n_rows, filled))).astype(np.int32) - 1  # Zipf's law
    words = np.where(rng.random(ranks.shape) < 0.2, (ranks + 1000 * y[:, None]) % n_features, ranks)
    pointers = np.arange(0, words.size + 1, filled, dtype=np.int32)
    counts = sparse.csr_array(
        (np.ones(words.size), words.ravel().astype(np.int32), pointers), (n_rows, n_features)
    )
    counts.sum_duplicates()
    return normalize(counts), y


def measure(name: str, X: Any, y: np.ndarray, matrix: np.ndarray) -> dict[str, float]:
    """Return the seconds of one fit on noisy labels (the best of five if quick), and its test accuracy."""
    model = clone(ESTIMATORS[name])
    if "noise_matrix" in model.get_params() and "estimated" not in name:
        model.set_params(noise_matrix=matrix)
    fit = partial(model.fit, X[TEST_ROWS:], noise.add_noise(y[TEST_ROWS:], matrix, random_state=0))
    seconds = timed(fit)[1]
    if seconds < 0.2:
        seconds = min(timed(fit)[1] for _ in range(5))
    return {"seconds": seconds, "accuracy": 100 * model.score(X[:TEST_ROWS], y[:TEST_ROWS])}


def main() -> None:
    """Run the cells that are not stored yet, and report all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", action="store_true", help="measure even what is stored")
    again, store = parser.parse_args().again, Store(OUT / "linear.jsonl")
    for shape, (n_rows, n_features, n_classes, filled) in SHAPES.items():
        X, y = generate(n_rows + TEST_ROWS, n_features, n_classes, filled)
        for name, model in ESTIMATORS.items():
            key = {"input": shape, "estimator": name}
            applies = n_classes == 2 or model.__sklearn_tags__().classifier_tags.multi_class
            if applies and (again or key not in store):
                store.add(key, measure(name, X, y, noise.symmetric_matrix(n_classes, 0.2)))
    for column, digits in [("seconds", 3), ("accuracy", 1)]:
        table = store.frame().pivot(index="estimator", columns="input", values=column)
        print(f"## {column.capitalize()}\n\n{markdown(table.loc[list(ESTIMATORS), list(SHAPES)], digits)}\n")


if __name__ == "__main__":
    main()
