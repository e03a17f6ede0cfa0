"""Where the cells of a sheet are once some of its lines are dropped, and formulas that follow them."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from openpyxl.utils.cell import get_column_letter, range_boundaries

LAST_LINE, LAST_COLUMN = 1_048_576, 16_384
BROKEN = "#REF!"

_COLUMN = r"\$?(?i:[A-W]?[A-Z]{1,2}|X[A-E][A-Z]|XF[A-D])"  # up to XFD, past which YTD2020 is a name
_LINE = r"\$?(?:\d{1,6}|10[0-4]\d{4})"
_TOKEN = re.compile(
    rf"""
    "(?:[^"]|"")*+"                                                 # a text
    | (?<![\w.\\$])
      (?P<sheet>'(?:[^']|'')++'! | (?:\[\d+\])?[\w.]++(?::[\w.]++)?! | \#REF!)?
      (?P<area>{_COLUMN}{_LINE}(?::{_COLUMN}{_LINE})? | {_LINE}:{_LINE})
      (?![\w.(\[!])
    | '(?:[^']|'')*+'                                               # a sheet, before a name or whole columns
    | \[(?:'.|[^][']|\[(?:'.|[^]['])*+\])*+\]                       # the columns of a table
    """,
    re.VERBOSE,
)
_CORNER = re.compile(r"(\$?[A-Za-z]+|)(\$?)(\d+)")


class Area(NamedTuple):
    """A rectangle of cells, counted from 1."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, text: str) -> "Area":
        """Read ``A1``, ``$A$1:$B$2``, ``A:B`` or ``1:2``."""
        left, top, right, bottom = range_boundaries(text)
        return cls(left or 1, top or 1, right or LAST_COLUMN, bottom or LAST_LINE)

    def __str__(self) -> str:
        first, last = (
            f"{get_column_letter(self.left)}{self.top}",
            f"{get_column_letter(self.right)}{self.bottom}",
        )
        return first if first == last else f"{first}:{last}"


class Shift:
    """The dropping of lines from the sheet `name`, which is one of `sheets`.

    Attributes
    ----------
    heirs : dict
        For the column and line of a merged cell that is dropped, the line of it that takes over.
    frozen : list of str
        The cells whose formula has become its value.
    troubles : Counter
        How often each other thing was met that cannot follow the rows.
    """

    def __init__(self, dropped: Sequence[int], name: str, sheets: Sequence[str]) -> None:
        self.dropped, self.name, self._sheets = dropped, name, [sheet.casefold() for sheet in sheets]
        self.heirs: dict[tuple[int, int], int] = {}
        self.frozen: list[str] = []
        self.troubles: Counter[str] = Counter()

    def line(self, line: int) -> int:
        """Return the new number of a line or, if it is dropped, of the next that is not."""
        return line - bisect_left(self.dropped, line)

    def lines(self, top: int, bottom: int) -> range:
        """Return the new numbers of the lines from `top` to `bottom`."""
        return range(self.line(top), (bottom if bottom == LAST_LINE else self.line(bottom + 1) - 1) + 1)

    def first_kept(self, line: int) -> int:
        """Return the old number of the first line from `line` on that is not dropped."""
        new = self.line(line)  # the i-th dropped line has dropped[i] - i as its `line`
        return new + bisect_right(range(len(self.dropped)), new, key=lambda i: self.dropped[i] - i)

    def area(self, text: str, *, offset: int | None = None) -> str | None:
        """Return an area as it is afterwards, or None if it is gone.

        With an `offset`, the lines that have no ``$`` move by just that.

        >>> shift = Shift([2, 5], "Data", ["Data"])
        >>> shift.area("$A$2:B9"), shift.area("C5"), shift.area("A:B")
        ('$A$2:B7', None, 'A:B')
        """
        if not (corners := _CORNER.findall(text)):
            return text
        top, bottom = sorted(int(corner[2]) for corner in (corners[0], corners[-1]))
        if self.heirs and corners[0][0] and (area := Area.of(text))[:2] in self.heirs:
            bottom = max(bottom, self.heirs[area[:2]]) if len(corners) == 1 else bottom
        lines = self.lines(top, bottom)
        if not lines and (offset is None or all(fixed for _, fixed, _ in corners)):
            return None
        ends = [lines.start, lines.stop - 1][:: -1 if int(corners[0][2]) > top else 1]
        return ":".join(
            f"{column}{fixed}{end if fixed or offset is None else (int(line) + offset - 1) % LAST_LINE + 1}"
            for (column, fixed, line), end in zip(corners, ends, strict=False)
        )

    def formula(self, text: str, *, at_home: bool, offset: int | None = None) -> str:
        """Return a formula that refers to the same cells, and has `BROKEN` for those that are gone.

        It stands on the sheet itself if `at_home`. `offset` is as in `area`.

        >>> Shift([2], "Data", ["Data", "Sums"]).formula('SUM(Data!A2:A9)&A3&"Data!A3"', at_home=False)
        'SUM(Data!A2:A8)&A3&"Data!A3"'
        """

        def moved(token: re.Match) -> str:
            sheet, area = token["sheet"] or "", token["area"]
            if not area or not (self._is_among(sheet) if sheet else at_home):
                return token[0]
            new = self.area(area, offset=offset)
            # An area of several sheets cannot move on one of them alone.
            return BROKEN if new is None or (":" in sheet and new != area) else sheet + new

        if re.search(r"\b(INDIRECT|OFFSET)\(", text) and (at_home or self.is_named_in(text)):
            self.troubles["computed"] += 1
        return _TOKEN.sub(moved, text)

    def is_named_in(self, formula: str) -> bool:
        """Tell whether a formula may name the sheet."""
        return self.name.casefold() in formula.replace("''", "'").casefold()

    def _is_among(self, prefix: str) -> bool:
        names = prefix[:-1].strip("'").replace("''", "'").casefold().split(":")
        if not set(names) <= set(self._sheets):
            return False
        return (
            self._sheets.index(names[0])
            <= self._sheets.index(self.name.casefold())
            <= self._sheets.index(names[-1])
        )


def is_broken(before: str, after: str) -> bool:
    """Tell whether `Shift.formula` has met a cell that is gone."""
    return after.count(BROKEN) > before.count(BROKEN)
