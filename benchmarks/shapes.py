"""Inputs of unusual shapes for the sweep. Each comes with its labels, of which 20% are wrong."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from truelabel.noise import add_noise, symmetric_matrix

Data = tuple[Any, np.ndarray]


def mixed(n_rows: int, n_classes: int = 4) -> Data:
    """Return ten columns of numbers and five of categories. The class follows from products of them."""
    random = np.random.default_rng(0)
    numbers = random.standard_normal((n_rows, 10)).round(3)
    codes = {f"c{size}": random.integers(size, size=n_rows) for size in (2, 5, 9, 16, 40)}
    terms = np.column_stack(
        [numbers[:, :4], numbers[:, :2] * numbers[:, 4:6], codes["c5"] % 2 * numbers[:, 6]]
    )
    logits = (
        terms @ random.standard_normal((7, n_classes)) + random.standard_normal((16, n_classes))[codes["c16"]]
    )
    categories = {name: _names(values) for name, values in codes.items()}
    return pd.DataFrame(numbers).add_prefix("x").assign(**categories), _noisy(logits.argmax(axis=1))


def wide(n_columns: int) -> Data:
    """Return 2,000 rows of numbers, in which six columns decide among three classes."""
    numbers = np.random.default_rng(0).standard_normal((2000, n_columns))
    logits = numbers[:, :3] + np.abs(numbers[:, 3:6])
    return pd.DataFrame(numbers).add_prefix("x"), _noisy(logits.argmax(axis=1))


def distinct(n_values: int) -> Data:
    """Return three columns of numbers, and one of categories that has two rows for each of its values."""
    random = np.random.default_rng(0)
    codes, numbers = random.permutation(2 * n_values) // 2, random.standard_normal((2 * n_values, 3))
    logits = numbers + random.standard_normal((n_values, 3))[codes]
    return pd.DataFrame(numbers).add_prefix("x").assign(customer=_names(codes)), _noisy(logits.argmax(axis=1))


def counts() -> Data:
    """Return 50,000 sparse rows of 100,000 columns, with about 50 values in each row."""
    words, true = _words(50_000, 60, 100_000)
    places = np.arange(words.size) // words.shape[1], words.ravel()
    return sparse.csr_array((np.ones(words.size), places), (len(words), 100_000)), _noisy(true)


def long_texts() -> Data:
    """Return 5,000 texts of 600 made-up words, which is about 4,000 characters."""
    words, true = _words(5000, 600, 30_000)
    random = np.random.default_rng(1)
    letters = random.choice(list("abcdefghijklmnoprstu"), (30_000, 9))
    spelled = np.array(["".join(word[: random.integers(3, 10)]) for word in letters])
    return [" ".join(text) for text in spelled[words].tolist()], _noisy(true)


def _words(n_rows: int, length: int, n_words: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw words by Zipf's law. Each of five classes has its own ranking for ten words of a row."""
    random = np.random.default_rng(0)
    true = random.integers(5, size=n_rows)
    words = (n_words ** random.random((n_rows, length))).astype(int) - 1
    words[:, :10] = (words[:, :10] + 1000 * true[:, None] + 500) % n_words
    return words, true


def _names(codes: np.ndarray) -> pd.Series:
    return "k" + pd.Series(codes).astype(str)


def _noisy(true: np.ndarray) -> np.ndarray:
    return add_noise(true, symmetric_matrix(true.max() + 1, 0.2), random_state=0)
