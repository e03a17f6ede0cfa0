"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from truelabel.data.limits import ANY_SPREAD_CELLS, MAX_SPREAD, check_unpacked_size
from truelabel.data.read.header import TOP_ROWS, column_names, count_named, header_row, name_key
from truelabel.data.read.table import Table, listed

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,9})(\d{1,12})"[^<>]{0,200}(?<!/)>')
_BARE_FORMULA = re.compile(rb'<c (?![^>]*t="str")[^>]*><f\b[^>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>')
SCANNED_BYTES = 1 << 23


class SheetLayout(NamedTuple):
    """What a copy needs to know: the line and column of the first heading, from 1, and the typed cells below."""

    sheet: str
    header: int
    column: int
    rows: list[list[Any]]


def read_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    """Read every cell of one sheet as text: the sheet named, or the only one with the wanted columns."""
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            opened = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in _sheet_names(book, path, sheet)
            }
            sheets = {name: found.to_python() for name, found in opened.items()}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(
            f"{path.name} cannot be opened as a workbook ({error}). Save it again as .xlsx, with no password."
        ) from None

    headers = {}
    for name, rows in sheets.items():
        if top := [[_text(cell) for cell in row] for row in rows[:TOP_ROWS]]:
            position = header_row(top, wanted)
            headers[name] = position, top[position]
    if not headers:
        raise ValueError(f"{path.name} is empty." if sheet is None else f"Sheet {sheet!r} is empty.")
    named = {name: count_named(header, wanted) for name, (_, header) in headers.items()}
    chosen = [name for name in named if named[name] == max(named.values())]
    if len(chosen) > 1:
        reason = "could hold the table" if named[chosen[0]] else f"have no column {listed(wanted, 1)}"
        raise ValueError(f"The sheets {listed(chosen)} of {path.name} all {reason}. Name one with --sheet.")

    position, header = headers[chosen[0]]
    line, column = opened[chosen[0]].start or (0, 0)
    body = sheets[chosen[0]][position + 1 :]
    columns = {name: [row[i] for row in body] for i, name in enumerate(column_names(header))}
    return Table(
        path,
        pa.table({name: pa.array(map(_text, values), pa.string()) for name, values in columns.items()}),
        stored_fractions={name for name, values in columns.items() if any(map(_is_fraction, values))},
        notices=[f"Of the sheets in {path.name}, {chosen[0]!r} was read."] if len(headers) > 1 else [],
        layout=SheetLayout(chosen[0], line + position + 1, column + 1, body),
    )


def data_lines(table: Table) -> np.ndarray:
    """Return the line of its sheet, counted from 1, on which each row of a table stands."""
    return table.layout.header + 1 + np.flatnonzero(np.asarray(table.filled))


def merged_cells(table: Table) -> list[tuple[int, int, int]]:
    """Return the first column and the first and last line of each range of merged cells, counted from 1."""
    if table.path.suffix.lower() == ".ods":  # of which calamine does not tell
        return []
    with CalamineWorkbook.from_path(table.path) as book:
        ranges = book.get_sheet_by_name(table.layout.sheet, load_merged_cells=True).merged_cell_ranges
    return [(left + 1, top + 1, bottom + 1) for (top, left), (bottom, _) in ranges or ()]


def has_bare_formulas(path: Path) -> bool:
    """Tell whether any sheet has a formula without a value, as scripts write them. Those are read as empty."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
        return any(b"</f>" in text and _BARE_FORMULA.search(text) for text in sheets)


def _check_size(path: Path) -> None:
    """Refuse what would make calamine abort: it sets memory aside for the whole rectangle around a sheet's values."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked_size(archive, path)
        if damaged := archive.testzip():  # calamine would read on past a size that is false
            raise zipfile.BadZipFile(f"{damaged} is damaged")
        for name in [name for name in archive.namelist() if name.startswith("xl/worksheets/")]:
            with archive.open(name) as sheet:
                filled, letters, last_line = _extent(sheet)
            width = sum(
                (ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1])
            )
            if width * last_line > max(ANY_SPREAD_CELLS, MAX_SPREAD * filled):
                raise ValueError(
                    f"A sheet of {path.name} reaches to column {letters} and row {last_line:,}, and is nearly all "
                    "empty. Delete the stray values far from the table, or save the table as CSV."
                )


def _extent(sheet: IO[bytes]) -> tuple[int, str, int]:
    """Return the number of filled cells in a sheet's XML, and the last column and line that have any."""
    filled, letters, last_line, rest = 0, b"", 0, b""
    while block := sheet.read(SCANNED_BYTES):
        text, _, rest = (rest[-300:] + block).rpartition(b"<")
        if cells := _FILLED_CELL.findall(text):
            filled += len(cells)
            letters = max({letters, *(cell[0] for cell in cells)}, key=lambda name: (len(name), name))
            last_line = max(last_line, *map(int, {cell[1] for cell in cells}))
    return filled, letters.decode(), last_line


def _sheet_names(book: CalamineWorkbook, path: Path, sheet: str | None) -> list[str]:
    sheets = [found for found in book.sheets_metadata if found.typ == SheetTypeEnum.WorkSheet]
    if sheet is None:
        return [found.name for found in sheets if found.visible == SheetVisibleEnum.Visible]
    if names := [found.name for found in sheets if name_key(found.name) == name_key(sheet)]:
        return names
    raise ValueError(f"{path.name} has no sheet {sheet!r}. Its sheets are {listed(book.sheet_names)}.")


def _is_fraction(cell: Any) -> bool:
    return isinstance(cell, float) and not cell.is_integer()


def _text(cell: Any) -> str:
    """Spell a cell as a spreadsheet shows it, where every number is a float: 1, not 1.0."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
