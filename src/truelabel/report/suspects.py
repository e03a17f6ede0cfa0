"""The rows that the report lists, beside their own data, within a budget of bytes."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from truelabel.report.excerpt import Column, Excerpt, as_text
from truelabel.report.pictures import SIDE
from truelabel.review.judgement import Judgement

MAX_ROWS = 5000
ROW_CHARACTERS = 2000  # of text, shared by its columns
MAX_BYTES = 2_000_000
MAX_PICTURED_ROWS, MAX_PICTURED_BYTES = 1000, 8_000_000
# An empty queue is no all-clear, so the least certain rows are listed all the same.
ROWS_WITHOUT_QUEUE = 25


@dataclass
class Suspects:
    """The listed rows, most suspect first.

    Attributes
    ----------
    columns : list of dict
        The ``name`` and ``kind`` of each value of a row. The page's script draws a cell by its kind.
    rows : list of list
        Plain values, one for each column.
    """

    columns: list[dict[str, str]]
    rows: list[list[Any]]


def rows_to_list(judgement: Judgement, queue: np.ndarray) -> np.ndarray:
    """Return the start of the ranked review queue or, if that is empty, the least certain rows."""
    if len(queue):
        return queue[:MAX_ROWS]
    first = judgement.ranking[:MAX_ROWS]
    return first[(judgement.given[first] >= 0) & ~judgement.checked[first]][:ROWS_WITHOUT_QUEUE]


def list_suspects(
    judgement: Judgement, rows: np.ndarray, excerpt: Excerpt, ids: pd.Series | None
) -> Suspects:
    """Return as many of the `rows_to_list` as fit."""
    pictured = excerpt.subject == "image"
    rows, max_bytes = (rows[:MAX_PICTURED_ROWS], MAX_PICTURED_BYTES) if pictured else (rows, MAX_BYTES)
    lines = judgement.lines(rows)
    headings, listed = as_rows(
        *row_columns(judgement, rows, ids),
        Column(
            "Suggested", "suggested", [str(name) for name in judgement.classes[judgement.suggested(rows)]]
        ),
        Column("Chance wrong", "chance", lines["p_wrong"].astype(float).round(4).tolist()),
        Column("Verdict", "verdict", lines["verdict"].tolist()),
        *excerpt.columns(rows, ROW_CHARACTERS, SIDE),
    )
    sizes = np.cumsum([len(json.dumps(row, separators=(",", ":"))) for row in listed])
    return Suspects(headings, listed[: max(ROWS_WITHOUT_QUEUE, int(np.searchsorted(sizes, max_bytes)))])


def as_rows(*columns: Column) -> tuple[list[dict[str, str]], list[list[Any]]]:
    """Return the name and kind of each column, and the values of each row."""
    rows = zip(*(column.values for column in columns), strict=True)
    return [{"name": column.name, "kind": column.kind} for column in columns], list(map(list, rows))


def row_columns(judgement: Judgement, rows: np.ndarray, ids: pd.Series | None) -> list[Column]:
    """Return the number, any id and the given label of some labelled rows."""
    named = [] if ids is None else [Column(str(ids.name), "id", list(map(as_text, ids.iloc[rows])))]
    given = [str(name) for name in judgement.classes[judgement.given[rows]]]
    return [Column("Row", "row", rows.tolist()), *named, Column("Given", "given", given)]
