"""Thumbnails, held in the page itself. Only a cell that is a path object or bytes is opened, never text."""

import base64
import io
import warnings
from functools import partial
from pathlib import Path

import pandas as pd

from truelabel.data.images import Source, open_image
from truelabel.threads import all_cores, each

SIDE = 160  # pixels
QUALITY = 70


def is_pictured(column: pd.Series) -> bool:
    """Tell whether a column holds images."""
    first = column.dropna().iloc[:1].tolist() if column.dtype == object else []
    return bool(first) and isinstance(first[0], Path | bytes)


def thumbnails(column: pd.Series, side: int = SIDE) -> list[str | None]:
    """Return each image as a ``data:`` address, or None where it cannot be read."""
    with warnings.catch_warnings(action="ignore"), all_cores():
        return each(
            partial(_thumbnail, side=side),
            [value if isinstance(value, Path | bytes) else None for value in column],
        )


def _thumbnail(source: Source, side: int) -> str | None:
    try:
        image = open_image(source, (side // 2, side // 2))
    except OSError:
        return None
    image.thumbnail((side, side))
    image.info.clear()  # A photo's comment and place are not the report's to pass on.
    enlarged = max(image.size) < SIDE // 2  # by the page, which shows every flaw
    image.save(jpeg := io.BytesIO(), "JPEG", quality=92 if enlarged else QUALITY, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
