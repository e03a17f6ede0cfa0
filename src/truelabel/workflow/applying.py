"""The `apply` command."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from truelabel.audit.review.identity import as_fingerprints
from truelabel.features.screen import OLD_LABELS
from truelabel.files.reading import read_table
from truelabel.files.rewrite import Edit, check_format, rewrite
from truelabel.files.swap import settle
from truelabel.files.table import Table, counted
from truelabel.files.writing import unprotect
from truelabel.workflow.dataset import Dataset, load_dataset
from truelabel.workflow.folder import FINGERPRINTS, LABELS, check_output_file, digest, read_summary
from truelabel.workflow.progress import Progress, silent
from truelabel.workflow.review import Review, load_review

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
        A file of the data's own format, or a .csv, .tsv, .parquet or .jsonl file. For a folder of images it is a
        manifest of paths and labels. Only an earlier copy that nobody has edited is written over.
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
    if summary["reading"] is None and not data.is_dir():
        raise ValueError(
            f"The run in {run} was not made from a file that apply can copy. Use its labels.csv."
        )
    copies = (run / COPIES).read_text().split() if (run / COPIES).exists() else []
    check_output_file(
        out, [data, *files], "an unedited copy from this run", lambda file: digest(file) in copies
    )
    check_format(data, out)

    progress(f"Reading {data.name}")
    dataset, table = _read_data(data, summary["reading"] or {"label": None}, out)
    review = load_review(run, dataset, files, summary["classes"])
    by_model = wrong != "keep" or fill_blank
    if review.checked is None and not by_model:
        raise ValueError(
            "There is nothing to apply: no row of this data has been checked. Pass --checked FILE, or accept the "
            "model's verdicts with --wrong relabel, --wrong drop or --fill-blank."
        )
    given = dataset.labels.to_numpy(dtype=object, na_value="")
    labels, answered = given.copy(), np.zeros(len(given), dtype=bool)
    lines = review.lines[review.lines["row"] != ""].drop_duplicates("row", keep="last")
    labels[rows := lines["row"].to_numpy().astype(np.intp)], answered[rows] = lines["label"], True
    counts = {"corrected": labels != given, "confirmed": answered & (labels == given)}

    verdict, suggested = _verdicts(review, given) if by_model else (np.full(len(given), ""), given)
    called_wrong = (verdict == "wrong") & ~answered
    counts["relabelled"], counts["dropped"] = (
        called_wrong & (wrong == "relabel"),
        called_wrong & (wrong == "drop"),
    )
    counts["filled"] = (verdict == "unlabelled") & ~answered & fill_blank
    labels = np.where(counts["relabelled"] | counts["filled"], suggested, labels)

    progress(f"Writing {out.name}")
    name, changed = "label" if data.is_dir() else str(dataset.labels.name), np.flatnonzero(labels != given)
    names = (name + OLD_LABELS + f"_{number}" * (number > 1) for number in count(1))
    old_name = next(name for name in names if name not in table.names)
    edit = Edit(
        table.names.index(name),
        dict(zip(changed.tolist(), labels[changed], strict=True)),
        counts["dropped"],
        old_name,
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    notices = review.notices + rewrite(table, edit, out)
    with suppress(OSError), (run / COPIES).open("a") as record:  # the folder may be read-only
        record.write(digest(out) + "\n")
    if dataset.images and data.is_file() and not out.parent.samefile(data.parent):
        notices.append(f"The paths of images are as they were, and still start at {data.parent}.")
    totals = {"rows": int((~edit.dropped).sum())} | {name: int(rows.sum()) for name, rows in counts.items()}
    return Applied(out, old_name, totals, notices)


def _read_run(run: Path) -> dict[str, Any]:
    if run.is_dir():
        settle(run)
    if not (summary := read_summary(run)):
        raise FileNotFoundError(f"{run} holds no run. Name the folder that `truelabel fit` wrote.")
    return summary


def _read_data(data: Path, reading: dict[str, Any], out: Path) -> tuple[Dataset, Table]:
    """Read the data as the run did. A folder's table is its manifest, whose paths start where `out` lies."""
    if not data.is_dir():
        table = read_table(
            data, [reading["label"] or "label", *(reading["only"] or ())], sheet=reading["sheet"]
        )
        return load_dataset(data, many_classes=True, table=table, **reading), table
    dataset = load_dataset(data, many_classes=True, **reading)
    paths = [os.path.relpath(path.absolute(), out.absolute().parent) for path in dataset.features.iloc[:, 0]]
    texts = [Path(path).as_posix().encode(errors="backslashreplace").decode() for path in paths]
    return dataset, Table(data, pa.table({"path": texts, "label": pa.array(dataset.labels)}))


def _verdicts(review: Review, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the run's verdict and suggestion for each wrong or unlabelled row that is still as it was judged."""
    if not review.earlier["informative"]:
        raise ValueError(
            f"The run in {review.folder} could not judge the labels, so only checked ones can be applied."
        )
    table = read_table(review.folder / LABELS, ["row", "verdict"])
    names = ["row", "given", "suggested", "verdict", *(["id"] if review.earlier["id"] is not None else [])]
    lines = pd.DataFrame({name: unprotect(table.strings(table.find(name))).to_numpy() for name in names})
    lines = lines[lines["verdict"].isin(["wrong", "unlabelled"])].assign(label="")
    if len(review.earlier_hashes):
        lines["fingerprint"] = as_fingerprints(review.earlier_hashes[lines["row"].to_numpy().astype(np.intp)])
    elif review.earlier["reading"] is not None:
        raise FileNotFoundError(f"{review.folder / FINGERPRINTS} is missing or damaged. Fit the data again.")

    rows = review.find(lines)
    same = (rows >= 0) & ~review.edited(lines, rows) & (given[rows] == lines["given"].to_numpy())
    lost = f"{(~same).sum():,} of the {counted(len(same), 'row')} that the run called wrong or unlabelled"
    if same.sum() < len(same) / 2:
        raise ValueError(
            f"{lost} are not in {review.dataset.path.name} as they were. Fit this data first, or apply only the "
            "checked labels."
        )
    if not same.all():
        review.notices.append(
            f"{lost} have changed, gone or cannot be told from a copy. No verdict applies to them."
        )
    verdict, suggested = np.full(len(given), "", dtype=object), given.copy()
    verdict[rows[same]], suggested[rows[same]] = lines["verdict"][same], lines["suggested"][same]
    return verdict, suggested
