"""Copy a table file with some labels changed, and every other value as it was."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import pyarrow as pa

from truelabel.data.read.members import DELIMITED, PARQUET, files_in
from truelabel.data.read.pieces import TableFiles
from truelabel.data.read.reading import RECORDS, WORKBOOKS
from truelabel.data.read.table import Table
from truelabel.data.rewrite import text, typed
from truelabel.data.rewrite.edit import Edit, Reader, from_memory
from truelabel.data.write.writing import WRITABLE, replacing, write_parts

__all__ = ["Edit", "check_format", "rewrite", "write_manifest"]

EDITABLE_WORKBOOKS = (".xlsx", ".xlsm")


def check_format(source: Path, out: Path) -> None:
    """Refuse a kind of file that a copy of `source` cannot be."""
    suffix = source.suffix.lower()
    own = [suffix] if source.is_file() and (suffix in EDITABLE_WORKBOOKS or suffix not in WORKBOOKS) else []
    if out.suffix.lower() not in (allowed := list(dict.fromkeys([*own, *WRITABLE]))):
        raise ValueError(f"--out must end in one of {', '.join(allowed)}, and {out.name} does not.")


def rewrite(
    table: Table | TableFiles,
    edit: Edit,
    out: Path,
    *,
    decimal_point: bool,
    watch: Callable[[int, int], None],
) -> list[str]:
    """Write the edited copy, and return what the user should know about it.

    In the table's own format, all that is not edited is carried over from the file itself. No value is made safe
    for a spreadsheet, since that would change it. `decimal_point` says that 1.234 in a CSV file is not 1234, and
    `watch` is told how many rows of a large table are done.
    """
    path, suffix, notices = table.path, _format(out), []
    own, read = _format(files_in(path)[0] if path.is_dir() else path), _reader(table)
    with replacing(out) as draft:
        if own == ".parquet":
            from truelabel.data.rewrite.parquet import rewrite_parquet

            rewrite_parquet(table, edit, suffix, draft, watch)
        elif own != suffix or path.is_dir():
            _write(_typed_reader(table, edit, own, suffix, decimal_point), table.names, edit, suffix, draft)
            notices = typed.sheet_notices(path) if own in WORKBOOKS else []
        elif own in DELIMITED:
            file = table if isinstance(table, Table) else table.members[0].file
            text.rewrite_delimited(path, file.layout, edit, edit.examples(read), draft)
        elif own == ".jsonl":
            text.rewrite_records(path, cast(Table, table).layout, edit, edit.examples(read), draft)
        else:
            from truelabel.data.rewrite.workbook import rewrite_workbook

            notices = rewrite_workbook(cast(Table, table), edit, edit.examples(read), draft)
    return notices


def write_manifest(cells: pa.Table, edit: Edit, out: Path) -> None:
    """Write the edited copy of a table that no file holds."""
    with replacing(out) as draft:
        _write(from_memory(cells), cells.column_names, edit, _format(out), draft)


def _write(read: Reader, names: list[str], edit: Edit, suffix: str, out: Path) -> None:
    write_parts(edit.applied(read(names), edit.examples(read)), suffix, out)


def _format(path: Path) -> str:
    suffix = path.suffix.lower()
    return ".parquet" if suffix in PARQUET else ".jsonl" if suffix in RECORDS else suffix


def _reader(table: Table | TableFiles) -> Reader:
    if isinstance(table, Table):
        return from_memory(table.cells)
    return lambda names: (load().cells for _, load in table.only(names).parts(1))


def _typed_reader(table: Any, edit: Edit, own: str, suffix: str, decimal_point: bool) -> Reader:
    """Return a reader of what was read as text, with the types that the format of `suffix` can hold."""
    if own == ".jsonl":
        return from_memory(pa.table(list(typed.record_columns(table, suffix)), table.names))
    if own in WORKBOOKS:
        return from_memory(pa.table(list(typed.sheet_columns(table, edit.dropped, suffix)), table.names))
    read = _reader(table)
    if suffix in DELIMITED:
        return read
    kinds = typed.text_types(read(table.names), decimal_point=decimal_point)
    # The label column takes a type only if that keeps the classes apart, as it would not 1 and 1.0.
    kind = kinds.get(edit.name)
    kinds[edit.name] = kind if kind and typed.stay_apart(edit.classes, kind) else pa.string()
    return typed.with_types(read, kinds)
