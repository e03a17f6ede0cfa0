"""The model file: a zip archive of JSON and arrays. Opening it runs no code.

``model.json`` holds the format's name and version, and the model as a tree of records. A record is
``{"record": name, "fields": {...}}`` with a name from `RECORDS`; an array of numbers is ``{"array": member}``,
a ``.npy`` member of the archive; an array of text is ``{"texts": [...]}``; a dictionary is ``{"dict": {...}}``.

The names of the records and of their fields are part of the format. A change to them needs a new `VERSION`,
and a step in `load_model` that brings older files up to it.
"""

import dataclasses
import io
import json
import zipfile
import zlib
from importlib import import_module
from os import PathLike
from typing import Any

import numpy as np

from truelabel import __version__

FORMAT, VERSION = "truelabel model", 1
MAX_UNPACKED_BYTES = 8 << 30

# All that a file can name: dataclasses, and estimators with the fitted attributes that they keep.
RECORDS = {
    "Adjustment": "truelabel.audit.review.shrunk",
    "ClusterFit": "truelabel.models.cluster_view",
    "ClusterView": "truelabel.models.cluster_view",
    "Columns": "truelabel.features.columns",
    "Encoder": "truelabel.features.encoders.source",
    "Correction": "truelabel.models.correction",
    "EmbeddingView": "truelabel.models.embedding_view",
    "Ensemble": "truelabel.models.ensemble",
    "Head": "truelabel.noise.head",
    "Kernel": "truelabel.models.kernel",
    "KernelFit": "truelabel.models.kernel_view",
    "KernelView": "truelabel.models.kernel_view",
    "LinearView": "truelabel.models.linear_view",
    "Networks": "truelabel.nn.estimator.saved",
    "NeuralClassifier": "truelabel.nn.estimator.classifier",
    "Recipe": "truelabel.nn.training.recipe",
    "Ridge": "truelabel.models.ridge",
    "RobustClassifier": "truelabel.models.robust",
    "TableEncoder": "truelabel.features.table",
    "TreeView": "truelabel.models.tree_view",
    "Vocabulary": "truelabel.features.ngrams",
}
NOT_SAVED = {
    "audit_",  # it has a line for each training row, and a run writes it to labels.csv
    "runtime",  # the device and checkpoint folder of the machine that trained it
}


def save_model(model: Any, path: str | PathLike) -> None:
    """Write a fitted estimator to `path`."""
    arrays: dict[str, np.ndarray] = {}
    content = {"format": FORMAT, "version": VERSION, "truelabel": __version__, "model": _pack(model, arrays)}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(content), zipfile.ZIP_DEFLATED, 1)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_model(path: str | PathLike) -> Any:
    """Read an estimator that `save_model` wrote. It predicts as it did, and has no `audit_`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
                refusal = f"unpacks to {size >> 30} GB, and a model may take {MAX_UNPACKED_BYTES >> 30} GB."
            elif (content := json.loads(archive.read("model.json")))["format"] != FORMAT:
                refusal = "is not a truelabel model."
            elif content["version"] > VERSION:
                refusal = f"was written by a newer truelabel ({content['truelabel']}). Upgrade truelabel."
            else:
                return _unpack(content["model"], archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(
            f"{path} is not a truelabel model, or it is damaged. Copy or fit it again."
        ) from error
    raise ValueError(f"{path} {refusal}")


def _pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PathLike):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_pack(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"dict": {key: _pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"texts": value.tolist()}
        arrays[name := f"arrays/{len(arrays)}.npy"] = value
        return {"array": name}
    if RECORDS.get(type(value).__name__) != type(value).__module__:
        raise ValueError(f"A model file holds plain data only, so it cannot hold a {type(value).__name__}.")
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = [name for name in vars(value) if name not in NOT_SAVED]
    return {
        "record": type(value).__name__,
        "fields": {name: _pack(getattr(value, name), arrays) for name in names},
    }


def _unpack(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_unpack(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return np.load(io.BytesIO(archive.read(value["array"])), allow_pickle=False)
    if "texts" in value:
        return np.array(value["texts"], dtype=object)
    if "dict" in value:
        return {key: _unpack(item, archive) for key, item in value["dict"].items()}
    kind = getattr(import_module(RECORDS[value["record"]]), value["record"])
    fields = {name: _unpack(item, archive) for name, item in value["fields"].items()}
    if dataclasses.is_dataclass(kind):
        return kind(**fields)  # type: ignore[operator]
    estimator = kind()
    vars(estimator).update(fields)
    return estimator
