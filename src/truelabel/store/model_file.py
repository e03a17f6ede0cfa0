"""The model file: all that a fitted estimator's predictions rest on, as plain data. See ``docs/model-file.md``."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from truelabel import __version__
from truelabel.data.limits import check_unpacked_size
from truelabel.data.write.writing import replacing
from truelabel.store.archive import decode, read_array, read_content, write_archive
from truelabel.store.checks import check_model
from truelabel.store.tree_text import bare_trees
from truelabel.store.upgrade import upgrade_1

FORMAT, VERSION = "truelabel model", 2

ESTIMATORS = {"RobustClassifier": "truelabel", "NeuralClassifier": "truelabel.nn"}
# The keys of model.json that hold a fitted attribute. The audit is not among them: it has a line for each row.
ATTRIBUTES = {
    "classes": "classes_",
    "noise_matrix": "noise_matrix_",
    "schema": "columns_",
    "graph": "graph_",
    "row_hashes": "row_hashes_",
    "skipped": "skipped_",
    "recipe": "recipe_",
    "evaluation": "evaluation_",
}
# What reading a file that was cut off, changed or never a model can raise.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
)


def save_model(model: Any, path: str | PathLike) -> None:
    """Write a fitted model as a file that `load_model` and ``truelabel predict`` open.

    Parameters
    ----------
    model : RobustClassifier or NeuralClassifier
        Fitted, and without an estimator of your own. Its ``audit_`` is not stored.
    path : str or Path
        By custom it ends in ``.truelabel``. Only a model file is written over, and only once the new one is whole.
    """
    path, content = Path(path), {"format": FORMAT, "version": VERSION, "truelabel": __version__}
    content |= _to_data(model)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file, such as {path / 'model.truelabel'}.")
    if path.exists() and path.stat().st_size and not _is_model_file(path):
        raise FileExistsError(f"{path} holds something other than a model. Move it, or choose another path.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        write_archive(content, draft)


def load_model(path: str | PathLike) -> Any:
    """Open a model file of this release or an earlier one. That runs no code.

    Returns
    -------
    RobustClassifier or NeuralClassifier
        It predicts as it did, and has no ``audit_``. If a command fitted it, its classes are text.
    """
    with _damage_explained(path):
        archive = zipfile.ZipFile(path)
    with archive:
        check_unpacked_size(archive, Path(path))
        with _damage_explained(path):
            content, array = read_content(archive), cache(partial(read_array, archive))
            if content["format"] != FORMAT:
                raise ValueError("It has another format.")
            if content["version"] <= VERSION:
                return _from_data({1: upgrade_1, 2: decode}[content["version"]](content, array))
    raise ValueError(
        f"{path} was written by a newer truelabel ({content.get('truelabel')}). Upgrade truelabel."
    )


def fitted_state(data: dict[str, Any]) -> dict[str, Any]:
    """Return the fitted attributes that the values of model.json stand for, as a pickle holds them."""
    state = {name: data[key] for key, name in ATTRIBUTES.items() if key in data}
    state["classes_"] = data["classes"].copy()  # equal arrays are stored once, and users change this one
    if schema := data["schema"]:
        state["n_features_in_"] = schema["n_columns"]
        if schema["names"]:
            state["feature_names_in_"] = np.array(schema["names"], dtype=object)
    return state


def _from_data(data: dict[str, Any]) -> Any:
    check_model(data)
    model = resolve_name(f"{ESTIMATORS[data['estimator']]}:{data['estimator']}")(**data["parameters"])
    model.__setstate__(model.__getstate__() | fitted_state(data))
    model.graph_.nodes()  # fails if the graph is too deep to evaluate
    return model


def _to_data(model: Any) -> dict[str, Any]:
    # A subclass that only fits otherwise is stored as our own class.
    kind = next((own for own in type(model).__mro__ if own.__module__.startswith("truelabel.")), type(model))
    predicts_alike = all(
        getattr(type(model), name, 0) is getattr(kind, name, 1) for name in ("predict", "predict_proba")
    )
    if kind.__name__ not in ESTIMATORS or not predicts_alike:
        raise TypeError(
            f"A model file holds a RobustClassifier or a NeuralClassifier, not a {type(model).__name__}. "
            "Call save_model(model, path) with one of those, or store this object with pickle."
        )
    if not hasattr(model, "graph_"):
        raise ValueError(f"This {kind.__name__} is not fitted. Call fit before save_model.")
    if own := model.graph_.find("estimator"):
        raise ValueError(
            f"A model file holds plain data only, so it cannot hold a {type(own.settings['estimator']).__name__}. "
            "Store this model with pickle, or fit it without an estimator of your own."
        )
    state, parameters = (
        model.__getstate__(),
        {name: getattr(model, name) for name in kind().get_params(deep=False)},
    )
    parameters.pop("runtime", None)  # the device and checkpoint folder of the machine that trained it
    fitted = {key: _plain(state[name]) for key, name in ATTRIBUTES.items() if name in state}
    for node in fitted["graph"]:
        if node["operation"] == "trees":
            node["settings"] = {"model": bare_trees(node["settings"]["model"])}
    return {"estimator": kind.__name__, "parameters": _plain(parameters)} | fitted


def _plain(value: Any) -> Any:
    """Return a parameter as data. A function leaves its name, and a generator of random numbers nothing."""
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.random.RandomState):
        return None
    if callable(value):
        named = value if hasattr(value, "__qualname__") else type(value)
        return f"{named.__module__}:{named.__qualname__}"
    return value


def _is_model_file(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(archive, path)
            return read_content(archive)["format"] == FORMAT
    except _DAMAGE:
        return False


@contextmanager
def _damage_explained(path: str | PathLike) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(
            f"{path} is not a truelabel model, or it is damaged. Copy or fit it again."
        ) from error
