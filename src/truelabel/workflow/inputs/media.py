"""Where the commands find images, and what they say while texts and images are encoded."""

import time
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.data.images import image_names, list_images
from truelabel.data.read.members import files_in
from truelabel.data.read.table import Table
from truelabel.features.encoders.embedding import watched
from truelabel.features.media import SAMPLE, holds_images, is_file, sample_of
from truelabel.workflow.progress import Progress

IMAGE = "image"  # the one column of a folder
# The names of a split, beside "train".
HELD_OUT = {"test", "testing", "val", "valid", "validation", "dev", "eval"}
SECONDS_BETWEEN_NEWS = 1.0


def is_image_folder(path: Path) -> bool:
    """Tell a folder of images from a file, and from a folder that holds the parts of a table."""
    if not path.is_dir() or not (tables := files_in(path)):
        return path.is_dir()
    # Beside more images than there are tables, a table is only a list of them.
    return any(islice(image_names(path), len(tables), None))


def read_folder(path: Path) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Return the images below a folder, their paths from it, and the subfolder of each as its label."""
    folder = list_images(path)

    def texts(values: list, name: str) -> pd.Series:
        valid = [value and value.encode(errors="backslashreplace").decode() for value in values]
        return pa.array(valid, pa.large_string()).to_pandas().rename(name)

    images = pd.Series(folder.paths, name=IMAGE, dtype=object)
    return images, texts(folder.names, "path"), texts(folder.labels, "folder")


def check_class_folders(path: Path, labels: pd.Series) -> None:
    """Refuse a folder whose subfolders are not classes."""
    names = set(labels.dropna().str.lower())
    if labels.nunique() < 2 or (names & {"train", "training"} and names & HELD_OUT):
        raise ValueError(
            f"{path} must have one subfolder for each class, and at least two. If it is split into train and "
            "test, name the training folder."
        )


def byte_columns(schema: pa.Schema) -> list[str]:
    """Name the columns of bytes, or of records with a field `bytes`, as Hugging Face data sets have."""
    return [
        column.name
        for column in schema
        if str(column.type) in ("binary", "large_binary", "binary_view")
        or (pa.types.is_struct(column.type) and column.type.get_field_index("bytes") >= 0)
    ]


def read_bytes(table: Table, name: str) -> list[bytes | None]:
    """Return one of the `byte_columns`."""
    column = table.cells[name]
    return (pc.struct_field(column, "bytes") if pa.types.is_struct(column.type) else column).to_pylist()


def find_image_columns(table: Table, names: list[str]) -> list[str]:
    """Return those of `names` that hold the paths of images that exist, or the only one if it holds bytes."""
    if len(names) == 1 and names[0] in byte_columns(table.cells.schema):
        return names
    sample = table.cells.select(names).take(np.arange(0, len(table), len(table) // SAMPLE + 1))
    homes = (table.path.parent, Path())

    def holds_paths(column: pa.ChunkedArray) -> bool:
        if "string" not in str(column.type) or column.type.num_fields:
            return False
        values = sample_of(column.to_pandas())
        return any(holds_images(values, folder=home) for home in homes)

    return [name for name in names if holds_paths(sample[name])]


def read_image_column(table: Table, name: str) -> tuple[pd.Series, pd.Series | None]:
    """Return a column's images, and its paths as written if each names one row."""
    return read_images(table, name, image_home(table, name)), paths_as_ids(table, name)


def image_home(table: Table, name: str) -> Path:
    """Return where a column's paths start: at the file's folder or, failing that, at the working folder."""
    named = [] if name in byte_columns(table.cells.schema) else [path for path in _paths(table, name) if path]
    homes = (home for home in (table.path.parent, Path()) if any(is_file(home / path) for path in named))
    if (home := next(homes, None)) is None and named:
        raise FileNotFoundError(
            f"Column {name!r} of {table.path.name} must hold the paths of images, but there is no file "
            f"{str(table.path.parent / named[0])[:200]!r}, nor any other of them. Paths start at that file's folder."
        )
    return home or Path()


def read_images(table: Table, name: str, home: Path) -> pd.Series:
    """Return a column's images: their bytes, or their paths from `home` on."""
    if name in byte_columns(table.cells.schema):
        return pd.Series(read_bytes(table, name), name=name, dtype=object)
    return pd.Series([path and home / path for path in _paths(table, name)], name=name, dtype=object)


def paths_as_ids(table: Table, name: str) -> pd.Series | None:
    """Return a column's paths as written, if each names one row."""
    if name in byte_columns(table.cells.schema):
        return None
    written = table.text(name).str.strip()
    return written if written.nunique() == len(written) else None


def _paths(table: Table, name: str) -> list[Path | None]:
    return [
        Path(text.strip().replace("\\", "/")) if isinstance(text, str) else None for text in table.text(name)
    ]


def encoding_shown(progress: Progress, then: str) -> AbstractContextManager[None]:
    """Return a context that tells `progress` how long any encoding has left, and `then` when it is over."""
    began = told = 0.0

    def watch(medium: str, done: int, total: int) -> None:
        nonlocal began, told
        now = time.monotonic()
        if done == 0:
            began = told = now
            progress(f"Encoding {medium}s: 0 of {total:,}")
        elif done == total:
            progress(then)
        elif now - told >= SECONDS_BETWEEN_NEWS:
            told, left = now, _duration((now - began) * (total - done) / done)
            progress(f"Encoding {medium}s: {done:,} of {total:,}, about {left} left")

    return watched(watch)


def _duration(seconds: float) -> str:
    """Spell a time as roughly as it is known.

    >>> _duration(3), _duration(200), _duration(9000)
    ('5 s', '3 min', '2.5 h')
    """
    if seconds < 90:
        return f"{5 * max(1, round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
