"""The `apply` command."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from truelabel.data.read.pieces import TableFiles
from truelabel.data.read.reading import open_table
from truelabel.data.read.table import Table
from truelabel.data.rewrite import Edit, check_format, rewrite, write_manifest
from truelabel.data.write.swap import settle
from truelabel.features.screening.screen import OLD_LABELS
from truelabel.store.folder import check_output_file, digest, read_summary
from truelabel.workflow.inputs.dataset import Dataset, load_dataset
from truelabel.workflow.inputs.media import is_image_folder
from truelabel.workflow.inputs.streaming import Passes, check_outside, in_parts
from truelabel.workflow.progress import Progress, silent
from truelabel.workflow.runs.review import Review, load_review
from truelabel.workflow.runs.verdicts import suggestions

COPIES = ".truelabel-copies"  # in the run folder: the digest of each copy, by which an unedited one is known


@dataclass
class Applied:
    """The copy that `apply` wrote.

    Attributes
    ----------
    path : Path
    old_column : str
        The column that holds the labels as they were.
    counts : dict
        The rows written (``rows``), and those that a check ``corrected`` or ``confirmed``, and that the model's
        verdict had ``relabelled``, ``dropped`` or ``filled``.
    notices : list of str
    """

    path: Path
    old_column: str
    counts: dict[str, int]
    notices: list[str]


def apply(
    run: str | Path,
    data: str | Path,
    *,
    out: str | Path,
    checked: Sequence[str | Path] | str | Path = (),
    wrong: Literal["keep", "relabel", "drop"] = "keep",
    fill_blank: bool = False,
    progress: Progress = silent,
) -> Applied:
    """Write a copy of the data with its labels corrected, the old ones in a last column, and all else as it was.

    Parameters
    ----------
    run : str or Path
        A folder that `fit`, `audit` or `train` wrote. The answers in its ``checked.csv`` are applied.
    data : str or Path
        The data of that run, or a later export of it.
    out : str or Path
        A file of the data's own format, or a .csv, .tsv, .parquet or .jsonl file. A folder of tables becomes one
        file, and a folder of images a manifest of paths and labels.
        Only an earlier copy that nobody has edited is written over.
    checked : path or sequence of paths
        Further answers, which win over the folder's.
    wrong : {"keep", "relabel", "drop"}, default="keep"
        What to do with the unchecked rows whose verdict is "wrong".
    fill_blank : bool, default=False
        Give the rows without a label the predicted one.
    progress : callable, optional
        As in `fit`.
    """
    run, data, out = Path(run), Path(data), Path(out)
    files = [checked] if isinstance(checked, str | Path) else list(checked)
    if wrong not in ("keep", "relabel", "drop"):
        raise ValueError(f"wrong must be 'keep', 'relabel' or 'drop', not {wrong!r}.")
    summary = _read_run(run)
    if summary["reading"] is None and not is_image_folder(data):
        raise ValueError(
            f"The run in {run} was not made from a file that apply can copy. Use its labels.csv."
        )
    copies = (run / COPIES).read_text().split() if (run / COPIES).exists() else []
    check_output_file(
        out, [data, *files], "an unedited copy from this run", lambda file: digest(file) in copies
    )
    check_format(data, out)
    check_outside(out.parent, data)

    with in_parts(progress, None) as passes:
        passes(f"Reading {data.name}")
        dataset, table = _read_data(data, summary["reading"] or {"label": None}, out, passes)
        review = load_review(run, dataset, files, summary["classes"])
        labels, changes = _new_labels(review, wrong, fill_blank)

        passes(f"Writing {out.name}")
        name = "label" if is_image_folder(data) else str(dataset.labels.name)
        names = (name + OLD_LABELS + f"_{number}" * (number > 1) for number in count(1))
        old_name = next(name for name in names if name not in table.names)
        labels[labels == review.given] = -1
        edit = Edit(name, old_name, review.classes.tolist(), review.given, labels, changes["dropped"])
        out.parent.mkdir(parents=True, exist_ok=True)
        notices = review.notices
        if is_image_folder(data):
            write_manifest(cast(Table, table).cells, edit, out)
        else:
            decimal_point = dataset.conventions.decimal != ","
            notices += rewrite(table, edit, out, decimal_point=decimal_point, watch=passes.watch)
    with suppress(OSError), (run / COPIES).open("a") as record:  # the folder may be read-only
        record.write(digest(out) + "\n")
    if dataset.images and data.is_file() and not out.parent.samefile(data.parent):
        notices.append(f"The paths of images are as they were, and still start at {data.parent}.")
    totals = {"rows": int((~edit.dropped).sum())} | {name: int(rows.sum()) for name, rows in changes.items()}
    return Applied(out, old_name, totals, notices)


def _new_labels(review: Review, wrong: str, fill_blank: bool) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return each row's class number in the copy, and the rows of each kind of change in `Applied.counts`."""
    by_model, given = wrong != "keep" or fill_blank, review.given
    if review.checked is None and not by_model:
        raise ValueError(
            "There is nothing to apply: no row of this data has been checked. Pass --checked FILE, or accept the "
            "model's verdicts with --wrong relabel, --wrong drop or --fill-blank."
        )
    labels, answered = given.copy(), np.zeros(len(given), dtype=bool)
    lines = review.lines[review.lines["row"] != ""].drop_duplicates("row", keep="last")
    rows = lines["row"].to_numpy().astype(np.intp)
    labels[rows], answered[rows] = pd.Index(review.classes).get_indexer(lines["label"]), True

    suggested = suggestions(review) if by_model else np.full_like(given, -1)
    judged = (suggested >= 0) & ~answered
    changes = {
        "corrected": labels != given,
        "confirmed": answered & (labels == given),
        "relabelled": judged & (given >= 0) & (wrong == "relabel"),
        "dropped": judged & (given >= 0) & (wrong == "drop"),
        "filled": judged & (given < 0) & fill_blank,
    }
    return np.where(changes["relabelled"] | changes["filled"], suggested, labels), changes


def _read_run(run: Path) -> dict[str, Any]:
    if run.is_dir():
        settle(run)
    if not (summary := read_summary(run)):
        raise FileNotFoundError(f"{run} holds no run. Name the folder that `truelabel fit` wrote.")
    return summary


def _read_data(
    data: Path, reading: dict[str, Any], out: Path, passes: Passes
) -> tuple[Dataset, Table | TableFiles]:
    """Read the data as the run did. The table of an image folder has paths that start where `out` lies."""
    if not is_image_folder(data):
        table: Any = open_table(
            data, [reading["label"] or "label", *(reading["only"] or ())], sheet=reading["sheet"]
        )
        return load_dataset(data, many_classes=True, table=table, passes=passes, **reading), table
    dataset = load_dataset(data, many_classes=True, **reading)
    paths = [os.path.relpath(path.absolute(), out.absolute().parent) for path in dataset.features.iloc[:, 0]]
    texts = [Path(path).as_posix().encode(errors="backslashreplace").decode() for path in paths]
    return dataset, Table(data, pa.table({"path": texts, "label": pa.array(dataset.labels)}))
