"""Copy a table file with some labels changed, and every other value as it was."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from truelabel.data.read.members import DELIMITED, PARQUET
from truelabel.data.read.pieces import TableFiles
from truelabel.data.read.reading import RECORDS, WORKBOOKS
from truelabel.data.read.table import Table, join_tables
from truelabel.data.rewrite.edit import Edit
from truelabel.data.write.writing import WRITABLE, replacing

__all__ = ["Edit", "check_format", "rewrite"]


def check_format(source: Path, out: Path) -> None:
    """Refuse a kind of file that a copy of `source` cannot be."""
    suffix = source.suffix.lower()
    own = [suffix] if source.is_file() and (suffix == ".xlsx" or suffix not in WORKBOOKS) else []
    if out.suffix.lower() not in (allowed := list(dict.fromkeys([*own, *WRITABLE]))):
        raise ValueError(f"--out must end in one of {', '.join(allowed)}, and {out.name} does not.")


def rewrite(table: Table | TableFiles, edit: Edit, out: Path) -> list[str]:
    """Write the edited copy, and return what the user should know about it.

    In the table's own format, all that is not edited is carried over from the file itself. No value is made safe
    for a spreadsheet, since that would change it.
    """
    from truelabel.data.rewrite import columnar, text

    suffix, notices = out.suffix.lower(), []
    with replacing(out) as draft:
        if suffix != table.path.suffix.lower() or not table.path.is_file():
            columnar.write_parts(_edited_parts(table, edit), suffix, draft)
        elif suffix in PARQUET:
            parts = columnar.as_stored(_edited_parts(table, edit), table.path, edit.old_name)
            columnar.write_parts(parts, ".parquet", draft)
        elif suffix in DELIMITED or isinstance(table, TableFiles):
            file = table if isinstance(table, Table) else table.members[0].file
            text.rewrite_delimited(table.path, file.layout, edit, draft)
        elif suffix in RECORDS:
            text.rewrite_records(table, edit, draft)
        else:
            from truelabel.data.rewrite.workbook import rewrite_workbook

            notices = rewrite_workbook(table, edit, draft)
    return notices


def _edited_parts(table: Table | TableFiles, edit: Edit) -> Iterator[pa.Table]:
    if isinstance(table, Table):
        yield edit.applied(table.cells)
        return
    # The files of a folder may store a column as different types, and the copy needs one for it.
    empty = [_no_rows(load()) for _, load in table.parts(1)] if table.path.is_dir() else []
    types = [join_tables(empty, table.path)] if empty else []
    for rows, load in table.parts(1):
        yield edit.part(rows).applied(join_tables([*types, load()], table.path).cells)


def _no_rows(part: Table) -> Table:
    return Table(part.path, part.cells.schema.empty_table())
