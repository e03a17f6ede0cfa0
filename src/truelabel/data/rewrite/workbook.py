"""Copies of Excel workbooks, with their other sheets and their formatting."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
from openpyxl.worksheet.cell_range import CellRange

from truelabel.data.read.table import Table
from truelabel.data.rewrite.edit import Edit


def rewrite_workbook(table: Table, edit: Edit, out: Path) -> list[str]:
    """Write the edited copy of an .xlsx file, and return a notice if it had more than values and formatting."""
    # A formula cannot be carried over together with its value, and it is the values that must stay.
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(table.path, data_only=True)
    name, header, first_column = table.layout
    sheet, label, last = book[name], first_column + edit.column, first_column + len(table.names)
    lines = (header + 1 + np.flatnonzero(np.asarray(table.filled))).tolist()

    def put(line: int, column: int, value: Any, kind: str = "s", number_format: str | None = None) -> None:
        cell = sheet.cell(line, column)
        cell.value = value
        cell.data_type = kind  # or text that starts with = would become a formula
        cell.number_format = number_format or cell.number_format

    old = [(cell.value, cell.data_type, cell.number_format) for cell in (sheet.cell(i, label) for i in lines)]
    examples = edit.examples(table)
    put(header, last, edit.old_name)
    for line, cell in zip(lines, old, strict=True):
        put(line, last, *cell)
    for row, text in edit.changes():
        put(lines[row], label, *(old[examples[text]] if text in examples else (text, "s", None)))
    _remove_lines(sheet, np.array(lines)[edit.dropped].tolist())
    book.save(out)
    with zipfile.ZipFile(table.path) as parts:
        sheets = (parts.read(part) for part in parts.namelist() if part.startswith("xl/worksheets/"))
        more = any(mark in text for text in sheets for mark in (b"<f>", b"<f ", b"<drawing "))
    return ["In the copy, each formula has become its value, and charts or pictures may be missing."] * more


def _remove_lines(sheet: Any, lines: list[int]) -> None:
    """Move each block of cells up once. Deleting line by line would move the whole rest each time."""
    bottom, width = sheet.max_row, sheet.max_column
    for gone, (line, following) in enumerate(zip(lines, [*lines[1:], bottom + 1], strict=False), start=1):
        if following > line + 1:
            sheet.move_range(CellRange(None, 1, line + 1, width, following - 1), rows=-gone)
    if lines:
        sheet.delete_rows(bottom - len(lines) + 1, len(lines))
