"""Columns of numbers on a common scale, which outliers do not set."""

import numpy as np

from truelabel.threads import parts

# A spread is this many median absolute deviations: about two standard deviations of a normal distribution. Within
# it, arcsinh keeps a number nearly linear, and beyond it compresses it.
LINEAR_RANGE = 3.0
MAX_SCALED = 1e15  # whose square is finite in single precision
BLOCK_CELLS = 1 << 17  # numbers that are worked on at once, which keeps them in the processor's cache


def scale(
    numbers: np.ndarray, *, centre: np.ndarray, spread: np.ndarray, limit: float = MAX_SCALED
) -> np.ndarray:
    """Return ``(numbers - centre) / spread`` within ``+-limit``, in single precision. NaN stays."""
    scaled = np.empty(numbers.shape, dtype=np.float32)
    for part in parts(len(numbers), numbers.shape[1], BLOCK_CELLS):
        with np.errstate(over="ignore"):
            relative = (
                numbers[part] - centre
            )  # in double precision, for large numbers that are close together
            relative /= spread
        scaled[part] = relative.clip(-limit, limit, out=relative)
    return scaled


def finite(numbers: np.ndarray, *, limit: float) -> np.ndarray:
    """Return numbers within ``+-limit``, in single precision. A missing value is zero."""
    if not (np.abs(numbers) < limit).all():
        numbers = np.nan_to_num(numbers).clip(-limit, limit)
    return np.ascontiguousarray(numbers, dtype=np.float32)


def standardise(scaled: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """Return ``(arcsinh(scaled) - mean) / deviation``."""
    standard = _arcsinh(scaled)
    standard -= mean.astype(np.float32)
    standard /= deviation.astype(np.float32)
    return standard


def centre_and_spread(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and `LINEAR_RANGE` times the median distance from it of the values that differ."""

    def median(columns: np.ndarray, otherwise: float) -> np.ndarray:
        columns.sort(axis=1)
        middle = columns[np.arange(len(columns)), np.isfinite(columns).sum(axis=1) // 2]
        return np.where(np.isfinite(middle), middle, otherwise)

    centre, spread = np.empty(numbers.shape[1]), np.empty(numbers.shape[1])
    for part in parts(len(centre), len(numbers), BLOCK_CELLS):
        columns = np.array(numbers.T[part], dtype=np.float64, order="C")
        columns[~np.isfinite(columns)] = np.inf  # sorts last, and faster than NaN
        centre[part] = median(columns, 0.0)
        distance = np.abs(columns - centre[part, None])
        distance[distance == 0] = np.inf
        spread[part] = LINEAR_RANGE * median(distance, 1.0)
    return centre, spread


def moments(scaled: np.ndarray) -> dict[str, np.ndarray]:
    """Return the ``mean`` and ``deviation`` for `standardise`, and whether each column ``has_gaps``.

    A gap counts as the centre. A constant column has an infinite deviation, so that it becomes zero.
    """
    sums, squares = np.zeros((2, scaled.shape[1]))
    has_gaps = np.zeros(scaled.shape[1], dtype=bool)
    for part in parts(len(scaled), scaled.shape[1], BLOCK_CELLS):
        compressed = _arcsinh(scaled[part]).astype(np.float64)
        gaps = np.isnan(compressed)
        compressed[gaps] = 0
        has_gaps |= gaps.any(axis=0)
        sums += compressed.sum(axis=0)
        squares += np.einsum("ij,ij->j", compressed, compressed)
    mean = sums / len(scaled)
    variance = squares / len(scaled) - mean**2  # precise, since the columns are centred already
    deviation = np.sqrt(np.where(variance > 1e-12 * mean**2, variance, np.inf))
    return {"mean": mean, "deviation": deviation, "has_gaps": has_gaps}


def _arcsinh(x: np.ndarray) -> np.ndarray:
    """Return ``sign(x) log(|x| + sqrt(x^2 + 1))``. Without AVX-512, `numpy.arcsinh` takes seven times as long."""
    size = np.square(x)
    size += 1
    np.sqrt(size, out=size)
    size += np.abs(x)
    return np.copysign(np.log(size, out=size), x, out=size)
