"""Draw a fair sample: one row at random from each of many runs of similar rows.

What the model believed at the draw is frozen into a token on each row. The sample alone then gives its
estimates, whatever is fitted later, and the token shows a reviewer nothing of the model's suggestion.
"""

import base64
import struct
import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from truelabel.features.hashing.identity import spell
from truelabel.inference.estimates import Estimates
from truelabel.threads import parts

# Rows are drawn in proportion to the spread of their outcome (Neyman). The model is often too sure on real
# noise, so its mere disagreement counts as doubt too, and no row's chance falls far below the others'.
DISAGREEMENT, VARIANCE_FLOOR = 0.5, 0.12
_LAYOUT = struct.Struct("<6I5f4e")


class Frozen(NamedTuple):
    """What a drawn row remembers. Shares are of all labelled rows, by weight."""

    stratum: int
    size: int  # of the draw
    population: int  # labelled rows at the draw
    model: int  # a checksum of its predictions
    given: int  # `label_mark` of the row's label
    predicted: int  # and of the model's prediction for it
    share: float  # of the stratum
    probability: float  # of being drawn
    open_share: float  # of the rows not checked before the draw
    known_wrong: float  # the share checked before, and found wrong
    known_right: float  # the share checked before, and predicted rightly
    p_wrong: float
    mean_p_wrong: float  # over the stratum
    p_right: float  # the chance that the prediction is right
    mean_p_right: float

    def token(self, draw: str) -> str:
        """Return this as one word, with a checksum that ties it to its draw."""
        packed = _LAYOUT.pack(*self)
        return "z" + base64.urlsafe_b64encode(packed + _checksum(packed, draw)).decode().rstrip("=")

    @classmethod
    def read(cls, token: str, draw: str) -> "Frozen | None":
        """Undo `token`, or return None for one that was changed."""
        try:
            found = base64.urlsafe_b64decode(token[1:] + "==")
        except ValueError:
            return None
        packed = found[:-4]
        intact = len(packed) == _LAYOUT.size and found[-4:] == _checksum(packed, draw)
        return cls(*_LAYOUT.unpack(packed)) if intact else None


def _checksum(packed: bytes, draw: str) -> bytes:
    return zlib.crc32(packed + draw.encode()).to_bytes(4, "little")


def label_marks(classes: np.ndarray) -> np.ndarray:
    """Return a number for each class that depends only on its name."""
    return np.array([zlib.crc32(name.encode(errors="replace")) for name in spell(pd.Series(classes))])


def draw_rows(
    estimates: Estimates, classes: np.ndarray, checked: np.ndarray, size: int, seed: int
) -> tuple[np.ndarray, list[Frozen]]:
    """Return the positions of up to `size` labelled rows that are not `checked`, in random order."""
    order, total = _line_up(estimates, (estimates.weight > 0) & ~checked), estimates.weight.sum()
    if not (size := min(size, len(order))):
        return order, []
    starts = _cut(np.concatenate([_need(estimates, order[part]) for part in parts(len(order), 1)]), size)
    weight = estimates.weight[order]
    weight /= total
    shares = np.add.reduceat(weight, starts)
    random = np.random.default_rng([seed, int(checked.sum())])  # a later round is independent of this one
    spots = np.searchsorted(np.cumsum(weight), np.cumsum(shares) - shares * random.random(size))
    spots = np.clip(spots, starts, np.append(starts[1:], len(order)) - 1)
    rows = order[spots]

    def known(chance: np.ndarray) -> float:
        return np.nansum(estimates.weight[checked] * chance[checked]) / total

    def stratum_means(chance: np.ndarray) -> np.ndarray:
        return np.add.reduceat(weight * chance[order], starts) / shares

    marks = label_marks(classes)
    fields = np.broadcast_arrays(
        np.arange(size),
        size,
        np.count_nonzero(estimates.weight),
        zlib.crc32(marks.astype(np.uint32)[estimates.predicted].data),
        marks[estimates.given[rows]],
        marks[estimates.predicted[rows]],
        shares,
        weight[spots] / shares,
        shares.sum(),
        known(estimates.p_wrong),
        known(estimates.p_right),
        estimates.p_wrong[rows],
        stratum_means(estimates.p_wrong),
        estimates.p_right[rows],
        stratum_means(estimates.p_right),
    )
    shuffled = random.permutation(size)
    return rows[shuffled], list(map(Frozen, *(field[shuffled].tolist() for field in fields)))


def _line_up(estimates: Estimates, eligible: np.ndarray) -> np.ndarray:
    """Order the eligible rows by verdict, label and rank, turning at each change so that neighbours stay alike."""
    places = np.empty(len(eligible))
    for part in parts(len(eligible), 1):
        given, p_wrong = estimates.given[part], estimates.p_wrong[part]
        band = (estimates.predicted[part] != given).astype(np.intp) + (p_wrong > 0.5)
        turned = np.where(band % 2, -given, given)
        rank = np.where((band + given) % 2, 1 - p_wrong, p_wrong)
        places[part] = np.where(
            eligible[part], 4.0 * (2 * len(estimates.matrix) * band + turned) + rank, np.inf
        )
    return np.argsort(places, kind="stable")[: np.count_nonzero(eligible)]


def _need(estimates: Estimates, rows: np.ndarray) -> np.ndarray:
    """Return how much of the sample each row deserves."""
    p_wrong = estimates.p_wrong[rows]
    doubt = p_wrong + DISAGREEMENT * (1 - p_wrong) * (1 - estimates.p_given[rows])
    return estimates.weight[rows] * np.sqrt(doubt * (1 - doubt) + VARIANCE_FLOOR)


def _cut(need: np.ndarray, size: int) -> np.ndarray:
    """Return where each of `size` runs of about equal total `need` starts. None is empty."""
    reach, steps = np.cumsum(need) - need / 2, np.arange(size)
    starts = np.searchsorted(reach, need.sum() * steps / size)
    return np.minimum(np.maximum.accumulate(starts - steps), len(need) - size) + steps
