"""What every benchmark shares: a store that makes it resumable, a clock, and Markdown tables."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

OUT = Path(__file__).parent / "out"
Result = TypeVar("Result")


class Store:
    """Results in a JSON Lines file, one line a cell, so that a second run continues the first."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        lines = [json.loads(line) for line in path.read_text().splitlines()]
        self.cells = {self._name(line["key"]): line for line in lines}

    @staticmethod
    def _name(key: dict[str, Any]) -> str:
        return json.dumps(key, sort_keys=True)

    def __contains__(self, key: dict[str, Any]) -> bool:
        return self._name(key) in self.cells

    def add(self, key: dict[str, Any], figures: dict[str, Any]) -> None:
        """Record the figures of the cell named by `key`, in place of any earlier ones."""
        line = self.cells[self._name(key)] = {"key": key, "figures": figures}
        with self.path.open("a") as file:
            file.write(json.dumps(line, default=float) + "\n")

    def run(self, key: dict[str, Any], measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Return a cell's key and figures, calling `measure` only if they are not stored yet."""
        if key not in self:
            self.add(key, measure())
        return key | self.cells[self._name(key)]["figures"]

    def frame(self) -> pd.DataFrame:
        """Return all cells, one a row."""
        return pd.DataFrame([line["key"] | line["figures"] for line in self.cells.values()])


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """Return what `work` returns, and the seconds it took."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def markdown(table: pd.DataFrame, digits: int = 3) -> str:
    """Lay out a table, with its index, as Markdown."""

    def cell(value: Any) -> str:
        return "" if pd.isna(value) else f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    table = table.reset_index()
    rows = [list(map(str, table.columns)), ["---"] * table.shape[1]]
    rows += [list(map(cell, row)) for row in table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
