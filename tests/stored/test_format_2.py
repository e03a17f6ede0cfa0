"""Model files and pickles of format 2 open, and mean what they did."""

import json
import pickle
import re
import zipfile

import pytest

from tests.stored.recording import FOLDER, assert_as_recorded, require, row_hashes
from truelabel import workflow
from truelabel.graph.node import OPERATIONS

HERE = FOLDER / "format_2"
MODELS = sorted(HERE.glob("*.truelabel"))
HASHES = json.loads((HERE / "row_hashes.json").read_bytes())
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


@pytest.mark.parametrize("name", HASHES)
def test_known_rows_keep_their_hashes(name):
    """Or a stored model would no longer know the rows that it learned from."""
    assert row_hashes(name) == HASHES[name]
