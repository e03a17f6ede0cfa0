"""For each confused pair of classes, its most suspect images or texts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from truelabel.report.excerpt import Excerpt, data_column
from truelabel.report.summary import MixUp, pair_keys
from truelabel.report.suspects import MAX_ROWS
from truelabel.review.judgement import Judgement

EXAMPLES = {"image": 12, "text": 4}


@dataclass
class Example:
    """One row: its name and verdict, and its text or its thumbnail's address."""

    name: str
    verdict: str
    value: str


@dataclass
class Gallery:
    """The examples of each pair, the commonest pair first. `kind` is "image" or "text"."""

    kind: str
    pairs: list[tuple[MixUp, list[Example]]]


def make_gallery(
    judgement: Judgement,
    pairs: list[MixUp],
    queue: np.ndarray,
    data: Any,
    excerpt: Excerpt,
    ids: pd.Series | None,
) -> Gallery | None:
    """Return the gallery of the excerpt's subject, or None if there is nothing to show.

    Texts come from the excerpt. Images fill a strip each, so they are looked for in the whole ranked `queue`.
    """
    if (kind := excerpt.subject) is None or not pairs:
        return None
    queue = queue if kind == "image" else queue[:MAX_ROWS]
    keys = pair_keys(judgement, queue)
    chosen = [queue[keys == pair.key][: EXAMPLES[kind]] for pair in pairs]
    rows = np.sort(np.concatenate(chosen))
    column = data.take(rows).iloc[:, excerpt.first] if kind == "image" else excerpt.frame.iloc[:, 0].loc[rows]
    names = [f"Row {row}" for row in rows] if ids is None else map(str, ids.iloc[rows])
    examples = map(Example, names, judgement.lines(rows)["verdict"], data_column("", column).values)
    found = {row: example for row, example in zip(rows, examples, strict=True) if example.value is not None}
    strips = [[found[row] for row in own if row in found] for own in chosen]
    return Gallery(kind, list(zip(pairs, strips, strict=True)))
