"""The `predict` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truelabel.files.columns import Columns, Conventions, read_columns
from truelabel.files.reading import read_table
from truelabel.files.swap import settle
from truelabel.files.table import Table, counted, listed
from truelabel.files.writing import WRITABLE, write_table
from truelabel.workflow.archive import load_model
from truelabel.workflow.dataset import read_ids
from truelabel.workflow.folder import MODEL, check_not_an_input, check_writable, read_summary
from truelabel.workflow.progress import Progress, silent

PROBABILITY = "p_"


@dataclass
class Predictions:
    """The file that `predict` wrote, its rows, and what the user should know about how the data was read."""

    path: Path
    rows: pd.DataFrame
    notices: list[str]


def predict(
    run: str | Path,
    data: str | Path,
    *,
    out: str | Path,
    id: str | None = None,
    sheet: str | None = None,
    day_first: bool | None = None,
    image: str | None = None,
    network: str | None = None,
    progress: Progress = silent,
) -> Predictions:
    """Predict the true class of each row of a file, with the probability of each class.

    Parameters
    ----------
    run : str or Path
        A folder that `fit` or `train` wrote, or the model file in it.
    data : str or Path
        A file with the columns that the model uses, in any order and among any others.
    out : str or Path
        A .csv, .tsv, .parquet or .jsonl file. Only earlier predictions are written over.
    id : str, optional
        A column that names each row, to copy to the predictions.
    image : str, optional
        As in `train`. A model of images takes a folder, arrays or Parquet as `data`.
    network : str, optional
        The "module:callable" of a network of your own. The model file names it, but never runs it.
    sheet, day_first, progress
        As in `fit`. Dates that read both ways are otherwise read as they were at `fit`.
    """
    run, out = Path(run), Path(out)
    model_path = _find_model(run)
    _check_output(out, [data, model_path])
    progress(f"Reading {Path(data).name}")
    model = load_model(model_path)
    if network is not None:
        if not hasattr(model, "use_network"):
            raise ValueError(
                "--network is for a model that `truelabel train` made with a network of your own."
            )
        model.use_network(network)
    if model.columns_ is None:
        X, rows, notices = _read_images(Path(data), model, id, image)
    else:
        fitted = read_summary(model_path.parent).get("conventions", {})
        day_first = fitted.get("day_first") if day_first is None else day_first
        X, rows, notices = _read_rows(data, model, id, sheet, Conventions(fitted.get("decimal"), day_first))

    progress(f"Predicting {counted(len(rows), 'row')}")
    probabilities = model.predict_proba(X)[rows["row"]]
    rows["predicted"] = model.classes_[probabilities.argmax(1)]
    names = [f"{PROBABILITY}{name}" for name in model.classes_]
    rows = pd.concat([rows, pd.DataFrame(probabilities, columns=names)], axis="columns")
    progress("Writing the predictions")
    out.parent.mkdir(parents=True, exist_ok=True)
    write_table(rows, out)
    return Predictions(out, rows, notices)


def _read_rows(
    data: str | Path, model: Any, id: str | None, sheet: str | None, conventions: Conventions
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return what the model reads, the `row` and any `id` of each row to predict, and notices."""
    table = read_table(data, list(model.columns_.kinds), sheet=sheet)
    ids = {} if id is None else {"id": read_ids(table, table.find(id))}
    columns = read_as(table, model.columns_.kinds, conventions)
    return columns.frame, pd.DataFrame({"row": np.arange(len(table)), **ids}), table.notices + columns.notices


def _read_images(
    data: Path, model: Any, id: str | None, image: str | None
) -> tuple[Any, pd.DataFrame, list[str]]:
    """Do as `_read_rows` for a model of images. Those that cannot be read get no prediction."""
    from truelabel.workflow.image_data import load_images

    channels, height, width = model.networks_.input_shape
    found = load_images(data, labelled=False, image=image, id=id, size=(height, width))
    ids = {} if found.ids is None else {"id": found.ids}
    rows = pd.DataFrame({"row": np.arange(len(found.pixels)), **ids}).drop(found.unreadable)
    pixels = found.pixels if channels == 3 else found.pixels[:].mean(axis=3).round().astype(np.uint8)
    return pixels, rows.reset_index(drop=True), found.notices()


def _find_model(run: Path) -> Path:
    if run.is_file():
        return run
    if not run.exists():
        raise FileNotFoundError(f"There is no folder {run}. Name the folder that `truelabel fit` wrote.")
    settle(run)
    if not (run / MODEL).exists():
        raise FileNotFoundError(f"{run} holds no model. Name a folder that `truelabel fit` wrote.")
    return run / MODEL


def read_as(table: Table, kinds: dict[str, Any], conventions: Conventions) -> Columns:
    """Read each column that a model uses as the kind, and under the name, that it had at fit."""
    found = dict(zip(kinds, table.match(list(kinds)), strict=True))
    if missing := [name for name in kinds if found[name] is None]:
        raise ValueError(
            f"{table.path.name} lacks {counted(len(missing), 'column')} that the model needs: "
            f"{listed(missing)}. Its columns are {listed(table.names)}."
        )
    columns = read_columns(table, {str(found[name]): kind for name, kind in kinds.items()}, conventions)
    columns.frame.columns = list(kinds)
    return columns


def _check_output(out: Path, inputs: list[str | Path]) -> None:
    if out.is_dir():
        raise IsADirectoryError(f"{out} is a folder. --out needs a file name, such as predictions.csv.")
    if out.suffix.lower() not in WRITABLE:
        raise ValueError(f"--out must end in one of {', '.join(WRITABLE)}, and {out.name} does not.")
    check_writable(out.parent)
    check_not_an_input(out, inputs)
    if out.exists() and out.stat().st_size and not _holds_predictions(out):
        raise FileExistsError(
            f"{out} holds something other than predictions. Move it, or choose another --out."
        )


def _holds_predictions(path: Path) -> bool:
    try:
        names = read_table(path, ["row", "predicted"]).names
    except ValueError:
        return False
    others = [name for name in names if not name.startswith(PROBABILITY)]
    return others != names and others in (["row", "predicted"], ["row", "id", "predicted"])
