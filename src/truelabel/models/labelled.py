"""What `RobustClassifier.fit` was given, read and checked, and the rows of it that the views learn from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from truelabel.data.parts import InMemory, Parted
from truelabel.features.folds import Folds, assign_folds
from truelabel.features.hashing.contents import Contents
from truelabel.features.hashing.identity import Identity
from truelabel.features.inputs import row_index
from truelabel.features.media import Media
from truelabel.features.rows import Rows
from truelabel.features.schema import Schema
from truelabel.features.unreadable import skip_unreadable, skipped_notice
from truelabel.inference.labels import check_weights, encode_labels, split_weights
from truelabel.models.budget import training_rows
from truelabel.models.ridge import Examples
from truelabel.review.answers import Answers
from truelabel.threads import all_cores


@dataclass(frozen=True)
class Labelled:
    """The rows and their labels.

    Attributes
    ----------
    rows : Parted
    read : callable
        Turns a part of `rows` into what the views take.
    codes : ndarray of shape (n_rows,)
        Positions in `classes`, or -1.
    weight : ndarray of shape (n_rows,) or None
    shown : DataFrame, StoredFrame or None
        What the report shows of each row.
    """

    rows: Parted
    read: Callable[[Any], Any]
    columns: Schema
    contents: Contents
    classes: np.ndarray
    codes: np.ndarray
    weight: np.ndarray | None
    shown: Any
    index: pd.Index | None
    identity: Identity
    notices: list[str]
    at: Callable[[np.ndarray], Any]

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, media: Media | None) -> "Labelled":
        """Read the arguments of `fit`. Without `media`, X is for an estimator of the user's."""
        classes, codes = encode_labels(y)
        codes = codes.astype(np.int32)
        rows = Rows.of(X, codes, media, row_index(y))
        weight = None if sample_weight is None else check_weights(sample_weight, codes)
        if unreadable := rows.hashes.unreadable:
            classes, codes = skip_unreadable(unreadable, classes, codes)
            weight = None if weight is None else check_weights(weight, codes)
            rows.notices.append(skipped_notice(unreadable))
        about = rows.shown, rows.index, rows.identity, rows.notices, rows.take
        return cls(rows.parts, rows.read, rows.schema, rows.hashes, classes, codes, weight, *about)

    @property
    def own(self) -> Any:
        """All rows, if they are in memory: X itself for an estimator of the user's, and otherwise its `Values`."""
        assert isinstance(self.rows.source, InMemory)
        return self.rows.source.data

    def corrected(self, answers: Answers | None) -> np.ndarray:
        """Return `codes`, with the answer in place of each label that has been checked."""
        if answers is None:
            return self.codes
        truth = answers.truth(len(self.codes))
        truth[list(self.contents.unreadable)] = -1
        return np.where(truth >= 0, truth, self.codes)


@dataclass(frozen=True)
class Lesson:
    """The rows that the views learn from.

    The views and the head number the classes as they first occur in these rows, so that their names change nothing.

    Attributes
    ----------
    first_seen : ndarray of shape (n_classes,)
        The position among the sorted classes of each number of theirs.
    order : ndarray of shape (n_classes,)
        Their number for each of the sorted classes.
    row_weight, class_weight
        As `split_weights` returns them. The first is None if there are no weights.
    """

    folds: Folds
    examples: Examples
    first_seen: np.ndarray
    order: np.ndarray
    row_weight: np.ndarray | None
    class_weight: np.ndarray

    @classmethod
    def of(cls, data: Labelled, y: np.ndarray, groups: Any, seed: int, *, bounded: bool) -> "Lesson":
        """Choose among the rows with the class numbers `y`: all of them, or a `bounded` sample."""
        n_classes = len(data.classes)
        row_weight, class_weight = None, np.ones(n_classes)
        if data.weight is not None:
            row_weight, class_weight = split_weights(data.weight, y, n_classes)
        width = data.contents.width + data.columns.embedding_width
        limit = training_rows(n_classes, width) if bounded else len(y)
        with all_cores():
            folds = assign_folds(data.contents, y, row_weight, groups=groups, seed=seed, limit=limit)
        first_seen = pd.unique(np.concatenate([y[folds.rows], np.arange(n_classes)]))
        order = np.argsort(first_seen)
        examples = Examples(order[y[folds.rows]], folds.weight, folds.tickets[folds.rows], n_classes)
        return cls(folds, examples, first_seen, order, row_weight, class_weight)
