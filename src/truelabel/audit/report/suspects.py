"""The rows that the report lists, beside their own data, within a budget of bytes."""

import json
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truelabel.audit.report.pictures import is_pictured, thumbnails
from truelabel.audit.report.summary import QUEUE
from truelabel.features.media import is_text

if TYPE_CHECKING:
    from truelabel.audit.result import Audit

MAX_ROWS = 5000
MAX_COLUMNS = 100
MAX_CHARACTERS = 400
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
    columns_left_out : int
        Columns of the data that do not fit on the page.
    """

    columns: list[dict[str, str]]
    rows: list[list[Any]]
    columns_left_out: int


def list_suspects(audit: "Audit", data: pd.DataFrame | None, ids: pd.Series | None) -> Suspects:
    """Return the start of the review queue. `data` and `ids` are matched to the audit by position."""
    ranking = np.asarray(audit.ranking)
    queued = audit.rows["verdict"].isin(QUEUE).to_numpy()[ranking]
    labelled = len(ranking) - audit.verdicts["unlabelled"]
    pictured = data is not None and any(is_pictured(column) for _, column in data.items())
    max_rows, max_bytes = (MAX_PICTURED_ROWS, MAX_PICTURED_BYTES) if pictured else (MAX_ROWS, MAX_BYTES)
    positions = ranking[queued][:max_rows] if queued.any() else ranking[: min(labelled, ROWS_WITHOUT_QUEUE)]
    rows = audit.rows.iloc[positions]

    columns: list[tuple[str, str, list[Any]]] = [("Row", "row", positions.tolist())]
    if ids is not None:
        columns.append((str(ids.name), "id", [_text(value) for value in ids.iloc[positions]]))
    columns += [
        ("Given", "given", [str(value) for value in rows["given"]]),
        ("Suggested", "suggested", [str(value) for value in rows["suggested"]]),
        ("Chance wrong", "chance", rows["p_wrong"].astype(float).round(4).tolist()),
        ("Verdict", "verdict", [str(value) for value in rows["verdict"]]),
    ]
    if data is not None:
        shown = list(dict.fromkeys([*subject_columns(data), *range(data.shape[1])]))[:MAX_COLUMNS]
        columns += [data_column(str(name), values) for name, values in data.iloc[positions, shown].items()]

    listed = [list(row) for row in zip(*(values for _, _, values in columns), strict=True)]
    sizes = np.cumsum([len(json.dumps(row, separators=(",", ":"))) for row in listed])
    return Suspects(
        columns=[{"name": name, "kind": kind} for name, kind, _ in columns],
        rows=listed[: max(ROWS_WITHOUT_QUEUE, int(np.searchsorted(sizes, max_bytes)))],
        columns_left_out=0 if data is None else max(0, data.shape[1] - MAX_COLUMNS),
    )


def subject_columns(data: pd.DataFrame) -> list[int]:
    """Return the positions of the columns of images, and then of those of running text."""
    columns = [(i, column) for i, (_, column) in enumerate(data.items()) if column.dtype.kind in "OU"]
    images = [i for i, column in columns if is_pictured(column)]
    return images + [i for i, column in columns if is_text(column, alone=data.shape[1] == 1)]


def data_column(name: str, values: pd.Series) -> tuple[str, str, list[Any]]:
    """Return a column's name, the kind that the page draws it as, and its values as plain data."""
    if is_pictured(values):
        return name, "image", thumbnails(values)
    if pd.api.types.is_integer_dtype(values) or pd.api.types.is_float_dtype(values):
        return name, "number", [_number(value) for value in values.tolist()]
    if pd.api.types.is_datetime64_any_dtype(values):
        values = values.astype(str).where(values.notna())  # with no time of day where none has one
    return name, "text", [_text(value) for value in values.tolist()]


def _number(value: Any) -> float | str | None:
    if pd.isna(value) or math.isinf(value):
        return None
    if isinstance(value, int):
        return value if abs(value) < 2**53 else str(value)  # beyond that, JavaScript rounds
    return round(value, 2) if abs(value) >= 1e4 else float(f"{value:.6g}")


def _text(value: Any) -> str | None:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    text = str(value)
    return text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - 1] + "…"
