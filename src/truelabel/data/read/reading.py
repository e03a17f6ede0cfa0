"""Open a table of any supported format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from truelabel.data.limits import check_cell_lengths
from truelabel.data.read.members import DELIMITED, PARQUET, files_in
from truelabel.data.read.pieces import TableFiles
from truelabel.data.read.table import Table, counted, damage_explained

RECORDS = (".jsonl", ".ndjson")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_table(path: str | Path, wanted: Sequence[str] = (), *, sheet: str | None = None) -> Table:
    """Read a CSV, TSV, Parquet, JSON Lines or Excel file, with every value as it stands there.

    Parameters
    ----------
    path : str or Path
        The file, whose extension gives the format, or a folder of CSV or Parquet files with the same columns.
    wanted : sequence of str
        Names of columns that the caller will look for. They single out the header below a title, and the
        sheet of a workbook.
    sheet : str, optional
        The sheet to read, if the file is a workbook.
    """
    found = open_table(path, wanted, sheet=sheet)
    return found if isinstance(found, Table) else read_whole(found)


def open_table(
    path: str | Path, wanted: Sequence[str] = (), *, sheet: str | None = None
) -> Table | TableFiles:
    """Do as `read_table`, but of a large table in CSV or Parquet read only the header."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.is_dir() and not files_in(path):
        raise IsADirectoryError(f"{path} is a folder with no CSV or Parquet file in it. Name a table file.")
    if path.is_file() and path.stat().st_size == 0:
        raise ValueError(f"{path.name} is empty.")
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in DELIMITED + PARQUET:
        files = TableFiles.open(path, wanted)
        return files if files.is_large else read_whole(files)
    if suffix not in WORKBOOKS + RECORDS:
        raise ValueError(
            f"The format of {path.name} is not known from its name. truelabel reads .csv, .tsv, .parquet, .jsonl "
            "and .xlsx files."
        )
    with damage_explained(path):
        if suffix in WORKBOOKS:
            from truelabel.data.read.workbook import read_workbook

            table = read_workbook(path, wanted, sheet).without_blank_rows()
        else:
            from truelabel.data.read.records import read_records

            table = read_records(path)
    check_cell_lengths(table.cells, path)
    return _checked(table)


def read_whole(files: TableFiles) -> Table:
    """Read all rows of a table that has been opened."""
    return _checked(files.read())


def _checked(table: Table) -> Table:
    if len(table) == 0:
        raise ValueError(f"{table.path.name} has no rows of data.")
    if table.filled is not None and (inside := int(np.flatnonzero(table.filled)[-1]) + 1 - len(table)):
        table.notices.append(
            f"Row numbers do not count the {counted(inside, 'empty row')} in {table.path.name}."
        )
    return table
