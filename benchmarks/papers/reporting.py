"""What the reproductions share: their arguments, the paired t-test, and writing the report."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.common import OUT

LEVEL = 0.05
ROUNDING = 1e-9


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser of the data folder and the output folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="the benchmark data folder")
    parser.add_argument("--out", type=Path, default=OUT / "papers", help="where results are kept")
    return parser


def compare(reference: pd.Series, other: pd.Series) -> str:
    """Return "w" if a paired t-test finds `reference` higher, "l" if lower, else "". Pairs share an index."""
    gaps = (reference - other).dropna()
    if len(gaps) < 2 or gaps.abs().max() < ROUNDING:
        return ""
    if np.ptp(gaps) > ROUNDING and stats.ttest_1samp(gaps, 0).pvalue >= LEVEL:
        return ""
    return "w" if gaps.mean() > 0 else "l"


def summarise(runs: pd.DataFrame, reference: str, digits: int = 1, higher_wins: bool = True) -> pd.Series:
    """Describe each column of paired runs as "mean ±deviation", marked where `reference` wins or loses."""
    sign = 1 if higher_wins else -1
    cells = {}
    for method, values in runs.dropna(axis=1, how="all").items():
        mark = compare(sign * runs[reference], sign * values) if reference in runs else ""
        spread = f" ±{values.std():.{digits}f}" if values.count() > 1 else ""
        cells[method] = f"{values.mean():.{digits}f}{spread} {mark}".strip()
    return pd.Series(cells, dtype=object).reindex(runs.columns)


def publish(path: Path, sections: list[str]) -> None:
    """Print a report and save it."""
    text = "\n\n".join(sections) + "\n"
    path.write_text(text, encoding="utf-8")
    print(f"{text}\nSaved as {path}")
