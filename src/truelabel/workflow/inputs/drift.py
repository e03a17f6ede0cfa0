"""Columns of the rows to predict that are unlike what the model was trained on."""

from collections.abc import Container
from typing import Any

import numpy as np
import pandas as pd

from truelabel.data.parse.values import DECIMAL_MARK, WIDTHS, as_category, as_number
from truelabel.data.read.table import listed
from truelabel.features.levels import LevelIndex
from truelabel.features.numbers import centre_and_spread, scale, standardise

MIN_ROWS = 20  # fewer may be odd by chance, and are never refused
MAX_ROWS = 1000  # whose numbers and categories are looked at
MAX_NOTICES = 5
FAR = 5.0  # spreads, or deviations after compression if those are fewer: about ten deviations of a bell curve
FACTORS = {100: "100 times", 1000: "1,000 times", 0.01: "a hundredth of", 0.001: "a thousandth of"}
MIN_DISTINCT = 5  # numbers that show a scale
RARE_RUN = 8


def check_drift(model: Any, frame: pd.DataFrame, file: str, unread: Container[str]) -> list[str]:
    """Return notices of the columns that have changed, or raise ValueError where predictions would mean nothing.

    The `frame` holds all rows or a sample, under the model's names. Columns with `unread` values are not blank.
    """
    # What the model knows of its columns, which is nothing where they are an embedding.
    seen: dict[str, Any] = {}
    for node in filter(None, map(model.graph_.find, ("scale", "levels", "dense"))):
        seen |= node.settings
    if not seen:
        return []
    kinds, some = model.columns_.kinds, frame.iloc[:: len(frame) // MAX_ROWS + 1]
    filled = some.columns[some.notna().any()]  # all at once, which is quicker for a wide table
    blank, changes, number, category = [], {}, 0, 0
    for name, kind in kinds.items():
        if kind == "category":
            had_gaps = "" in seen["levels"][category]
            changes[name] = _new_categories(seen["levels"][category], some[name])
            category += 1
        elif kind in WIDTHS:
            had_gaps = seen["has_gaps"][number]
            if kind in DECIMAL_MARK:  # dates move on honestly
                values = as_number(some[name], DECIMAL_MARK[kind])
                changes[name] = _new_numbers(seen, number, values[np.isfinite(values)], name, file)
            number += WIDTHS[kind]
        else:
            continue
        if not (had_gaps or name in filled or name in unread or frame[name].notna().any()):
            blank.append(name)

    emptied = f"Blank in every row of {file}, though filled in training: {listed(blank)}."
    if len(frame) >= MIN_ROWS and len(blank) > len(kinds) / 2:
        raise ValueError(
            f"{emptied} That is {len(blank):,} of the model's {len(kinds):,} columns. Fill them in, or fit a model "
            "without them."
        )
    changed = [name for name, change in changes.items() if change]
    notices = [f"{emptied} The predictions may be poor."] * bool(blank)
    notices += [f"In column {name!r}, {changes[name]}." for name in changed[:MAX_NOTICES]]
    if others := changed[MAX_NOTICES:]:
        notices.append(f"Also unlike the training data: {listed(others)}.")
    return notices


def _new_categories(levels: list[str], column: pd.Series) -> str | None:
    """Say so if most values are unseen or, where training had many rare ones, nearly all."""
    codes, texts = as_category(column)
    counts = np.bincount(codes, minlength=len(texts)) * (texts != "")
    unseen, known = counts * (LevelIndex(levels).positions(texts) == len(levels)), list(filter(None, levels))
    # A model keeps no counts. But levels of equal count are in order of spelling, so rare ones end in a long run.
    many_rare = len(known) >= RARE_RUN and known[-RARE_RUN:] == sorted(known[-RARE_RUN:])
    allowed = max(0.98 * counts.sum(), MIN_ROWS - 1) if many_rare else counts.sum() / 2
    if not known or unseen.sum() <= allowed:
        return None
    commonest = texts[np.argsort(-unseen, kind="stable")[: np.count_nonzero(unseen)]].tolist()
    return (
        f"{unseen.sum() / counts.sum():.0%} of the values are new to the model and tell it nothing: "
        f"{listed(commonest, 3)}. It knows {listed(known, 3)}"
    )


def _new_numbers(seen: dict[str, Any], number: int, values: np.ndarray, name: str, file: str) -> str | None:
    """Say so if the values are on another scale or mostly far out, and refuse shares that became percentages."""
    if not len(values):
        return None
    centre, spread, mean, deviation = (seen[key][number] for key in ("centre", "spread", "mean", "deviation"))
    scaled = scale(values[:, None], centre=centre, spread=spread)[:, 0]
    far = np.minimum(np.abs(scaled), np.abs(standardise(scaled, mean, deviation))) > FAR
    factor = _factor(values, centre, spread)
    # A file of nothing but extreme cases may be honest, so only this one known slip is refused.
    if factor == 100 and abs(centre) <= 1 and spread <= 1.5 and far[values != 0].mean() > 0.5:
        example = values[far][0]
        raise ValueError(
            f"Column {name!r} of {file} holds numbers 100 times those in training, as when percentages lose their "
            f"sign. Write {example:g} as {example:g}% or as {example / 100:g}."
        )
    if factor:
        return f"the numbers are about {FACTORS[factor]} those in training. Check their unit, and any % sign"
    if far.mean() > 0.5:
        return (
            f"most numbers lie far outside those in training: around {np.median(values[far]):g}, against "
            f"{centre:g}. Check their unit"
        )
    return None


def _factor(values: np.ndarray, centre: float, spread: float) -> float | None:
    """Return the one of the `FACTORS` by which both the centre and the spread have changed, if any."""
    if len(values) < MIN_ROWS:
        return None
    (new_centre,), (new_spread,) = centre_and_spread(values[:, None])
    for factor in FACTORS:
        if abs(new_centre / factor - centre) < spread / 2 and 0.5 < new_spread / factor / spread < 2:
            return factor if len(np.unique(values)) >= MIN_DISTINCT else None
    return None
