import json
import pickle
import zipfile

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tests.planted import blobs, customers
from truelabel import RobustClassifier
from truelabel.workflow.archive import load_model, save_model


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
