"""Copies of CSV, TSV and JSON Lines files, line by line, so that what is not edited keeps its very spelling."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from truelabel.data.read.decoding import encoding_of
from truelabel.data.read.delimited import Layout, any_field_size
from truelabel.data.read.table import Table
from truelabel.data.rewrite.edit import Edit

_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_DECODER = json.JSONDecoder()


def rewrite_delimited(path: Path, layout: Layout, edit: Edit, out: Path) -> None:
    """Write the edited copy of a CSV or TSV file, in its encoding and with its title and line ends."""
    buffer, row, n_rows = io.StringIO(), 0, len(edit.labels)
    quoting = csv.QUOTE_MINIMAL if layout.quoted else csv.QUOTE_NONE
    dialect: dict[str, Any] = {
        "delimiter": layout.delimiter,
        "quoting": quoting,
        "quotechar": '"' if layout.quoted else None,
    }
    writer = csv.writer(buffer, **dialect)

    def spell(*cells: str) -> str:
        buffer.seek(0)
        buffer.truncate()
        writer.writerow(cells)
        return buffer.getvalue().removesuffix("\r\n")

    endings: dict[str, str] = {}
    with (
        path.open(encoding=layout.encoding, newline="") as source,
        out.open("w", encoding=layout.encoding, newline="") as copy,
        any_field_size(),
    ):
        *above, header = islice(source, layout.lines_above_data)
        body, end = _split_end(header)
        copy.writelines([*above, body, spell("", edit.old_name), end])
        dropped, labels = edit.dropped.data, edit.labels.data  # a view's items are plain numbers, and quick
        for cells, body, end in _records(source, dialect):
            if not any(map(str.strip, cells)):
                copy.write(body + end)
                continue
            if row == n_rows or len(cells) != len(layout.names):
                break
            if not dropped[row]:
                old = cells[edit.column]
                if labels[row] >= 0:
                    cells[edit.column] = edit.classes[labels[row]]
                    body = spell(*cells)
                copy.write(body + (endings.get(old) or endings.setdefault(old, spell("", old))) + end)
            row += 1
        else:
            if row == n_rows:
                return
    raise ValueError(f"{path.name} cannot be copied line by line, near row {row:,}. Write a .parquet file.")


def _records(lines: Iterator[str], dialect: dict) -> Iterator[tuple[list[str], str, str]]:
    """Yield each record's cells, the text that they were read from, and its line end."""
    taken: list[str] = []

    def watched() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    for line in lines:
        if '"' in line:  # then the record may go on over further lines
            taken[:] = [line]
            cells = next(csv.reader(chain([line], watched()), **dialect))
            yield cells, *_split_end("".join(taken))
        else:
            body, end = _split_end(line)
            yield body.split(dialect["delimiter"]), body, end


def _split_end(text: str) -> tuple[str, str]:
    body = text.rstrip("\r\n")
    return body, text[len(body) :]


def rewrite_records(table: Table, edit: Edit, out: Path) -> None:
    """Write the edited copy of a JSON Lines file. A new label has the type that it has in other rows."""
    encoding, name = encoding_of(table.path)[0], table.names[edit.column]
    with table.path.open(encoding=encoding, newline="") as source:
        lines = [line for line in source if line.strip()]

    def label_of(row: int) -> str:
        return lines[row][slice(*_find_value(lines[row], name))] or "null"

    changes = dict(edit.changes())
    stored = {text: label_of(row) for text, row in edit.examples(table).items()}
    key, old_key = (json.dumps(text, ensure_ascii=False) for text in (name, edit.old_name))
    with out.open("w", encoding=encoding, newline="") as copy:
        for row, line in enumerate(lines):
            if edit.dropped[row]:
                continue
            start, stop = _find_value(line, name)
            added = [f"{old_key}: {line[start:stop] or 'null'}"]
            if row in changes:
                new = stored.get(changes[row]) or json.dumps(changes[row], ensure_ascii=False)
                if stop:
                    line = line[:start] + new + line[stop:]
                else:
                    added.insert(0, f"{key}: {new}")
            body, _, end = line.rpartition("}")
            copy.write(body + ", " * (body.strip() != "{") + ", ".join(added) + "}" + end)


def _find_value(line: str, name: str) -> tuple[int, int]:
    """Return where the value of the key `name` starts and stops in an object, or zeros if there is none."""
    position, span = 0, (0, 0)
    while found := _KEY.match(line, position):
        position = _DECODER.raw_decode(line, found.end())[1]
        key = json.loads(found[1]) if "\\" in found[1] else found[1][1:-1]
        span = (found.end(), position) if key.strip() == name else span
    return span
