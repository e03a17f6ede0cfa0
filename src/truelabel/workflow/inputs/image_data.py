"""Images of one size, with any labels: from a folder, from arrays, or from a table of paths or bytes."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image
from pyarrow.parquet import read_schema

from truelabel.data import images as files
from truelabel.data.images import Size, Source
from truelabel.data.read.reading import PARQUET, read_table
from truelabel.data.read.table import Table, counted, listed
from truelabel.workflow.inputs.dataset import read_ids
from truelabel.workflow.inputs.image_arrays import read_arrays
from truelabel.workflow.inputs.media import (
    IMAGE,
    byte_columns,
    is_image_folder,
    read_folder,
    read_image_column,
)

DEFAULT_SIDE = 64  # Larger images are scaled down to about this many pixels squared.
MAX_HELD_BYTES = 4 << 30  # More pixels than this are decoded batch by batch.


@dataclass
class Images:
    """Images as uint8 of shape (n, height, width, 3). An unreadable one keeps its row, with no label."""

    path: Path
    pixels: Any
    labels: Any  # A Series of text, or None
    ids: pd.Series | None = None
    groups: pd.Series | None = None
    unreadable: list[int] = field(default_factory=list)
    sources: Sequence[Source] | None = None  # The files, or their bytes.

    def shown(self) -> pd.DataFrame:
        """Return the images as the report takes them: a column of paths or bytes."""
        sources = [_bitmap(image) for image in self.pixels] if self.sources is None else self.sources
        return pd.DataFrame({IMAGE: pd.Series(sources, dtype=object)})

    def notices(self) -> list[str]:
        """Return what the user should know about how the images were read."""
        if not self.unreadable:
            return []
        names = [f"row {row}" if self.ids is None else self.ids[row] for row in self.unreadable]
        return [
            f"Skipped {counted(len(names), 'image')} of {self.path.name} that cannot be read: {listed(names)}."
        ]


def holds_images(path: Path, image: str | None) -> bool:
    """Tell whether a path is a folder of images, arrays, or a Parquet file with a column of images."""
    _check_exists(path)
    if path.suffix.lower() == ".npy":
        raise ValueError(
            f"{path.name} is a single array. Save it with its labels: numpy.savez(FILE, x=images, y=labels)."
        )
    if is_image_folder(path) or path.suffix.lower() == ".npz" or image is not None:
        return True
    try:
        return path.suffix.lower() in PARQUET and bool(byte_columns(read_schema(path)))
    except pa.ArrowException:
        return False  # The table reader explains.


def load_images(
    path: Path,
    *,
    label: str | None = None,
    labelled: bool = True,
    image: str | None = None,
    id: str | None = None,
    group: str | None = None,
    size: Size | None = None,
) -> Images:
    """Read images at `size`, or at their usual size. See `truelabel.workflow.train` for the arguments."""
    _check_exists(path)
    if is_image_folder(path):
        if any(name is not None for name in (label, image, id, group)):
            raise ValueError(
                f"{path} is a folder, in which each subfolder is a class. Leave out --label, --image, --id and --group."
            )
        paths, ids, labels = read_folder(path)
        return _decoded(Images(path, None, labels, ids), paths.tolist(), size)
    if path.suffix.lower() in files.SUFFIXES and not labelled:
        return _decoded(Images(path, None, None, pd.Series([path.name])), [path], size)
    if path.suffix.lower() == ".npz":
        table, stack = read_arrays(path, image)
        if labelled and not table.names:
            raise ValueError(
                f"{path.name} needs an array with one label for each of its {len(stack):,} images. Save one-hot "
                "labels as labels.argmax(axis=1)."
            )
        if labelled and label is None and len(table.names) == 1:
            label = table.names[0]
    else:
        table, stack = read_table(path), None
    if labelled and label is None:
        choices = listed([name for name in table.names if table.is_plain(name)]) or "none"
        raise ValueError(f"Name the labels of {path.name} with --label. The choices are {choices}.")
    labels, groups = (None if name is None else table.text(table.find(name)) for name in (label, group))
    found = Images(path, None, labels, None if id is None else read_ids(table, table.find(id)), groups)
    if stack is None:
        sources, paths = read_image_column(table, _image_column(table, image))
        found.ids = paths if id is None else found.ids
        return _decoded(found, sources.tolist(), size)
    found.pixels = _resized(stack, size or _scaled(stack.shape[1:3]))
    return found


def _check_exists(path: Path) -> None:
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")


def _bitmap(image: np.ndarray) -> bytes:
    Image.fromarray(image).save(file := io.BytesIO(), "BMP")  # The quickest format to write.
    return file.getvalue()


def _scaled(size: Sequence[int]) -> Size:
    scale = min(1.0, DEFAULT_SIDE / math.sqrt(size[0] * size[1]))
    return max(2, round(scale * size[0])), max(2, round(scale * size[1]))


def _decoded(found: Images, sources: Sequence[Source], size: Size | None) -> Images:
    found.sources = sources
    size = size or _scaled(files.usual_size(sources) or (DEFAULT_SIDE, DEFAULT_SIDE))
    if len(sources) * math.prod(size) * 3 <= MAX_HELD_BYTES:
        found.pixels, found.unreadable = files.decode_all(sources, size)
    else:
        found.unreadable = files.decode_all(sources, (2, 2))[1]  # Better now than hours into the training.
        skipped = set(found.unreadable)
        found.pixels = files.LazyImages(
            [None if row in skipped else s for row, s in enumerate(sources)], size
        )
    if len(found.unreadable) == len(sources):
        raise ValueError(
            f"No image of {found.path} can be read. They must be JPEG, PNG, WebP, BMP, GIF or TIFF."
        )
    if found.labels is not None:
        found.labels.iloc[found.unreadable] = None
    return found


def _image_column(table: Table, image: str | None) -> str:
    choices = byte_columns(table.cells.schema)
    if image is None and len(choices) != 1:
        raise ValueError(
            f"Name the column of images with --image. {table.path.name} has {listed(table.names)}."
        )
    return choices[0] if image is None else table.find(image)


def _resized(stack: np.ndarray, size: Size) -> np.ndarray:
    if stack.shape[1:] == (*size, 3):
        return stack
    plain = stack[..., 0] if stack.shape[3] == 1 else stack
    return np.stack([files.pixels(files.on_white(Image.fromarray(image)), size) for image in plain])
