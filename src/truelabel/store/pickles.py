"""Pickles of release 0.1.0, which name classes that are gone. They are read as records, and upgraded."""

import bz2
import gzip
import io
import lzma
import pickle
import struct
import zlib
from collections import namedtuple
from os import PathLike, fspath
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from joblib.numpy_pickle import NumpyUnpickler

from truelabel.store.model_file import fitted_state
from truelabel.store.upgrade import NETWORK_OPTIONS, Record, record, upgrade_estimator

# What `joblib.dump` compresses with, by the first bytes that it writes. No pickle starts with any of them.
_COMPRESSIONS: dict[bytes, Any] = {
    b"\x78": lambda file: io.BytesIO(zlib.decompress(file.read())),
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x5d\x00": lzma.open,
}
_OTHER_FILES = {
    b"PK\x03\x04": "is a zip archive, not a pickle. Open a model file with load_model",
    b"\x04\x22\x4d\x18": "is compressed with LZ4. Unpack it first, with `lz4 -d`",
}
# Modules of 0.1.0 whose classes users hold, and where those are now.
_MOVED = {
    "truelabel.audit.comparison": "truelabel.review.comparison",
    "truelabel.workflow.run": "truelabel.workflow.runs.run",
}
# Old classes that were pickled by their arguments, and not by their fields.
_BY_ARGUMENTS = {
    ("truelabel.models.linear.rows", "Rows"): namedtuple("Rows", "X codes weight"),
    ("truelabel.models.tree_view", "TreeView"): lambda models, columns: record("TreeView")(
        models=models, columns=columns
    ),
}
_DAMAGE = (
    pickle.UnpicklingError,
    EOFError,
    LookupError,
    struct.error,
    zlib.error,
    lzma.LZMAError,
    gzip.BadGzipFile,
)
_OLD_PARTS = {"head_", "views_", "correction_", "class_order_", "networks_", "encoder_", "sparse_columns_"}


def load_pickle(path: str | PathLike) -> Any:
    """Open what `pickle.dump` or `joblib.dump` wrote, with this release or with 0.1.0.

    As with any pickle, opening it runs code: only open a file that you trust.

    Returns
    -------
    object
        Whatever was stored. truelabel's models and audits may be anywhere in it, such as in a pipeline, a search
        or a dict. They predict and judge as they did. Store it again, and `pickle.load` will do from then on.
    """
    with Path(path).open("rb") as file:
        start = file.peek(8)
        for magic, advice in _OTHER_FILES.items():
            if start.startswith(magic):
                raise ValueError(f"{path} {advice}.")
        unpack = next((unpack for magic, unpack in _COMPRESSIONS.items() if start.startswith(magic)), None)
        # Only the oldest protocols have no mark, and any text may pass for their first instructions.
        damage = _DAMAGE if unpack or start.startswith(pickle.PROTO) else (*_DAMAGE, ImportError, ValueError)
        try:
            return _Unpickler(fspath(path), unpack(file) if unpack else file, True).load()
        except damage as error:
            raise ValueError(f"{path} is not a pickle, or it is damaged. Copy it again.") from error


class _Unpickler(NumpyUnpickler):
    """Reads plain pickles as well as joblib's, whose arrays lie between the pickle's instructions."""

    def find_class(self, module: str, name: str) -> Any:
        if not module.startswith("truelabel."):
            found = super().find_class(module, name)
            if name == "_reconstructor":  # protocols 0 and 1 would make a record of a named tuple as a tuple
                return lambda kind, *base: kind() if issubclass(kind, Record) else found(kind, *base)
            return found
        try:
            return super().find_class(_MOVED.get(module, module), name)
        except (AttributeError, ModuleNotFoundError) as error:
            if isinstance(error, ModuleNotFoundError) and not str(error.name).startswith("truelabel."):
                raise  # an extra is missing
            return _BY_ARGUMENTS.get((module, name)) or record(name)

    def load_build(self) -> None:
        """Upgrade the state on top of the stack, before the object below it is given that state."""
        owner, state = self.stack[-2:]
        if isinstance(state, dict) and "_format" not in state:
            for kind in type(owner).__mro__:
                if kind.__module__.startswith("truelabel.") and kind.__name__ in _UPGRADES:
                    self.stack[-1] = _UPGRADES[kind.__name__](state)
                    break
        super().load_build()

    dispatch: ClassVar[dict[int, Any]] = NumpyUnpickler.dispatch | {pickle.BUILD[0]: load_build}


def _estimator(state: dict[str, Any]) -> dict[str, Any]:
    if "head_" not in state:  # not fitted
        return state
    networks = state.get("networks_")
    old = record("NeuralClassifier" if networks else "RobustClassifier")(**state)
    new = {name: value for name, value in state.items() if name not in _OLD_PARTS}
    if networks and networks.name not in NETWORK_OPTIONS:  # the user's own, which a name cannot build
        new["_modules"] = networks.modules
    return new | fitted_state(upgrade_estimator(old))


def _audit(state: dict[str, Any]) -> dict[str, Any]:
    findings = state["_findings"]
    judgement = {
        "classes": state["classes"],
        "order": np.arange(len(state["classes"])),
        "from_labels": vars(state["_from_labels"]),
        "estimates": vars(state["_beliefs"]),
        "identity": {name: vars(state["_identity"])[name] for name in ("n_rows", "ids", "ids_last")},
        "index": state["_index"],
        "label_notices": state["_label_notices"],
        "informative": state["informative"],
        "answers": findings and vars(findings.answers),
        "scores": state["_scores"],
    }
    return {"judgement": judgement}


def _streams(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a linear estimator, with what `partial_fit` adds to as dicts."""
    return state | {name: vars(state[name]) for name in ("_squares", "_sample") if name in state}


_UPGRADES = {
    "Audit": _audit,
    "CWDClassifier": _streams,
    "NeuralClassifier": _estimator,
    "RobustClassifier": _estimator,
}
