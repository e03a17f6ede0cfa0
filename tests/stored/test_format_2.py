"""Model files and pickles of format 2 open, and mean what they did."""

import json
import pickle
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.stored.recording import FOLDER, as_input, assert_as_recorded, read_record, require
from truelabel import RobustClassifier, workflow
from truelabel.graph.node import OPERATIONS

HERE = FOLDER / "format_2"
MODELS = sorted(HERE.glob("*.truelabel"))
PAGE = (FOLDER.parents[1] / "docs" / "model-file.md").read_text("utf-8")


def content_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_stored_model_predicts_as_it_did(path):
    require(name := f"format_2/{path.stem}")
    assert content_of(path)["version"] == 2
    assert_as_recorded(workflow.load_model(path), name)


def test_a_stored_pickle_has_its_predictions_and_its_audit():
    require(name := "format_2/with_checked")
    assert_as_recorded(pickle.loads((HERE / "with_checked.pickle").read_bytes()), name)


def test_every_operation_is_documented_with_its_settings_and_occurs_in_a_stored_model():
    lines = re.findall(r"^\| `(\w+)` \|(.*?)\|", PAGE.partition("### Operations")[2], re.MULTILINE)
    documented = {operation: set(re.findall(r"\w+", settings)) for operation, settings in lines}
    stored = {}
    for node in (node for path in MODELS for node in content_of(path)["graph"]):
        stored.setdefault(node["operation"], set()).update(node["settings"])
    assert stored == documented
    assert OPERATIONS.keys() - documented.keys() == {"estimator", "together"}  # which no file can hold


@pytest.mark.parametrize("path", sorted(HERE.glob("*.parquet")), ids=lambda path: path.stem)
def test_known_rows_keep_their_hashes(path):
    require(name := f"format_2/{path.stem}")
    stored, X = workflow.load_model(path.with_suffix(".truelabel")), pd.read_parquet(path)
    y = X.pop("label")
    again = RobustClassifier(encoder=stored.encoder).fit(as_input(X, read_record(name)["form"]), y)
    assert len(stored.row_hashes_) == len(X)
    np.testing.assert_array_equal(again.row_hashes_, stored.row_hashes_)
