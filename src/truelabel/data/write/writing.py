"""Write tables so that text stays text, and a file is never seen half written."""

import codecs
import csv
import io
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from truelabel.threads import stream

WRITABLE = (".csv", ".tsv", ".parquet", ".jsonl")

# What a spreadsheet would run. Apostrophes in front count too, so that protecting can be undone exactly.
_FORMULA = r"^'*(\s*[=+\-@]|[\t\r])"
# Labels such as -1, +1, + and - are no formulas, and stay as they are.
_HARMLESS = r"^[+-](\d+\.?\d*|\.\d+)?$"


def protect(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before each text that a spreadsheet would take for a formula.

    >>> protect(pa.array(["=1+1", "-1", "stay"])).to_pylist()
    ["'=1+1", '-1', 'stay']
    """
    return pc.if_else(_is_formula(texts), pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def unprotect(texts: pa.Array) -> pa.Array:
    """Undo `protect`."""
    rest = pc.utf8_slice_codeunits(texts, 1)
    return pc.if_else(pc.and_(pc.starts_with(texts, "'"), _is_formula(rest)), rest, texts)


def _is_formula(texts: pa.Array) -> pa.Array:
    return pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _HARMLESS))


def write_table(frame: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Write a frame or its parts, without the index, in the format that the extension names. One of `WRITABLE`."""
    suffix, frames = path.suffix.lower(), [frame] if isinstance(frame, pd.DataFrame) else frame
    with replacing(path) as draft:
        if suffix == ".parquet":
            _write_parquet(iter(frames), draft)
        elif suffix == ".jsonl":
            with draft.open("w", encoding="utf-8", newline="") as file:
                for part in frames:
                    part.to_json(file, orient="records", lines=True, force_ascii=False)
        else:
            _write_delimited(frames, draft, "\t" if suffix == ".tsv" else ",")


def _write_parquet(frames: Iterator[pd.DataFrame], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    first = pa.Table.from_pandas(next(frames), preserve_index=False)
    with ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(pa.Table.from_pandas(frame, first.schema, preserve_index=False))


def _write_delimited(frames: Iterable[pd.DataFrame], path: Path, delimiter: str) -> None:
    """Write UTF-8, with a byte-order mark unless all is ASCII: without one, Excel takes the local code page."""
    marked = foreign = False
    with path.open("wb") as file:
        for number, (header, body, is_ascii) in enumerate(stream(partial(_as_text, delimiter), frames)):
            if number == 0:
                marked = not is_ascii
                file.write(codecs.BOM_UTF8 * marked + header)
            file.write(body)
            foreign |= not is_ascii
    if foreign and not marked:
        with replacing(path) as draft, draft.open("wb") as file, path.open("rb") as rest:
            file.write(codecs.BOM_UTF8)
            shutil.copyfileobj(rest, file)


def _as_text(delimiter: str, frame: pd.DataFrame) -> tuple[bytes, bytes, bool]:
    """Return the header and the lines of a frame, and whether they are ASCII."""
    names = protect(pa.array([str(name) for name in frame.columns]))
    columns = [pa.array(values, from_pandas=True) for _, values in frame.items()]
    texts = [names]
    for position, column in enumerate(columns):
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            column = column.cast(pa.large_string())
            texts.append(distinct := pc.unique(column))
            columns[position] = protect(column) if pc.any(_is_formula(distinct)).as_py() else column

    # Semicolons are quoted too: some spreadsheets split on them, and what follows one could be a formula.
    quoted = any(pc.any(pc.match_substring_regex(column, r'[",;\t\r\n]')).as_py() for column in texts)
    line, lines = io.StringIO(), io.BytesIO()
    quoting: Any = csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
    csv.writer(line, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerow(names.to_pylist())
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=delimiter, quoting_style="needed" if quoted else "none"
    )
    pyarrow.csv.write_csv(pa.table(columns, names=names.to_pylist()), lines, options)
    header, body = line.getvalue().encode(), lines.getvalue()
    return header, body, header.isascii() and body.isascii()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only once it is complete and on disk."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        yield draft
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait until a file is on disk, which is also when some disks first report that they are full."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
