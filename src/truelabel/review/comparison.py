"""Did it help? The robust model against a plain one, on rows that neither has seen, with none left out."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from truelabel.inference.estimates import Estimates
from truelabel.review.measure import Draw, Z, measure_share
from truelabel.threads import parts

MAX_INVERTED_CLASSES = 1000
MIN_GAIN = 0.001
MAX_WIDTH = 0.2  # of an interval from labels alone that is worth stating

Verdict = Literal["gain", "no gain", "loss", "unknown", "too weak"]


@dataclass(frozen=True)
class Comparison:
    """Out-of-sample accuracy on true labels, of the robust model and of one that takes the labels as they are.

    Attributes
    ----------
    basis : {"labels", "checked"}
        "checked" is measured on a drawn sample. "labels" is estimated from the given labels through the noise
        matrix, and its interval allows for as little noise as the data proves.
    robust, plain : float
    gain : float
        The first less the second.
    interval : (float, float)
        A 95% interval for the gain.
    verdict : {"gain", "no gain", "loss", "unknown", "too weak"}
        A gain or a loss is one whose interval leaves out zero. "unknown" means that labels alone leave the
        gain too open to state, and "too weak" that the data does not predict them.
    """

    basis: Literal["labels", "checked"]
    robust: float
    plain: float
    gain: float
    interval: tuple[float, float]
    verdict: Verdict


def credit_matrix(matrix: np.ndarray) -> np.ndarray:
    """Return the credit for each given label (row) and prediction (column) whose mean is the true accuracy."""
    if len(matrix) <= MAX_INVERTED_CLASSES:
        return np.linalg.pinv(matrix)
    return np.diag(1 / np.maximum(matrix.diagonal(), 0.05))  # among so many, a lucky match is rare


def compare(estimates: Estimates, draws: list[Draw], informative: bool) -> Comparison | None:
    """Compare the two models on the fair `draws` or, without any, on all given labels."""
    if estimates.plain is None:
        return None
    models = estimates.predicted, estimates.plain
    robust, plain, gain, low, high = (
        _on_draws(models, draws) if draws else _on_labels(models, estimates, estimates.matrix)
    )
    verdict = _verdict(gain, low, high)
    if estimates.rate_range and not (draws or estimates.matrix_is_known):
        *_, least, most = _on_labels(models, estimates, _proved(estimates, estimates.rate_range[0]))
        low, high = min(low, least), max(high, most)
        verdict = "unknown" if high - low > MAX_WIDTH else _verdict(gain, low, high)
    verdict = verdict if informative else "too weak"
    return Comparison("checked" if draws else "labels", robust, plain, gain, (low, high), verdict)


def _verdict(gain: float, low: float, high: float) -> Verdict:
    if abs(gain) < MIN_GAIN or low <= 0 <= high:
        return "no gain"
    return "gain" if low > 0 else "loss"


def _proved(estimates: Estimates, low: float) -> np.ndarray:
    """Return the noise matrix at the `low` end of the range."""
    share = min(low / max(estimates.noise_rate, 1e-9), 1)
    matrix = share * estimates.matrix
    matrix[np.diag_indices(len(matrix))] += 1 - share
    return matrix


def _on_labels(models: tuple[np.ndarray, ...], estimates: Estimates, matrix: np.ndarray) -> list[float]:
    credit, total = credit_matrix(matrix), estimates.weight.sum()
    pieces = parts(len(estimates.given), 1)

    def weighted_credits(part: slice) -> tuple[np.ndarray, np.ndarray]:
        credits = np.stack([credit[estimates.given[part], predicted[part]] for predicted in models])
        return estimates.weight[part] / total, credits

    robust, plain = np.sum([credits @ weight for weight, credits in map(weighted_credits, pieces)], axis=0)
    gain = robust - plain
    variance = sum(
        np.square(weight * (a - b - gain)).sum() for weight, (a, b) in map(weighted_credits, pieces)
    )
    margin = Z * np.sqrt(variance)
    return np.clip([*np.clip([robust, plain], 0, 1), gain, gain - margin, gain + margin], -1, 1).tolist()


def _on_draws(models: tuple[np.ndarray, ...], draws: list[Draw]) -> list[float]:
    robust, plain = (
        [(draw.rows >= 0) & (model[draw.rows] == draw.truth) for draw in draws] for model in models
    )
    wins, losses = (
        measure_share(draws, [right & ~other for right, other in zip(*pair, strict=True)])
        for pair in ((robust, plain), (plain, robust))
    )
    gain = wins.value - losses.value
    # The two intervals are joined by their distances from the estimates (Newcombe), with wins and losses as
    # opposed as outcomes that exclude each other are.
    opposed = np.sqrt(wins.value * losses.value / max((1 - wins.value) * (1 - losses.value), 1e-9))

    def join(a: float, b: float) -> float:
        return float(np.sqrt(a * a + b * b + 2 * opposed * a * b))

    low = gain - join(wins.value - wins.low, losses.high - losses.value)
    high = gain + join(wins.high - wins.value, losses.value - losses.low)
    return [measure_share(draws, robust).value, measure_share(draws, plain).value, gain, low, high]
