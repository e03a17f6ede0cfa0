"""Write the outputs of a run, from an audit and the model that it came from."""

import json
import platform
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truelabel.audit.report import render
from truelabel.files.swap import replacing_files
from truelabel.files.writing import write_table
from truelabel.workflow.archive import save_model
from truelabel.workflow.dataset import Dataset
from truelabel.workflow.folder import (
    LABELS,
    MODEL,
    NOISE_MATRIX,
    REPORT,
    SUMMARY,
    check_replaceable,
    digest,
    read_summary,
)

if TYPE_CHECKING:
    from truelabel.audit.result import Audit

# Those of these that a run used are recorded with their versions.
LIBRARIES = ("truelabel", "numpy", "scipy", "pandas", "sklearn", "lightgbm", "torch", "transformers")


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
    folder: Path,
    dataset: Dataset,
    audit: "Audit",
    model: Any = None,
    *,
    facts: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame] | None = None,
) -> Run:
    """Write all the files of a run, or leave the folder as it was.

    Call `check_folder` before the work begins, so that the user does not wait for a refusal.

    Parameters
    ----------
    folder : Path
        Made if need be. Files that truelabel did not write are left alone.
    dataset : Dataset
        The data that was audited.
    audit : Audit
        With one row for each row of the data.
    model : estimator, optional
        Anything that `save_model` takes.
    facts : mapping
        Added to the summary: at least ``command`` and ``seed``.
    tables : mapping of file name to DataFrame, optional
        Further files of the run.
    """
    skipped = list(getattr(model, "skipped_", []))  # rows whose image cannot be read
    summary = _summary(dataset, audit, skipped) | dict(facts)
    tables = {
        LABELS: _labels(audit, dataset.ids).drop(skipped),
        NOISE_MATRIX: _noise_matrix(audit),
        **(tables or {}),
    }
    title = summary["data"] + ("" if dataset.path.is_dir() else f", column “{dataset.labels.name}”")
    page = render(audit, dataset.features, title=title, ids=dataset.ids, notices=summary["notices"])

    with replacing_files(folder) as draft:
        for name, table in tables.items():
            write_table(table, draft / name)
        (draft / REPORT).write_text(page, encoding="utf-8", errors="replace")
        if model is not None:
            save_model(model, draft / MODEL)
        written = {file.name: digest(file) for file in sorted(draft.iterdir())}
        earlier = read_summary(folder).get("files", {})
        summary["files"] = {name: earlier[name] for name in earlier if (folder / name).exists()} | written
        (draft / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="ascii")
        check_replaceable(folder, [*written, SUMMARY])  # again: someone may have saved a file meanwhile
    return Run(folder, summary, audit, model)


def _summary(dataset: Dataset, audit: "Audit", skipped: list[int]) -> dict[str, Any]:
    versions = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    verdicts = audit.verdicts | {"unlabelled": audit.verdicts["unlabelled"] - len(skipped)}
    return {
        "data": dataset.path.name or dataset.path.resolve().name,
        "label": dataset.labels.name,
        "id": None if dataset.ids is None else dataset.ids.name,
        "group": None if dataset.groups is None else dataset.groups.name,
        "rows": len(audit.rows) - len(skipped),
        "skipped": [int(row) if dataset.ids is None else dataset.ids[row] for row in skipped],
        "classes": [str(name) for name in audit.classes],
        "informative": bool(audit.informative),
        "noise_rate": float(audit.noise_rate),
        "verdicts": {verdict: int(count) for verdict, count in verdicts.items()},
        "notices": [*dataset.notices, *audit.notices],
        "conventions": asdict(dataset.conventions),
        "versions": versions | {"python": platform.python_version()},
    }


def _labels(audit: "Audit", ids: pd.Series | None) -> pd.DataFrame:
    rows = audit.rows[["given", "suggested", "p_wrong", "verdict"]].reset_index(drop=True)
    if ids is not None:
        rows.insert(0, "id", ids)
    rows.insert(0, "row", np.arange(len(rows)))
    return rows.iloc[audit.ranking]


def _noise_matrix(audit: "Audit") -> pd.DataFrame:
    return audit.noise_matrix.rename_axis(index="true class").reset_index(allow_duplicates=True)
