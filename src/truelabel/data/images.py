"""Find and decode images: from a folder with one subfolder a class, or from bytes."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from truelabel.data.limits import MAX_PIXELS
from truelabel.threads import all_cores, each, parts

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")  # Not all that Pillow knows: some start programs.
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"}
# Plainly images, so they are reported as unreadable rather than passed over as stray files.
UNSUPPORTED = {".heic", ".heif", ".avif", ".jxl", ".svg", ".psd", ".dng", ".dcm"}
MEASURED = 200  # Images whose sizes decide the common size.
Source = Path | bytes | None
Size = tuple[int, int]  # Height and width.


@dataclass
class ImageFolder:
    """The images below a folder, in the order of their names.

    Attributes
    ----------
    paths : list of Path
    names : list of str
        Each path from the folder on, with forward slashes.
    labels : list of str or None
        The first subfolder of each, or None for an image that lies in the folder itself.
    """

    paths: list[Path]
    names: list[str]
    labels: list[str | None]


def list_images(folder: str | Path) -> ImageFolder:
    """List the images below a folder, or raise ValueError if there are none."""
    folder = Path(folder)
    if not (names := sorted(image_names(folder))):
        raise ValueError(
            f"{folder} holds no images. Put JPEG, PNG or WebP files in one folder for each class."
        )
    labels = [name.partition("/")[0] if "/" in name else None for name in names]
    return ImageFolder([folder / name for name in names], names, labels)


def image_names(folder: Path) -> Iterator[str]:
    """Yield the path of each image from a folder on, at any depth. Hidden files and other kinds are ignored."""

    def fail(error: OSError) -> None:
        raise error

    for place, subfolders, files in os.walk(folder, onerror=fail, followlinks=True):
        here = Path(place)
        below = here.relative_to(folder)
        if any(here.samefile(folder / parent) for parent in below.parents):  # A link that leads back up.
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX", "@eaDir"))]
        wanted = (name for name in files if Path(name).suffix.lower() in SUFFIXES | UNSUPPORTED)
        yield from ((below / name).as_posix() for name in wanted if not name.startswith("."))


def open_image(source: Source, at_least: Size | None = None) -> Image.Image:
    """Return an image upright and in RGB, with white behind any transparency.

    A JPEG may be decoded at a fraction of its size, but no smaller than `at_least`. Raises OSError if the
    image cannot be read.
    """
    try:
        with _open(source) as image:
            if at_least is not None:
                image.draft("RGB", (2 * max(at_least),) * 2)
            upright = ImageOps.exif_transpose(image)
    except (ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise OSError(str(error)) from error
    if upright.mode.startswith("I"):  # 16 bits, which a plain conversion would clip to white.
        upright = Image.fromarray((np.asarray(upright).clip(0, 65535) >> 8).astype(np.uint8))
    return on_white(upright)


def on_white(image: Image.Image) -> Image.Image:
    """Return an image in RGB, with white behind any transparency."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def pixels(image: Image.Image, size: Size) -> np.ndarray:
    """Scale an image to cover `size`, cut off what overhangs, and return uint8 of shape (*size, 3)."""
    return np.asarray(image if image.size == size[::-1] else ImageOps.fit(image, size[::-1]))


def usual_size(sources: Sequence[Source]) -> Size | None:
    """Return the median height and width of some of the images, or None if none of those can be read."""
    sizes = []
    for source in sources[:: len(sources) // MEASURED + 1]:
        try:
            with _open(source) as image:
                turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
                sizes.append(image.size if turned else image.size[::-1])
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            continue  # `decode_all` reports it.
    return (int(np.median(sizes, axis=0)[0]), int(np.median(sizes, axis=0)[1])) if sizes else None


def decode_all(sources: Sequence[Source], size: Size) -> tuple[np.ndarray, list[int]]:
    """Return the images as uint8 of shape (n, *size, 3), and the positions of the unreadable, left black."""
    images = np.zeros((len(sources), *size, 3), np.uint8)

    def decode(part: slice) -> list[int]:
        failed = []
        for row in range(part.start, part.stop):
            try:
                images[row] = pixels(open_image(sources[row], size), size)
            except OSError:
                failed.append(row)
        return failed

    # Pillow warns of odd metadata and of very large images, and decodes both.
    with warnings.catch_warnings(action="ignore"), all_cores():
        return images, [row for failed in each(decode, parts(len(sources), 1, 64)) for row in failed]


class LazyImages:
    """Images that are decoded when they are indexed, for a set too large to hold in memory."""

    dtype = np.dtype(np.uint8)

    def __init__(self, sources: Sequence[Source], size: Size) -> None:
        self.sources, self.size, self.shape = sources, size, (len(sources), *size, 3)

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        chosen = self.sources[rows] if isinstance(rows, slice) else [self.sources[row] for row in rows]
        images = np.zeros((len(chosen), *self.shape[1:]), np.uint8)
        for image, source in zip(images, chosen, strict=True):
            if source is not None:
                image[:] = pixels(open_image(source, self.size), self.size)
        return images

    take = __getitem__


def _open(source: Source) -> Image.Image:
    if source is None:
        raise OSError("There is no image.")
    image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise OSError(f"The image has over {MAX_PIXELS:,} pixels.")
    return image
