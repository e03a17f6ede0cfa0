"""The cells of a sheet, each kept as the very XML that it is. A parser's objects would take ten times as long."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from html import unescape
from xml.sax.saxutils import escape

from openpyxl.formula.translate import Translator
from openpyxl.utils.cell import column_index_from_string, get_column_letter

from truelabel.data.rewrite.workbook.references import Area, Shift, is_broken

_PLACE = r"""(?:([^>]*?)\sr=["']([A-Z]*)(\d+)["'])?"""
_DATA = re.compile(r"<(\w+:|)sheetData\b[^>]*?(/?)>")
_ROW = re.compile(rf"<(?:\w+:)?row\b{_PLACE}([^>]*?)(/?)>")
_CELL = re.compile(rf"<(?:\w+:)?c\b{_PLACE}([^>]*?)(?:/>|>(.*?)</(?:\w+:)?c>)", re.DOTALL)
FORMULA = re.compile(r"<((?:\w+:)?f)\b([^>]*?)(?:/>|>(.*?)</\1>)", re.DOTALL)
_VALUE = re.compile(r"<(\w+:)?(v(\s[^>]*)?(?<!/)>[^<]|is\b)")


def attribute(attributes: str, name: str) -> str:
    """Return the value of one of an element's attributes, or an empty text."""
    found = re.search(rf"""\s{name}=["']([^"']*)""", attributes)
    return found[1] if found else ""


def with_attributes(attributes: str, **values: str) -> str:
    """Set attributes, and remove those whose value is empty."""
    rest = re.sub(rf"""\s({"|".join(values)})=["'][^"']*["']""", "", attributes)
    return rest + "".join(f' {name}="{value}"' for name, value in values.items() if value)


def escaped(text: str) -> str:
    """Spell what XML cannot hold as Excel does."""
    return re.sub(
        r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)", lambda found: f"_x{ord(found[0]):04X}_", text
    )


@dataclass(slots=True)
class Cell:
    """A cell's attributes, without its place, and the XML in it."""

    attributes: str = ""
    content: str = ""

    @property
    def style(self) -> str:
        """The number of its format."""
        return attribute(self.attributes, "s")

    @property
    def has_value(self) -> bool:
        """Whether it holds a value. A formula has none until a spreadsheet has worked it out."""
        return bool(_VALUE.search(self.content)) or (
            attribute(self.attributes, "t") == "str" and "v" in FORMULA.sub("", self.content)
        )

    def value(self, style: str | None = None) -> "Cell":
        """Return a cell of the same value and no formula, in its own style or another."""
        attributes = with_attributes(self.attributes, cm="", s=self.style if style is None else style)
        return Cell(attributes, FORMULA.sub("", self.content))


class Sheet:
    """The XML of a sheet.

    Attributes
    ----------
    rows : dict
        For each line, its cells by column. Both count from 1.
    frame : str
        All that is not cells.
    """

    def __init__(self, name: str, text: str) -> None:
        self.name, self.frame, self._prefix, data = name, text, "", ""
        if start := _DATA.search(text):
            self._prefix, closing = start[1], f"</{start[1]}sheetData>"
            data, _, end = (
                ("", "", text[start.end() :]) if start[2] else text[start.end() :].rpartition(closing)
            )
            self.frame = f"{text[: start.start()]}<{start[1]}sheetData/>{end}"
        self.rows: dict[int, dict[int, Cell]] = {}
        self._attributes: dict[int, str] = {}
        line, fields = 0, iter(_ROW.split(data)[1:])
        for before, _, number, after, _, cells in zip(*[fields] * 6, strict=True):
            line, column = int(number) if number else line + 1, 0  # a place that is left out is the next one
            self._attributes[line] = with_attributes((before or "") + after, spans="")
            row = self.rows.setdefault(line, {})
            for first, letters, _, rest, content in _CELL.findall(cells):
                column = column_index_from_string(letters) if letters else column + 1
                row[column] = Cell(first + rest, content)

    def text(self, frame: str, shift: Shift | None = None) -> str:
        """Return the XML, with the cells in a new `frame` and the lines shifted."""
        prefix, pieces = self._prefix, []
        for line, row in sorted(self.rows.items()):
            for new in shift.lines(line, line) if shift else [line]:
                pieces.append(f'<{prefix}row r="{new}"{self._attributes.get(line, "")}>')
                pieces += (
                    f'<{prefix}c r="{get_column_letter(column)}{new}"{cell.attributes}'
                    + (f">{cell.content}</{prefix}c>" if cell.content else "/>")
                    for column, cell in sorted(row.items())
                )
                pieces.append(f"</{prefix}row>")
        before, _, after = frame.partition(f"<{prefix}sheetData/>")
        return "".join([before, f"<{prefix}sheetData>", *pieces, f"</{prefix}sheetData>", after])

    def text_cell(self, text: str, style: str) -> Cell:
        """Return a cell of text, which is no formula whatever it starts with."""
        prefix = self._prefix
        content = (
            f'<{prefix}is><{prefix}t xml:space="preserve">{escape(escaped(text))}</{prefix}t></{prefix}is>'
        )
        return Cell(with_attributes("", s=style, t="inlineStr"), content)

    def formulas(self) -> Iterator[tuple[Area, Cell, re.Match]]:
        """Yield the place of each cell with a formula, the cell, and its `FORMULA`."""
        mark = f"<{self._prefix}f"
        for line, row in self.rows.items():
            for column, cell in row.items():
                if mark in cell.content and (found := FORMULA.search(cell.content)):
                    yield Area(column, line, column, line), cell, found

    def unshare(self, is_wanted: Callable[[str], bool]) -> None:
        """Give each cell its own formula, where Excel has written one for a whole block."""
        blocks: dict[str, Translator] = {}
        for place, cell, found in self.formulas():
            if attribute(found[2], "t") == "shared":
                block = attribute(found[2], "si")
                if found[3] and is_wanted(text := unescape(found[3])):
                    blocks[block] = Translator("=" + text, str(place))
                if block in blocks:
                    text = blocks[block].translate_formula(str(place))[1:]
                    _put(cell, found, with_attributes(found[2], t="", si="", ref=""), text)

    def follow(self, shift: Shift) -> None:
        """Let the formulas follow the cells that they refer to. One that cannot becomes its value."""
        at_home = self.name == shift.name
        self.unshare(lambda text: at_home or ":" in text or shift.is_named_in(text))
        for place, cell, found in self.formulas():
            old, attributes, block = unescape(found[3] or ""), found[2], attribute(found[2], "ref")
            is_whole = True
            if at_home and block:  # an array formula or a data table
                area = Area.of(block)
                is_whole = len(shift.lines(area.top, area.bottom)) in (0, area.bottom - area.top + 1)
                moved = {key: shift.area(attribute(attributes, key)) for key in ("ref", "r1", "r2")}
                is_whole &= moved["ref"] is None or None not in moved.values()
                attributes = with_attributes(attributes, **{key: new or "" for key, new in moved.items()})
            if at_home and is_whole and not shift.lines(place.top, place.top):
                continue
            new = shift.formula(old, at_home=at_home)
            if not is_whole or is_broken(old, new):
                self.freeze(place, shift)
            elif (new, attributes) != (old, found[2]):
                _put(cell, found, attributes, new)

    def freeze(self, place: Area, shift: Shift) -> None:
        """Put its value in the place of a formula."""
        cell = self.rows[place.top][place.left]
        if not cell.has_value:
            raise ValueError(
                f"The formula in cell {place} of sheet {self.name!r} cannot outlast these changes, and the file holds "
                "no value for it. Open the workbook in a spreadsheet and save it, or write a .csv file."
            )
        value = cell.value()
        cell.attributes, cell.content = value.attributes, value.content
        shift.frozen.append(f"{self.name}!{place}")


def _put(cell: Cell, found: re.Match, attributes: str, formula: str) -> None:
    element = f"<{found[1]}{attributes}>{escape(formula)}</{found[1]}>"
    cell.content = cell.content[: found.start()] + element + cell.content[found.end() :]
