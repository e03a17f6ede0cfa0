"""All that names cells and is no cell: rules, links, comments, tables, names, pictures and charts."""

import re
from collections import Counter
from typing import Any

from truelabel.data.rewrite.workbook.package import Package, elements, remove, text_of
from truelabel.data.rewrite.workbook.references import Area, Shift, is_broken

_FORMULAS = (
    "f",
    "formula",
    "formula1",
    "formula2",
    "definedName",
    "calculatedColumnFormula",
    "totalsRowFormula",
)
_FORMULA_ATTRIBUTES = {"hyperlink": ["location"], "cfvo": ["val"], "formControlPr": ["fmlaLink", "fmlaRange"]}
_PARTS = ("table", "comments", "threadedComment", "pivotTable", "ctrlProp")
_SHAPE = re.compile(r"<(\w+:shape)\b.*?</\1>", re.DOTALL)


def move_parts(package: Package, sheet: str, shift: Shift, *, at_home: bool, columns: range) -> None:
    """Shift what the members that belong to a sheet say of cells. `columns` are those of the table."""
    for name in package.linked(sheet, *_PARTS):
        with package.editing(name) as root:
            move_references(root, shift, at_home=at_home)
    for name in package.linked(sheet, "drawing"):
        if at_home:
            with package.editing(name) as root:
                _drop_pictures(root, shift, columns)
                move_references(root, shift, at_home=True)
        for chart in package.linked(name, "chart", "chartEx"):
            with package.editing(chart) as root:
                move_references(root, shift, at_home=False)
    for name in package.linked(sheet, "vmlDrawing") if at_home else ():  # which need not be proper XML
        package[name] = _SHAPE.sub(lambda shape: _moved_shape(shape[0], shift), package[name])


def move_references(root: Any, shift: Shift, *, at_home: bool) -> None:
    """Shift the formulas in some XML and, if it belongs to the sheet itself, the places. What has none left goes."""
    for element in elements(root, *_FORMULAS):
        if old := text_of(element):
            offset = _offset(element, shift) if at_home else None
            element.firstChild.nodeValue = new = shift.formula(old, at_home=at_home, offset=offset)
            is_kept = not at_home or element.parentNode.localName != "sparkline"
            shift.troubles["broken"] += is_broken(old, new) and is_kept and offset != _GONE
    for element in [root, *elements(root, "*")]:
        for key in filter(element.hasAttribute, _FORMULA_ATTRIBUTES.get(element.localName, ())):
            element.setAttribute(key, shift.formula(element.getAttribute(key), at_home=at_home))
        is_source = element.localName == "worksheetSource" and element.getAttribute("sheet") == shift.name
        if at_home or is_source:
            _move_place(element, shift)


_GONE = 1 << 30


def _move_place(element: Any, shift: Shift) -> None:
    name = element.localName
    if name == "row" and element.parentNode.localName in (
        "from",
        "to",
    ):  # a corner of a drawing, counted from 0
        element.firstChild.nodeValue = str(shift.line(int(text_of(element)) + 1) - 1)
    elif name == "brk" and element.parentNode.localName == "rowBreaks":  # a page ends after this line
        element.setAttribute("id", str(shift.line(int(element.getAttribute("id") or 0) + 1) - 1))
    elif name == "sqref":
        element.firstChild.nodeValue = areas = _areas(text_of(element), shift)
        if not areas:
            remove(element.parentNode)
    elif name != "selection":
        for key in filter(element.hasAttribute, ("ref", "sqref")):
            element.setAttribute(key, areas := _areas(element.getAttribute(key), shift))
            if not areas or (name == "mergeCell" and len(set(areas.split(":"))) == 1):
                remove(element)


def _areas(text: str, shift: Shift) -> str:
    return " ".join(filter(None, map(shift.area, text.split())))


def _offset(formula: Any, shift: Shift) -> int | None:
    """Return how far the first line of a rule moves, if the formula belongs to one that covers several lines.

    Such a formula is written for that line, and stands for each other line with its references moved along.
    """
    owner = formula.parentNode
    while owner.parentNode.nodeType == owner.ELEMENT_NODE:
        if text := owner.getAttribute("sqref") or "".join(
            text_of(c) for c in owner.childNodes if c.localName == "sqref"
        ):
            areas = list(map(Area.of, text.split()))
            kept = [shift.line(area.top) for area in areas if shift.lines(area.top, area.bottom)]
            top = min(area.top for area in areas)
            if not kept:
                return _GONE
            return min(kept) - top if max(area.bottom for area in areas) > top else None
        owner = owner.parentNode
    if formula.localName == "calculatedColumnFormula":
        top = Area.of(owner.getAttribute("ref")).top + 1
        return shift.line(top) - top
    return None


def _drop_pictures(root: Any, shift: Shift, columns: range) -> None:
    """Remove the pictures of dropped rows: those in the table or in a column of pictures. A logo beside it stays."""
    pictures = []
    for anchor in elements(root, "oneCellAnchor", "twoCellAnchor"):
        if elements(anchor, "pic"):
            lines = [int(text_of(row)) + 1 for row in elements(anchor, "row")]
            pictures.append((anchor, int(text_of(elements(anchor, "col")[0])) + 1, lines[0], lines[-1]))
    counts = Counter(column for _, column, _, _ in pictures)
    for anchor, column, top, bottom in pictures:
        is_gone = not shift.lines(top, max(top, bottom - 1)) and (column, top) not in shift.heirs
        if is_gone and (column in columns or counts[column] > 1):
            anchor.parentNode.removeChild(anchor)


def _moved_shape(shape: str, shift: Shift) -> str:
    """Move the box of a comment with its cell, or a button with its corners. Lines and columns count from 0."""
    row, column = (re.search(rf"<\w+:{name}>\s*(\d+)", shape) for name in ("Row", "Column"))

    def moved(line: int) -> int:
        return (
            max(line + shift.line(own + 1) - 1 - own, 0)
            if (own := int(row[1]) if row else line) >= 0
            else line
        )

    def corners(found: re.Match) -> str:
        numbers = list(map(int, found[2].split(",")))
        numbers[2::4] = map(moved, numbers[2::4])
        return found[1] + ", ".join(map(str, numbers))

    if row and column:
        cell = int(column[1]) + 1, int(row[1]) + 1
        if not shift.area(str(Area(*cell, *cell))):
            return ""
        shape = f"{shape[: row.start(1)]}{moved(int(row[1]))}{shape[row.end(1) :]}"
    shape = re.sub(
        r"(<\w+:Fmla\w+>)([^<]+)", lambda found: found[1] + shift.formula(found[2], at_home=True), shape
    )
    return re.sub(r"(<\w+:Anchor>\s*)([-\d,\s]*\d)", corners, shape)
