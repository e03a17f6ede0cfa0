"""JSON Lines files."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from truelabel.data.read.decoding import encoding_of
from truelabel.data.read.header import column_names
from truelabel.data.read.table import Table


def read_records(path: Path) -> Table:
    """Read every value of a JSON Lines file as text."""
    encoding, notices = encoding_of(path)
    # Numbers stay as written, so that the label 1.0 is not the label 1. Bytes mark those with a fraction.
    decoder = json.JSONDecoder(
        parse_float=str.encode,
        parse_int=str,
        parse_constant=lambda name: None if name == "NaN" else name,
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
    table = Table(path, pa.table({}), notices=notices, layout=(encoding, keys))
    columns = {}
    for key, name in zip(keys, column_names(keys), strict=True):
        values = [record.get(key) for record in records]
        types = set(map(type, values))
        if bytes in types:
            table.stored_fractions.add(name)
        columns[name] = pa.array(
            map(_text, values) if types & {bool, list, dict} else values, pa.large_string()
        )
    table.cells = pa.table(columns)
    return table


def _text(value: Any) -> Any:
    return (
        json.dumps(value, ensure_ascii=False, default=float)
        if isinstance(value, bool | list | dict)
        else value
    )
