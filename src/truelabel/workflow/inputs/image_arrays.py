"""Images in a .npz file, with the arrays that describe them."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from truelabel.data.limits import check_unpacked_size
from truelabel.data.read.table import Table, listed
from truelabel.threads import parts


def read_arrays(path: Path, image: str | None) -> tuple[Table, np.ndarray]:
    """Return the arrays of one value an image as a table, and the images as (n, height, width, channels) bytes."""
    arrays = _load(path)
    choices = [name for name, array in arrays.items() if array.ndim in (3, 4) and array.size]
    if image not in choices and (image is not None or len(choices) != 1):
        advice = (
            f"Name one of {listed(choices)} with --image." if choices else "Save a table as CSV or Parquet."
        )
        raise ValueError(f"{path.name} needs one array of shape (n, height, width[, channels]). {advice}")
    stack = arrays[image or choices[0]]
    shapes = (len(stack),), (len(stack), 1)
    columns = {
        name: _as_column(array.ravel())
        for name, array in arrays.items()
        if array.shape in shapes and array.dtype.kind in "biufUS"
    }
    return Table(path, pa.table(columns)), _as_bytes(stack, path)


def _as_column(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "S":
        return np.strings.decode(values, errors="replace")
    return values.astype(values.dtype.newbyteorder("="))


def _load(path: Path) -> dict[str, np.ndarray]:
    with _explained(path):
        archive = zipfile.ZipFile(path)
    with archive:
        check_unpacked_size(archive, path)
        with _explained(path):
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return {
                name[:-4]: np.lib.format.read_array(archive.open(name), allow_pickle=False) for name in names
            }


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        if "allow_pickle" in str(error):
            raise ValueError(
                f"{path.name} holds Python objects, which could run code as they are read. Save the labels as "
                "labels.astype(str), and images of different sizes as files in a folder."
            ) from error
        raise ValueError(
            f"{path.name} is not a .npz file, or it is damaged. Copy or save it again."
        ) from error


def _as_bytes(stack: np.ndarray, path: Path) -> np.ndarray:
    stack = stack[..., None] if stack.ndim == 3 else stack
    stack = stack.transpose(0, 2, 3, 1) if stack.shape[1] <= 4 < stack.shape[3] else stack
    if stack.shape[3] > 4 or stack.dtype.kind not in "biuf" or not 0 <= stack.min() <= stack.max() <= 255:
        raise ValueError(
            f"The images of {path.name} must have 1 to 4 channels, with values from 0 to 255 or from 0 to 1. "
            "Save them as they were before any standardising."
        )
    if stack.dtype == np.uint8:
        return stack
    pixels, scale = np.empty(stack.shape, np.uint8), np.float32(255 if stack.max() <= 1 else 1)
    for part in parts(len(stack), stack[0].size):
        pixels[part] = np.rint(stack[part] * scale)
    return pixels
