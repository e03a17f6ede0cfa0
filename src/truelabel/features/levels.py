"""Columns of categories as codes."""

from collections import Counter
from functools import cached_property
from itertools import repeat

import numpy as np

from truelabel.data.parse.quantities import TRUTHS
from truelabel.data.read.header import name_key


class Levels:
    """Gives each value its position among its column's `levels`. Any other value gets the position after the last."""

    def __init__(self, levels: list[list[str]]) -> None:
        self.columns = list(map(LevelIndex, levels))

    def __call__(self, categories: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
        """Return the codes of each column."""
        return [
            index.positions(texts)[codes]
            for index, (codes, texts) in zip(self.columns, categories, strict=True)
        ]


class LevelIndex:
    """Finds texts among a column's levels. One that is not there gets the position after the last."""

    def __init__(self, levels: list[str]) -> None:
        self.exact = {level: position for position, level in enumerate(levels)}

    @cached_property
    def loose(self) -> dict[str, int]:
        """The levels by their `_level_key`, where only one has it, and a yes and a no by their other words."""
        keys = list(map(_level_key, self.exact))
        uses = Counter(keys)
        loose = {key: position for position, key in enumerate(keys) if uses[key] == 1}
        # Among other levels, a NO without a YES may be Norway.
        filled = uses.keys() - {""}
        pairs = [pair for pair in TRUTHS if filled.issuperset(pair) or filled.issubset(pair)]
        if len(pairs) == 1:
            for own, words in zip(pairs[0], zip(*TRUTHS, strict=True), strict=True):
                loose |= {word: loose[own] for word in words if own in loose and word not in uses}
        return loose

    def positions(self, texts: np.ndarray) -> np.ndarray:
        """Return the position of each text."""
        found = np.fromiter(map(self.exact.get, texts, repeat(-1)), np.int32, len(texts))
        if len(unknown := (found < 0).nonzero()[0]):
            found[unknown] = [self.loose.get(_level_key(text), len(self.exact)) for text in texts[unknown]]
        return found


def _level_key(text: str) -> str:
    """Return what is left of a text without its letter case, its spacing and the leading zeros of digits."""
    key = name_key(text)
    return (key.lstrip("0") or "0") if key.isdigit() else key


def repeated_levels(codes: np.ndarray, texts: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the texts that occur twice or more, by falling count and then by spelling, and their counts."""
    counts = np.bincount(codes, minlength=len(texts))
    spelled = texts.tolist()
    order = np.array(sorted(np.flatnonzero(counts > 1).tolist(), key=spelled.__getitem__), dtype=np.intp)
    order = order[np.argsort(-counts[order], kind="stable")]
    return texts[order].tolist(), counts[order]
