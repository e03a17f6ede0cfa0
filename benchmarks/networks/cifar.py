"""The CIFAR tables of RobVolMinNet and CWD, and the results of `auto`, beside the published figures.

    python -m benchmarks.networks.cifar DATA_FOLDER [--grids NAME ...] [--minutes M] [--seeds N]

It does the most telling cells first, stops when the time is up, and continues from there when run again.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import torch._dynamo

from benchmarks.common import OUT, Store, markdown
from benchmarks.networks.cells import start
from benchmarks.networks.grids import FULL_SIZE, GRIDS, Grid, in_order
from benchmarks.networks.streams import finish_together
from truelabel import nn
from truelabel.nn.training.trainer import Steps

LINEAR = ("lics", "musgd", "ule")


def run(args: argparse.Namespace, store: Store) -> None:
    """Fill in the missing cells until the time is up. `auto` is timed, so it has the device to itself."""
    deadline = time.monotonic() + 60 * args.minutes

    def check_time(entry: dict[str, float]) -> None:
        if time.monotonic() > deadline and entry["epoch"] < entry["epochs"]:
            raise TimeoutError

    def runs(timed: bool) -> Iterator[tuple[dict[str, Any], Steps]]:
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            for grid, cell in in_order(args.grids):
                key = asdict(cell) | {"seed": seed, "epochs": args.epochs}
                wanted = (cell.method == "auto") == timed and cell.method in (args.methods or [cell.method])
                if not wanted or key in store or time.monotonic() > deadline:
                    continue
                if cell.method in LINEAR:
                    from benchmarks.networks.linear import linear_baseline

                    store.add(key, linear_baseline(args.folder, cell, seed, args.out))
                else:
                    yield key, start(args.folder, grid, cell, seed, runtime, args.epochs)

    runtime = nn.Runtime(checkpoint=args.out / "checkpoints", on_epoch=check_time)
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    with suppress(TimeoutError):
        for timed in (True, False):
            for key, trained in finish_together(islice(runs(timed), args.runs), 1 if timed else args.at_once):
                figures = {name: 100 * accuracy for name, accuracy in trained.test.items()}
                figures |= {"kept": figures[trained.recipe.keep], "best_epoch": trained.best_epoch}
                figures |= {"seconds": trained.seconds, "setup_seconds": trained.setup_seconds}
                store.add(key, figures | {"device": device})
                print(*key.values(), {name: round(value, 2) for name, value in figures.items()}, flush=True)


def table(grid: Grid, store: Store, epochs: int | None) -> pd.DataFrame:
    """Lay out a grid: our mean test accuracy, its deviation over seeds, and the published figure."""
    cells: dict[str, dict[str, str]] = {noise: {} for noise in grid.noises}
    for method, published in grid.published.items():
        for column, noise in enumerate(grid.noises):
            key = asdict(grid.cell(method, noise)) | {"epochs": epochs}
            runs = pd.DataFrame(
                [line["figures"] for line in store.cells.values() if key.items() <= line["key"].items()]
            )
            text = f"{runs['kept'].mean():.2f}" if len(runs) else "not run"
            text += f" ±{runs['kept'].std():.2f}" if len(runs) > 1 else ""
            text += f" in {runs['seconds'].mean():.0f} s" if len(runs) and method == "auto" else ""
            cells[noise][method] = text + (f" ({published[column]})" if published else "")
    return pd.DataFrame(cells).rename_axis("ours (published)")


def main() -> None:
    """Run what is missing, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--grids", nargs="+", choices=list(GRIDS), default=FULL_SIZE)
    parser.add_argument("--methods", nargs="+", help="only these rows")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="the time budget")
    parser.add_argument("--runs", type=int, help="start at most this many of auto, and of the other methods")
    parser.add_argument("--seeds", type=int, default=1, help="repeats; the papers have 5")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, help="shorten every run, to try the command out")
    parser.add_argument("--at-once", type=int, default=3, help="runs that share the GPU")
    parser.add_argument("--out", type=Path, default=OUT / "cifar")
    args = parser.parse_args()
    torch._dynamo.config.cache_size_limit = 100  # Each network and loss is compiled once.
    store = Store(args.out / "results.jsonl")
    run(args, store)
    for name in args.grids:
        print(f"\n## {name}\n\n{markdown(table(GRIDS[name], store, args.epochs))}")


if __name__ == "__main__":
    main()
