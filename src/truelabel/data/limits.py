"""The sizes past which input is refused, before it can exhaust the memory."""

from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

MAX_CLASSES = 25_000  # the noise matrix of so many takes 5 GB
MAX_COLUMNS = 250_000  # of a file or a frame, where each column is looked at by itself
MAX_MATRIX_COLUMNS = 100_000_000
MAX_CELL_BYTES = 4_000_000
MAX_PIXELS = 150_000_000
MAX_UNPACKED_BYTES = 8_000_000_000
# Past `ANY_RATIO_BYTES`, an archive may unpack to only so many times its own size.
MAX_RATIO, ANY_RATIO_BYTES = 200, 50_000_000
# Past `ANY_SPREAD_CELLS`, a sheet may span only so many cells for each that is filled.
MAX_SPREAD, ANY_SPREAD_CELLS = 100, 10_000_000


def check_class_count(count: int, what: str) -> None:
    """Refuse too many classes. `what` holds them, and starts the message."""
    if count > MAX_CLASSES:
        raise ValueError(
            f"{what} holds {count:,} different values, and the limit is {MAX_CLASSES:,} classes. If they are "
            "amounts, group them into a few ranges. If they are names or ids, use another column as the label."
        )


def check_column_count(count: int, what: str, *, matrix: bool = False) -> None:
    """Refuse too many columns in a table, or in a dense or sparse `matrix`."""
    if count > (limit := MAX_MATRIX_COLUMNS if matrix else MAX_COLUMNS):
        advice = "Hash or select the features" if matrix else "Check that it has a row for each example"
        raise ValueError(f"{what} has {count:,} columns, and the limit is {limit:,}. {advice}.")


def check_cell_lengths(cells: Any, path: Path) -> None:
    """Refuse an Arrow table that holds too long a text."""
    import pyarrow.compute as pc  # the networks run on a host without it

    for field, column in zip(cells.schema, cells.columns, strict=True):
        if field.type in ("string", "large_string") and column.nbytes > MAX_CELL_BYTES:  # noqa: SIM102
            if (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_CELL_BYTES:
                raise too_long(f"A value in column {field.name[:60]!r} of {path.name}")


def too_long(what: str) -> ValueError:
    """Return the refusal of a cell, or of a row that must hold such a cell."""
    return ValueError(
        f"{what} is longer than the limit of {MAX_CELL_BYTES // 10**6} MB. Shorten it, or look for a double "
        "quote that is never closed."
    )


def check_unpacked_size(archive: ZipFile, path: Path) -> None:
    """Refuse a zip archive that unpacks to too much, by the sizes that it declares."""
    # Only of these two does `zipfile` unpack no more than it is asked for.
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in archive.infolist()):
        raise ValueError(f"{path.name} is compressed in an unusual way. Use the file as it was first saved.")
    size = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_UNPACKED_BYTES, max(ANY_RATIO_BYTES, MAX_RATIO * path.stat().st_size))
    if size > limit:
        raise ValueError(
            f"{path.name} unpacks to {size / 1e6:,.0f} MB, and the limit for a file of its size is "
            f"{limit / 1e6:,.0f} MB. It is damaged, or too large for this format."
        )
