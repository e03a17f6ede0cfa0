"""The `predict` command."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truelabel.features.encoders.source import Encoder
from truelabel.features.unreadable import UnreadableImagesError, skipped_notice
from truelabel.files.columns import Columns, Conventions, read_columns
from truelabel.files.reading import read_table
from truelabel.files.swap import settle
from truelabel.files.table import Table, counted, listed
from truelabel.files.writing import WRITABLE, write_table
from truelabel.workflow.archive import load_model
from truelabel.workflow.dataset import read_ids
from truelabel.workflow.folder import MODEL, check_output_file, read_summary
from truelabel.workflow.media import encoding_shown, find_image_columns, read_folder, read_image_column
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
    encoder: Sequence[str | Path] = (),
    network: str | None = None,
    progress: Progress = silent,
) -> Predictions:
    """Predict the true class of each row of a file, with the probability of each class.

    Parameters
    ----------
    run : str or Path
        A folder that `fit` or `train` wrote, or the model file in it.
    data : str or Path
        A file with the columns that the model uses, in any order and among any others. For a model of
        images alone, also a folder of them.
    out : str or Path
        A .csv, .tsv, .parquet or .jsonl file. Only earlier predictions are written over.
    id : str, optional
        A column that names each row, to copy to the predictions.
    image : str, optional
        The column that holds the images, if it has another name than at `fit`. For a network, as in `train`.
    encoder : sequence of str or Path
        Where the model's encoder is, if no longer where it was at `fit`. It must be the very same.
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
    if encoder:
        _move_encoders(model, [encoder] if isinstance(encoder, str | Path) else encoder)
    if model.columns_ is None:
        X, rows, notices = _read_images(Path(data), model, id, image)
    elif Path(data).is_dir():
        X, rows, notices = _read_folder(Path(data), model.columns_.kinds)
    else:
        fitted = read_summary(model_path.parent).get("conventions", {})
        day_first = fitted.get("day_first") if day_first is None else day_first
        X, rows, notices = _read_rows(
            data, model, id, image, sheet, Conventions(fitted.get("decimal"), day_first)
        )

    progress(predicting := f"Predicting {counted(len(rows), 'row')}")
    with encoding_shown(progress, predicting):
        try:
            probabilities = model.predict_proba(X)[rows["row"]]
        except UnreadableImagesError as error:
            if len(error.names) == len(rows):
                raise
            rows = rows.drop(list(error.names)).reset_index(drop=True)
            probabilities = model.predict_proba(X.iloc[rows["row"]])  # The others are in the cache by now.
            notices.append(skipped_notice(error.names))
    rows["predicted"] = model.classes_[probabilities.argmax(1)]
    names = [f"{PROBABILITY}{name}" for name in model.classes_]
    rows = pd.concat([rows, pd.DataFrame(probabilities, columns=names)], axis="columns")
    progress("Writing the predictions")
    out.parent.mkdir(parents=True, exist_ok=True)
    write_table(rows, out)
    return Predictions(out, rows, notices)


def _read_rows(
    data: str | Path,
    model: Any,
    id: str | None,
    image: str | None,
    sheet: str | None,
    conventions: Conventions,
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return what the model reads, the `row` and any `id` of each row to predict, and notices."""
    kinds = model.columns_.kinds
    images = [name for name in kinds if kinds[name] == "image"]
    plain = {name: kind for name, kind in kinds.items() if kind != "image"}
    if image is not None and len(images) != 1:
        raise ValueError(f"--image is for a model with one column of images, and this one has {len(images)}.")
    table = read_table(data, list(plain), sheet=sheet)
    ids = {} if id is None else {"id": read_ids(table, table.find(id))}
    columns = read_as(table, plain, conventions)
    for name, found in zip(images, table.match(images), strict=True):
        if image is None and found is None and len(images) == 1:
            choices = find_image_columns(table, table.names)
            if len(choices) != 1:
                raise ValueError(
                    f"Name the column of images with --image. {table.path.name} has {listed(table.names)}."
                )
            found = choices[0]
        columns.frame[name], paths = read_image_column(table, table.find(image or found or name))
        ids = ids or ({} if paths is None else {"id": paths})
    return columns.frame, pd.DataFrame({"row": np.arange(len(table)), **ids}), table.notices + columns.notices


def _read_folder(data: Path, kinds: dict[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Do as `_read_rows` for the images below a folder."""
    if list(kinds.values()) != ["image"]:
        raise ValueError(
            f"{data} is a folder, but this model needs a file with the columns {listed(list(kinds))}."
        )
    images, ids, _ = read_folder(data)
    return images.to_frame(*kinds), pd.DataFrame({"row": np.arange(len(ids)), "id": ids}), []


def _move_encoders(model: Any, names: Sequence[str | Path]) -> None:
    """Have a model take its encoders from other places."""
    own = {encoder.fingerprint: encoder for encoder in getattr(model.columns_, "encoders", [])}
    for encoder in map(Encoder.find, names):
        if encoder.fingerprint not in own:
            fitted = listed([encoder.name for encoder in own.values()]) or "none"
            raise ValueError(
                f"{encoder.name} does not hold the files of the encoder that the model was fitted with: {fitted}."
            )
        own[encoder.fingerprint] = encoder
    model.columns_ = replace(model.columns_, encoders=[own[e.fingerprint] for e in model.columns_.encoders])


def _read_images(
    data: Path, model: Any, id: str | None, image: str | None
) -> tuple[Any, pd.DataFrame, list[str]]:
    """Do as `_read_rows` for a network that takes images. Those that cannot be read get no prediction."""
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
    check_output_file(out, inputs, "predictions", _holds_predictions)
    if out.suffix.lower() not in WRITABLE:
        raise ValueError(f"--out must end in one of {', '.join(WRITABLE)}, and {out.name} does not.")


def _holds_predictions(path: Path) -> bool:
    try:
        names = read_table(path, ["row", "predicted"]).names
    except ValueError:
        return False
    others = [name for name in names if not name.startswith(PROBABILITY)]
    return others != names and others in (["row", "predicted"], ["row", "id", "predicted"])
