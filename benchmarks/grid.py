"""Methods run side by side on a grid of cases, for the benchmarks against cleanlab."""

import argparse
import time
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.calibration.left_out import left_out
from benchmarks.common import OUT, Store

Methods = dict[str, Callable[[Any, int], dict[str, float]]]


def add_grid_options(parser: argparse.ArgumentParser, methods: Methods, name: str) -> None:
    """Add the options that `run_grid` reads."""
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--methods", nargs="*", choices=methods, default=list(methods))
    parser.add_argument("--redo", action="store_true", help="measure these methods' cells again")
    parser.add_argument("--out", type=Path, default=OUT / f"{name}.jsonl")


def run_grid(
    options: argparse.Namespace,
    methods: Methods,
    cases: Iterable[dict[str, Any]],
    make: Callable[..., Any],
    warm_up: Any,
) -> pd.DataFrame:
    """Measure the missing cells, and return all cells of the chosen seeds.

    `make` turns a case's keys and a seed into what the methods take. The first key names the data set, whose family is
    left out of the calibration. Each cell records its `run`, so that only
    times taken together are compared. No method is timed before it has run once on the case `warm_up`.
    """
    store, run = Store(options.out), time.time()
    for method in options.methods:
        methods[method](warm_up, 0)
    for seed, case, method in product(options.seeds, cases, options.methods):
        key = case | {"seed": seed, "method": method}
        if options.redo or key not in store:
            with left_out(options.data, next(iter(case.values()))):
                store.add(key, methods[method](make(**case, seed=seed), seed) | {"run": run})
    cells = store.frame()
    cells = cells[cells["seed"].isin(options.seeds)]
    if missing := set(methods) - set(cells["method"]):
        print(f"The tables follow once these have run too: {', '.join(sorted(missing))}.")
        raise SystemExit
    return cells
