"""From what a user passes as X, a table or images, to what a network reads."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from truelabel.data.parts import Parted, Positions
from truelabel.features.blocks import Features
from truelabel.features.folds import assign_folds
from truelabel.features.inputs import Table, as_table
from truelabel.features.media import Media, is_text, sample_of
from truelabel.features.rows import Rows
from truelabel.features.schema import Schema
from truelabel.graph.node import INPUT, Node
from truelabel.inference.labels import Labels, Targets
from truelabel.models.arguments import read_arguments
from truelabel.nn.training.inputs import Inputs
from truelabel.review.answers import Answers

# A network reads every column of every batch. Without a limit, a column of many categories would make its
# time grow with the square of the rows.
MAX_SPARSE_COLUMNS = 4096
NO_MEDIA = Media(text=[], image=[], encoder=None)
_USE_FIT = "`truelabel fit` and RobustClassifier"


class ImageSubset:
    """Some of the images in X. None is copied or decoded until it is indexed."""

    def __init__(self, X: Any, positions: np.ndarray) -> None:
        self.X, self.positions = X, positions
        self.dtype, self.shape = X.dtype, (len(positions), *X.shape[1:])

    def __getitem__(self, rows: Positions) -> np.ndarray:
        return self.X[self.positions[rows]]

    def take(self, rows: Positions) -> "ImageSubset":
        """Return some of the images, unread."""
        return ImageSubset(self.X, self.positions[rows])


def read_training(
    X: Any, y: Any, sample_weight: Any = None, checked: Any = None
) -> tuple[Rows, Labels, Answers | None]:
    """Do as `read_arguments`, with the classes numbered in sorted order, by which losses and their options go."""
    images = ImageSubset(Inputs(X).X, np.arange(X.shape[0])) if are_images(X) else None
    table = as_table(X) if images is None else _fingerprints(images.X)
    notices = _unread_texts(table)
    rows, labels, answers = read_arguments(table, y, sample_weight, checked, NO_MEDIA, seed=None)
    if images is not None:
        rows = replace(rows, parts=Parted.of(images, len(rows)), shown=None)
    rows.notices.extend(notices)
    return rows, labels, answers


def read_new(X: Any, schema: Schema | None) -> Any:
    """Return new rows as the graph takes them. A model of images has no `schema`."""
    if schema is not None:
        return schema.read(as_table(X), "NeuralClassifier")
    if not are_images(X):
        raise ValueError(
            "This model was trained on images, so X must be uint8 of shape (n, height, width, channels)."
        )
    return X


def fit_features(rows: Rows, labels: Labels, groups: Any = None, seed: int = 0) -> tuple[Features, Targets]:
    """Return what the pipeline would hand a view, for a network that is trained without an audit."""
    folds = assign_folds(rows.hashes, labels.corrected, labels.row_weight, groups=groups, seed=seed)
    return Features.fit(rows.take(folds.training)), Targets.of(labels.corrected, len(labels.classes), folds)


def network_input(rows: Rows, features: Features, targets: Targets) -> tuple[Node, Any]:
    """Return the graph of what a network reads, and its value for all rows. A notice tells of unread columns."""
    if "rows" in features:
        return INPUT, features["rows"].X
    if "embedding" in features:  # a network needs it standardised, like any numbers
        features = Features.fit(rows.take(targets.positions))
    blocks = [features.nodes[name] for name in ("dense", "sparse") if name in features]
    if "sparse" in features and (width := features["sparse"].shape[1]) > MAX_SPARSE_COLUMNS:
        filled = np.bincount(features["sparse"].indices, minlength=width)
        commonest = np.argsort(-filled, kind="stable")[:MAX_SPARSE_COLUMNS]
        blocks[-1] = blocks[-1].then("take", columns=np.sort(commonest))
        rows.notices.append(
            f"The network reads the commonest {MAX_SPARSE_COLUMNS:,} of {width:,} categories and sparse "
            f"columns. {_USE_FIT} read all."
        )
    node = Node("concat", blocks) if "sparse" in features else blocks[0]
    return node, node(rows.take(np.arange(len(rows))))


def table_matrix(X: Any, y: Any) -> Any:
    """Return the matrix that a network would read of a table."""
    rows, labels, _ = read_training(X, y)
    return network_input(rows, *fit_features(rows, labels))[1]


def are_images(X: Any) -> bool:
    """Tell images from a table, and refuse images that are not bytes."""
    if len(getattr(X, "shape", ())) < 3:
        return False
    if not Inputs(X).images:
        raise ValueError(
            f"X has the shape {tuple(X.shape)} and type {X.dtype}. Images must be uint8, from 0 to 255, of "
            "shape (n, height, width) or (n, height, width, channels); a table must have 2 dimensions."
        )
    return True


def _unread_texts(table: Table) -> list[str]:
    """Return a notice for each column of running text, or refuse a table that has nothing else."""
    named = table.items() if isinstance(table, pd.DataFrame) else ()
    texts = [name for name, column in named if column.dtype.kind in "OU" and is_text(sample_of(column))]
    if len(texts) == table.shape[1]:
        raise ValueError(f"A network cannot learn from running text alone. {_USE_FIT} can.")
    return [f"A network does not read the words in {name!r}. {_USE_FIT} do." for name in texts]


def _fingerprints(X: Any) -> np.ndarray:
    """Return a table of numbers that only copies of an image share. Streamed images are all taken to differ."""
    if not isinstance(X, np.ndarray):
        return np.arange(X.shape[0], dtype=np.float64)[:, None]
    images = (image.tobytes() for image in X)
    return np.array([(zlib.crc32(image), zlib.adler32(image)) for image in images], np.float64)
