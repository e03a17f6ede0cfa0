"""Open a table of any supported format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.files.header import column_names
from truelabel.files.table import Table, counted

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
PARQUET = (".parquet", ".pq")
RECORDS = (".jsonl", ".ndjson")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_table(path: str | Path, wanted: Sequence[str] = (), *, sheet: str | None = None) -> Table:
    """Read a CSV, TSV, Parquet, JSON Lines or Excel file, with every value as it stands there.

    Parameters
    ----------
    path : str or Path
        The file. Its extension gives the format.
    wanted : sequence of str
        Names of columns that the caller will look for. They single out the header below a title, and the
        sheet of a workbook.
    sheet : str, optional
        The sheet to read, if the file is a workbook.
    """
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a table file.")
    if path.stat().st_size == 0:
        raise ValueError(f"{path.name} is empty.")
    try:
        table = _read(path, wanted, sheet)
    except UnicodeError:
        raise ValueError(f"{path.name} is not text in a known encoding. Save it as UTF-8.") from None
    except pa.ArrowException as error:
        if isinstance(error, MemoryError):
            raise
        raise ValueError(f"{path.name} is damaged, or is not a {path.suffix} file: {error}") from None
    if len(table) == 0:
        raise ValueError(f"{path.name} has no rows of data.")
    return table


def _read(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    # Each reader is imported when its format turns up, since imports are most of the time of a small run.
    suffix = path.suffix.lower()
    if suffix in DELIMITED:
        from truelabel.files.delimited import read_delimited

        return _without_blank_rows(read_delimited(path, wanted))
    if suffix in WORKBOOKS:
        from truelabel.files.workbook import read_workbook

        return _without_blank_rows(read_workbook(path, wanted, sheet))
    if suffix in RECORDS:
        from truelabel.files.records import read_records

        return read_records(path)
    if suffix in PARQUET:
        from pyarrow.parquet import ParquetFile

        with ParquetFile(path) as file:
            cells = file.read()
        cells = cells.rename_columns(column_names(cells.column_names))
        exact = {c.name for c in cells.schema if pa.types.is_decimal(c.type) or pa.types.is_duration(c.type)}
        return Table(path, cells, stored_fractions=exact)
    raise ValueError(
        f"The format of {path.name} is not known from its name. truelabel reads .csv, .tsv, .parquet, .jsonl "
        "and .xlsx files."
    )


def _without_blank_rows(table: Table) -> Table:
    blank = np.ones(len(table), dtype=bool)
    for column in table.cells.columns:
        if not blank.any():
            break
        blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    table.filled = ~blank
    if not blank.any():
        return table
    table.cells = table.cells.filter(~blank)
    if len(table) and (inside := int(blank[: np.flatnonzero(~blank)[-1]].sum())):
        table.notices.append(
            f"Row numbers do not count the {counted(inside, 'empty row')} in {table.path.name}."
        )
    return table
