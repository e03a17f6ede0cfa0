"""Columns of texts and of images: which they are, and which encoders read them."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truelabel.data.images import SUFFIXES, UNSUPPORTED, Source
from truelabel.data.parse.notation import Kind
from truelabel.features.encoders import source
from truelabel.features.encoders.source import DEFAULTS, Encoder, Medium

SAMPLE = 1000  # values that a column is recognised by
MIN_WORDS = 2.5  # in the mean value of a text column
MIN_VARIETY = 0.3  # distinct values for each value; a category has fewer, however long its names
MIN_SINGLETONS = 50  # values that occur once, which make it text even if one stock answer fills most rows
_ENDINGS = tuple(SUFFIXES | UNSUPPORTED)

# A word, or two characters of a script that is written without spaces: Thai, Lao, Tibetan, Burmese, Khmer,
# Japanese and Chinese.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W\d_][^\s{_UNSPACED}]*")


@dataclass(frozen=True)
class Media:
    """What the user said about texts and images: the arguments of `RobustClassifier` with these names."""

    text: Any = None
    image: Any = None
    encoder: Any = "auto"

    def kinds(self, frame: pd.DataFrame, kinds: list[Kind]) -> list[Kind]:
        """Return the kind of each column, given its kind in a plain table."""
        texts, images = _positions(frame, self.text, "text"), _positions(frame, self.image, "image")
        if both := texts & images:
            raise ValueError(f"The column {frame.columns[min(both)]!r} cannot be both text and an image.")
        kinds, alone = list(kinds), frame.shape[1] == 1
        for i, kind in enumerate(kinds):
            if i in texts or i in images:
                kinds[i] = "text" if i in texts else "image"
            elif kind == "category":
                values = sample_of(frame.iloc[:, i])
                if self.image is None and holds_images(values, found=not alone):
                    kinds[i] = "image"
                elif self.text is None and is_text(values, alone=alone):
                    kinds[i] = "text"
        return kinds

    def encoders(self, kinds: Sequence[Kind]) -> tuple[list[Encoder], list[str]]:
        """Return the encoders for columns of these kinds, and a notice if one has to be done without."""
        names = self.encoder if isinstance(self.encoder, list | tuple) else [self.encoder]
        words = [str(name).lower() for name in names]  # None counts as "none"
        named = [Encoder.find(name) for name in names if str(name).lower() not in ("none", "auto")]
        for encoder in named:
            if encoder.medium not in kinds:
                raise ValueError(
                    f"The encoder {encoder.name!r} reads {encoder.medium}s, and no column holds any. Name one as "
                    f"{encoder.medium}, or choose another encoder."
                )
        wanted: set[Medium] = {medium for medium in DEFAULTS if medium in kinds} - {e.medium for e in named}
        if "image" in wanted:
            if "none" in words:
                raise ValueError("Images cannot be read without an encoder. Name one, or leave the default.")
            source.require("Learning from images")
            named.append(Encoder.find(DEFAULTS["image"]))
        if "text" in wanted and "none" not in words and source.installed():
            try:
                named.append(Encoder.find(DEFAULTS["text"]))
            except OSError as error:
                return named, [f"The texts are read by their n-grams alone. {error}"]
        return named, []


def sample_of(column: pd.Series) -> list[Any]:
    """Return the values that a column is recognised by: some from all along it, none of them blank."""
    filled = column.array[:: len(column) // (20 * SAMPLE) + 1].dropna()
    values = np.asarray(filled[:: len(filled) // SAMPLE + 1], dtype=object).tolist()
    return [value for value in values if not isinstance(value, str) or value.strip()]


def is_text(values: list[Any], *, alone: bool = False) -> bool:
    """Tell whether a column's sample is running text or, if it is `alone` in its table, anything varied but codes.

    >>> is_text(["My card has not come", "我的卡还没有寄到"]), is_text(["Paid by card", "Paid in cash"] * 9)
    (True, False)
    """
    counts = Counter([value for value in values if isinstance(value, str)])
    singletons = len(counts) if alone else sum(count == 1 for count in counts.values())
    if len(counts) < 2 or (len(counts) < MIN_VARIETY * counts.total() and singletons <= MIN_SINGLETONS):
        return False
    words = np.mean([len(_WORD.findall(text[:100])) for text in counts])
    coded = np.mean([bool(re.search(r"\d", text)) for text in counts]) > 0.5
    return bool(words >= MIN_WORDS or (alone and not coded))


def holds_images(values: list[Any], *, found: bool = True, folder: Path = Path()) -> bool:
    """Tell whether a column's sample is paths of images, some of which can be `found` from `folder` on."""
    values = values[:: len(values) // 50 + 1]
    if values and all(isinstance(value, os.PathLike | bytes) for value in values):
        return all(isinstance(value, os.PathLike) for value in values) or not found
    paths = [value.strip() for value in values if isinstance(value, str)]
    paths = [path.replace("\\", "/") for path in paths if path.lower().endswith(_ENDINGS)]
    return len(paths) > len(values) / 2 and (not found or any(is_file(folder / path) for path in paths))


def is_file(path: Path) -> bool:
    """Tell whether there is such a file, even if its name is one that no file can have."""
    return os.path.isfile(path)  # noqa: PTH113


def as_sources(column: pd.Series) -> list[Source]:
    """Return a column of images as paths or bytes, with None where there is no image."""

    def read(value: Any) -> Source:
        if isinstance(value, bytes | Path):
            return value
        if isinstance(value, str | os.PathLike):
            return Path(name) if (name := os.fspath(value).strip()) else None
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return None
        raise ValueError(
            f"The column {column.name!r} must hold the paths of images, but it has {value!r:.60}."
        )

    return [read(value) for value in column.tolist()]


def _positions(frame: pd.DataFrame, names: Any, argument: str) -> set[int]:
    names = [] if names is None else [names] if isinstance(names, str | int) else list(names)
    if names and list(frame.columns) == [0]:  # a list or Series, whose name is not kept
        return {0}
    if missing := [name for name in names if name not in frame.columns]:
        raise ValueError(
            f"{argument} names the column {missing[0]!r}, which X lacks. Its columns are {list(frame.columns[:12])}."
        )
    return {frame.columns.get_loc(name) for name in names}
