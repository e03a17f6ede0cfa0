"""What the writer of a Parquet file says of its columns and rows, made true of a copy."""

import json
from ast import literal_eval
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

SPARK = b"org.apache.spark.sql.parquet.row.metadata"
# Further lists of the columns. Where one is absent, its readers go by Parquet's own.
SCHEMAS = (
    b"ARROW:schema",
    b"parquet.avro.schema",
    b"avro.schema",
    b"iceberg.schema",
    b"parquet.proto.",
    b"thrift.",
)
UNREADABLE = (ValueError, SyntaxError, LookupError, TypeError, AttributeError)


def range_index(footer: pq.FileMetaData) -> tuple[Any, range | None]:
    """Return the name and the values of an index that pandas has kept in the metadata alone."""
    with suppress(*UNREADABLE):
        (index,) = json.loads(footer.metadata[b"pandas"])["index_columns"]
        if len(values := range(index["start"], index["stop"], index["step"])) == footer.num_rows:
            return index["name"], values
    return None, None


def updated(
    footer: pq.FileMetaData, source: pa.Schema, copy: pa.Schema, label: str, index: str | None, n_rows: int
) -> dict[bytes, bytes]:
    """Return the metadata of a copy, whose last column holds the old values of `label`.

    Any `index` is the column that takes the place of the `range_index`. What cannot be made true is left out.
    """
    metadata = {key: value for key, value in (footer.metadata or {}).items() if not key.startswith(SCHEMAS)}
    added, kinds = copy.names[-1], dict(zip(copy.names, copy.types, strict=True))
    alike = {field.name for field in source if kinds.get(field.name) == field.type}
    for key in {b"pandas", SPARK, b"huggingface"} & metadata.keys():
        with suppress(*UNREADABLE):
            facts = json.loads(metadata.pop(key))
            if key == b"pandas":
                facts["columns"] = [column for column in facts["columns"] if column["field_name"] in alike]
                _update_index(facts, copy.names, index, n_rows, footer.num_rows)
                _add_to_pandas(facts, label, added)
            elif set(copy.names) - alike - {added}:  # the files of a folder differ
                continue
            elif key == SPARK:
                facts["fields"].append(
                    {field["name"]: field for field in facts["fields"]}[label] | {"name": added}
                )
            else:
                facts["info"]["features"][added] = facts["info"]["features"][label]
                facts.pop("fingerprint", None)  # by which Hugging Face would take its cache of the old rows
            metadata[key] = json.dumps(facts).encode()
    return metadata


def _update_index(
    facts: dict[str, Any], names: list[str], index: str | None, n_rows: int, before: int
) -> None:
    levels = facts["index_columns"]
    if index is not None:
        facts["columns"].append(_column(levels[0]["name"], index, "int64", "int64"))
        levels[:] = [index]
    elif levels and isinstance(levels[0], dict):
        if n_rows != before:
            levels[0] |= {"name": None, "start": 0, "stop": n_rows, "step": 1}
    else:
        described = {column["field_name"] for column in facts["columns"]}
        levels[:] = [name for name in levels if name in names]
        for name in set(levels) - described:
            facts["columns"].append(
                _column(None if name.startswith("__") else name, name, "object", "object")
            )


def _add_to_pandas(facts: dict[str, Any], label: str, added: str) -> None:
    """Describe the added column, and let its name stand among names that are numbers, dates or tuples."""
    levels, name = facts.get("column_indexes") or [], added
    position = next((i for i, level in enumerate(levels) if level["pandas_type"] == "unicode"), 0)
    if len(levels) > 1:
        parts = list(literal_eval(label))
        parts[position] = f"{parts[position]}{added.removeprefix(label)}"
        name = str(tuple(parts))
    elif levels and (number := {"int": int, "uin": int, "flo": float}.get(levels[0]["numpy_type"][:3])):
        for column in facts["columns"]:
            if column["field_name"] not in facts["index_columns"]:
                column["name"] = number(column["name"])
    if levels and levels[position]["pandas_type"] != "unicode":
        levels[position] |= {"pandas_type": "mixed", "numpy_type": "object", "metadata": None}
    old = {column["field_name"]: column for column in facts["columns"]}.get(label)
    facts["columns"].append(
        (old or _column(name, added, "object", "object")) | {"name": name, "field_name": added}
    )


def _column(name: Any, field: str, pandas_type: str, numpy_type: str) -> dict[str, Any]:
    return {
        "name": name,
        "field_name": field,
        "pandas_type": pandas_type,
        "numpy_type": numpy_type,
        "metadata": None,
    }
