"""Column names: which row holds them, and when two spellings are the same name."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from truelabel.data.limits import check_column_count

# How far down a file the column names may stand.
TOP_ROWS = 50


def name_key(name: str) -> str:
    """Return what is left of a name without its letter case, spacing and Unicode form.

    >>> name_key(" Monthly  CHARGES ")
    'monthly charges'
    """
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def count_named(row: Sequence[str], wanted: Sequence[str]) -> int:
    """Count the wanted column names that a row holds."""
    return len(_keys(row) & _keys(wanted))


def _keys(names: Sequence[str]) -> set[str]:
    return set(map(name_key, names))


def header_row(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> int:
    """Return the position of the first row that names the most wanted columns.

    A title may hold such a name too, so rows that are mostly blank come second.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widest = max(filled)
    keys = _keys(wanted)
    return max(range(len(rows)), key=lambda i: (len(_keys(rows[i]) & keys), filled[i] > widest / 2))


def column_names(header: Sequence[str]) -> list[str]:
    """Give every column a name of its own.

    >>> column_names([" age ", "", "age"])
    ['age', 'column 2', 'age (2)']
    """
    check_column_count(len(header), "The table")
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, cell in enumerate(header, start=1):
        name = stem = cell.strip() or f"column {position}"
        while name in names:
            copies[stem] += 1
            name = f"{stem} ({copies[stem] + 1})"
        names[name] = None
    return list(names)
