"""Parquet copies, and copies in another format than their source's."""

import csv
import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from truelabel.data.read.table import Table


def as_stored(parts: Iterator[pa.Table], source: Path, added: str) -> Iterator[pa.Table]:
    """Give the edited parts of a Parquet file that file's own column names and metadata."""
    schema = pq.read_schema(source)
    for cells in parts:
        yield cells.rename_columns([*schema.names, added]).replace_schema_metadata(schema.metadata)


def write_parts(parts: Iterator[pa.Table], suffix: str, out: Path) -> None:
    """Write cells in the format that `suffix` names. What was read as text is written as text."""
    first = next(parts)
    parts = chain([first], parts)
    if suffix == ".parquet":
        repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
        with pq.ParquetWriter(out, first.schema, use_dictionary=repeating) as parquet:
            for cells in parts:
                parquet.write_table(cells)
        return
    with out.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",")
        if suffix != ".jsonl":
            writer.writerow(first.column_names)
        for batch in (batch for cells in parts for batch in cells.to_batches(10_000)):
            if suffix == ".jsonl":
                file.writelines(
                    json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in batch.to_pylist()
                )
            else:
                table = Table(out, pa.table(batch))
                writer.writerows(zip(*(table.strings(name).to_pylist() for name in table.names), strict=True))
