"""The aggregates that the report and the command show, cut to what a page can hold."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from truelabel.review.comparison import Comparison
from truelabel.review.judgement import WRONG, Judgement
from truelabel.review.measure import Estimate

MAX_CLASSES = 100
MAX_MIX_UPS = 30
# The strongest colour stands for at least this share, so that slight noise does not look alarming.
MIN_SCALE = 0.1
# A label on fewer rows may be a slip of the hand that holds anything, so a page without data does not name it.
MIN_ROWS_TO_NAME = 5


@dataclass
class MixUp:
    """Rows of the review queue that share a given and a suggested label. `key` is as in `pair_keys`."""

    given: str
    suggested: str
    rows: int
    key: int


@dataclass
class ClassNoise:
    """The rows that carry one label, and the share of them that is expected to be wrong."""

    name: str
    given: int
    wrong: int
    doubtful: int
    noise_rate: float


@dataclass
class HeatMap:
    """Part or all of the noise matrix: ``shares[i, j]`` is P(given ``names[j]`` | true ``names[i]``)."""

    names: list[str]
    shares: np.ndarray
    scale: float


@dataclass
class Summary:
    """The aggregates of an audit. They hold class names, and no other value from the data."""

    rows: int
    classes: int
    informative: bool
    noise_rate: float
    rate_range: tuple[float, float]
    interval: tuple[float, float] | None
    accuracy: Estimate | None
    checked: int
    checked_wrong: int
    comparison: Comparison | None
    verdicts: dict[str, int]
    to_review: int
    mix_ups: list[MixUp]
    rarer_mix_ups: int
    by_class: list[ClassNoise]
    heat_map: HeatMap


def summarise(judgement: Judgement, *, name_rare: bool = True) -> Summary:
    """Return the aggregates of an audit, with at most `MAX_CLASSES` classes in each view."""
    names = [str(name) for name in judgement.classes[judgement.order]]
    if not name_rare:
        for number, rare in enumerate(
            np.flatnonzero(judgement.by_class["given"] < MIN_ROWS_TO_NAME), start=1
        ):
            names[rare] = f"(rare label {number})"
    (keys, counts), findings = _count_pairs(judgement), judgement.findings
    return Summary(
        rows=len(judgement.given),
        classes=len(names),
        informative=judgement.informative,
        noise_rate=judgement.noise_rate,
        rate_range=judgement.noise_rate_range,
        interval=findings.noise.interval if findings and findings.noise else None,
        accuracy=findings.accuracy if findings else None,
        checked=int(np.count_nonzero(judgement.checked)),
        checked_wrong=int(np.count_nonzero(judgement.verdict[judgement.checked] == WRONG)),
        comparison=judgement.comparison,
        verdicts=judgement.counts,
        to_review=int(counts.sum()),
        mix_ups=_commonest(keys, counts, names),
        rarer_mix_ups=len(keys[MAX_MIX_UPS:]),
        by_class=_by_class(judgement, names),
        heat_map=_heat_map(judgement, keys, names),
    )


def places(judgement: Judgement, numbers: np.ndarray) -> np.ndarray:
    """Return where some classes stand in the order that users see. -1 stays."""
    return np.append(np.argsort(judgement.order), -1)[numbers]


def pair_keys(judgement: Judgement, rows: np.ndarray) -> np.ndarray:
    """Return one number for the given and the suggested label of each of some rows."""
    given, suggested = places(judgement, judgement.given[rows]), places(judgement, judgement.suggested(rows))
    return given * len(judgement.classes) + suggested


def _count_pairs(judgement: Judgement) -> tuple[np.ndarray, np.ndarray]:
    keys, counts = np.unique(pair_keys(judgement, judgement.queued()), return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return keys[order], counts[order]


def _commonest(keys: np.ndarray, counts: np.ndarray, names: list[str]) -> list[MixUp]:
    pairs = zip(keys[:MAX_MIX_UPS].tolist(), counts[:MAX_MIX_UPS].tolist(), strict=True)
    return [MixUp(names[key // len(names)], names[key % len(names)], rows, key) for key, rows in pairs]


def _by_class(judgement: Judgement, names: list[str]) -> list[ClassNoise]:
    table = (
        judgement.by_class.set_axis(names).fillna(0).sort_values("noise_rate", ascending=False, kind="stable")
    )
    return [
        ClassNoise(row.Index, int(row.given), int(row.wrong), int(row.doubtful), float(row.noise_rate))
        for row in table.head(MAX_CLASSES).itertuples()
    ]


def _heat_map(judgement: Judgement, keys: np.ndarray, names: list[str]) -> HeatMap:
    most_mixed = pd.unique(np.append(np.column_stack(np.divmod(keys, len(names))), np.arange(len(names))))
    shown = sorted(most_mixed[:MAX_CLASSES], key=lambda position: _natural_order(names[position]))
    shares = judgement.estimates.matrix[np.ix_(judgement.order[shown], judgement.order[shown])]
    scale = max(MIN_SCALE, float((shares - np.diag(np.diag(shares))).max()))
    return HeatMap([names[position] for position in shown], shares, scale)


def _natural_order(name: str) -> list[str]:
    """Sort "class 2" before "class 10"."""
    return [part.zfill(20) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name.casefold()))]
