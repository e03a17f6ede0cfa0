"""What the report's review mode needs: the drawn sample with its values, and how to name each row in a file."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from truelabel.data.write.writing import protect
from truelabel.features.hashing.identity import spell
from truelabel.inference.labels import small_numbers
from truelabel.report.excerpt import Excerpt
from truelabel.report.summary import places
from truelabel.report.suspects import as_rows, row_columns
from truelabel.review.draw import Frozen
from truelabel.review.judgement import Judgement
from truelabel.review.lines import COLUMNS
from truelabel.review.lists import hand_out

# Of each drawn row. A person must judge it by what is shown, so it gets more room than a listed suspect.
SAMPLE_CHARACTERS, SAMPLE_SIDE = 10_000, 384
MAX_REMEMBERED = 20_000  # checked rows, whose stored answers the page may forget


@dataclass
class Handout:
    """The sample that a page offers for checking, and what it tells the reviewer.

    Attributes
    ----------
    sample : DataFrame
        From `Audit.sample_to_check`, or what is left of it.
    label : str or None
        The name of the label column.
    next_step : str
        What to do with the downloaded answers.
    files : dict or None
        The names of the files that hold the same ``sample`` and ``queue``.
    """

    sample: pd.DataFrame
    label: str | None = None
    next_step: str = "Then pass the file to `audit.with_checked()`, or to `fit()` as `checked=`."
    files: dict[str, str] | None = None


def review_data(
    judgement: Judgement, excerpt: Excerpt, ids: pd.Series | None, handout: Handout, queue: np.ndarray
) -> dict[str, Any]:
    """Return the payload of the page's script. The values of the `queue` are those of the listed suspects."""
    sample, identity = handout.sample, judgement.identity
    rows = sample["row"].to_numpy(np.intp)
    columns, values = as_rows(
        *row_columns(judgement, rows, ids), *excerpt.columns(rows, SAMPLE_CHARACTERS, SAMPLE_SIDE)
    )
    first = Frozen.read(sample["frozen"].iloc[0], sample["draw"].iloc[0]) if len(sample) else None
    checked = np.flatnonzero(judgement.checked)[:MAX_REMEMBERED]
    shown = judgement.classes[judgement.order]
    classes = [str(name) for name in shown]
    subject = zlib.crc32((handout.label or "\n".join(classes)).encode(errors="replace"))
    if (
        identity.values is None
    ):  # stored answers without a fingerprint hold only while every label is the same
        subject = zlib.crc32(small_numbers(places(judgement, judgement.given), len(classes)).data, subject)
    queued = hand_out(queue, identity, {"given": judgement.classes[judgement.given[queue]]}, None)
    return {
        "subject": subject,
        "classes": classes,
        "written": _written(shown),
        "checked": checked.tolist() if identity.values is None else identity.fingerprints(checked).tolist(),
        "sample": {
            "columns": columns,
            "rows": values,
            "lines": _lines(sample),
            "before": 0 if first is None else first.size - len(sample),
        },
        "queue": _lines(queued) if judgement.informative else [],
    }


def _lines(listed: pd.DataFrame) -> list[dict[str, Any]]:
    """Return what a checked file says of each row besides its answer, as it is to be written."""
    names = [name for name in COLUMNS if name in listed and name != "row" and listed[name].notna().any()]
    columns = {"row": listed["row"].tolist()} | {name: _written(listed[name]) for name in names}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _written(values: Any) -> list[str]:
    texts = [text.encode(errors="replace").decode() for text in spell(pd.Series(values))]
    return protect(pa.array(texts, pa.string())).to_pylist()
