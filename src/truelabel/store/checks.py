"""What must hold of the values in a model file. Damage is named when it opens, and never leads a library astray."""

from functools import cache
from inspect import Signature, signature
from pkgutil import resolve_name
from typing import Any

import numpy as np

from truelabel.graph.node import OPERATIONS
from truelabel.store.tree_text import checked_trees

_FIELDS = ("numbers", "categories", "sparse", "texts", "embedding")
# The types of a setting, by its annotation. Settings with any other annotation are not looked at.
_TYPES: dict[Any, Any] = {np.ndarray: np.ndarray, str: str, int: int, float: int | float}


def check_model(data: dict[str, Any]) -> None:
    """Raise an error unless the parts of a model fit together. Trees are cut down to what was checked."""
    schema, graph = data["schema"], data["graph"]
    if data["classes"].ndim != 1 or data["noise_matrix"].shape != data["classes"].shape * 2:
        raise ValueError("The noise matrix does not match the classes.")
    if schema is not None or data["estimator"] != "NeuralClassifier":  # a network of images has none
        positions, n_columns = schema["positions"], schema["n_columns"]
        if (
            len(positions) != len(schema["column_kinds"])
            or not 0 <= min(positions) <= max(positions) < n_columns
        ):
            raise ValueError("The columns in use are not among the columns.")
        if schema["names"] and len(schema["names"]) != n_columns:
            raise ValueError("The names do not match the columns.")
    if not graph[-1]["inputs"]:
        raise ValueError("The graph computes nothing.")
    for position, node in enumerate(graph):
        if not all(0 <= source < position for source in node["inputs"]):
            raise ValueError(f"Node {position} reads one that does not come before it.")
        if node["operation"] != "input":
            _check_node(node["operation"], [graph[i]["operation"] for i in node["inputs"]], node["settings"])


def _check_node(operation: str, inputs: list[str], settings: dict[str, Any]) -> None:
    if (
        operation in ("estimator", "together") or not inputs
    ):  # the first needs code, the second serves training
        raise ValueError("The operation has no place in a file, or nothing to read.")
    expected, takes_inputs = _signature(operation)
    expected.bind(*inputs * takes_inputs, **settings)
    for name, value in settings.items():
        if not isinstance(value, _TYPES.get(expected.parameters[name].annotation, object)):
            raise TypeError(f"The setting {name} of {operation} has the wrong type.")
    if operation == "field" and settings["name"] not in _FIELDS:
        raise ValueError("The rows have no such field.")
    # LightGBM and SciPy follow the positions that they are given, into any memory.
    if operation == "trees":
        settings["model"] = checked_trees(settings["model"])
    if operation == "one_hot":
        widths = settings["widths"]
        whole = all(isinstance(width, int) and width >= 0 for width in widths)
        if inputs[1] != "levels" or not whole or sum(widths) >= 2**31:
            raise ValueError("The codes would point outside their matrix.")


@cache
def _signature(operation: str) -> tuple[Signature, bool]:
    """Return what an operation takes, and whether that includes its inputs. A class takes only its settings."""
    function = resolve_name(OPERATIONS[operation])
    return signature(function), not isinstance(function, type)
