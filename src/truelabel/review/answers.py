"""The answers of a review, as rows and class numbers."""

import difflib
from dataclasses import dataclass
from typing import Any

import numpy as np

from truelabel.features.hashing.identity import Identity
from truelabel.review.lines import as_lines
from truelabel.review.locate import check_ids_last, edited, find_classes, locate, loosely

NO_ANSWER = (
    "No checked row has an answer. Write each row's true class in the column `label`, also where the given label "
    "is right."
)
NOT_FOUND = (
    "None of the {:,} checked rows can be found in this data. Without an id, a row is found by its values, so its "
    "columns must be those that it had when it was handed out."
)


@dataclass(frozen=True)
class Answers:
    """An entry for each line that has an answer, the oldest first."""

    rows: np.ndarray  # positions in the data, or GONE or AMBIGUOUS
    labels: np.ndarray  # class numbers, or -1 for a class that went with its row
    draws: np.ndarray  # text, empty for a row that was not drawn
    tokens: np.ndarray
    edited: np.ndarray  # whether the row was found by its id, with other values

    def __add__(self, later: "Answers") -> "Answers":
        return Answers(*map(np.append, vars(self).values(), vars(later).values()))

    def truth(self, n_rows: int) -> np.ndarray:
        """Return each row's latest answer, or -1."""
        truth, lines = np.full(n_rows, -1), np.flatnonzero(self.rows >= 0)[::-1]
        rows, latest = np.unique(self.rows[lines], return_index=True)
        truth[rows] = self.labels[lines[latest]]
        return truth


def read_answers(checked: Any, identity: Identity, classes: np.ndarray, given: np.ndarray) -> Answers:
    """Match the answered lines of a frame to rows and classes, or raise ValueError if none can be."""
    lines = as_lines(checked)
    answered = lines["label"] != ""
    if not answered.any():
        raise ValueError(NO_ANSWER)
    rows = locate(lines, identity, classes, given)
    rows, changed = rows[answered], edited(lines, rows, identity)[answered]
    check_ids_last(changed, rows)
    if not (rows >= 0).any():
        raise ValueError(NOT_FOUND.format(len(rows)))
    labels = class_numbers(lines["label"][answered], classes, rows)
    return Answers(rows, labels, lines["draw"][answered], lines["frozen"][answered], changed)


def class_numbers(texts: np.ndarray, classes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the class that each answer names. One that names none is refused, unless its row is gone."""
    numbers = find_classes(texts, classes)
    if len(unknown := np.flatnonzero((numbers < 0) & (rows >= 0))):
        text, names = texts[unknown[0]], {loosely(name): str(name) for name in sorted(classes.tolist())}
        close = difflib.get_close_matches(loosely(text), names, n=1)
        shown = ", ".join(map(repr, list(names.values())[:12])) + ", ..." * (len(names) > 12)
        more = f" {len(unknown) - 1:,} more answers name no class." * (len(unknown) > 1)
        raise ValueError(
            f"The answer {text!r} for row {rows[unknown[0]]} is not one of the classes ({shown}). "
            + (f"Did you mean {names[close[0]]!r}? " if close else "")
            + "Correct it, or leave it empty to skip the row. For a new class, first give some rows of the data "
            f"that label.{more}"
        )
    return numbers
