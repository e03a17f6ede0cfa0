"""Run truelabel with a calibration that has never seen a data set's family."""

import zlib
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.calibration.fitting import fit_all
from benchmarks.calibration.observed import STORE, observe_all
from benchmarks.calibration.sources import family_of
from truelabel.inference.calibration import coefficients

FOLDS = 6  # a family is left out together with a sixth of the others


def left_out(folder: Path, name: str) -> AbstractContextManager:
    """Return a context in which the coefficients owe nothing to the family of the data set of this `name`."""
    return patch.object(coefficients, "load", return_value=_without(folder, _fold(family_of(name))))


def _fold(family: str) -> int:
    return zlib.crc32(family.encode()) % FOLDS


@cache
def _without(folder: Path, fold: int) -> dict[str, Any]:
    observed = observe_all(folder, STORE)
    return fit_all(observed, observed.episodes["family"].map(_fold).to_numpy() != fold)
