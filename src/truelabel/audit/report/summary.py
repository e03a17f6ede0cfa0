"""What the report says about the classes, cut to what a page can show."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from truelabel.audit.comparison import Comparison

if TYPE_CHECKING:
    from truelabel.audit.result import Audit

QUEUE = ("wrong", "doubtful")
MAX_CLASSES = 100
MAX_MIX_UPS = 8
# The strongest colour stands for at least this share, so that slight noise does not look alarming.
MIN_SCALE = 0.1


@dataclass
class MixUp:
    """Rows of the review queue that share a given and a suggested label."""

    given: str
    suggested: str
    rows: int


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
    interval: tuple[float, float] | None
    checked: int
    comparison: Comparison | None
    verdicts: dict[str, int]
    to_review: int
    mix_ups: list[MixUp]
    by_class: list[ClassNoise]
    heat_map: HeatMap


def summarise(audit: "Audit") -> Summary:
    """Return the aggregates of an audit, with at most `MAX_CLASSES` classes in each view."""
    pairs = mix_ups(audit)
    return Summary(
        rows=len(audit.rows),
        classes=len(audit.classes),
        informative=audit.informative,
        noise_rate=audit.noise_rate,
        interval=audit.noise_rate_interval,
        checked=int(audit.checked.sum()),
        comparison=audit.comparison,
        verdicts=dict(audit.verdicts),
        to_review=sum(pair.rows for pair in pairs),
        mix_ups=pairs[:MAX_MIX_UPS],
        by_class=_by_class(audit),
        heat_map=_heat_map(audit, pairs),
    )


def queued(audit: "Audit") -> np.ndarray:
    """Tell which rows are in the review queue: wrong or doubtful, and not yet checked."""
    return audit.rows["verdict"].isin(QUEUE).to_numpy() & ~audit.checked.to_numpy()


def mix_ups(audit: "Audit") -> list[MixUp]:
    """Count the review queue by given and suggested label, the largest count first."""
    queue = audit.rows.loc[queued(audit), ["given", "suggested"]]
    counts = (
        queue.groupby(["given", "suggested"], observed=True)
        .size()
        .sort_values(ascending=False, kind="stable")
    )
    return [MixUp(str(given), str(suggested), int(rows)) for (given, suggested), rows in counts.items()]


def _by_class(audit: "Audit") -> list[ClassNoise]:
    table = audit.by_class.fillna(0).sort_values("noise_rate", ascending=False, kind="stable")
    return [
        ClassNoise(str(row.Index), int(row.given), int(row.wrong), int(row.doubtful), float(row.noise_rate))
        for row in table.head(MAX_CLASSES).itertuples()
    ]


def _heat_map(audit: "Audit", pairs: list[MixUp]) -> HeatMap:
    names = [str(name) for name in audit.noise_matrix.index]
    most_mixed = dict.fromkeys([name for pair in pairs for name in (pair.given, pair.suggested)] + names)
    shown = sorted(list(most_mixed)[:MAX_CLASSES], key=_natural_order)
    positions = pd.Index(names).get_indexer(shown)
    shares = audit.noise_matrix.to_numpy()[np.ix_(positions, positions)]
    return HeatMap(shown, shares, max(MIN_SCALE, float((shares - np.diag(np.diag(shares))).max())))


def _natural_order(name: str) -> list[str]:
    """Sort "class 2" before "class 10"."""
    return [part.zfill(20) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name.casefold()))]
