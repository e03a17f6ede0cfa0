"""Copy a table file with some labels changed, and every other value as it was."""

from pathlib import Path

from truelabel.files import reading
from truelabel.files.rewrite.edit import Edit
from truelabel.files.table import Table
from truelabel.files.writing import WRITABLE, replacing

__all__ = ["Edit", "check_format", "rewrite"]


def check_format(source: Path, out: Path) -> None:
    """Refuse a kind of file that a copy of `source` cannot be."""
    suffix = source.suffix.lower()
    own = [suffix] if source.is_file() and (suffix == ".xlsx" or suffix not in reading.WORKBOOKS) else []
    if out.suffix.lower() not in (allowed := list(dict.fromkeys([*own, *WRITABLE]))):
        raise ValueError(f"--out must end in one of {', '.join(allowed)}, and {out.name} does not.")


def rewrite(table: Table, edit: Edit, out: Path) -> list[str]:
    """Write the edited copy, and return what the user should know about it.

    In the table's own format, all that is not edited is carried over from the file itself. No value is made safe
    for a spreadsheet, since that would change it.
    """
    from truelabel.files.rewrite import columnar, text

    suffix, notices = out.suffix.lower(), []
    with replacing(out) as draft:
        if suffix != table.path.suffix.lower() or not table.path.is_file():
            columnar.convert(edit.applied(table.cells), suffix, draft)
        elif suffix in reading.DELIMITED:
            text.rewrite_delimited(table, edit, draft)
        elif suffix in reading.RECORDS:
            text.rewrite_records(table, edit, draft)
        elif suffix in reading.PARQUET:
            columnar.rewrite_parquet(table, edit, draft)
        else:
            from truelabel.files.rewrite.workbook import rewrite_workbook

            notices = rewrite_workbook(table, edit, draft)
    return notices
