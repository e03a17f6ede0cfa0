"""The `predict` command."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truelabel.data.parse.columns import Parsed, Unread, add_unread, tell_unread
from truelabel.data.parse.notation import Conventions
from truelabel.data.read.reading import open_table
from truelabel.data.read.table import counted, listed
from truelabel.data.write.swap import settle
from truelabel.data.write.writing import WRITABLE, write_table
from truelabel.features.encoders.source import Encoder
from truelabel.features.unreadable import UnreadableImagesError, skipped_notice
from truelabel.store.folder import MODEL, check_output_file, read_summary
from truelabel.store.model_file import load_model
from truelabel.threads import all_cores
from truelabel.workflow.inputs.media import encoding_shown
from truelabel.workflow.inputs.new_rows import NewRows, read_new_rows
from truelabel.workflow.inputs.streaming import check_outside, in_parts
from truelabel.workflow.progress import Progress, silent

PROBABILITY = "p_"


@dataclass
class Predictions:
    """The file that `predict` wrote, the rows of each class in it, and what to know about how the data was read."""

    path: Path
    counts: pd.Series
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
    scheduler: Any = None,
    progress: Progress = silent,
) -> Predictions:
    """Predict the true class of each row of a file, with the probability of each class.

    Parameters
    ----------
    run : str or Path
        A folder that `fit` or `train` wrote, or a model file.
    data : str or Path
        A table, as in `fit`, with the columns that the model uses, in any order and among any others. For a
        model of images alone, also one image or a folder of them.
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
    sheet, day_first, scheduler, progress
        As in `fit`. Dates that read both ways are otherwise read as they were at `fit`.
    """
    run, out = Path(run), Path(out)
    model_path = _find_model(run)
    _check_output(out, [data, model_path])
    model = load_model(model_path)
    if network is not None:
        if not hasattr(model, "use_network"):
            raise ValueError(
                "--network is for a model that `truelabel train` made with a network of your own."
            )
        model.use_network(network)
    if encoder:
        _move_encoders(model, [encoder] if isinstance(encoder, str | Path) else encoder)
    trained = _conventions(model, model_path)

    with in_parts(progress, scheduler) as passes:
        passes(f"Reading {Path(data).name}")
        new = read_new_rows(
            Path(data), model, trained, passes, id=id, image=image, sheet=sheet, day_first=day_first
        )
        passes(predicting := f"Predicting {counted(len(new.parts), 'row')}")
        result = Predictions(out, pd.Series(0, model.classes_), new.notices)
        if not read_summary(model_path.parent).get("informative", True):
            result.notices.append(
                "This model predicts its own labels no better than guessing does. Do not rely on it."
            )
        out.parent.mkdir(parents=True, exist_ok=True)
        with encoding_shown(progress, predicting), all_cores():
            write_table(_lines(model, new, result, Path(data).name), out)
    return result


class _Predicted(NamedTuple):
    """The probabilities of a part of the rows, without those whose image is `unreadable`."""

    probabilities: np.ndarray
    unreadable: dict[int, str]
    unread: dict[str, Unread]


def _lines(model: Any, new: NewRows, result: Predictions, file: str) -> Iterator[pd.DataFrame]:
    """Yield the predictions a part at a time, and complete the `result` on the way."""
    # A model that was fitted in Python may have classes, such as intervals, that a file can hold only as text.
    labels = pd.Series(
        list(map(str, model.classes_)) if model.classes_.dtype.kind in "OS" else model.classes_
    )
    unreadable: dict[int, str] = {}
    unread: dict[str, Unread] = {}
    for part, found in new.parts.then(partial(_predict, model)).results(len(model.classes_)):
        failed = {part.start + row: name for row, name in found.unreadable.items()}
        unreadable |= failed
        add_unread(unread, found.unread)
        rows = np.delete(np.arange(part.start, part.stop), list(found.unreadable))
        likeliest, kept = found.probabilities.argmax(axis=1), ~np.isin(rows, new.skipped)
        result.counts += np.bincount(likeliest[kept], minlength=len(model.classes_))
        named = {"row": rows} | ({} if new.ids is None else {"id": new.ids.array[rows]})
        named["predicted"] = labels.array[likeliest]
        each_class = pd.DataFrame(
            found.probabilities, columns=[f"{PROBABILITY}{name}" for name in model.classes_]
        )
        if kept.any():
            yield pd.concat([pd.DataFrame(named), each_class], axis="columns")[kept]
    if len(unreadable) == len(new.parts):
        raise UnreadableImagesError(unreadable)
    result.notices += tell_unread(unread, file) + [skipped_notice(unreadable)] * bool(unreadable)


def _predict(model: Any, part: Parsed) -> _Predicted:
    X, unread = part
    try:
        return _Predicted(model.predict_proba(X), {}, unread)
    except UnreadableImagesError as error:
        others = X.iloc[np.delete(np.arange(len(X)), list(error.names))]  # they are in the cache by now
        found = model.predict_proba(others) if len(others) else np.empty((0, len(model.classes_)))
        return _Predicted(found, error.names, unread)


def _conventions(model: Any, path: Path) -> Conventions:
    """Return how the training data wrote numbers and dates. A model from 0.1.0 left that to its run's summary."""
    if (
        model.columns_
        and (held := Conventions(model.columns_.decimal, model.columns_.day_first)) != Conventions()
    ):
        return held
    recorded = read_summary(path.parent).get("conventions", {})
    return Conventions(recorded.get("decimal"), recorded.get("day_first"))


def _move_encoders(model: Any, names: Sequence[str | Path]) -> None:
    """Have a model take its encoders from other places."""
    own = {encoder.fingerprint: encoder for encoder in getattr(model.columns_, "encoders", [])}
    for encoder in map(Encoder.find, names):
        if encoder.fingerprint not in own:
            fitted = listed([encoder.name for encoder in own.values()]) or "none"
            raise ValueError(
                f"{encoder.name} does not hold the files of the encoder that the model was fitted with: {fitted}."
            )
        own[encoder.fingerprint] = replace(
            own[encoder.fingerprint], name=encoder.name, revision=encoder.revision
        )
    model.columns_ = replace(model.columns_, encoders=[own[e.fingerprint] for e in model.columns_.encoders])


def _find_model(run: Path) -> Path:
    if run.is_file():
        return run
    if not run.exists():
        raise FileNotFoundError(f"There is no folder {run}. Name the folder that `truelabel fit` wrote.")
    settle(run)
    if not (run / MODEL).exists():
        raise FileNotFoundError(f"{run} holds no model. Name a folder that `truelabel fit` wrote.")
    return run / MODEL


def _check_output(out: Path, inputs: list[str | Path]) -> None:
    check_output_file(out, inputs, "predictions", _holds_predictions)
    check_outside(out.parent, Path(inputs[0]))
    if out.suffix.lower() not in WRITABLE:
        raise ValueError(f"--out must end in one of {', '.join(WRITABLE)}, and {out.name} does not.")


def _holds_predictions(path: Path) -> bool:
    try:
        names = open_table(path, ["row", "predicted"]).names
    except ValueError:
        return False
    others = [name for name in names if not name.startswith(PROBABILITY)]
    return others != names and others in (["row", "predicted"], ["row", "id", "predicted"])
