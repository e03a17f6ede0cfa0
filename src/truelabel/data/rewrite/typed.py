"""The cells of CSV files, JSON Lines and workbooks in Arrow's types, for a copy in another format."""

import json
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.data.read.table import Table
from truelabel.data.rewrite.edit import Reader
from truelabel.data.write.spelling import TEXT, as_json, as_text

_WHOLE = r"-?(0|[1-9]\d{0,14})"
_DAY = r"\d{4}-\d\d-\d\d"
# A column of text takes a type only if all of it is spelled as programs spell that type. So codes such as 007, 1.10
# and 2e5 stay text, and so do numbers with more digits than a float has.
PATTERNS = [
    (pa.int64(), r"0|-?[1-9]\d*"),
    (pa.float64(), rf"{_WHOLE}(\.0|\.0*\d{{0,16}}[1-9])?([eE][+-]\d\d?)?"),
    (pa.float64(), r"-?(0|[1-9]\d{0,12})\.\d\d"),
    (pa.bool_(), "true|false|True|False|TRUE|FALSE"),
    (pa.date32(), _DAY),
    (pa.timestamp("us"), rf"{_DAY}([T ]\d\d:\d\d(:\d\d(\.\d{{1,6}})?)?)?"),
]
FIRST = 100  # values that are tried before the rest


def text_types(parts: Iterable[pa.Table], *, decimal_point: bool = True) -> dict[str, pa.DataType]:
    """Return the type of each column of text that plainly has one."""
    fitting: dict[str, list[tuple[pa.DataType, str]]] = {}
    patterns = [(kind, pattern) for kind, pattern in PATTERNS if decimal_point or kind != pa.float64()]
    for cells in parts:
        for name, column in zip(cells.column_names, cells.columns, strict=True):
            if fitting.get(name, patterns) and len(texts := column.filter(pc.not_equal(column, ""))):
                fitting[name] = [found for found in fitting.get(name, patterns) if _fits(texts, *found)]
    return {name: found[0][0] for name, found in fitting.items() if found}


def _fits(texts: pa.ChunkedArray, kind: pa.DataType, pattern: str) -> bool:
    for some in (texts[:FIRST], texts):
        if not pc.all(pc.match_substring_regex(some, f"^({pattern})$")).as_py():
            return False
    return _fit_floats(texts) if kind == pa.float64() else _cast(texts, kind) is not None


def _fit_floats(texts: pa.ChunkedArray) -> bool:
    """Tell whether floats hold some numbers: whole ones of up to 15 digits, and others of up to 17."""
    long = texts.filter(pc.greater(pc.binary_length(texts), 15))
    return not pc.any(pc.match_substring_regex(long, r"^-?\d{16,}$|[1-9](\.?\d){17}")).as_py()


def stay_apart(texts: list[str], kind: pa.DataType) -> bool:
    """Tell whether some texts can take a type, and all stay different."""
    values = _cast(pa.array(texts, TEXT), kind)
    return values is not None and len(values.unique()) == len(texts)


def _cast(column: Any, kind: pa.DataType) -> Any:
    try:
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def with_types(read: Reader, kinds: dict[str, pa.DataType]) -> Reader:
    """Return a reader that gives some columns of text a type. In those, an empty cell is missing."""

    def typed(names: list[str]) -> Iterator[pa.Table]:
        for cells in read(names):
            columns = dict(zip(names, cells.columns, strict=True))
            for name in kinds.keys() & columns.keys():
                columns[name] = pc.if_else(pc.equal(columns[name], ""), None, columns[name]).cast(kinds[name])
            yield pa.table(columns)

    return typed


def record_columns(table: Table, suffix: str) -> Iterator[pa.ChunkedArray | pa.Array]:
    """Yield the columns of a JSON Lines file, for a copy in the format of `suffix`."""
    for name, kinds in table.layout.types.items():
        texts = table.cells[name]
        if values := table.layout.nested.get(name):
            yield pa.array([v if v is None or isinstance(v, str) else _dump(v) for v in values], TEXT)
        elif kinds == {bytes} and suffix == ".parquet":
            yield _numbers(texts, has_fractions=name in table.stored_fractions)
        else:
            yield texts.cast(pa.bool_()) if kinds == {bool} else texts


def _dump(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_dump(key)}: {_dump(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_dump, value)) + "]"
    return value.decode() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)


def _numbers(texts: pa.ChunkedArray, *, has_fractions: bool) -> pa.ChunkedArray:
    """Return numbers in the first type that holds every digit of them, or else as they are."""
    kinds = [] if has_fractions else [pa.int64(), pa.uint64(), pa.decimal128(38, 0)]
    kinds.append(pa.float64() if _fit_floats(texts) else pa.decimal128(38, 18))
    return next((numbers for kind in kinds if (numbers := _cast(texts, kind)) is not None), texts)


def sheet_columns(table: Table, dropped: np.ndarray, suffix: str) -> Iterator[pa.Array]:
    """Yield the columns of a table in a workbook, for a copy in the format of `suffix`."""
    from truelabel.data.read.workbook import data_lines, merged_cells

    layout, lines = table.layout, data_lines(table)
    rows, first = (
        {line: list(layout.rows[line - layout.header - 1]) for line in lines.tolist()},
        layout.column,
    )
    gone, kept = set(lines[dropped].tolist()), lines[~dropped]
    # The value of merged cells stays while any of their rows does.
    for column, top, bottom in merged_cells(table) if gone else ():
        heir = kept[np.searchsorted(kept, top) :][:1]
        if top in gone and len(heir) and heir[0] <= bottom and 0 <= column - first < len(table.names):
            rows[heir[0]][column - first] = rows[top][column - first]
    for values in zip(*rows.values(), strict=True):
        yield _cells([None if value == "" else value for value in values], suffix)


def sheet_notices(path: Path) -> list[str]:
    """Return what the user should know of the `sheet_columns`."""
    from truelabel.data.read.workbook import has_bare_formulas

    notice = (
        f"{path.name} has formulas that were never worked out, and in the copy any such cell is empty. To keep "
        "their values, first open it in a spreadsheet and save it."
    )
    return [notice] if has_bare_formulas(path) else []


def _cells(values: list[Any], suffix: str) -> pa.Array:
    """Give cells the type that they share. Where they share none, only JSON can keep the type of each."""
    kinds = set(map(type, values)) - {type(None)}
    if datetime in kinds and kinds <= {date, datetime}:
        moments = pa.array([datetime.combine(v, time()) if type(v) is date else v for v in values])
        return moments if (seconds := _cast(moments, pa.timestamp("s"))) is None else seconds
    if kinds and kinds <= {int, float}:  # a spreadsheet has only floats
        numbers = pa.array([v if v is None else float(v) for v in values], pa.float64())
        return numbers if (whole := _cast(numbers, pa.int64())) is None else whole
    if len(kinds) < 2:
        return pa.array(values, None if kinds else TEXT)
    spell, texts = as_json if suffix == ".jsonl" else as_text, np.full(len(values), None)
    for kind in kinds:
        rows = [row for row, value in enumerate(values) if type(value) is kind]
        texts[rows] = spell(_cells([values[row] for row in rows], suffix)).to_pylist()
    return pa.array(texts, TEXT).cast(pa.json_(TEXT) if suffix == ".jsonl" else TEXT)
