"""Large inputs with a known truth. Each is written once, a block at a time, and 20% of its labels are wrong."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.lib.format import open_memmap
from pyarrow.parquet import ParquetWriter

from truelabel.noise import add_noise, symmetric_matrix

NOISE = 0.2
TABLE_CLASSES = 10
LEVELS = (2, 3, 4, 6, 8, 12, 20, 40, 100, 200)  # of the categorical columns, beside 40 of numbers
TEST_ROWS = 50_000
BLOCK_ROWS = 1 << 20  # the row group that pandas writes
PROBABILITY_CELLS = 10_000_000


def table(n_rows: int, block: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return rows of 50 mixed columns, and their true classes. Each `block` gives other rows of the same kind.

    The class is the largest output of a random network on ten numbers and four categories, plus that of 30
    rules on three columns each. The other columns are noise, or blurred copies.
    """
    teacher, random = np.random.default_rng(0), np.random.default_rng([1, block])
    numbers = random.standard_normal((40, n_rows), dtype=np.float32)
    numbers[30:] = 0.6 * numbers[30:] + 0.8 * numbers[:10]
    codes = [(levels * random.random(n_rows) ** 2).astype(np.int32) for levels in LEVELS]

    hidden = numbers[:10].T @ teacher.normal(0, 0.45, (10, 24)).astype(np.float32)
    for column in (1, 3, 6, 8):
        hidden += teacher.normal(0, 0.25, (LEVELS[column], 24)).astype(np.float32)[codes[column]]
    waves = np.cos(hidden + teacher.uniform(0, 2 * np.pi, 24).astype(np.float32))
    logits = waves @ teacher.normal(0, 0.3, (24, TABLE_CLASSES)).astype(np.float32)
    for rule in range(30):
        (a, b), cuts, column = teacher.choice(16, 2, replace=False), teacher.normal(0, 0.7, 2), rule % 8
        members = (teacher.random(LEVELS[column]) < 0.6)[codes[column]]
        logits[:, rule % TABLE_CLASSES] += 2.0 * ((numbers[a] > cuts[0]) & (numbers[b] < cuts[1]) & members)

    numbers[::5] = np.exp(numbers[::5])
    numbers[2::8][random.random((5, n_rows)) < 0.03] = np.nan
    columns = {f"x{i}": values.astype(np.float64).round(4) for i, values in enumerate(numbers)}
    columns |= {f"x{i}": np.rint(10 * numbers[i] + 50).astype(np.int64) for i in range(3, 40, 8)}
    for i, (levels, values) in enumerate(zip(LEVELS, codes, strict=True)):
        columns[f"c{i}"] = pa.array([f"level {level}" for level in range(levels)]).take(values).to_pandas()
    return pd.DataFrame(columns), logits.argmax(axis=1)


def write_table(folder: Path, n_rows: int) -> None:
    """Write ``table.parquet``, with the column ``label``, and the true classes as ``true.npy``."""
    truths, writer = [], None
    for block, start in enumerate(range(0, n_rows, BLOCK_ROWS), start=1):
        frame, true = table(min(BLOCK_ROWS, n_rows - start), block)
        given = add_noise(true, symmetric_matrix(TABLE_CLASSES, NOISE), random_state=block)
        cells = pa.Table.from_pandas(frame.assign(label=given))
        writer = writer or ParquetWriter(folder / "table.parquet", cells.schema)
        writer.write_table(cells)
        truths.append(true)
    writer.close()
    np.save(folder / "true.npy", np.concatenate(truths))


def embeddings(n_rows: int, n_classes: int, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Return unit vectors in 384 dimensions around a centre for each class, and their true classes.

    As in real embeddings, the classes come in families, and some directions vary much more than others.
    """
    teacher, random = np.random.default_rng(0), np.random.default_rng([1, block])
    families = teacher.standard_normal((n_classes // 10 + 1, 384))
    centres = 0.8 * families[np.arange(n_classes) // 10] + 0.6 * teacher.standard_normal((n_classes, 384))
    stretch = np.linalg.qr(teacher.standard_normal((384, 384)))[0] * np.arange(1, 385)[:, None] ** -0.4
    true = random.integers(n_classes, size=n_rows)
    X = (centres[true] + 1.2 * random.standard_normal((n_rows, 384))) @ stretch
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), true


def write_embeddings(folder: Path, n_rows: int, n_classes: int) -> None:
    """Write ``X.npy``, ``given.npy`` and ``true.npy``."""
    X, true = embeddings(n_rows, n_classes, 1)
    np.save(folder / "X.npy", X)
    _write_labels(folder, true, n_classes)


def write_probabilities(folder: Path, n_rows: int, n_classes: int) -> None:
    """Write ``X.npy`` as a model would that is right on about nine rows in ten, and the labels."""
    random = np.random.default_rng(0)
    true = random.integers(n_classes, size=n_rows)
    matrix = open_memmap(folder / "X.npy", "w+", np.float32, (n_rows, n_classes))
    lead, step = np.sqrt(2 * np.log(n_classes)) + 1.0, PROBABILITY_CELLS // n_classes
    for start in range(0, n_rows, step):
        own = true[start : start + step]
        logits = random.standard_normal((len(own), n_classes), dtype=np.float32)
        logits[np.arange(len(own)), own] += lead
        p = np.exp(lead * (logits - logits.max(axis=1, keepdims=True)), dtype=np.float32)
        matrix[start : start + step] = (1 - NOISE) * p / p.sum(axis=1, keepdims=True) + NOISE / n_classes
    matrix.flush()
    _write_labels(folder, true, n_classes)


def _write_labels(folder: Path, true: np.ndarray, n_classes: int) -> None:
    np.save(folder / "given.npy", add_noise(true, symmetric_matrix(n_classes, NOISE), random_state=1))
    np.save(folder / "true.npy", true)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *map(int, sys.argv[3:]))
