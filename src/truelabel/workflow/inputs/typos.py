"""Rare labels that are spelled nearly as a common one. They may be classes, so they are doubted and not merged."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from truelabel.data.read.table import counted

MAX_ROWS, MAX_SHARE = 30, 0.05  # the share is of the common label's rows
SOUGHT, SHOWN = 20, 5  # how many of the rarest labels are looked at, and how many findings are named
MIN_LETTERS, MIN_LIKENESS = 4, 0.75  # 0.75 is difflib's ratio for one wrong letter in four
ODDS = 0.01  # the prior odds that such a label is a class of its own
# `ODDS` applies up to this share of all rows, since a low weight also takes rows out of the noise rate.
MAX_WEIGHED = 0.002


def find_typos(sizes: Mapping[str, int]) -> dict[str, str]:
    """Return the label that each likely typing mistake stands for, given the rows of each label.

    >>> find_typos({"stay": 900, "stya": 2, "normal": 900, "abnormal": 2, "grade A": 900, "grade B": 2})
    {'stya': 'stay'}
    """
    by_size = sorted(sizes, key=lambda label: (sizes[label], label))
    found = {}
    for rare in [label for label in by_size[:SOUGHT] if 0 < sizes[label] <= MAX_ROWS]:
        common = (label for label in reversed(by_size) if sizes[rare] <= MAX_SHARE * sizes[label])
        if usual := next((label for label in common if _is_typo(rare, label)), None):
            found[rare] = usual
    return found


def _is_typo(rare: str, usual: str) -> bool:
    """Tell whether one longer word differs, by about a letter that is not its first, as in "atypical"."""
    if abs(len(rare) - len(usual)) > 1 or len(usual) > 200 or rare[0] != usual[0]:
        return False
    words = [re.split(r"[\W_]", label) for label in (rare, usual)]
    differing = [pair for pair in zip(*words, strict=False) if pair[0] != pair[1]]
    if len(words[0]) != len(words[1]) or len(differing) != 1:
        return False
    typed, meant = differing[0]
    worded = (typed + meant).isalpha() and len(meant) >= MIN_LETTERS and typed[0] == meant[0]
    return worded and SequenceMatcher(None, typed, meant).ratio() >= MIN_LIKENESS


def typo_notices(sizes: Mapping[str, int]) -> list[str]:
    """Return a notice of the likely typing mistakes, if there are any."""
    found = [
        f"{rare!r} ({counted(sizes[rare], 'row')}) for {usual!r}" for rare, usual in find_typos(sizes).items()
    ]
    shown = ", ".join(found[:SHOWN])
    return [f"These labels look like typing mistakes: {shown}. If they are, correct them."] if found else []


def typo_weights(labels: pd.Series) -> np.ndarray | None:
    """Return a ``sample_weight`` that makes each likely typing mistake an unlikely true class, or else None."""
    sizes = labels.value_counts().to_dict()
    typos = [label for label in find_typos(sizes) if sizes[label] <= MAX_WEIGHED * len(labels)]
    return np.where(labels.isin(typos), ODDS, 1.0) if typos else None
