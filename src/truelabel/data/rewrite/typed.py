"""The cells of CSV files, JSON Lines and workbooks in Arrow's types, for a copy in another format."""

import json
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time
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
_BEYOND_A_FLOAT = r"^-?\d{16,}$|[1-9](\.?\d){17}"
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
    if kind == pa.float64():
        long = texts.filter(pc.greater(pc.binary_length(texts), 17))
        return not pc.any(pc.match_substring_regex(long, _BEYOND_A_FLOAT)).as_py()
    return _cast(texts, kind) is not None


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


class _Number(str):
    """A number in JSON, as it was written."""

    __slots__ = ()


def record_columns(table: Table, suffix: str) -> Iterator[pa.Array]:
    """Yield the columns of a JSON Lines file, for a copy in the format of `suffix`."""
    decoder = json.JSONDecoder(
        parse_float=_Number,
        parse_int=_Number,
        parse_constant=lambda name: None if name == "NaN" else _Number(name),
    )
    encoding, keys = table.layout
    with table.path.open(encoding=encoding) as file:
        records = [decoder.decode(line) for line in file if line.strip()]
    for key in keys:
        values = [record.get(key) for record in records]
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {bool}:
            yield pa.array(values)
        elif kinds == {_Number} and suffix == ".parquet":
            yield _numbers(pa.array(values, TEXT))
        elif kinds <= {str, _Number}:
            yield pa.array(values, TEXT)
        else:
            yield pa.array([v if v is None or isinstance(v, str) else _dump(v) for v in values], TEXT)


def _dump(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_dump(key)}: {_dump(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_dump, value)) + "]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _numbers(texts: pa.Array) -> pa.Array:
    """Return numbers in the first type that holds every digit of them, or else as they are."""
    if not pc.any(pc.match_substring_regex(texts, "[.eEI]")).as_py():
        kinds = [pa.int64(), pa.uint64(), pa.decimal128(38, 0)]
    elif pc.any(pc.match_substring_regex(texts, _BEYOND_A_FLOAT)).as_py():
        kinds = [pa.decimal128(38, 18)]
    else:
        kinds = [pa.float64()]
    return next((numbers for kind in kinds if (numbers := _cast(texts, kind)) is not None), texts)


def sheet_columns(table: Table, dropped: np.ndarray, suffix: str) -> Iterator[pa.Array]:
    """Yield the columns of a table in a workbook, for a copy in the format of `suffix`."""
    from python_calamine import CalamineWorkbook

    from truelabel.data.read.workbook import data_lines

    with CalamineWorkbook.from_path(table.path) as book:
        found = book.get_sheet_by_name(table.layout[0], load_merged_cells=table.path.suffix.lower() != ".ods")
        rows, (top, left), merged = found.to_python(), found.start or (0, 0), found.merged_cell_ranges
    lines = data_lines(table)
    gone, kept = lines[dropped] - 1, lines[~dropped] - 1
    for (first, column), (last, _) in (
        merged or ()
    ):  # the value of merged cells stays while any of their rows does
        heir = kept[np.searchsorted(kept, first) :][:1]
        if first in gone and len(heir) and heir[0] <= last and 0 <= column - left < len(rows[0]):
            rows[heir[0] - top][column - left] = rows[first - top][column - left]
    for values in zip(*(rows[line - 1 - top] for line in lines.tolist()), strict=True):
        yield _cells([None if value == "" else value for value in values], suffix)


def _cells(values: list[Any], suffix: str) -> pa.Array:
    """Give cells the type that they share. Where they share none, only JSON can keep the type of each."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {date, datetime}:
        return pa.array([datetime.combine(v, time()) if type(v) is date else v for v in values])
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
