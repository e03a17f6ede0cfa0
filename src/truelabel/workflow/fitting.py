"""The `fit` command."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from truelabel.data.read.table import counted, listed
from truelabel.inference.calibration.coefficients import Origin, check_origin
from truelabel.models.robust import RobustClassifier
from truelabel.review.locate import find_classes
from truelabel.store.folder import MODEL, RESULTS, check_folder
from truelabel.workflow.inputs.dataset import load_dataset
from truelabel.workflow.inputs.labels import Spellings
from truelabel.workflow.inputs.media import encoding_shown
from truelabel.workflow.inputs.streaming import check_outside, in_parts
from truelabel.workflow.inputs.typos import typo_weights
from truelabel.workflow.progress import Progress, silent
from truelabel.workflow.runs.lists import open_review
from truelabel.workflow.runs.review import Review
from truelabel.workflow.runs.run import Run, write_run


def fit(
    data: str | Path,
    *,
    label: str | None = None,
    out: str | Path,
    seed: int = 0,
    id: str | None = None,
    ignore: Sequence[str] = (),
    group: str | None = None,
    checked: Sequence[str | Path] | str | Path = (),
    trust: Sequence[str] | str = (),
    origin: Origin = "unknown",
    text: Sequence[str] = (),
    image: str | None = None,
    encoder: Any = "auto",
    sheet: str | None = None,
    day_first: bool | None = None,
    spellings: Spellings | None = None,
    many_classes: bool = False,
    no_data: bool = False,
    scheduler: Any = None,
    progress: Progress = silent,
) -> Run:
    """Fit a model to a file with noisy labels, audit the labels, and write both to a folder.

    Parameters
    ----------
    data : str or Path
        A CSV, TSV, Parquet, JSON Lines or Excel file, a folder of CSV or Parquet files, or a folder of images
        with a subfolder for each class.
    label : str, optional
        The column that holds the classes. Only a folder of images does without.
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
    checked : path or sequence of paths
        Files of checked rows. They are added to the folder's ``checked.csv``, which every later run uses.
    trust : str or sequence of str
        Labels that are always right.
    origin : {"unknown", "judged", "recorded"}, default="unknown"
        Where the labels come from, as in `truelabel.RobustClassifier`.
    text : sequence of str
        The columns of running text. By default they are recognised.
    image : str, optional
        The column that holds the paths of images, from the file's folder on, or in Parquet their bytes. By
        default, paths are recognised.
    encoder : str, Path, list of them or None, default="auto"
        The pretrained encoder, as in `truelabel.RobustClassifier`.
    sheet : str, optional
        The sheet of a workbook.
    day_first : bool, optional
        How to read dates such as 01/02/2024, if no date in the file shows it.
    spellings : {"merge", "keep"}, optional
        Whether common labels that differ only in letter case are one class.
    many_classes : bool, default=False
        Accept labels that look like amounts or names.
    no_data : bool, default=False
        Write a report of aggregates alone, which shows nothing of any row.
    scheduler : str or dask.distributed.Client, optional
        The Dask cluster that reads, encodes and scores the rows.
    progress : callable, optional
        Called with a few words as each step begins, and as encoding goes on.

    Returns
    -------
    Run
        With the ``folder``, the ``summary``, the ``audit`` and the ``model``.
    """
    out, origin = Path(out), check_origin(origin)
    check_folder(out, [*RESULTS, MODEL], [data])
    check_outside(out, Path(data))
    with in_parts(progress, scheduler) as passes:
        passes(f"Reading {Path(data).name}")
        dataset = load_dataset(
            data,
            label,
            id=id,
            group=group,
            ignore=ignore,
            text=text,
            image=image,
            sheet=sheet,
            day_first=day_first,
            spellings=spellings,
            many_classes=many_classes,
            passes=passes,
        )
        review = open_review(out, dataset, checked)
        trusted = _trusted([trust] if isinstance(trust, str) else trust, review.classes)
        model = fit_model(review, seed, passes, encoder=encoder, trusted=trusted, origin=origin)
        passes("Writing the results")
        facts = {"command": "fit", "seed": seed, "origin": origin, "trusted": trusted, **_media_facts(model)}
        return write_run(review, model.audit_, model, facts=facts, no_data=no_data)


def fit_model(review: Review, seed: int, progress: Progress, **options: Any) -> RobustClassifier:
    """Fit the default model."""
    dataset = review.dataset
    rows, columns = dataset.features.shape
    progress(learning := f"Learning from {counted(rows, 'row')} and {counted(columns, 'column')}")
    model = RobustClassifier(text=dataset.texts, image=dataset.images, random_state=seed, **options)
    with encoding_shown(progress, learning):
        weight = typo_weights(dataset.labels)
        model.fit(review.features, dataset.labels, weight, dataset.groups, review.checked)
    dataset.keep_conventions_in(model)
    return model


def _trusted(names: Sequence[str], classes: np.ndarray) -> list[str]:
    found = find_classes(np.array(names, dtype=object), classes)
    if (found < 0).any():
        raise ValueError(
            f"--trust names {names[int(found.argmin())]!r}, which is none of the labels {listed(classes.tolist())}."
        )
    return classes[found].tolist()


def _media_facts(model: RobustClassifier) -> dict[str, Any]:
    """Say, for the summary, which columns were read as text and as images, and by which encoders."""
    kinds = model.columns_.kinds
    facts: dict[str, Any] = {
        medium: [name for name in kinds if kinds[name] == medium] for medium in ("text", "image")
    }
    return facts | {"encoders": [asdict(encoder) for encoder in model.columns_.encoders]}
