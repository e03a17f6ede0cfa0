"""The `audit` command."""

from collections.abc import Sequence
from pathlib import Path

from truelabel.audit.probabilities import audit_labels
from truelabel.data.read.table import counted
from truelabel.inference.calibration.coefficients import Origin, check_origin
from truelabel.store.folder import RESULTS, check_folder
from truelabel.workflow.inputs.dataset import load_dataset
from truelabel.workflow.inputs.labels import Spellings
from truelabel.workflow.inputs.probabilities import read_probabilities
from truelabel.workflow.inputs.streaming import check_outside, in_parts
from truelabel.workflow.progress import Progress, silent
from truelabel.workflow.runs.lists import open_review
from truelabel.workflow.runs.run import Run, write_run


def audit(
    data: str | Path,
    *,
    label: str,
    probabilities: str | Path,
    out: str | Path,
    id: str | None = None,
    ignore: Sequence[str] = (),
    checked: Sequence[str | Path] | str | Path = (),
    origin: Origin = "unknown",
    sheet: str | None = None,
    spellings: Spellings | None = None,
    no_data: bool = False,
    progress: Progress = silent,
) -> Run:
    """Audit the labels of a file with another model's probabilities, and write the results to a folder.

    Parameters
    ----------
    probabilities : str or Path
        A file with a row for each row of `data`, and a column ``p_<class>`` or ``<class>`` for each class.
        Each row must come from a model that was not trained on it. Rows are matched by id if both files have
        one, else by a column ``row``, else by position. A ``.npy`` array is memory-mapped: its rows are in the
        order of the data, and its columns in that of the sorted classes.
    data, label, out, id, ignore, checked, origin, sheet, spellings, no_data, progress
        As in `fit`.

    Returns
    -------
    Run
        With the ``folder``, the ``summary`` and the ``audit``.
    """
    out, origin = Path(out), check_origin(origin)
    check_folder(out, RESULTS, [data, probabilities])
    check_outside(out, Path(data))
    with in_parts(progress, None) as passes:
        passes(f"Reading {Path(data).name}")
        dataset = load_dataset(
            data,
            label,
            id=id,
            ignore=ignore,
            sheet=sheet,
            spellings=spellings,
            many_classes=True,
            for_training=False,
            passes=passes,
        )
        passes(f"Reading {Path(probabilities).name}")
        values, classes, notices = read_probabilities(Path(probabilities), dataset)
        dataset.notices += [notice for notice in notices if notice not in dataset.notices]
        review = open_review(out, dataset, checked, classes)

        passes(f"Auditing {counted(len(values), 'label')}")
        result = review.applied_to(audit_labels(dataset.labels, values, classes=classes, origin=origin))
        passes("Writing the results")
        facts = {
            "command": "audit",
            "probabilities": Path(probabilities).name,
            "seed": None,
            "origin": origin,
        }
        return write_run(review, result, facts=facts, no_data=no_data)
