"""The tables of rows that a person is asked to check."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from truelabel.features.hashing.identity import Identity
from truelabel.review.draw import Frozen, draw_rows
from truelabel.review.judgement import Judgement
from truelabel.review.lines import COLUMNS

SAMPLE_SIZE = 100


def list_sample(
    judgement: Judgement, data: Any, size: int = SAMPLE_SIZE, random_state: Any = 0
) -> pd.DataFrame:
    """Draw a fair sample of the unchecked labels. It shows no suggestion."""
    seed = int(check_random_state(random_state).randint(2**31))
    rows, frozen = draw_rows(judgement.estimates, judgement.classes, judgement.checked, size, seed)
    return hand_out(
        rows, judgement.identity, {"given": judgement.classes[judgement.given[rows]]}, data, frozen
    )


def list_queue(judgement: Judgement, data: Any, size: int | None) -> pd.DataFrame:
    """Return the start of the review queue, with the suggestions."""
    rows = judgement.queue()[:size]
    shown = {
        "given": judgement.classes[judgement.given[rows]],
        "suggested": judgement.classes[judgement.suggested(rows)],
        "p_wrong": judgement.estimates.p_wrong[rows],
    }
    return hand_out(rows, judgement.identity, shown, data)


def hand_out(
    rows: np.ndarray,
    identity: Identity,
    shown: dict[str, np.ndarray],
    data: Any,
    frozen: Sequence[Frozen] | None = None,
) -> pd.DataFrame:
    """Return what names each row, the `shown` columns, an empty ``label``, its values, and what to keep."""
    head: dict[str, object] = {"row": rows}
    if identity.ids is not None and identity.ids_last:
        head["id"] = identity.ids[rows].to_numpy()
    head |= shown | {"label": pd.Series([None] * len(rows), dtype=object)}
    tail: dict[str, object] = {"fingerprint": identity.fingerprints(rows)}
    if frozen is not None:
        name = f"sample-{zlib.crc32(np.array(frozen).tobytes() + rows.tobytes()):08x}"
        tail["draw"] = [name] * len(rows)
        tail["probability"] = [record.probability for record in frozen]
        tail["frozen"] = [record.token(name) for record in frozen]
    if data is None:
        return pd.DataFrame(head | tail)
    values, taken = data.take(rows).reset_index(drop=True), {*COLUMNS, *shown}
    values.columns = [
        f"{name} (data)" if str(name).strip().casefold() in taken else name for name in data.columns
    ]
    return pd.concat([pd.DataFrame(head), values, pd.DataFrame(tail)], axis="columns")
