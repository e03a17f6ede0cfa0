"""What a fair sample shows: the noise rate and the model's accuracy on true labels, with 95% intervals.

Each drawn row stands for its stratum. The estimate is what the frozen model expected of the stratum, plus the
row's surprise (a difference estimator), so it is unbiased however poor that model is.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from truelabel.inference.estimates import Estimates
from truelabel.review.answers import Answers
from truelabel.review.draw import Frozen, label_marks
from truelabel.review.locate import AMBIGUOUS, GONE

Z = 1.96
FEW_OUTCOMES = 2.5
# Rows that were skipped, removed or added since the draw may be anything, and widen the interval by their
# whole share. Past this share there is no interval.
MAX_UNKNOWN = 0.1
MOSTLY_ANSWERED = 1 - MAX_UNKNOWN


class Estimate(NamedTuple):
    """A share, and its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def interval(self) -> tuple[float, float]:
        """The two ends."""
        return self.low, self.high


@dataclass(frozen=True)
class Draw:
    """The answered rows of one draw, by stratum. Each field of `frozen` is an array."""

    name: str
    rows: np.ndarray  # negative where a row cannot be told from its copies
    truth: np.ndarray  # class numbers
    frozen: Frozen
    unanswered: float  # the share of the data, at the draw, that no answer stands for
    added: float  # the share of the data that has come since
    relabelled: bool  # whether a drawn row's given label has changed since

    @property
    def size(self) -> int:
        """The number of rows that were drawn."""
        return int(np.max(self.frozen.size))

    @property
    def outdated(self) -> bool:
        """Whether the data is no longer what was drawn from."""
        return self.relabelled or self.added > MAX_UNKNOWN

    @property
    def fair(self) -> bool:
        """Whether the answers stand for the data."""
        return not self.outdated and self.unanswered + self.added <= MAX_UNKNOWN


def find_draws(answers: Answers, estimates: Estimates, classes: np.ndarray) -> list[Draw]:
    """Return the draws that the answers belong to, the oldest first."""
    given, population = estimates.given, int(np.count_nonzero(estimates.weight))
    truth, marks = answers.truth(len(given)), label_marks(classes)
    strata: dict[str, dict[int, tuple[int, int, Frozen]]] = {}
    for row, label, name, token in zip(
        answers.rows, answers.labels, answers.draws, answers.tokens, strict=True
    ):
        if name and row != GONE and label >= 0 and (frozen := Frozen.read(token, name)):
            strata.setdefault(name, {})[frozen.stratum] = (
                row,
                label if row == AMBIGUOUS else truth[row],
                frozen,
            )
    draws = []
    for name, found in strata.items():
        rows, labels, records = zip(*(found[stratum] for stratum in sorted(found)), strict=True)
        columns, first = Frozen._make(map(np.array, zip(*records, strict=True))), records[0]
        positions = np.array(rows)
        now = given[positions[positions >= 0]]
        then = np.asarray(columns.given)[positions >= 0]
        draws.append(
            Draw(
                name,
                positions,
                np.array(labels),
                columns,
                unanswered=float(first.open_share - np.sum(columns.share)) * (len(rows) < first.size),
                added=abs(population - first.population) / max(population, first.population),
                relabelled=bool(((now < 0) | (marks[now] != then)).any()),
            )
        )
    return draws


def measure_noise(draws: list[Draw], classes: np.ndarray) -> Estimate:
    """Return the share of wrong labels, from fair draws."""
    marks = label_marks(classes)
    found = [
        _Sums.of(draw, marks[draw.truth] != f.given, f.p_wrong, f.mean_p_wrong, f.known_wrong)
        for draw in draws
        for f in [draw.frozen]
    ]
    return _pool(found, draws)


def measure_accuracy(draws: list[Draw], classes: np.ndarray) -> Estimate:
    """Return how often the model that made the latest fair draw predicts the true class, out of sample."""
    marks = label_marks(classes)
    draws = [draw for draw in draws if np.max(draw.frozen.model) == np.max(draws[-1].frozen.model)]
    found = [
        _Sums.of(draw, marks[draw.truth] == f.predicted, f.p_right, f.mean_p_right, f.known_right)
        for draw in draws
        for f in [draw.frozen]
    ]
    return _pool(found, draws)


def measure_share(draws: list[Draw], outcomes: list[np.ndarray]) -> Estimate:
    """Return the share of rows with some outcome, of those that were open to each draw."""
    found = [
        _Sums.of(draw, outcome, 0.0, 0.0, 0.0, scale=1 / float(np.max(draw.frozen.open_share)))
        for draw, outcome in zip(draws, outcomes, strict=True)
    ]
    return _pool(found, draws)


class _Sums(NamedTuple):
    """What one draw says of a share. The last three are sums over strata, weighted by their squared shares."""

    value: float
    if_none: float  # the value if no unknown row has the outcome
    if_all: float
    variance: float
    with_outcome: float
    without: float

    @classmethod
    def of(cls, draw: Draw, outcome: np.ndarray, *frozen: np.ndarray | float, scale: float = 1.0) -> "_Sums":
        """Sum up outcomes, given each row's frozen chance, its stratum's mean chance and the share known."""
        chance, mean_chance, known = frozen
        share, surprise = scale * np.asarray(draw.frozen.share), outcome - np.asarray(chance)
        drawn = share @ (mean_chance + surprise if 0 < outcome.sum() < len(outcome) else outcome)
        squares = share**2 * (1 - np.asarray(draw.frozen.probability))
        # Neighbouring strata are alike, so their differences show the variance within each.
        steps = np.diff(surprise) ** 2 / 2 if len(share) > 1 else np.array([0.25])
        variance = squares @ (np.append(steps[0], steps) + np.append(steps, steps[-1]))[: len(share)] / 2
        unanswered, settled = scale * draw.unanswered, np.max(known) + drawn
        return cls(
            settled + unanswered * drawn / share.sum(),
            settled * (1 - draw.added),
            (settled + unanswered) * (1 - draw.added) + draw.added,
            variance,
            squares @ outcome,
            squares @ ~outcome,
        )


def _pool(found: list[_Sums], draws: list[Draw]) -> Estimate:
    """Average the draws by their sizes. One that left no row unchecked settles the matter alone."""
    sizes = np.array([draw.size for draw in draws], dtype=np.float64)
    complete = np.array([sums.with_outcome + sums.without < 1e-12 for sums in found])
    weights = complete / complete.sum() if complete.any() else sizes / sizes.sum()
    value, if_none, if_all = np.clip(weights @ np.array(found)[:, :3], 0, 1).tolist()
    variance, with_outcome, without = (weights**2 @ np.array(found)[:, 3:]).tolist()
    low = if_none - _reach(if_none, variance, with_outcome)
    return Estimate(value, min(low, value), max(if_all + _reach(1 - if_all, variance, without), value))


def _reach(room: float, variance: float, movable: float) -> float:
    """Return how far a score interval extends to the side where `room` is left before 0 or 1.

    At a distance of ``t * room``, a share t of the outcomes would be the other way, and the variance would be
    ``(1 - t) (variance + t (movable - variance))``. Like Wilson's interval, which this is for a simple random
    sample, it keeps its width where the sample shows no variance at all.
    """
    if room <= 0 or movable <= 0:
        return 0.0
    spare = max(movable - variance, 0)
    a, b = (room / Z) ** 2 + spare, spare - variance
    t = (b + np.sqrt(b * b + 4 * a * variance)) / (2 * a)
    # After only one or two outcomes a score interval stops short, and the Poisson bound takes over.
    if (outcomes := room**2 / movable) < FEW_OUTCOMES:
        t = max(t, 1 - gammaincinv(outcomes, 0.05) / outcomes)
    return room * min(float(t), 1)
