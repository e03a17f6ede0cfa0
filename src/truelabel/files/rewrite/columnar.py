"""Parquet copies, and copies in another format than their source's."""

import csv
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from truelabel.files.rewrite.edit import Edit
from truelabel.files.table import Table


def rewrite_parquet(table: Table, edit: Edit, out: Path) -> None:
    """Write the edited copy of a Parquet file, with its own column names, types and metadata."""
    schema = pq.read_schema(table.path)
    cells = table.cells.rename_columns(schema.names).replace_schema_metadata(schema.metadata)
    pq.write_table(edit.applied(cells), out)


def convert(cells: pa.Table, suffix: str, out: Path) -> None:
    """Write cells in the format that `suffix` names. What was read as text is written as text."""
    if suffix == ".parquet":
        pq.write_table(cells, out)
        return
    table = Table(out, cells)
    if suffix != ".jsonl":
        cells = pa.table([table.strings(name) for name in table.names], table.names)
    with out.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",")
        if suffix != ".jsonl":
            writer.writerow(table.names)
        for batch in cells.to_batches(10_000):
            for record in batch.to_pylist():
                if suffix == ".jsonl":
                    file.write(json.dumps(record, ensure_ascii=False, default=str) + "\n")
                else:
                    writer.writerow(record.values())
