"""JSON Lines files."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from truelabel.data.read.decoding import encoding_of
from truelabel.data.read.header import column_names
from truelabel.data.read.table import Table

_FRACTION = re.compile(b"[.eE]")


class RecordsLayout(NamedTuple):
    """What a copy needs to know of each column: its key, the types in it, and its values if any is nested.

    Numbers are bytes.
    """

    encoding: str
    keys: dict[str, str]
    types: dict[str, set[type]]
    nested: dict[str, list[Any]]


def read_records(path: Path) -> Table:
    """Read every value of a JSON Lines file as text."""
    encoding, notices = encoding_of(path)
    # Numbers stay as written, so that the label 1.0 is not the label 1. They are bytes, to tell them from texts.
    decoder = json.JSONDecoder(
        parse_float=str.encode,
        parse_int=str.encode,
        parse_constant=lambda name: None if name == "NaN" else name.encode(),
    )
    records = []
    with path.open(encoding=encoding) as file:
        for number, line in enumerate(file, start=1):
            if not line.strip():
                continue
            try:
                record = decoder.decode(line)
            except json.JSONDecodeError:
                record = None
            if not isinstance(record, dict):
                raise ValueError(
                    f"Line {number:,} of {path.name} is not one JSON object: {line.strip()[:60]!r}. "
                    "JSON Lines has one {...} on each line, with no brackets around or commas between them."
                )
            records.append(record)

    keys = list(dict.fromkeys(key for record in records for key in record))
    layout = RecordsLayout(encoding, dict(zip(column_names(keys), keys, strict=True)), {}, {})
    columns, fractions = {}, set()
    for name, key in layout.keys.items():
        values = [record.get(key) for record in records]
        layout.types[name] = types = set(map(type, values)) - {type(None)}
        if types & {list, dict}:
            layout.nested[name] = values
        if bytes in types and _FRACTION.search(b"".join([v for v in values if type(v) is bytes])):
            fractions.add(name)
        columns[name] = pa.array(
            map(_text, values) if types & {bool, list, dict} else values, pa.large_string()
        )
    return Table(path, pa.table(columns), stored_fractions=fractions, notices=notices, layout=layout)


def _text(value: Any) -> Any:
    """Spell what is no text or number. Whole numbers in it get quotes, on which stored fingerprints rest."""
    if not isinstance(value, bool | list | dict):
        return value
    return json.dumps(
        value, ensure_ascii=False, default=lambda n: float(n) if _FRACTION.search(n) else n.decode()
    )
