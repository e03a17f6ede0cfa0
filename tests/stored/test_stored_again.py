"""What an earlier release stored means the same once this one has stored it again."""

import pickle
from importlib import import_module
from importlib.util import find_spec

import pytest

from tests.stored.recording import (
    MODELS,
    PICKLES,
    assert_as_recorded,
    assert_predicts_as_recorded,
    open_model,
    pickled_names,
    read_record,
    require,
)
from truelabel import workflow

PACKAGES = ["truelabel", "truelabel.models", "truelabel.noise", "truelabel.workflow"]
PACKAGES += ["truelabel.nn"] if find_spec("torch") else []


def name_of(path):
    return f"{'pickles' if path.suffix == '.pickle' else 'models'}/{path.stem}"


def is_plain_data(path):
    """Tell whether a pickle holds a model that a model file can: one with nothing of scikit-learn's."""
    record = read_record(name_of(path))
    ours = record.get("model", {}).get("type") in ("RobustClassifier", "NeuralClassifier")
    return ours and "scikit-learn" not in record["pickled_by"]


def open_stored(path):
    require(name_of(path))
    return workflow.load_pickle(path) if path.suffix == ".pickle" else open_model(path)


@pytest.mark.parametrize("path", MODELS, ids=name_of)
def test_a_stored_model_can_be_saved_again(path, tmp_path):
    workflow.save_model(open_model(path), copy := tmp_path / path.name)
    assert_as_recorded(open_model(copy), name_of(path))


@pytest.mark.parametrize("path", list(filter(is_plain_data, PICKLES)), ids=name_of)
def test_a_pickled_model_can_be_saved_as_a_model_file(path, tmp_path):
    workflow.save_model(open_stored(path), copy := tmp_path / "model.truelabel")
    model = workflow.load_model(copy)
    if ":" in (network := getattr(model, "network", None) or ""):  # the file holds no code
        model.use_network(network)
    assert_predicts_as_recorded(model, name_of(path))


@pytest.mark.parametrize("path", [*MODELS, *PICKLES], ids=name_of)
def test_it_can_be_pickled_again(path):
    assert_as_recorded(pickle.loads(pickle.dumps(open_stored(path))), name_of(path))


@pytest.mark.parametrize("path", [*MODELS, *PICKLES], ids=name_of)
def test_a_new_pickle_names_no_inner_class(path):
    """Or that class could never move."""
    loaded = open_stored(path)
    assert_as_recorded(loaded, name_of(path))  # in use, an object may keep further ones
    public = [getattr(package, name) for package in map(import_module, PACKAGES) for name in package.__all__]
    named = [
        getattr(import_module(module), name)
        for module, name in pickled_names(pickle.dumps(loaded, 3))
        if module.partition(".")[0] == "truelabel"
    ]
    assert named
    assert [found for found in named if isinstance(found, type) and found not in public] == []
