"""What `RobustClassifier.fit` was given, read and checked, and the rows of it that the views learn from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import indexable

from truelabel.audit.review.answers import Answers
from truelabel.audit.review.identity import Identity
from truelabel.features.columns import Columns
from truelabel.features.contents import Contents
from truelabel.features.folds import Folds, assign_folds
from truelabel.features.inputs import as_any_table, as_table, check_length, row_index
from truelabel.features.labels import check_weights, encode_labels, split_weights
from truelabel.features.media import Media
from truelabel.features.rows import Values
from truelabel.features.unreadable import skip_unreadable, skipped_notice
from truelabel.files.pieces import release_memory
from truelabel.files.stored import StoredFrame
from truelabel.models.budget import training_rows
from truelabel.models.ridge import Examples
from truelabel.parted import InMemory, Parted, same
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
    columns: Columns
    contents: Contents
    classes: np.ndarray
    codes: np.ndarray
    weight: np.ndarray | None
    shown: Any
    index: pd.Index | None
    identity: Identity
    notices: list[str]

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, media: Media | None) -> "Labelled":
        """Read the arguments of `fit`. Without `media`, X is for an estimator of the user's."""
        stored = isinstance(X, StoredFrame)
        table = X if stored else as_table(X) if media else as_any_table(X)
        classes, codes = encode_labels(y)
        codes = codes.astype(np.int32)
        check_length("X", table.shape[0], len(codes))
        weight = None if sample_weight is None else check_weights(sample_weight, codes)

        read: Callable[[Any], Any] = same
        if stored:
            columns, notices = Columns.choose(X.sample, codes[X.sample.index], media=media, n_rows=len(X))
            rows, read = replace(X.parted, width=columns.encoded_width + len(classes)), columns.read
            shown, index = X, X.index
            hashed: Any = rows.then(replace(columns, encoders=[]).read)
        else:
            columns, notices = Columns.choose(table, codes, strict=media is not None, media=media)
            values = columns.read_whole(table)
            rows = Parted.of(values if media else indexable(X)[0], len(codes))
            hashed, shown, index = values, columns.for_display(table), row_index(X, y)
        with all_cores():
            contents = Contents.of(hashed)
        if contents.unreadable:
            classes, codes = skip_unreadable(contents.unreadable, classes, codes)
            weight = None if weight is None else check_weights(weight, codes)
            notices.append(skipped_notice(contents.unreadable))
        identity = Identity.of(len(codes), table if shown is None else shown, index)
        return cls(rows, read, columns, contents, classes, codes, weight, shown, index, identity, notices)

    @property
    def own(self) -> Any:
        """All rows, if they are in memory: X itself for an estimator of the user's, and otherwise its `Values`."""
        assert isinstance(self.rows.source, InMemory)
        return self.rows.source.data

    def at(self, rows: np.ndarray) -> Any:
        """Return what the views take of some rows."""
        found = self.rows.then(self.read).at(rows, Values.join)
        if isinstance(self.shown, StoredFrame):
            release_memory()
        return found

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
