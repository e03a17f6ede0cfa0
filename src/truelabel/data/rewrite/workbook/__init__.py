"""Copies of Excel workbooks, made by editing the XML in them. Every member that needs no change keeps its bytes.

openpyxl would write numbers with 16 digits, lose either the formulas or their values, and leave out charts.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError
from zipfile import ZipFile

import numpy as np
from openpyxl.formula.tokenizer import TokenizerError
from openpyxl.formula.translate import TranslatorError
from openpyxl.utils.cell import get_column_letter

from truelabel.data.read.table import Table, counted, listed
from truelabel.data.read.workbook import data_lines
from truelabel.data.rewrite.edit import Edit, UsualCell
from truelabel.data.rewrite.workbook.attached import move_parts, move_references
from truelabel.data.rewrite.workbook.cells import FORMULA, Cell, Sheet, attribute, escaped
from truelabel.data.rewrite.workbook.package import (
    Package,
    elements,
    new_element,
    parse,
    remove,
    text_of,
    unparse,
)
from truelabel.data.rewrite.workbook.references import LAST_COLUMN, Area, Shift

WAY_ON = "Write a .csv or .parquet file instead."
# What follows the settings of calculation in a workbook's XML, whose order is fixed.
AFTER_SETTINGS = ["oleSize", "customWorkbookViews", "pivotCaches", "smartTagPr", "smartTagTypes"]
AFTER_SETTINGS += ["webPublishing", "fileRecoveryPr", "webPublishObjects", "extLst"]


def rewrite_workbook(table: Table, edit: Edit, examples: dict[int, UsualCell], out: Path) -> list[str]:
    """Write the edited copy of an .xlsx or .xlsm file, and return what the user should know about it."""
    with ZipFile(table.path) as archive:
        try:
            book = Workbook(Package(archive), table, edit)
            book.relabel(examples)
            notices = book.finish()
        except (ExpatError, TokenizerError, TranslatorError) as error:
            raise ValueError(
                f"{table.path.name} holds something that cannot be copied ({error}). Save it again in a "
                "spreadsheet, or write a .csv file."
            ) from None
        book.package.save(out)
    return notices


class Workbook:
    """A workbook that is being edited. Until `finish`, every cell has its old place."""

    def __init__(self, package: Package, table: Table, edit: Edit) -> None:
        self.package, self.edit, self.lines = package, edit, data_lines(table)
        name, self.header, first, _ = table.layout
        self.label, self.columns = (
            first + table.names.index(edit.name),
            range(first, first + len(table.names)),
        )
        (self.main,) = package.linked("", "officeDocument")
        links = package.links(self.main)
        self.members = {
            sheet.getAttribute("name"): links[link][1]
            for sheet in elements(parse(package[self.main]), "sheet")
            for (_, key), link in sheet.attributes.itemsNS()
            if key == "id" and link in links
        }
        self.sheet = Sheet(name, package[self.members[name]])
        self.frame = parse(self.sheet.frame)
        self.shift = Shift(self.lines[edit.dropped].tolist(), name, list(self.members))
        self.merged = {
            element: Area.of(element.getAttribute("ref")) for element in elements(self.frame, "mergeCell")
        }
        self.added = self._first_free_column()

    def _first_free_column(self) -> int:
        """Return the column after the table, and after any formulas without a value or merged cells beside it."""
        rows = (row for line, row in self.sheet.rows.items() if self.header <= line <= self.lines[-1])
        used = [
            column
            for row in rows
            for column, cell in row.items()
            if column > self.columns[-1] and cell.content
        ]
        used += (
            area.right
            for area in self.merged.values()
            if area.bottom >= self.header and area.top <= self.lines[-1]
        )
        if (last := max([self.columns[-1], *used])) >= LAST_COLUMN:
            raise ValueError(f"Sheet {self.sheet.name!r} has no free column for the old labels. {WAY_ON}")
        return last + 1

    def relabel(self, examples: dict[int, UsualCell]) -> None:
        """Write the new labels, and the column of the old ones."""
        sheet, rows, label, edit = self.sheet, self.sheet.rows, self.label, self.edit
        changed = dict(
            zip(self.lines[edit.labels >= 0].tolist(), edit.labels[edit.labels >= 0].tolist(), strict=True)
        )
        has_formula = any(FORMULA.search(rows[line].get(label, Cell()).content) for line in changed)
        if has_formula or self.shift.dropped:
            sheet.unshare(lambda _: True)
        self._free_labels(np.array(list(changed)))
        self._hand_on_merged_values()
        new = {number: rows[self.lines[example.row]][label] for number, example in examples.items()}
        formats = self._number_formats()
        rows[self.header][self.added] = sheet.text_cell(
            edit.old_name, rows[self.header].get(label, Cell()).style
        )
        for line in self.lines.tolist():
            old = rows[line].get(label, Cell())
            rows[line][self.added] = old.value()
            if (number := changed.get(line)) in new:  # a cell keeps its look, unless 7 would not show as 007
                is_alike = formats.get(old.style or "0") == formats.get(new[number].style or "0")
                rows[line][label] = new[number].value(old.style if is_alike else None)
            elif number is not None:
                rows[line][label] = sheet.text_cell(edit.classes[number], old.style)

    def _free_labels(self, changed: np.ndarray) -> None:
        """Undo the merging of cells and the array formulas that would hide a new label, or write over it."""

        def holds_one(area: Area, top: int) -> bool:
            first, stop = np.searchsorted(changed, [top, area.bottom + 1])
            return area.left <= self.label <= area.right and first < stop

        for element, area in list(self.merged.items()):
            if holds_one(area, area.top + (area.left == self.label)):
                remove(element)
                self.shift.troubles["unmerged"] += 1
                del self.merged[element]
        for place, _, found in self.sheet.formulas():
            block = attribute(found[2], "ref")
            if ":" in block and attribute(found[2], "t") != "shared" and holds_one(Area.of(block), place.top):
                self.sheet.freeze(place, self.shift)

    def _hand_on_merged_values(self) -> None:
        """Move the value of merged cells from a first line that is dropped to the next that is not."""
        rows = self.sheet.rows
        for area in self.merged.values():
            if area.top < (heir := self.shift.first_kept(area.top)) <= area.bottom:
                self.shift.heirs[area.left, area.top] = heir
                for column in rows[area.top].keys() & range(area.left, area.right + 1):
                    rows.setdefault(heir, {})[column] = rows[area.top][column]

    def _number_formats(self) -> dict[str, str]:
        styles = [parse(self.package[name]) for name in self.package.linked(self.main, "styles")]
        found = (
            style
            for root in styles
            for listing in elements(root, "cellXfs")
            for style in elements(listing, "xf")
        )
        return {str(number): style.getAttribute("numFmtId") for number, style in enumerate(found)}

    def finish(self) -> list[str]:
        """Take the added column into the table, drop the lines, and return notices."""
        package, shift, own = self.package, self.shift, self.members[self.sheet.name]
        has_formulas = any(FORMULA.search(package[member]) for member in self.members.values())
        self._widen_tables(own)
        for name, member in self.members.items() if shift.dropped else ():
            move_parts(package, member, shift, at_home=member == own, columns=self.columns)
            if member == own:
                self.sheet.follow(shift)
                move_references(self.frame, shift, at_home=True)
            elif FORMULA.search(text := package[member]) or "formula" in text or "location=" in text:
                self._follow_from(Sheet(name, text), member)
        package[own] = self.sheet.text(unparse(self.frame), shift)
        for member in (
            [self.main, *package.linked(self.main, "pivotCacheDefinition")] if shift.dropped else ()
        ):
            with package.editing(member) as root:
                move_references(root, shift, at_home=False)
        if has_formulas:
            self._ask_for_calculation()
        return list(self._notices(has_formulas))

    def _follow_from(self, sheet: Sheet, member: str) -> None:
        frame = parse(sheet.frame)
        before = sheet.text(unparse(frame))
        sheet.follow(self.shift)
        move_references(frame, self.shift, at_home=False)
        if (after := sheet.text(unparse(frame))) != before:
            self.package[member] = after

    def _widen_tables(self, member: str) -> None:
        """Let filters and tables cover the old labels, or sorting would part those from their rows."""
        for element in elements(self.frame, "dimension"):
            area = Area.of(element.getAttribute("ref"))
            element.setAttribute("ref", str(area._replace(right=max(area.right, self.added))))
        if any(
            self._widen(element) for element in self.frame.childNodes if element.localName == "autoFilter"
        ):
            with self.package.editing(self.main) as root:
                for name in elements(root, "definedName"):
                    is_own = name.getAttribute("localSheetId") == str(
                        list(self.members).index(self.sheet.name)
                    )
                    if is_own and name.getAttribute("name") == "_xlnm._FilterDatabase":
                        last, added = (f":${get_column_letter(self.added - i)}$" for i in (1, 0))
                        name.firstChild.nodeValue = text_of(name).replace(last, added)
        for name in self.package.linked(member, "table"):
            with self.package.editing(name) as table:
                self._check_table(table)
                if table.getAttribute("tableType") in ("", "worksheet") and self._widen(table):
                    for element in elements(table, "autoFilter"):
                        self._widen(element)
                    (listing,), columns = elements(table, "tableColumns"), elements(table, "tableColumn")
                    number = 1 + max(int(column.getAttribute("id")) for column in columns)
                    heading = escaped(self.edit.old_name).replace("\n", "_x000a_")
                    listing.appendChild(new_element(listing, "tableColumn", id=number, name=heading))
                    listing.setAttribute("count", str(len(columns) + 1))

    def _widen(self, element: Any) -> bool:
        area = Area.of(element.getAttribute("ref") or "A1")
        if is_beside := area.top == self.header and area.right == self.added - 1:
            element.setAttribute("ref", str(area._replace(right=self.added)))
        return is_beside

    def _check_table(self, table: Any) -> None:
        area = Area.of(table.getAttribute("ref"))
        top = area.top + int(table.getAttribute("headerRowCount") or 1)
        bottom = area.bottom - int(table.getAttribute("totalsRowCount") or 0)
        needed = [(area.top, top - 1), (top, bottom), (bottom + 1, area.bottom)]
        if any(first <= last and not self.shift.lines(first, last) for first, last in needed):
            raise ValueError(
                f"The table {table.getAttribute('displayName')!r} in {area} would lose its headings, its totals or "
                f"all its rows. Turn it into a plain range in the spreadsheet, or use --wrong relabel."
            )

    def _ask_for_calculation(self) -> None:
        """Have a spreadsheet work out all formulas when it opens the copy, and find their order anew."""
        for member in self.package.linked(self.main, "calcChain"):
            self.package.remove(member, self.main)
        with self.package.editing(self.main) as root:
            if not elements(root, "calcPr"):
                following = next(
                    (child for child in root.childNodes if child.localName in AFTER_SETTINGS), None
                )
                root.insertBefore(new_element(root, "calcPr"), following)
            elements(root, "calcPr")[0].setAttribute("fullCalcOnLoad", "1")

    def _notices(self, has_formulas: bool) -> Iterator[str]:
        frozen, troubles = self.shift.frozen, self.shift.troubles
        if has_formulas:
            yield (
                "The formulas in the copy hold their old results until they are worked out again. Excel does that "
                "as it opens the file, and LibreOffice on Ctrl+Shift+F9."
            )
        if self.package.linked(self.main, "pivotCacheDefinition"):
            yield "The pivot tables in the copy show the old rows until you refresh them."
        if frozen:
            yield (
                f"Only the value is kept of {counted(len(frozen), 'formula')} that rested on a dropped row or covered "
                f"a new label: in the original, {listed(frozen, 3)}."
            )
        if troubles["broken"]:
            yield f"In names, rules or charts, {counted(troubles['broken'], 'reference')} to dropped rows became #REF!."
        if troubles["computed"]:
            yield "Check the formulas with INDIRECT or OFFSET: the places that they work out do not follow the rows."
        if troubles["unmerged"]:
            yield f"Unmerged {counted(troubles['unmerged'], 'range')} of cells, to give each row its own label."
