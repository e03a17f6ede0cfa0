"""Generated data sets, for the cases that public ones lack: clear gaps, hundreds of classes, no signal at all."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.calibration.sources import Source

Made = tuple[object, np.ndarray]


def _classes(random: np.random.Generator, n_rows: int, n_classes: int) -> np.ndarray:
    shares = random.dirichlet(np.full(n_classes, random.choice([2.0, 50.0]))) + 0.2 / n_classes
    return random.choice(n_classes, n_rows, p=shares / shares.sum())


def _gaussians(random: np.random.Generator, n_rows: int, low: float, high: float) -> Made:
    """Return clouds of unit variance, whose centres lie between `low` and `high` apart."""
    n_classes = random.choice([2, 2, 2, 3, 3, 4, 6, 10, 25])
    y, width = _classes(random, n_rows, min(n_classes, n_rows // 15)), n_classes + random.choice([0, 3, 20])
    return random.uniform(low, high) / np.sqrt(2) * np.eye(width)[y] + random.normal(size=(n_rows, width)), y


def _embedded(random: np.random.Generator, n_rows: int, n_classes: int) -> Made:
    y = _classes(random, n_rows, n_classes)
    hidden = random.normal(size=(n_classes, 24))[y] + random.normal(0, random.uniform(0.3, 1.8), (n_rows, 24))
    return hidden @ random.normal(size=(24, 128)) + random.normal(0, 0.5, (n_rows, 128)), y


def _many(random: np.random.Generator, n_rows: int) -> Made:
    n_classes = random.integers(100, 400)
    return _embedded(random, n_classes * random.integers(6, 16), n_classes)


def _grades(random: np.random.Generator, n_rows: int) -> Made:
    X = random.normal(size=(n_rows, 6))
    measured = (
        X[:, 0]
        + random.choice([0, 0.5]) * X[:, 1] * X[:, 2]
        + random.normal(0, random.uniform(0.1, 2), n_rows)
    )
    return X, pd.qcut(measured, random.integers(2, 8), labels=False)


def _coarse(random: np.random.Generator, n_rows: int) -> Made:
    """Return outcomes that depend on a few categories, so that the surest rows are many and still unsure."""
    X, n_classes = random.integers(random.integers(2, 6, 4), size=(n_rows, 4)), random.choice([2, 2, 3, 5])
    logits = sum(random.normal(0, random.uniform(0.1, 1.2), (6, n_classes))[column] for column in X.T)
    return pd.DataFrame(X).add_prefix("x").astype("category"), (
        logits + random.gumbel(size=logits.shape)
    ).argmax(axis=1)


def _texts(random: np.random.Generator, n_rows: int) -> Made:
    """Return bags of common words, of which a few tell the class or a group of classes."""
    y = _classes(random, n_rows, n_classes := random.integers(2, min(9, n_rows // 15)))
    own, shared = random.integers(2000, size=(2, n_classes, random.choice([10, 40, 100])))
    telling = np.exp(random.uniform(-0.7, 1.8))

    def text(c: int) -> str:
        words = [
            random.zipf(1.3, random.integers(5, 30)) % 2000,
            random.choice(own[c], random.poisson(telling)),
        ]
        return " ".join(
            f"w{word}x" for word in np.hstack([*words, random.choice(shared[c // 2], random.poisson(1))])
        )

    return pd.DataFrame({"text": list(map(text, y))}), y


GENERATORS: dict[str, tuple[str, Callable[[np.random.Generator, int], Made]]] = {
    "apart": ("apart", lambda random, n_rows: _gaussians(random, n_rows, 4.0, 11.0)),
    "overlapping": ("hard", lambda random, n_rows: _gaussians(random, n_rows, 0.5, 4.0)),
    "unrelated": ("hard", lambda random, n_rows: _gaussians(random, n_rows, 0.0, 0.0)),
    "embedded": (
        "table",
        lambda random, n_rows: _embedded(random, n_rows, random.integers(2, min(20, n_rows // 15))),
    ),
    "many": ("table", _many),
    "grades": ("hard", _grades),
    "coarse": ("hard", _coarse),
    "bags": ("hard", _texts),
}


def generate(name: str, n_rows: int, random: np.random.Generator) -> Source:
    """Return a new data set of one of the `GENERATORS`, each of which is a family."""
    group, make = GENERATORS[name]
    X, y = make(random, n_rows)
    return Source(name, group, X, pd.factorize(y, sort=True)[0])
