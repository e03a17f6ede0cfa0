"""Copies of CSV, TSV and JSON Lines files, line by line, so that what is not edited keeps its very bytes."""

import codecs
import csv
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from truelabel.data.read.delimited import Layout, any_field_size
from truelabel.data.read.records import RecordsLayout
from truelabel.data.rewrite.edit import Edit, UsualCell

# Some text of a file, and the label in it as it is written. That is None for what is no row of data.
Record = tuple[str, str | None]

DROPPED = -2
_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_DECODER = json.JSONDecoder()


def rewrite_delimited(
    path: Path, layout: Layout, edit: Edit, examples: dict[int, UsualCell], out: Path
) -> None:
    """Write the edited copy of a CSV or TSV file, in its encoding and with its title, quotes and line ends."""
    delimiter, column = layout.delimiter, layout.names.index(edit.name)
    cell = r'(?:"(?:[^"]++|"")*+")?+' * layout.quoted + rf"[^{delimiter}\r\n]*+"
    find_label: Any = re.compile(rf"(?:{cell}[{delimiter}]){{{column}}}({cell})").match

    def records(lines: Iterator[str], row: int = 0) -> Iterator[Record]:
        read_record, n_rows, width = _record_reader(lines, delimiter), len(edit.labels), len(layout.names)
        for line in lines:
            is_plain = not (layout.quoted and '"' in line)
            text, cells = (line, line.rstrip("\r\n").split(delimiter)) if is_plain else read_record(line)
            if not (cells[0].strip() or any(map(str.strip, cells))):
                yield text, None
                continue
            if len(cells) != width or row == n_rows:
                break
            yield text, cells[column] if is_plain else find_label(text)[1]
            row += 1
        else:
            if row == n_rows:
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
            labels = _new_labels(edit)
            for text, old in records(source):
                if old is None:
                    copy.write(text)
                elif (label := next(labels)) != DROPPED:
                    body = text.rstrip("\r\n")
                    end = text[len(body) :]
                    if label >= 0:
                        start, stop = find_label(text).span(1)
                        body = body[:start] + new[label] + body[stop:]
                    copy.write(f"{body}{delimiter}{old}{end}")


def _record_reader(lines: Iterator[str], delimiter: str) -> Callable[[str], tuple[str, list[str]]]:
    """Return what gives the text and the cells of the record that starts with a line, and may go on in `lines`."""
    waiting: list[str] = []
    taken: list[str] = []

    def watched() -> Iterator[str]:
        while line := waiting.pop() if waiting else next(lines, ""):
            taken.append(line)
            yield line

    def read_record(line: str) -> tuple[str, list[str]]:
        waiting.append(line)
        taken.clear()
        cells = next(reader)
        return "".join(taken), cells

    reader = csv.reader(watched(), delimiter=delimiter)
    return read_record


def rewrite_records(
    path: Path, layout: RecordsLayout, edit: Edit, examples: dict[int, UsualCell], out: Path
) -> None:
    """Write the edited copy of a JSON Lines file, in which all else keeps its spelling."""
    key, encoding = layout.keys[edit.name], _exact_encoding(path, layout.encoding)

    def records(lines: Iterator[str]) -> Iterator[Record]:
        for line in lines:
            yield line, line[_find_value(line, key)] if "{" in line else None

    def spell(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    with _opened(path, encoding) as source:
        new = _spellings(records(source), edit, examples, spell)
    own_key, old_key, labels = spell(key), spell(edit.old_name), _new_labels(edit)
    with _opened(path, encoding) as source, _opened(out, encoding, "w") as copy:
        for line, old in records(source):
            if old is None:
                copy.write(line)
            elif (label := next(labels)) != DROPPED:
                added = f"{old_key}: {old or 'null'}"
                if label >= 0 and old:
                    place = _find_value(line, key)
                    line = line[: place.start] + new[label] + line[place.stop :]
                elif label >= 0:
                    added = f"{own_key}: {new[label]}, {added}"
                body, _, end = line.rpartition("}")
                copy.write(body + ", " * (not body.rstrip().endswith("{")) + added + "}" + end)


def _find_value(line: str, key: str) -> slice:
    """Return where the value of a key is in an object. That is empty if it has none."""
    position, place = line.index("{"), slice(0, 0)
    while found := _KEY.match(line, position):
        position = _DECODER.raw_decode(line, found.end())[1]
        if key == (json.loads(found[1]) if "\\" in found[1] else found[1][1:-1]):
            place = slice(found.end(), position)
    return place


def _spellings(
    records: Iterator[Record], edit: Edit, examples: dict[int, UsualCell], spell: Callable[[str], str]
) -> list[str]:
    """Return what to write for each class: the very text of its example, or else its name as `spell` has it."""
    new, wanted = list(map(spell, edit.classes)), {example.row: n for n, example in examples.items()}
    labels = (label for _, label in records if label is not None)
    for row, label in enumerate(islice(labels, max(wanted, default=-1) + 1)):
        if row in wanted:
            new[wanted[row]] = label
    return new


def _new_labels(edit: Edit) -> Iterator[int]:
    """Yield each row's new label, or -1 if it has none, or `DROPPED`."""
    return iter(
        np.where(edit.dropped, DROPPED, edit.labels).data
    )  # a view's items are plain numbers, and quick


def _exact_encoding(path: Path, encoding: str) -> str:
    """Name the byte order of big-endian UTF-16, which Python would read rightly and write in its own."""
    with path.open("rb") as file:
        return "utf-16-be" if file.read(2) == codecs.BOM_UTF16_BE else encoding


@contextmanager
def _opened(path: Path, encoding: str, mode: str = "r") -> Iterator[IO[str]]:
    try:
        with path.open(mode, encoding=encoding, newline="") as file:
            yield file
    except UnicodeEncodeError as error:
        raise ValueError(
            f"A new label has the character {error.object[error.start]!r}, which the data's encoding ({encoding}) "
            "lacks. Save the data as UTF-8."
        ) from None
