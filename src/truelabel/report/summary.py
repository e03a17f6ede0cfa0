"""What the report says about the classes, cut to what a page can show."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from truelabel.audit.comparison import Comparison

if TYPE_CHECKING:
    from truelabel.audit.result import Audit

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
    interval: tuple[float, float] | None
    comparison: Comparison | None
    verdicts: dict[str, int]
    to_review: int
    mix_ups: list[MixUp]
    rarer_mix_ups: int
    by_class: list[ClassNoise]
    heat_map: HeatMap


def summarise(audit: "Audit", *, name_rare: bool = True) -> Summary:
    """Return the aggregates of an audit, with at most `MAX_CLASSES` classes in each view."""
    names = [str(name) for name in audit.classes]
    if not name_rare:
        for number, rare in enumerate(np.flatnonzero(audit.by_class["given"] < MIN_ROWS_TO_NAME), start=1):
            names[rare] = f"(rare label {number})"
    keys, counts = _count_pairs(audit)
    return Summary(
        rows=len(audit._given),
        classes=len(names),
        informative=audit.informative,
        interval=audit.noise_rate_interval,
        comparison=audit.comparison,
        verdicts=dict(audit.verdicts),
        to_review=int(counts.sum()),
        mix_ups=_commonest(keys, counts, names),
        rarer_mix_ups=len(keys[MAX_MIX_UPS:]),
        by_class=_by_class(audit, names),
        heat_map=_heat_map(audit, keys, names),
    )


def mix_ups(audit: "Audit") -> list[MixUp]:
    """Count the review queue by given and suggested label, and return the largest counts."""
    return _commonest(*_count_pairs(audit), [str(name) for name in audit.classes])


def pair_keys(audit: "Audit", rows: np.ndarray) -> np.ndarray:
    """Return one number for the given and the suggested label of each of some rows."""
    return audit._given[rows].astype(np.int64) * len(audit.classes) + audit._suggested[rows]


def _count_pairs(audit: "Audit") -> tuple[np.ndarray, np.ndarray]:
    keys, counts = np.unique(pair_keys(audit, audit._queued()), return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return keys[order], counts[order]


def _commonest(keys: np.ndarray, counts: np.ndarray, names: list[str]) -> list[MixUp]:
    pairs = zip(keys[:MAX_MIX_UPS].tolist(), counts[:MAX_MIX_UPS].tolist(), strict=True)
    return [MixUp(names[key // len(names)], names[key % len(names)], rows, key) for key, rows in pairs]


def _by_class(audit: "Audit", names: list[str]) -> list[ClassNoise]:
    table = audit.by_class.set_axis(names).fillna(0).sort_values("noise_rate", ascending=False, kind="stable")
    return [
        ClassNoise(row.Index, int(row.given), int(row.wrong), int(row.doubtful), float(row.noise_rate))
        for row in table.head(MAX_CLASSES).itertuples()
    ]


def _heat_map(audit: "Audit", keys: np.ndarray, names: list[str]) -> HeatMap:
    most_mixed = pd.unique(np.append(np.column_stack(np.divmod(keys, len(names))), np.arange(len(names))))
    shown = sorted(most_mixed[:MAX_CLASSES], key=lambda position: _natural_order(names[position]))
    shares = audit._beliefs.matrix[np.ix_(shown, shown)]
    scale = max(MIN_SCALE, float((shares - np.diag(np.diag(shares))).max()))
    return HeatMap([names[position] for position in shown], shares, scale)


def _natural_order(name: str) -> list[str]:
    """Sort "class 2" before "class 10"."""
    return [part.zfill(20) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name.casefold()))]
