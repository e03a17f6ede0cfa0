"""The arguments of `NeuralClassifier.fit`, checked and made ready."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from truelabel.features.folds import Folds
from truelabel.features.inputs import as_table
from truelabel.features.media import Media
from truelabel.inference.encoding import encode_labels
from truelabel.models.labelled import Labelled, Lesson
from truelabel.nn.estimator.inputs import Encoding, are_images, image_fingerprints, unread_texts
from truelabel.nn.training.training_set import TrainingSet
from truelabel.noise.centroid import clean_prior
from truelabel.review.answers import Answers, read_answers

NO_MEDIA = Media(text=[], image=[], encoder=None)


@dataclass
class Data:
    """Training data. Labels are positions in `classes`, or -1."""

    matrix: Any  # What the network reads.
    encoding: Encoding
    classes: np.ndarray
    given: np.ndarray
    corrected: np.ndarray  # The given labels, but for the answers to checked rows.
    answers: Answers | None
    row_weight: np.ndarray | None
    class_weight: np.ndarray
    folds: Folds
    for_audit: dict[str, Any]  # Keywords of `judge`.
    notices: list[str]

    @classmethod
    def prepare(
        cls, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, checked: Any = None, seed: int = 0
    ) -> "Data":
        """Encode the rows and labels, take in the checked rows, and deal the rows into folds."""
        images = are_images(X)
        table = image_fingerprints(X) if images else as_table(X)
        notices = unread_texts(table)
        read = Labelled.of(table, y, sample_weight, NO_MEDIA)
        answers = None if checked is None else read_answers(checked, read.identity, read.classes, read.codes)
        corrected = read.corrected(answers)
        lesson = Lesson.of(read, corrected, groups, seed, bounded=False)
        encoding, matrix, shown = Encoding(), X, None
        if not images:
            encoding, matrix, left_out = Encoding.fit(read.columns, read.own, lesson.folds.rows)
            shown, notices = read.shown, notices + left_out
        return cls(
            matrix=matrix,
            encoding=encoding,
            classes=read.classes,
            given=read.codes,
            corrected=corrected,
            answers=answers,
            row_weight=lesson.row_weight,
            class_weight=lesson.class_weight,
            folds=lesson.folds,
            for_audit={"weight": read.weight, "index": read.index, "data": shown, "identity": read.identity},
            notices=read.notices + notices,
        )

    def task(self, test: tuple[Any, Any] | None) -> TrainingSet:
        """Return what the trainer takes, with any `test` data in the same form."""
        if test is not None:
            found = set(pd.Series(np.asarray(test[1], dtype=object)).dropna())
            if unknown := sorted(map(str, found - set(self.classes.tolist()))):
                raise ValueError(
                    f"The test data has classes that the training data lacks: {', '.join(unknown[:5])}."
                )
            test = self.encoding(test[0]), encode_labels(test[1], self.classes)[1]
        return TrainingSet(self.matrix, self.corrected, self.row_weight, test=test)

    def remaining_noise(self, matrix: np.ndarray) -> np.ndarray:
        """Return the noise matrix of the corrected labels, from that of the given ones."""
        mended = (self.corrected != self.given) & (self.given >= 0)
        if not mended.any():
            return matrix
        counts = np.bincount(self.given[self.given >= 0], minlength=len(matrix))
        sizes, truth = counts.sum() * clean_prior(counts, matrix, warn=False), self.corrected[mended]
        flips = matrix - np.diag(matrix.diagonal())
        np.subtract.at(flips, (truth, self.given[mended]), 1 / sizes[truth])
        flips = flips.clip(0)
        return flips + np.diag(1 - flips.sum(axis=1))
