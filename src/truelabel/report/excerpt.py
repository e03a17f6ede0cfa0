"""The few rows and columns of the data that a page may show, taken from it once."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truelabel.features.media import is_text, sample_of
from truelabel.report.pictures import SIDE, is_pictured, thumbnails
from truelabel.threads import parts

MAX_COLUMNS = 100
MAX_CHARACTERS = 400
LONG = 100  # characters; no text is cut shorter
TAKEN_CELLS = 1 << 23  # at a time, which matters where the data has thousands of columns


class Column(NamedTuple):
    """A column's name, the kind that the page draws it as, and its values as plain data."""

    name: str
    kind: str
    values: list[Any]


@dataclass
class Excerpt:
    """Some rows of the data.

    Attributes
    ----------
    frame : DataFrame
        Indexed by position in the data. Columns of images come first, and then those of running text.
    subject : {"image", "text", None}
        What the first column holds, if it is one of those.
    first : int
        The position of that column in the data.
    columns_left_out : int
    """

    frame: pd.DataFrame
    subject: str | None = None
    first: int = 0
    columns_left_out: int = 0

    @classmethod
    def of(cls, data: Any, rows: np.ndarray) -> "Excerpt":
        """Take sorted `rows` from a DataFrame, or from anything else that has its `shape` and `take`."""
        if data is None or not len(rows) or not data.shape[1]:
            return cls(pd.DataFrame(index=rows))
        taken = (data.take(rows[part]) for part in parts(len(rows), data.shape[1], TAKEN_CELLS))
        start = next(taken)
        worded = {i: start.iloc[:, i] for i, kind in enumerate(start.dtypes) if kind.kind in "OU"}
        images = [i for i, column in worded.items() if is_pictured(column)]
        texts = [i for i, column in worded.items() if is_text(sample_of(column), alone=data.shape[1] == 1)]
        shown = list(dict.fromkeys([*images, *texts, *range(data.shape[1])]))[:MAX_COLUMNS]
        frame = pd.concat([start.iloc[:, shown], *(part.iloc[:, shown] for part in taken)]).set_axis(rows)
        subject = "image" if images else "text" if texts else None
        return cls(frame, subject, shown[0], data.shape[1] - len(shown))

    def columns(self, rows: np.ndarray, characters: int, side: int) -> list[Column]:
        """Return the values of some rows, with about so many `characters` of text in each, and images so wide."""
        shown = self.frame.loc[rows]
        worded = (values for _, values in shown.items() if values.dtype.kind in "OU")
        long = sum(any(isinstance(v, str) and len(v) > LONG for v in values.tolist()) for values in worded)
        limit = max(characters // max(long, 1), LONG)
        return [data_column(str(name), values, limit, side) for name, values in shown.items()]


def data_column(name: str, values: pd.Series, characters: int = MAX_CHARACTERS, side: int = SIDE) -> Column:
    """Return a column of the data as the page takes it."""
    if is_pictured(values):
        return Column(name, "image", thumbnails(values, side))
    if pd.api.types.is_integer_dtype(values) or pd.api.types.is_float_dtype(values):
        return Column(name, "number", [_number(value) for value in values.tolist()])
    if pd.api.types.is_datetime64_any_dtype(values):
        values = values.astype(str).where(values.notna())  # with no time of day where none has one
    return Column(name, "text", [as_text(value, characters) for value in values.tolist()])


def _number(value: Any) -> float | str | None:
    if value is pd.NA or not math.isfinite(value):
        return None
    if isinstance(value, int):
        return value if abs(value) < 2**53 else str(value)  # beyond that, JavaScript rounds
    return round(value, 2) if abs(value) >= 1e4 else float(f"{value:.6g}")


def as_text(value: Any, limit: int = MAX_CHARACTERS) -> str | None:
    """Return a value as text of at most `limit` characters, or None if it is missing."""
    if not isinstance(value, str) and pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    text = str(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"
