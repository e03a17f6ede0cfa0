"""Write the outputs of a run, from an audit and the model that it came from."""

import json
import platform
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truelabel.data.write.swap import replacing_files
from truelabel.data.write.writing import write_table
from truelabel.report import Handout, render
from truelabel.store.folder import (
    CHECKED,
    FINGERPRINTS,
    FORMAT,
    LABELS,
    MODEL,
    NOISE_MATRIX,
    REPORT,
    SUMMARY,
    check_replaceable,
    digest,
    read_summary,
)
from truelabel.store.model_file import save_model
from truelabel.threads import all_cores, parts
from truelabel.workflow.inputs.media import is_image_folder
from truelabel.workflow.runs.lists import for_spreadsheet, free_name, make_lists, unused_answers
from truelabel.workflow.runs.review import Review

if TYPE_CHECKING:
    from truelabel.audit.result import Audit

# Those of these that a run used are recorded with their versions.
LIBRARIES = ("truelabel", "numpy", "scipy", "pandas", "sklearn", "lightgbm", "torch", "transformers")
LINES_A_PART, MATRIX_CELLS_A_PART = 250_000, 2_000_000


@dataclass
class Run:
    """A finished run.

    Attributes
    ----------
    folder : Path
        Where its files are.
    summary : dict
        What its ``summary.json`` holds.
    audit : Audit
        The audit of the labels.
    model : estimator or None
        The fitted model, if the command makes one.
    """

    folder: Path
    summary: dict[str, Any]
    audit: "Audit"
    model: Any


def write_run(
    review: Review,
    audit: "Audit",
    model: Any = None,
    *,
    facts: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame] | None = None,
    no_data: bool = False,
) -> Run:
    """Write all the files of a run, or leave the folder as it was.

    Call `check_folder` before the work begins, so that the user does not wait for a refusal.

    Parameters
    ----------
    review : Review
        The data that was audited, its answers, and the folder, which is made if need be. Files that truelabel
        did not write are left alone.
    audit : Audit
        With one row for each row of the data, and the review's answers taken.
    model : estimator, optional
        Anything that `save_model` takes.
    facts : mapping
        Added to the summary: at least ``command`` and ``seed``.
    tables : mapping of file name to DataFrame, optional
        Further files of the run.
    no_data : bool, default=False
        Whether the report shows aggregates alone.
    """
    folder, dataset = review.folder, review.dataset
    skipped = list(getattr(model, "skipped_", []))  # rows whose image cannot be read
    lists = make_lists(review, audit, facts["seed"] or 0)
    names = {stem: free_name(review, stem) for stem in lists}
    summary = _summary(review, audit, skipped)
    summary.update(facts, lists=names, to_check=len(lists["sample"]))
    files = {
        LABELS: _labels(audit, dataset.ids, skipped),
        NOISE_MATRIX: _noise_matrix(audit),
        **{names[stem]: for_spreadsheet(rows) for stem, rows in lists.items()},
        **({CHECKED: review.lines} if len(review.lines) else {}),
        **(tables or {}),
    }
    page = render(
        audit.judgement,
        dataset.features,
        title=summary["data"]
        + ("" if is_image_folder(dataset.path) else f", column “{dataset.labels.name}”"),
        ids=dataset.ids,
        notices=summary["notices"],
        handout=Handout(
            lists["sample"], summary["label"], how_to_use_answers(summary, Path(folder.name)), names
        ),
        no_data=no_data,
    )

    with replacing_files(folder) as draft, all_cores():
        for name, table in files.items():
            write_table(table, draft / name)
        np.save(
            draft / FINGERPRINTS,
            np.empty(0, np.uint64) if review.identity.values is None else review.identity.hashes,
        )
        (draft / REPORT).write_text(page, encoding="utf-8", errors="replace")
        if model is not None:
            save_model(model, draft / MODEL)
        written = {file.name: digest(file) for file in sorted(draft.iterdir())}
        earlier = read_summary(folder).get("files", {})
        summary["files"] = {name: earlier[name] for name in earlier if (folder / name).exists()} | written
        (draft / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="ascii")
        # Again: someone may have saved a file meanwhile.
        check_replaceable(folder, [name for name in (*written, SUMMARY) if name != CHECKED])
        if (folder / CHECKED).exists() and digest(folder / CHECKED) != review.stored:
            raise FileExistsError(f"{folder / CHECKED} has changed during this run. Run the command again.")
    return Run(folder, summary, audit, model)


def planted_facts(verdicts: pd.Series) -> dict[str, int]:
    """Return, for the summary, how many planted mistakes were found, given the verdict on each."""
    return {
        "rows": len(verdicts),
        "called_wrong": int((verdicts == "wrong").sum()),
        "in_review_queue": int(verdicts.isin(("wrong", "doubtful")).sum()),
    }


def how_to_use_answers(summary: Mapping[str, Any], folder: Path) -> str:
    """Say which command takes in a file of answers."""
    if summary["command"] != "demo":
        return f"Then run the same {summary['command']} command again with `--checked FILE`."
    data = folder / summary["data"]
    return f"Then run `truelabel fit {data} --label {summary['label']} --out {folder} --checked FILE`."


def _summary(review: Review, audit: "Audit", skipped: list[int]) -> dict[str, Any]:
    dataset, checked = review.dataset, audit.judgement.lines(audit.judgement.checked)["verdict"]
    versions = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    verdicts = audit.verdicts | {"unlabelled": audit.verdicts["unlabelled"] - len(skipped)}
    return {
        "format": FORMAT,
        "data": dataset.path.name or dataset.path.resolve().name,
        "label": dataset.labels.name,
        "id": None if dataset.ids is None else dataset.ids.name,
        "group": None if dataset.groups is None else dataset.groups.name,
        "rows": len(dataset.labels) - len(skipped),
        "skipped": [int(row) if dataset.ids is None else dataset.ids[row] for row in skipped],
        "classes": [str(name) for name in audit.classes],
        "informative": bool(audit.informative),
        "noise_rate": float(audit.noise_rate),
        "noise_rate_range": list(audit.noise_rate_range),
        "noise_rate_interval": audit.noise_rate_interval and list(audit.noise_rate_interval),
        "accuracy": audit.accuracy,
        "accuracy_interval": audit.accuracy_interval and list(audit.accuracy_interval),
        "comparison": audit.comparison
        and asdict(audit.comparison) | {"interval": list(audit.comparison.interval)},
        "verdicts": {verdict: int(count) for verdict, count in verdicts.items()},
        "checked": {
            "rows": len(checked),
            "wrong": int((checked == "wrong").sum()),
            "unmatched": int((review.lines["row"] == "").sum()),
        },
        "notices": [*dataset.notices, *review.notices, *unused_answers(review), *audit.notices],
        "reading": dataset.reading,
        "conventions": asdict(dataset.conventions),
        "versions": versions | {"python": platform.python_version()},
    }


def _labels(audit: "Audit", ids: pd.Series | None, skipped: list[int]) -> Iterator[pd.DataFrame]:
    """Yield the lines of ``labels.csv``, a part at a time."""
    ranking = audit.ranking[~np.isin(audit.ranking, skipped)] if skipped else audit.ranking
    checked = audit.judgement.checked
    any_checked = checked.any()
    for part in parts(len(ranking), 1, LINES_A_PART):
        rows = ranking[part]
        lines = audit.judgement.lines(rows)
        if ids is not None:
            lines.insert(0, "id", ids.array.take(rows))
        lines.insert(0, "row", rows)
        yield lines.assign(checked=checked[rows]) if any_checked else lines


def _noise_matrix(audit: "Audit") -> Iterator[pd.DataFrame]:
    matrix = audit.noise_matrix.rename_axis(index="true class")
    for part in parts(len(matrix), len(matrix), MATRIX_CELLS_A_PART):
        yield matrix.iloc[part].reset_index(allow_duplicates=True)
