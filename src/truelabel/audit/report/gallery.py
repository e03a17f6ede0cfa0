"""For each confused pair of classes, its most suspect images or texts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from truelabel.audit.report.summary import MixUp, mix_ups, queued
from truelabel.audit.report.suspects import data_column, subject_columns

if TYPE_CHECKING:
    from truelabel.audit.result import Audit

MAX_PAIRS = 30
EXAMPLES = {"image": 12, "text": 4}


@dataclass
class Example:
    """One row: its position, its name and verdict, and its text or its thumbnail's address."""

    row: int
    name: str
    verdict: str
    value: str


@dataclass
class Gallery:
    """The examples of each pair, the commonest pair first. `kind` is "image" or "text"."""

    kind: str
    pairs: list[tuple[MixUp, list[Example]]]
    pairs_left_out: int


def make_gallery(audit: "Audit", data: pd.DataFrame | None, ids: pd.Series | None) -> Gallery | None:
    """Return the gallery of the first column of images or else of texts, or None if there is nothing to show."""
    if data is None or not (subjects := subject_columns(data)) or not (pairs := mix_ups(audit)):
        return None
    column = data.iloc[:, subjects[0]]
    kind = data_column("", column.dropna().iloc[:1])[1]
    rows = audit.rows.reset_index(drop=True).iloc[audit.ranking]
    queue = rows[queued(audit)[audit.ranking]].astype({"given": str, "suggested": str})
    places = queue.groupby(["given", "suggested"]).indices

    def examples(pair: MixUp) -> list[Example]:
        chosen = queue.iloc[places.get((pair.given, pair.suggested), np.arange(0))[: EXAMPLES[kind]]]
        values = data_column("", column.iloc[chosen.index])[2]
        return [
            Example(row, f"Row {row}" if ids is None else str(ids.iloc[row]), verdict, value)
            for row, verdict, value in zip(chosen.index, chosen["verdict"], values, strict=True)
            if value is not None
        ]

    return Gallery(kind, [(pair, examples(pair)) for pair in pairs[:MAX_PAIRS]], len(pairs[MAX_PAIRS:]))
