"""Images that cannot be read: skipped in training, and never given a prediction."""

import numpy as np

from truelabel.data.limits import MAX_PIXELS

SHOWN = 10
READABLE = f"An image must be JPEG, PNG, WebP, BMP, GIF or TIFF, of at most {MAX_PIXELS // 10**6} megapixels."


class UnreadableImagesError(ValueError):
    """Some rows cannot be predicted. `names` holds the path of each image, or "", by its position."""

    def __init__(self, names: dict[int, str]) -> None:
        super().__init__(names)
        self.names = names

    def __str__(self) -> str:
        return f"No prediction can be made for {_listed(self.names)}. Correct or leave out their rows. {READABLE}"


def skip_unreadable(
    names: dict[int, str], classes: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes and class numbers without the labels of the rows in `names`."""
    y = y.copy()
    y[list(names)] = -1
    left = np.unique(y[y >= 0])
    if len(left) < 2:
        raise ValueError(
            f"Fewer than two classes are left without {_listed(names)}. Check the paths. {READABLE}"
        )
    return classes[left], np.where(y < 0, -1, np.searchsorted(left, y))


def skipped_notice(names: dict[int, str]) -> str:
    """Say which images were skipped.

    >>> skipped_notice({3: "cat/7.jpg"})  # doctest: +ELLIPSIS
    "Skipped 1 image that cannot be read: 'cat/7.jpg'. An image must be ..."
    """
    return f"Skipped {_listed(names)}. {READABLE}"


def _listed(names: dict[int, str]) -> str:
    shown = ", ".join(repr(names[row]) if names[row] else f"row {row}" for row in sorted(names)[:SHOWN])
    more = f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else ""
    return f"{len(names):,} image{'s' * (len(names) > 1)} that cannot be read: {shown}{more}"
