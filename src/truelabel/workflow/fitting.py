"""The `fit` command."""

from collections.abc import Sequence
from pathlib import Path

from truelabel.files.table import counted
from truelabel.models.robust import RobustClassifier
from truelabel.workflow.dataset import Dataset, load_dataset
from truelabel.workflow.folder import MODEL, RESULTS, check_folder
from truelabel.workflow.labels import Spellings
from truelabel.workflow.progress import Progress, silent
from truelabel.workflow.run import Run, write_run


def fit(
    data: str | Path,
    *,
    label: str,
    out: str | Path,
    seed: int = 0,
    id: str | None = None,
    ignore: Sequence[str] = (),
    group: str | None = None,
    sheet: str | None = None,
    day_first: bool | None = None,
    spellings: Spellings | None = None,
    many_classes: bool = False,
    progress: Progress = silent,
) -> Run:
    """Fit a model to a file with noisy labels, audit the labels, and write both to a folder.

    Parameters
    ----------
    data : str or Path
        A CSV, TSV, Parquet, JSON Lines or Excel file.
    label : str
        The column that holds the classes.
    out : str or Path
        The folder for the results. An earlier run there is replaced whole, or not at all.
    seed : int, default=0
        The same seed gives the same result.
    id : str, optional
        A column that names each row. It is copied to the results, and not learned from.
    ignore : sequence of str
        Columns to leave out of the model and the report.
    group : str, optional
        A column whose rows are held out together, such as a customer. It is not learned from.
    sheet : str, optional
        The sheet of a workbook.
    day_first : bool, optional
        How to read dates such as 01/02/2024, if no date in the file shows it.
    spellings : {"merge", "keep"}, optional
        Whether common labels that differ only in letter case are one class.
    many_classes : bool, default=False
        Accept labels that look like amounts or names.
    progress : callable, optional
        Called with a few words as each step begins.

    Returns
    -------
    Run
        With the ``folder``, the ``summary``, the ``audit`` and the ``model``.
    """
    out = Path(out)
    check_folder(out, [*RESULTS, MODEL], [data])
    progress(f"Reading {Path(data).name}")
    dataset = load_dataset(
        data,
        label,
        id=id,
        group=group,
        ignore=ignore,
        sheet=sheet,
        day_first=day_first,
        spellings=spellings,
        many_classes=many_classes,
    )
    model = fit_model(dataset, seed, progress)
    progress("Writing the results")
    return write_run(out, dataset, model.audit_, model, facts={"command": "fit", "seed": seed})


def fit_model(dataset: Dataset, seed: int, progress: Progress) -> RobustClassifier:
    """Fit the default model."""
    rows, columns = dataset.features.shape
    progress(f"Learning from {counted(rows, 'row')} and {counted(columns, 'column')}")
    return RobustClassifier(random_state=seed).fit(dataset.features, dataset.labels, groups=dataset.groups)
