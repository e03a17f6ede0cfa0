"""Copies of CSV, TSV and JSON Lines files, line by line, so that what is not edited keeps its very bytes."""

import codecs
import csv
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO, cast

from truelabel.data.read.delimited import Layout, any_field_size
from truelabel.data.rewrite.edit import Edit, Example

# Some text of a file, and where its label starts and stops. That is None for what is no row of data.
Record = tuple[str, tuple[int, int] | None]

_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_DECODER = json.JSONDecoder()


def rewrite_delimited(
    path: Path, layout: Layout, edit: Edit, examples: dict[int, Example], out: Path
) -> None:
    """Write the edited copy of a CSV or TSV file, in its encoding and with its title, quotes and line ends."""
    delimiter, column = layout.delimiter, layout.names.index(edit.name)
    cell = rf'(?:"(?:[^"]++|"")*+")?+[^{delimiter}\r\n]*+' if layout.quoted else rf"[^{delimiter}\r\n]*+"
    find_label = re.compile(rf"(?:{cell}[{delimiter}]){{{column}}}({cell})").match

    def records(lines: Iterator[str]) -> Iterator[Record]:
        row = 0
        for text, cells in _split(lines, layout):
            if not any(map(str.strip, cells)):
                yield text, None
            elif len(cells) == len(layout.names) and (found := find_label(text)) and row < len(edit.labels):
                row += 1
                yield text, found.span(1)
            else:
                break
        else:
            if row == len(edit.labels):
                return
        raise ValueError(
            f"{path.name} cannot be copied line by line, near row {row:,}. Write a .parquet file."
        )

    def spell(text: str, *, quoted: bool = False) -> str:
        quoted = layout.quoted and (quoted or any(mark in text for mark in f'"\r\n{delimiter}'))
        return '"' + text.replace('"', '""') + '"' if quoted else text

    encoding = _exact_encoding(path, layout.encoding)
    with any_field_size():
        with _opened(path, encoding) as source:
            new = _spellings(records(islice(source, layout.lines_above_data, None)), edit, examples, spell)
        with _opened(path, encoding) as source, _opened(out, encoding, "w") as copy:
            *above, header = islice(source, layout.lines_above_data)
            body = header.rstrip("\r\n")
            added = spell(edit.old_name, quoted=body.endswith('"'))
            copy.writelines([*above, body, delimiter, added, header[len(body) :]])
            for text, span, label in _kept(records(source), edit):
                if span:
                    body, old = text.rstrip("\r\n"), text[span[0] : span[1]]
                    end = text[len(body) :]
                    if label >= 0:
                        body = body[: span[0]] + new[label] + body[span[1] :]
                    text = f"{body}{delimiter}{old}{end}"
                copy.write(text)


def _split(lines: Iterator[str], layout: Layout) -> Iterator[tuple[str, list[str]]]:
    """Yield the text of each record, and its cells."""
    waiting: list[str] = []
    taken: list[str] = []

    def watched() -> Iterator[str]:
        while line := waiting.pop() if waiting else next(lines, ""):
            taken.append(line)
            yield line

    reader = csv.reader(watched(), delimiter=layout.delimiter)
    for line in lines:
        if layout.quoted and '"' in line:  # then the record may go on over further lines
            waiting.append(line)
            cells = next(reader)
            yield "".join(taken), cells
            taken.clear()
        else:
            yield line, line.split(layout.delimiter)


def rewrite_records(
    path: Path, encoding: str, key: str, edit: Edit, examples: dict[int, Example], out: Path
) -> None:
    """Write the edited copy of a JSON Lines file, whose labels are under `key`."""

    def records(lines: Iterator[str]) -> Iterator[Record]:
        return ((line, _find_value(line, key) if line.strip() else None) for line in lines)

    def spell(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    exact, own_key, old_key = _exact_encoding(path, encoding), spell(key), spell(edit.old_name)
    with _opened(path, exact) as source:
        new = _spellings(records(source), edit, examples, spell)
    with _opened(path, exact) as source, _opened(out, exact, "w") as copy:
        for line, span, label in _kept(records(source), edit):
            if span:
                start, stop = span
                added = f"{old_key}: {line[start:stop] or 'null'}"
                if label >= 0 and stop:
                    line = line[:start] + new[label] + line[stop:]
                elif label >= 0:
                    added = f"{own_key}: {new[label]}, {added}"
                body, _, end = line.rpartition("}")
                line = body + ", " * (not body.rstrip().endswith("{")) + added + "}" + end
            copy.write(line)


def _find_value(line: str, key: str) -> tuple[int, int]:
    """Return where the value of a key starts and stops in an object, or zeros if there is none."""
    position, span = int(line.startswith("\N{BYTE ORDER MARK}")), (0, 0)
    while found := _KEY.match(line, position):
        position = _DECODER.raw_decode(line, found.end())[1]
        if key == (json.loads(found[1]) if "\\" in found[1] else found[1][1:-1]):
            span = found.end(), position
    return span


def _spellings(
    records: Iterator[Record], edit: Edit, examples: dict[int, Example], spell: Callable[[str], str]
) -> list[str]:
    """Return what to write for each class: the very text of its example, or else its name as `spell` has it."""
    new, wanted = list(map(spell, edit.classes)), {example.row: n for n, example in examples.items()}
    rows = ((text, span) for text, span in records if span)
    for row, (text, (start, stop)) in enumerate(islice(rows, max(wanted, default=-1) + 1)):
        if row in wanted:
            new[wanted[row]] = text[start:stop]
    return new


def _kept(records: Iterator[Record], edit: Edit) -> Iterator[tuple[str, tuple[int, int] | None, int]]:
    """Yield the records that are not dropped, each with its new label or -1."""
    rows = zip(
        edit.dropped.data, edit.labels.data, strict=True
    )  # a view's items are plain numbers, and quick
    for text, span in records:
        dropped, label = next(rows, (False, -1)) if span else (False, -1)
        if not dropped:
            yield text, span, label


def _exact_encoding(path: Path, encoding: str) -> str:
    """Name the byte order of big-endian UTF-16, which Python would read rightly and write in its own."""
    with path.open("rb") as file:
        return "utf-16-be" if file.read(2) == codecs.BOM_UTF16_BE else encoding


def _opened(path: Path, encoding: str, mode: str = "r") -> TextIO:
    return cast(TextIO, path.open(mode, encoding=encoding, newline=""))
