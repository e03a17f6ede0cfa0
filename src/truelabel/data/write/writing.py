"""Write tables so that text stays text, and a file is never seen half written."""

import codecs
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from truelabel import threads
from truelabel.data.write.spelling import TEXT, as_objects, as_text, joined

WRITABLE = (".csv", ".tsv", ".parquet", ".jsonl")
SPELLED_CELLS = 4_000_000  # that are held as text at a time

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
    """Write a frame or its parts, without the index, in the format that the extension names. One of `WRITABLE`.

    CSV and TSV are made fit for a spreadsheet.
    """
    frames = [frame] if isinstance(frame, pd.DataFrame) else frame
    suffix = path.suffix.lower()
    as_arrow = partial(pa.Table.from_pandas, preserve_index=False) if suffix == ".parquet" else _values
    with replacing(path) as draft:
        write_parts(map(as_arrow, frames), suffix, draft, for_spreadsheet=True)


def _values(frame: pd.DataFrame) -> pa.Table:
    """Convert a frame without describing it, which for thousands of classes takes longer than writing it."""
    columns = (c.to_numpy() if isinstance(c.dtype, np.dtype) else c for _, c in frame.items())
    return pa.table([pa.array(column, from_pandas=True) for column in columns], list(map(str, frame.columns)))


def write_parts(
    parts: Iterator[pa.Table], suffix: str, path: Path, *, for_spreadsheet: bool = False, **options: Any
) -> None:
    """Write one or more parts of a table in the format that `suffix` names. The `options` are Parquet's.

    With `for_spreadsheet`, CSV and TSV are `protect`ed, and have a byte-order mark unless all is ASCII: without
    one, Excel takes the local code page.
    """
    first = next(parts)
    schema, parts = first.schema, chain([first], parts)
    del first
    if suffix == ".parquet":
        from pyarrow.parquet import ParquetWriter

        with ParquetWriter(path, schema, **options) as writer:
            for cells in parts:
                writer.write_table(cells if cells.schema == schema else cells.cast(schema))
        return
    pieces = (
        cells[rows] for cells in parts for rows in threads.parts(len(cells), len(schema), SPELLED_CELLS)
    )
    if suffix == ".jsonl":
        _write_text(threads.stream(_records, pieces), path, mark=False)
        return
    delimiter = "\t" if suffix == ".tsv" else ","
    header = delimiter.join(_cells(pa.array(schema.names), delimiter, for_spreadsheet).to_pylist()) + "\n"
    lines = threads.stream(partial(_delimited, delimiter, for_spreadsheet), pieces)
    _write_text(chain([header.encode()], lines), path, mark=for_spreadsheet)


def _write_text(blocks: Iterator[bytes], path: Path, *, mark: bool) -> None:
    """Write UTF-8. With `mark`, put a byte-order mark before it once a block turns out not to be ASCII."""
    with path.open("wb") as file:
        for block in blocks:
            file.write(block)
            if mark and not block.isascii():
                break
        else:
            return
    with replacing(path) as draft, draft.open("wb") as file, path.open("rb") as start:
        file.write(codecs.BOM_UTF8)
        shutil.copyfileobj(start, file)
        file.writelines(blocks)


def _records(cells: pa.Table) -> bytes:
    return _end_to_end(joined(as_objects(cells.column_names, cells.columns), "\n"))


def _delimited(delimiter: str, for_spreadsheet: bool, cells: pa.Table) -> bytes:
    spelled = []
    for kind, columns in groupby(cells.columns, key=lambda column: column.type):
        if pa.types.is_floating(kind):  # thousands of probabilities side by side are spelled in one call
            block = np.array([column.to_numpy() for column in columns]).T
            texts = as_text(pa.array(block.ravel(), from_pandas=True)).fill_null("")
            rows = pa.LargeListArray.from_arrays(np.arange(len(block) + 1) * block.shape[1], texts)
            spelled.append(pc.binary_join(rows, pa.scalar(delimiter, TEXT)))
        else:
            spelled += (_cells(column, delimiter, for_spreadsheet) for column in columns)
    *others, last = spelled
    return _end_to_end(joined(*others, joined(last, "\n", gap=""), between=delimiter, gap=""))


def _cells(column: pa.ChunkedArray, delimiter: str, for_spreadsheet: bool) -> pa.Array:
    """Spell a column, with quotes only around the values that need them. Arrow's writer quotes all texts or none."""
    texts = as_text(column)
    if pa.types.is_integer(column.type):
        return texts
    if for_spreadsheet and pc.any(_is_formula(pc.unique(texts))).as_py():
        texts = protect(texts)
    # Some spreadsheets split on semicolons too, and what follows one could be a formula.
    marks, content = '"\r\n' + (",;\t" if for_spreadsheet else delimiter), bytes(texts.buffers()[2] or b"")
    if not any(mark in content for mark in marks.encode()):
        return texts
    quoted = joined('"', pc.replace_substring(texts, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(texts, f"[{marks}]"), quoted, texts)


def _end_to_end(lines: pa.Array) -> bytes:
    """Return the bytes of a newly made array of texts, in whose buffer they lie in order."""
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()].to_pybytes()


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
