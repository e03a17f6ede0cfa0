"""The rows that the report lists, beside their own data, within a budget of bytes."""

import json
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from truelabel.audit.report.pictures import SIDE, is_pictured, thumbnails
from truelabel.audit.report.summary import queued
from truelabel.features.media import is_text, sample_of

if TYPE_CHECKING:
    from truelabel.audit.result import Audit

MAX_ROWS = 5000
MAX_COLUMNS = 100
MAX_CHARACTERS = 400
ROW_CHARACTERS = 2000  # of text, shared by its columns
MAX_BYTES = 2_000_000
MAX_PICTURED_ROWS, MAX_PICTURED_BYTES = 1000, 8_000_000
# An empty queue is no all-clear, so the least certain rows are listed all the same.
ROWS_WITHOUT_QUEUE = 25


class Column(NamedTuple):
    """A column's name, the kind that the page draws it as, and its values as plain data."""

    name: str
    kind: str
    values: list[Any]


@dataclass
class Suspects:
    """The listed rows, most suspect first.

    Attributes
    ----------
    columns : list of dict
        The ``name`` and ``kind`` of each value of a row. The page's script draws a cell by its kind.
    rows : list of list
        Plain values, one for each column.
    columns_left_out : int
        Columns of the data that do not fit on the page.
    """

    columns: list[dict[str, str]]
    rows: list[list[Any]]
    columns_left_out: int


def list_suspects(audit: "Audit", data: pd.DataFrame | None, ids: pd.Series | None) -> Suspects:
    """Return the start of the review queue. `data` and `ids` are matched to the audit by position."""
    judged = audit.rows["p_wrong"].notna().to_numpy() & ~audit.checked.to_numpy()
    ranking = audit.ranking[judged[audit.ranking]]
    queue = ranking[queued(audit)[ranking]]
    pictured = data is not None and any(is_pictured(column) for _, column in data.items())
    max_rows, max_bytes = (MAX_PICTURED_ROWS, MAX_PICTURED_BYTES) if pictured else (MAX_ROWS, MAX_BYTES)
    positions = queue[:max_rows] if len(queue) else ranking[:ROWS_WITHOUT_QUEUE]
    rows = audit.rows.iloc[positions]
    headings, listed = as_rows(
        *row_columns(audit, positions, ids),
        Column("Suggested", "suggested", [str(value) for value in rows["suggested"]]),
        Column("Chance wrong", "chance", rows["p_wrong"].astype(float).round(4).tolist()),
        Column("Verdict", "verdict", [str(value) for value in rows["verdict"]]),
        *value_columns(data, positions, ROW_CHARACTERS, SIDE),
    )
    sizes = np.cumsum([len(json.dumps(row, separators=(",", ":"))) for row in listed])
    return Suspects(
        columns=headings,
        rows=listed[: max(ROWS_WITHOUT_QUEUE, int(np.searchsorted(sizes, max_bytes)))],
        columns_left_out=0 if data is None else max(0, data.shape[1] - MAX_COLUMNS),
    )


def as_rows(*columns: Column) -> tuple[list[dict[str, str]], list[list[Any]]]:
    """Return the name and kind of each column, and the values of each row."""
    rows = zip(*(column.values for column in columns), strict=True)
    return [{"name": column.name, "kind": column.kind} for column in columns], list(map(list, rows))


def row_columns(audit: "Audit", positions: np.ndarray, ids: pd.Series | None) -> list[Column]:
    """Return the number, any id and the given label of some rows."""
    named = [] if ids is None else [Column(str(ids.name), "id", list(map(_text, ids.iloc[positions])))]
    given = [str(value) for value in audit.rows["given"].iloc[positions]]
    return [Column("Row", "row", positions.tolist()), *named, Column("Given", "given", given)]


def value_columns(
    data: pd.DataFrame | None, positions: np.ndarray, characters: int, side: int
) -> list[Column]:
    """Return the values of some rows, with about so many `characters` of text in each, and images so wide."""
    if data is None:
        return []
    subjects = subject_columns(data)
    shown = data.iloc[positions, list(dict.fromkeys([*subjects, *range(data.shape[1])]))[:MAX_COLUMNS]]
    texts = shown.select_dtypes(["object", "string"])
    long = sum(values.map(lambda v: isinstance(v, str) and len(v) > 100).any() for _, values in texts.items())
    limit = max(characters // max(long, 1), 100)
    return [data_column(str(name), values, limit, side) for name, values in shown.items()]


def subject_columns(data: pd.DataFrame) -> list[int]:
    """Return the positions of the columns of images, and then of those of running text."""
    columns = [(i, column) for i, (_, column) in enumerate(data.items()) if column.dtype.kind in "OU"]
    images = [i for i, column in columns if is_pictured(column)]
    return images + [i for i, column in columns if is_text(sample_of(column), alone=data.shape[1] == 1)]


def data_column(name: str, values: pd.Series, characters: int = MAX_CHARACTERS, side: int = SIDE) -> Column:
    """Return a column of the data as the page takes it."""
    if is_pictured(values):
        return Column(name, "image", thumbnails(values, side))
    if pd.api.types.is_integer_dtype(values) or pd.api.types.is_float_dtype(values):
        return Column(name, "number", [_number(value) for value in values.tolist()])
    if pd.api.types.is_datetime64_any_dtype(values):
        values = values.astype(str).where(values.notna())  # with no time of day where none has one
    return Column(name, "text", [_text(value, characters) for value in values.tolist()])


def _number(value: Any) -> float | str | None:
    if pd.isna(value) or math.isinf(value):
        return None
    if isinstance(value, int):
        return value if abs(value) < 2**53 else str(value)  # beyond that, JavaScript rounds
    return round(value, 2) if abs(value) >= 1e4 else float(f"{value:.6g}")


def _text(value: Any, limit: int = MAX_CHARACTERS) -> str | None:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    text = str(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"
