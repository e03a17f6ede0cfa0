"""Write tables so that text stays text, and a file is never seen half written."""

import codecs
import csv
import io
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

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


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a frame, without its index, in the format that the extension names. One of `WRITABLE`."""
    suffix = path.suffix.lower()
    with replacing(path) as draft:
        if suffix == ".parquet":
            frame.to_parquet(draft, index=False)
        elif suffix == ".jsonl":
            frame.to_json(draft, orient="records", lines=True, force_ascii=False)
        else:
            _write_delimited(frame, draft, "\t" if suffix == ".tsv" else ",")


def _write_delimited(frame: pd.DataFrame, path: Path, delimiter: str) -> None:
    names = protect(pa.array([str(name) for name in frame.columns]))
    columns = [pa.array(values, from_pandas=True) for _, values in frame.items()]
    texts = [names]
    for position, column in enumerate(columns):
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            columns[position] = protect(column.cast(pa.large_string()))
            texts.append(columns[position])

    def found(pattern: str) -> bool:
        return any(pc.any(pc.match_substring_regex(column, pattern)).as_py() for column in texts)

    # Semicolons are quoted too: some spreadsheets split on them, and what follows one could be a formula.
    quoted = found(r'[",;\t\r\n]')
    header = io.StringIO()
    csv.writer(
        header,
        delimiter=delimiter,
        quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL,
        lineterminator="\n",
    ).writerow(names.to_pylist())
    with path.open("wb") as file:
        if found(r"[^\x00-\x7f]"):
            file.write(codecs.BOM_UTF8)  # without it, Excel reads UTF-8 as the local code page
        file.write(header.getvalue().encode())
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=delimiter, quoting_style="needed" if quoted else "none"
        )
        pyarrow.csv.write_csv(pa.table(columns, names=names.to_pylist()), file, options)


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
