"""Checked rows as text, from a frame or a file."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from truelabel.features.hashing.identity import spell

NAMING = ("row", "id", "fingerprint")
COLUMNS = ("row", "id", "given", "label", "fingerprint", "draw", "probability", "frozen")
_NEEDED = "Checked rows need the columns `row` (or `id`) and `label`"


def as_lines(checked: Any) -> dict[str, np.ndarray]:
    """Return the `COLUMNS` of a frame or file as arrays of text, which are empty where it says nothing."""
    frame = read_lines(checked) if isinstance(checked, str | PathLike) else checked
    frame = frame.to_pandas() if hasattr(frame, "to_pandas") else frame
    frame = pd.DataFrame(frame) if isinstance(frame, dict) else frame
    names = list(getattr(frame, "columns", ()))
    if names.count("label") != 1 or not set(NAMING) & set(names):
        has = f"has the columns {names[:12]}" if names else f"is a {type(checked).__name__}"
        raise ValueError(f"{_NEEDED}, but this {has}. Fill in what audit.sample_to_check() returns.")
    blank = np.full(len(frame), "", dtype=object)
    return {name: spell(frame[name]) if name in names else blank for name in COLUMNS if name != "probability"}


def read_lines(
    path: str | PathLike, id_name: str | None = None, *, keep_others: bool = False
) -> pd.DataFrame:
    """Return the `COLUMNS` of a file as text. The data's own name for its ids, `id_name`, will do for ``id``."""
    # Imported here, so that the networks run on a host without the file readers.
    from truelabel.data.read.reading import read_table
    from truelabel.data.read.table import listed
    from truelabel.data.write.writing import unprotect

    table = read_table(str(path), [*COLUMNS, *filter(None, [id_name])])
    found = dict(zip(COLUMNS, table.match(COLUMNS), strict=True))
    if id_name and not found["id"] and not found["fingerprint"]:
        found["id"] = table.match([id_name])[0]
    if not found["label"] or not any(found[name] for name in NAMING):
        raise ValueError(f"{_NEEDED}, but {table.path.name} has {listed(table.names)}.")
    found |= {name: name for name in table.names if keep_others and name not in found.values()}

    def column(name: str | None) -> list[str]:
        texts = (
            [""] * len(table) if name is None else unprotect(table.strings(name).fill_null("")).to_pylist()
        )
        return [text.strip() for text in texts]

    return pd.DataFrame({name: column(own) for name, own in found.items()}, dtype=object)
