"""Arrow values of any type as text and as JSON, with every digit."""

from base64 import b64encode
from collections.abc import Callable
from decimal import Decimal
from itertools import chain
from json.encoder import encode_basestring
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

TEXT = pa.large_string()
SECONDS = {"s": "1", "ms": "1e-3", "us": "1e-6", "ns": "1e-9"}


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Spell each value: durations in seconds, bytes in Base64, and lists and records as JSON.

    Dates have the year first, and NaN is missing.

    >>> as_text(pa.array([{"at": [1, 2]}, None])).to_pylist()
    ['{"at":[1,2]}', None]
    """
    column = _decoded(column)
    kind = column.type
    if types.is_floating(kind):
        unknown = np.isnan(column.to_numpy(zero_copy_only=False))
        return (pc.if_else(unknown, None, column) if unknown.sum() > column.null_count else column).cast(TEXT)
    if isinstance(kind, pa.UuidType):
        return _each(str, column)
    if getattr(kind, "extension_name", None) == "pandas.period":
        return pc.if_else(column.is_valid(), pa.array(column.to_pandas().map(str), TEXT), None)
    if isinstance(kind, pa.BaseExtensionType):
        return as_text(column.storage)
    if types.is_nested(kind):
        return as_json(column)
    if "binary" in str(kind):
        return _each(lambda value: b64encode(value).decode(), column)
    if types.is_duration(kind):
        unit = Decimal(SECONDS[kind.unit])
        return _each(lambda count: f"{(count * unit).normalize():f}", column.cast(pa.int64()))
    if types.is_timestamp(kind) and kind.tz:  # an offset would lose its seconds, which old ones have
        column = column.cast(pa.timestamp(kind.unit, "UTC"))
    return column.cast(TEXT)


def as_json(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Spell each value as JSON, and leave missing ones missing. What JSON has no type for is its `as_text`."""
    column = _decoded(column)
    kind = column.type
    if isinstance(kind, pa.JsonType):  # a line break in JSON is never inside a string
        return pc.replace_substring_regex(column.storage.cast(TEXT), r"[\r\n]", " ")
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name not in ("arrow.uuid", "pandas.period"):
        return as_json(column.storage)
    if types.is_struct(kind):
        return pc.if_else(column.is_valid(), as_objects(kind.names, column.flatten()), None)
    if types.is_map(kind):
        pairs = column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        keys, values = pairs.flatten().flatten()
        entries = joined(_each(encode_basestring, as_text(keys)), ":", as_json(values), gap="null")
        return joined("{", _by_row(entries, pairs), "}")
    if types.is_nested(kind):
        return joined("[", _by_row(as_json(column.flatten()).fill_null("null"), column), "]")
    texts = as_text(column)
    if types.is_floating(kind):
        return _as_floats(column, texts)
    if any(test(kind) for test in (types.is_integer, types.is_decimal, types.is_boolean, types.is_duration)):
        return texts
    distinct = texts.dictionary_encode()
    return _each(encode_basestring, distinct.dictionary).take(distinct.indices)


def as_objects(names: list[str], columns: list[Any]) -> pa.Array:
    """Spell each row of some columns as a JSON object."""
    keys = pa.array([f"{',' if i else '{'}{encode_basestring(name)}:" for i, name in enumerate(names)], TEXT)
    return joined(*chain.from_iterable(zip(keys, map(as_json, columns), strict=True)), "}", gap="null")


def joined(*pieces: Any, between: str = "", gap: str | None = None) -> pa.Array:
    """Put columns of text and fixed texts end to end. Without a text for a `gap`, its row is missing."""
    texts = (pa.scalar(piece, TEXT) if isinstance(piece, str) else piece for piece in (*pieces, between))
    options = None if gap is None else pc.JoinOptions("replace", gap)
    return pc.binary_join_element_wise(*texts, options=options)


def _as_floats(numbers: pa.Array, texts: pa.Array) -> pa.Array:
    """Spell 1 as 1.0, so that it stays a float, and infinity as the readers of JSON take it."""
    values = numbers.to_numpy(zero_copy_only=False)
    if not (values == np.rint(values)).any():
        return texts
    is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
    return pc.replace_substring(pc.if_else(is_whole, joined(texts, ".0"), texts), "inf", "Infinity")


def _by_row(items: pa.Array, lists: pa.Array) -> pa.Array:
    """Join the texts of the flattened `lists` with commas, into one for each list."""
    ends = np.append(0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy()))
    return pc.binary_join(
        pa.LargeListArray.from_arrays(ends, items, mask=lists.is_null()), pa.scalar(",", TEXT)
    )


def _decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if types.is_string(column.type):  # whose chunks may not fit in one array
        column = column.cast(TEXT)
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def _each(spell: Callable[[Any], str], column: pa.Array) -> pa.Array:
    return pa.array([None if value is None else spell(value) for value in column.to_pylist()], TEXT)
