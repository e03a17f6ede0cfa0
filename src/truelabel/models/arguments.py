"""The arguments of an estimator's `fit`, as the pipeline takes them."""

from dataclasses import replace
from typing import Any

import numpy as np

from truelabel.features.folds import shuffled
from truelabel.features.inputs import row_index
from truelabel.features.media import Media
from truelabel.features.rows import Rows
from truelabel.features.unreadable import skip_unreadable, skipped_notice
from truelabel.inference.encoding import check_weights, encode_labels
from truelabel.inference.labels import Labels
from truelabel.review.answers import Answers, read_answers


def read_arguments(
    X: Any, y: Any, sample_weight: Any, checked: Any, media: Media | None, seed: int | None
) -> tuple[Rows, Labels, Answers | None]:
    """Check and read the rows, their labels and any answers.

    Without `media`, X is for an estimator of the user's. Without a `seed`, the classes are numbered in sorted order.
    """
    classes, codes = encode_labels(y)
    codes = codes.astype(np.int32)
    rows = Rows.of(X, codes, media, row_index(y))
    if unreadable := rows.hashes.unreadable:
        classes, codes = skip_unreadable(unreadable, classes, codes)
        rows.notices.append(skipped_notice(unreadable))
    weight = None if sample_weight is None else check_weights(sample_weight, codes)
    if seed is None:
        labels = Labels(classes, np.arange(len(classes)), codes, weight)
    else:
        labels = Labels.numbered(classes, codes, weight, shuffled(rows.hashes.keys, seed))
    if checked is None:
        return rows, labels, None
    answers = read_answers(checked, rows.identity, labels.classes, labels.given)
    truth = answers.truth(len(rows))
    truth[list(unreadable)] = -1
    return rows, replace(labels, checked=truth), answers
