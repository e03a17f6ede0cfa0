import io
import json
import pickle
import re
import zipfile
from copy import copy

import lightgbm
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tests.planted import blobs, customers
from truelabel import RobustClassifier
from truelabel.store.model_file import load_model, save_model
from truelabel.store.tree_text import checked_trees
from truelabel.views.iterative_ridge import PrunedRidge


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    X, _, given = customers(400)
    model, path = (
        RobustClassifier().fit(X, np.array(["01", "NA", "ü"])[given]),
        tmp_path_factory.mktemp("model") / "m",
    )
    save_model(model, path)
    return X, model, path


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(
                name,
                json.dumps(change(json.loads(old.read(name)))) if name == "model.json" else old.read(name),
            )
    return target


def test_saving_and_loading_changes_no_prediction(saved):
    X, model, path = saved
    loaded = load_model(path)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b"",
        lambda b: pickle.dumps({}),
        lambda b: b[:200] + b"xx" + b[202:],
    ],
)
def test_a_damaged_or_foreign_file_is_named(saved, tmp_path, spoil):
    (tmp_path / "m").write_bytes(spoil(saved[2].read_bytes()))
    with pytest.raises(ValueError, match="not a truelabel model, or it is damaged"):
        load_model(tmp_path / "m")


def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path):
    with pytest.raises(ValueError, match=r"newer truelabel \(9.0\)"):
        load_model(
            rewritten(saved[2], tmp_path / "m", lambda content: content | {"version": 99, "truelabel": "9.0"})
        )


def test_a_file_can_name_only_the_known_records(saved, tmp_path):
    record = {"model": {"record": "Path", "fields": {}}}
    with pytest.raises(ValueError, match="not a truelabel model"):
        load_model(rewritten(saved[2], tmp_path / "m", lambda content: content | record))


def test_a_model_that_is_not_plain_data_is_refused(tmp_path):
    X, _, given = blobs(90)
    with pytest.raises(ValueError, match="cannot hold a LogisticRegression"):
        save_model(RobustClassifier(LogisticRegression()).fit(X, given), tmp_path / "m")
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize("model", [None, [1], {"texts": ["a"]}, {"record": "RobustClassifier", "fields": {}}])
def test_a_file_must_hold_a_fitted_model(saved, tmp_path, model):
    with pytest.raises(ValueError, match="not a truelabel model"):
        load_model(rewritten(saved[2], tmp_path / "m", lambda content: content | {"model": model}))


def test_an_array_of_pickled_objects_is_not_opened(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.save(pickled := io.BytesIO(), np.array([Trap()]))
    path = rewritten(saved[2], tmp_path / "m", lambda content: content | {"model": {"array": "trap.npy"}})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("trap.npy", pickled.getvalue())
    with pytest.raises(ValueError, match="not a truelabel model"):
        load_model(path)
    assert not (tmp_path / "ran").exists()


@pytest.fixture(scope="module")
def trees():
    """A tree with a split on a number and one on a category, and a tree of one leaf."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=900), rng.integers(20, size=900)])
    gradients = np.column_stack([(X[:, 0] > 0) + X[:, 1] % 2 - 1, np.zeros(900)])
    settings = {"objective": "none", "num_class": 2, "num_leaves": 3, "verbose": -1}
    booster = lightgbm.Booster(settings, lightgbm.Dataset(X, np.zeros(900), categorical_feature=[1]))
    booster.update(fobj=lambda *_: (gradients, np.ones((900, 2))))
    return X, booster


def test_checked_trees_predict_as_before(trees):
    X, booster = trees
    checked = lightgbm.Booster(model_str=checked_trees(booster.model_to_string()))
    np.testing.assert_array_equal(checked.predict(X, raw_score=True), booster.predict(X, raw_score=True))


@pytest.mark.parametrize(
    "line",
    [
        "num_class=3",
        "max_feature_idx=900000000",
        "num_leaves=4",
        "num_cat=0",
        "split_feature=0 70000",
        "threshold=9 9",
        "left_child=0 0",
        "right_child=-2 -70000",
        "leaf_value=1",
        "cat_boundaries=0 70000",
        "is_linear=1",
    ],
)
def test_trees_that_would_lead_lightgbm_astray_are_refused(trees, line):
    text = re.sub(rf"\n{line.partition('=')[0]}=.*", f"\n{line}", trees[1].model_to_string(), count=1)
    with pytest.raises(ValueError, match=r"(?i)tree"):
        checked_trees(text)


def test_sparse_weights_that_point_outside_their_matrix_are_refused(saved, tmp_path):
    model = copy(saved[1])
    model.views_ = PrunedRidge([np.ones(1)], [np.array([10**9])], [np.array([0, 1])], np.zeros((1, 3)))
    save_model(model, tmp_path / "m")
    with pytest.raises(ValueError, match="or it is damaged"):
        load_model(tmp_path / "m")
