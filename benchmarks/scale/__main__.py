"""Run the cases, each job in a fresh process, and print the table."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from typing import NamedTuple

import pandas as pd

from benchmarks.common import OUT, Store, markdown


class Case(NamedTuple):
    """A function of `generate`, the sizes that it is given, and the jobs to run on what it writes, any peer last."""

    write: str
    sizes: tuple[int, ...]
    jobs: tuple[str, ...]
    repeats: int = 1  # of all jobs in turn; each figure is then the median


CASES = {
    "table": Case(
        "write_table", (1_000_000,), ("library", "command", "prediction", "cluster", "clean_learning")
    ),
    "stream": Case("write_table", (10_000_000,), ("command", "cluster")),
    "embeddings": Case("write_embeddings", (100_000, 1000), ("library", "clean_learning")),
    "classes": Case("write_probabilities", (200_000, 5000), ("audit_labels", "find_label_issues"), 3),
    "rows": Case("write_probabilities", (1_000_000, 10), ("audit_labels", "find_label_issues"), 7),
}
PEERS = ("clean_learning", "find_label_issues")


def _python(*arguments: object) -> str:
    """Run Python anew. This process stays small, since a child's peak memory starts from its parent's."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _measure(case: Case, n_rows: int) -> dict:
    found: dict[str, list[dict]] = {job: [] for job in case.jobs}
    with tempfile.TemporaryDirectory(dir=OUT) as folder:
        _python("-m", "benchmarks.scale.generate", case.write, folder, n_rows, *case.sizes[1:])
        for job in case.jobs * case.repeats:
            found[job].append(
                json.loads(_python("-m", "benchmarks.scale.jobs", job, folder).splitlines()[-1])
            )
    return {"jobs": {job: pd.DataFrame(runs).median().to_dict() for job, runs in found.items()}}


def main() -> None:
    """Run the cases that are not stored yet. All jobs of a case run one after the other."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--share", type=float, default=1.0, help="of the rows; 0.1 takes under ten minutes")
    options = parser.parse_args()
    store, lines = Store(OUT / "scale.jsonl"), []
    for name in options.cases:
        n_rows = round(CASES[name].sizes[0] * options.share)
        jobs = store.run({"case": name, "rows": n_rows}, partial(_measure, CASES[name], n_rows))["jobs"]
        peer = next((jobs[job]["seconds"] for job in PEERS if job in jobs), float("nan"))
        for job, figures in jobs.items():
            lines.append(
                {"case": name, "rows": n_rows, "job": job, **figures, "ratio": figures["seconds"] / peer}
            )
    print(markdown(pd.DataFrame(lines).set_index("case")))


main()
