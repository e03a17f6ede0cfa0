"""The model file: a zip archive of JSON and arrays. Opening it runs no code.

The names of the records and of their fields are part of the format, and the modules that define them are not. See
``docs/model-file.md``, also for how to change it.
"""

import dataclasses
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from truelabel import __version__
from truelabel.data.limits import check_unpacked_size
from truelabel.store.tree_text import checked_trees

FORMAT, VERSION = "truelabel model", 1

# All that a file can name: dataclasses, and estimators with the fitted attributes that they keep.
RECORDS = {
    "Adjustment": "truelabel.review.adjustment",
    "ClusterFit": "truelabel.views.clusters",
    "ClusterView": "truelabel.views.clusters",
    "Schema": "truelabel.features.schema",
    "Encoder": "truelabel.features.encoders.source",
    "Correction": "truelabel.review.correction",
    "Destinations": "truelabel.inference.noise",
    "Discriminant": "truelabel.views.discriminant",
    "DiscriminantView": "truelabel.views.discriminant",
    "EmbeddingView": "truelabel.models.embedding_view",
    "Ensemble": "truelabel.views.defaults",
    "Head": "truelabel.inference.infer",
    "Kernel": "truelabel.models.kernel",
    "KernelFit": "truelabel.views.kernel",
    "KernelView": "truelabel.views.kernel",
    "LinearView": "truelabel.models.linear_view",
    "Network": "truelabel.views.mlp",
    "NetworkView": "truelabel.models.network_view",
    "Networks": "truelabel.nn.estimator.saved",
    "NeuralClassifier": "truelabel.nn.estimator.classifier",
    "PrunedRidge": "truelabel.views.iterative_ridge",
    "Recipe": "truelabel.nn.training.recipe",
    "Ridge": "truelabel.views.ridge",
    "RobustClassifier": "truelabel.models.robust",
    "Space": "truelabel.views.discriminant",
    "TableEncoder": "truelabel.features.table",
    "TreeView": "truelabel.views.trees",
    "Vocabulary": "truelabel.features.ngrams",
}
NOT_SAVED = {
    "audit_",  # it has a line for each training row, and a run writes it to labels.csv
    "runtime",  # the device and checkpoint folder of the machine that trained it
}
# What reading a file that was cut off, changed or never a model can raise.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
)


def save_model(model: Any, path: str | PathLike) -> None:
    """Write a fitted estimator to `path`."""
    arrays: dict[str, np.ndarray] = {}
    content = {"format": FORMAT, "version": VERSION, "truelabel": __version__, "model": _pack(model, arrays)}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(content), zipfile.ZIP_DEFLATED, 1)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    check_unpacked_size(archive, Path(path))  # or it could not be opened again


def load_model(path: str | PathLike) -> Any:
    """Open a ``model.truelabel`` file, which runs no code.

    Returns
    -------
    RobustClassifier or NeuralClassifier
        It predicts as it did, and has no ``audit_``. Its classes are text, as the command read them.
    """
    with _damage_explained(path):
        archive = zipfile.ZipFile(path)
    with archive:
        check_unpacked_size(archive, Path(path))
        with _damage_explained(path):
            members = {member.filename: member for member in archive.infolist()}
            with archive.open(
                "model.json"
            ) as file:  # to its end, it would be unpacked past its declared size
                content = json.loads(file.read(members["model.json"].file_size))
            if content["format"] != FORMAT:
                raise ValueError("It has another format.")
            if content["version"] <= VERSION:
                model = _unpack(content["model"], lambda name: _read_array(archive, members.pop(name)))
                if not {"classes_", "head_"} <= vars(model).keys():
                    raise ValueError("It holds no fitted model.")
                return model
    raise ValueError(
        f"{path} was written by a newer truelabel ({content.get('truelabel')}). Upgrade truelabel."
    )


@contextmanager
def _damage_explained(path: str | PathLike) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(
            f"{path} is not a truelabel model, or it is damaged. Copy or fit it again."
        ) from error


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if file.tell() + math.prod(shape) * max(dtype.itemsize, 1) != member.file_size:
            raise ValueError(f"The header of {member.filename} does not match its size.")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PathLike):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_pack(item, arrays) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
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
        names = [name for name in vars(value) if name not in NOT_SAVED and not name.startswith("_")]
    return {
        "record": type(value).__name__,
        "fields": {name: _pack(getattr(value, name), arrays) for name in names},
    }


def _unpack(value: Any, read_array: Callable[[str], np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_unpack(item, read_array) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return read_array(value["array"])
    if "texts" in value:
        return np.array(value["texts"], dtype=object)
    if "dict" in value:
        return {key: _unpack(item, read_array) for key, item in value["dict"].items()}
    name = value["record"].replace("Columns", "Schema")
    kind = getattr(import_module(RECORDS[name]), name)
    fields = {name: _unpack(item, read_array) for name, item in value["fields"].items()}
    if not dataclasses.is_dataclass(kind):
        estimator = kind()
        vars(estimator).update(fields)
        return estimator
    # LightGBM and SciPy follow the positions that they are given, into any memory.
    if value["record"] == "TreeView":
        fields["models"] = list(map(checked_trees, fields["models"]))
    record: Any = kind(**fields)  # type: ignore[operator]
    for matrix in record.coef if value["record"] == "PrunedRidge" else ():
        matrix.check_format(full_check=True)
    return record
