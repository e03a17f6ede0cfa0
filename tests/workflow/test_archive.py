"""The model file, and pickles."""

import datetime
import io
import json
import pickle
import re
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tests.planted import blobs, customers
from truelabel import CWDClassifier, RobustClassifier
from truelabel.workflow import load_model, load_pickle, predict, save_model

DAMAGED = "is not a truelabel model, or it is damaged"
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    X, _, given = customers(400)
    X["shop"] = [f"shop {number % 50}" for number in range(len(X))]
    model = RobustClassifier().fit(X, np.array(["01", "NA", "ü"])[given])
    save_model(model, path := tmp_path_factory.mktemp("model") / "m")
    return X, model, path


@pytest.fixture
def changed(saved, tmp_path):
    """Return a function that copies a model file, with model.json changed in place and with more arrays."""

    def copy(change, source=saved[2], **arrays):
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(tmp_path / "changed", "w") as new:
            change(content := json.loads(old.read("model.json")))
            for name in old.namelist():
                new.writestr(name, json.dumps(content) if name == "model.json" else old.read(name))
            for name, array in arrays.items():
                np.save(file := io.BytesIO(), array)
                new.writestr(name, file.getvalue())
        return tmp_path / "changed"

    return copy


def node(content, operation):
    return next(entry for entry in content["graph"] if entry["operation"] == operation)


def test_saving_and_loading_changes_no_prediction(saved):
    X, model, path = saved
    loaded = load_model(path)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    assert vars(model).keys() - vars(loaded).keys() == {"audit_"}


def test_the_same_model_gives_the_same_bytes(saved, tmp_path):
    _, model, path = saved
    for same in (model, load_model(path), pickle.loads(pickle.dumps(model))):
        save_model(same, tmp_path / "m")
        assert (tmp_path / "m").read_bytes() == path.read_bytes()


def test_no_array_is_stored_twice(saved):
    with zipfile.ZipFile(saved[2]) as archive:
        arrays = [archive.read(name) for name in archive.namelist()[1:]]
        assert archive.read("model.json").count(b"$array") > len(arrays) == len(set(arrays))


DAYS = pd.date_range("2024-03-30", periods=3)
LABELS = {
    "integers": np.array([-1, 5, 100], np.int8),
    "large integers": [1, 2**63, 2**70],
    "booleans": np.array([False, True, True]),
    "floats": np.array([0.0, 1.0, 2.0], np.float32),
    "NumPy strings": np.array(["1", "b", "ü"]),
    "bytes": np.array([b"a", b"b", b"\xff"]),
    "days": DAYS.to_numpy("datetime64[D]"),
    "moments": DAYS,
    "moments in a zone": DAYS.tz_localize("Europe/Berlin"),
    "dates": DAYS.date,
    "times": [datetime.time(hour) for hour in (1, 2, 3)],
    "durations": [datetime.timedelta(days) for days in (1, 2, 3)],
    "months": pd.period_range("2024-01", periods=3, freq="M"),
    "ranges": pd.cut([1, 2, 3], [0, 1.5, 2.5, 4]),
    "decimals": [Decimal("1.10"), Decimal(2), Decimal(3)],
    "UUIDs": [uuid.UUID(int=number) for number in range(3)],
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_classes_come_back_as_they_were_and_the_command_predicts_them(labels, tmp_path):
    X, _, given = blobs(60)
    X, y = pd.DataFrame(X, columns=["a", "b"]), np.take(labels, given)
    save_model(model := RobustClassifier().fit(X, y), tmp_path / "m")
    classes = load_model(tmp_path / "m").classes_
    assert (classes.dtype, list(map(repr, classes))) == (
        model.classes_.dtype,
        list(map(repr, model.classes_)),
    )

    X.to_csv(tmp_path / "new.csv", index=False)
    found = pd.read_csv(predict(tmp_path / "m", tmp_path / "new.csv", out=tmp_path / "out.csv").path)
    np.testing.assert_allclose(found.iloc[:, -len(classes) :], model.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    "parameters",
    [
        {"noise_matrix": pd.DataFrame([[0.8, 0.2, 0], [0, 0.9, 0.1], [0, 0, 1]], [2, 0, 1], [2, 0, 1])},
        {"noise_matrix": np.eye(3).astype(object), "text": pd.Index([]), "image": ()},
        {"trusted": np.int64(1), "random_state": np.int32(3)},
        {"trusted": range(2)},
        {"trusted": pd.Series([2])},
    ],
    ids=lambda parameters: next(iter(parameters)),
)
def test_a_loaded_model_can_be_fitted_again_with_its_parameters(parameters, tmp_path):
    X, _, given = blobs(60)
    save_model(model := RobustClassifier(**parameters).fit(X, given), tmp_path / "m")
    again = clone(load_model(tmp_path / "m")).fit(X, given)
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_a_random_state_and_a_path_do_not_stop_it(tmp_path):
    X, _, given = blobs(60)
    model = RobustClassifier(random_state=np.random.RandomState(0)).fit(X, given)
    save_model(model.set_params(encoder=Path("folder")), tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert (loaded.random_state, loaded.encoder) == (None, "folder")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda X, y: RobustClassifier(), "not fitted. Call fit"),
        (lambda X, y: RobustClassifier(LogisticRegression()).fit(X, y), "hold a LogisticRegression.*pickle"),
        (lambda X, y: RobustClassifier().fit(X, y).set_params(text=object()), "plain data only.*pickle"),
        (lambda X, y: CWDClassifier().fit(X, y), "not a CWDClassifier.*pickle"),
        (lambda X, y: make_pipeline(RobustClassifier()), "not a Pipeline.*pickle"),
    ],
)
def test_what_a_model_file_cannot_hold_is_refused_and_leaves_no_file(make, message, tmp_path):
    X, _, given = blobs(60)
    with pytest.raises((TypeError, ValueError), match=message):
        save_model(make(X, given), tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_only_a_model_file_is_written_over(saved, tmp_path):
    (data := tmp_path / "data.csv").write_text("a,b\n")
    with pytest.raises(FileExistsError, match="something other than a model"):
        save_model(saved[1], data)
    assert data.read_text() == "a,b\n"
    with pytest.raises(IsADirectoryError, match="Name a file"):
        save_model(saved[1], tmp_path)


def test_a_full_disk_leaves_the_earlier_file(saved, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError("No space left on device")

    (path := tmp_path / "m").write_bytes(earlier := (STORED / "texts.truelabel").read_bytes())
    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(OSError, match="No space"):
        save_model(saved[1], path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], earlier)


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
    with pytest.raises(ValueError, match=DAMAGED):
        load_model(tmp_path / "m")


def test_a_newer_format_asks_for_an_upgrade(changed):
    with pytest.raises(ValueError, match=r"newer truelabel \(9.0\)"):
        load_model(changed(lambda content: content.update(version=99, truelabel="9.0")))


OWN = {"estimator": None, "method": "predict", "classes": {"$objects": []}}
DAMAGE = {
    "another class": lambda c: c.update(estimator="Audit"),
    "unknown parameter": lambda c: c["parameters"].update(predict=1),
    "no graph": lambda c: c.pop("graph"),
    "empty graph": lambda c: c.update(graph=c["graph"][:1]),
    "no schema": lambda c: c.update(schema=None),
    "column out of range": lambda c: c["schema"].update(n_columns=1, names=["a"]),
    "other classes": lambda c: c.update(classes={"$objects": ["a"]}),
    "missing array": lambda c: c.update(noise_matrix={"$array": "arrays/none.npy"}),
    "unknown operation": lambda c: c["graph"][-1].update(operation="os:getcwd"),
    "operation that needs code": lambda c: c["graph"][-1].update(operation="estimator", settings=OWN),
    "input that points forward": lambda c: c["graph"][1].update(inputs=[2]),
    "input from the end": lambda c: c["graph"][-1].update(inputs=[-1]),
    "input too many": lambda c: c["graph"][-1].update(inputs=[1, 2]),
    "missing setting": lambda c: node(c, "softmax")["settings"].pop("dtype"),
    "unknown setting": lambda c: node(c, "softmax")["settings"].update(axis=0),
    "setting of another type": lambda c: node(c, "scale")["settings"].update(centre="0"),
    "unknown field": lambda c: node(c, "field")["settings"].update(name="other"),
    "negative width": lambda c: node(c, "one_hot")["settings"].update(widths=[-5, 9]),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damage_to_the_model_is_named_when_it_opens(changed, damage):
    with pytest.raises(ValueError, match=DAMAGED):
        load_model(changed(damage))


@pytest.mark.parametrize(
    "model",
    [
        None,
        [1],
        {"texts": ["a"]},
        {"record": "RobustClassifier", "fields": {}},
        {"record": "Path", "fields": {}},
    ],
)
def test_a_file_of_format_1_must_hold_a_fitted_model(changed, model):
    with pytest.raises(ValueError, match=DAMAGED):
        load_model(changed(lambda content: content.update(model=model), STORED / "texts.truelabel"))


def test_an_array_of_pickled_objects_is_not_opened(changed, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    path = changed(lambda content: content.update(classes={"$array": "trap"}), trap=np.array([Trap()]))
    with pytest.raises(ValueError, match=DAMAGED):
        load_model(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("indices", "starts", "sound"),
    [([2], [0, 1, 1], True), ([10**9], [0, 1, 1], False), ([], [0, 9, 0], False)],
)
def test_sparse_weights_must_point_inside_their_matrix(changed, indices, starts, sound):
    parts = {"data": np.ones(len(indices)), "indices": np.array(indices, int), "starts": np.array(starts)}
    matrix = {"$csr": [*({"$array": name} for name in parts), [2, 3]]}
    path = changed(lambda content: node(content, "affine")["settings"].update(weights=matrix), **parts)
    if sound:
        assert len(load_model(path).classes_) == 3
    else:
        with pytest.raises(ValueError, match=DAMAGED):
            load_model(path)


def test_sparse_weights_of_format_1_are_checked_too(changed):
    def damage(content):
        ridge = {
            "weights": [{"array": "one"}],
            "classes": [{"array": "far"}],
            "starts": [{"array": "starts"}],
        }
        view = content["model"]["fields"]["views_"]["fields"]["views"][0]["fields"]
        view["ridge"] = {"record": "PrunedRidge", "fields": view["ridge"]["fields"] | ridge}

    arrays = {"one": np.ones(1), "starts": np.array([0, 1])}
    assert load_model(changed(damage, STORED / "texts.truelabel", far=np.array([0]), **arrays))
    with pytest.raises(ValueError, match=DAMAGED):
        load_model(changed(damage, STORED / "texts.truelabel", far=np.array([10**9]), **arrays))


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


def with_trees(text):
    """Return the change that leaves a model nothing but trees, on two columns of numbers."""
    nodes = [("input", [], {}), ("field", [0], {"name": "numbers"}), ("trees", [1], {"model": text})]
    graph = [dict(zip(("operation", "inputs", "settings"), entry, strict=True)) for entry in nodes]
    schema = {"n_columns": 2, "names": None, "positions": [0, 1], "column_kinds": ["number"] * 2}
    return lambda content: content.update(graph=graph, schema=content["schema"] | schema)


def test_checked_trees_predict_as_before(changed, trees):
    X, booster = trees
    model = load_model(changed(with_trees(booster.model_to_string())))
    np.testing.assert_array_equal(model.predict_proba(X), booster.predict(X, raw_score=True).astype("f4"))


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
def test_trees_that_would_lead_lightgbm_astray_are_refused(changed, trees, line):
    text = re.sub(rf"\n{line.partition('=')[0]}=.*", f"\n{line}", trees[1].model_to_string(), count=1)
    with pytest.raises(ValueError, match=DAMAGED):
        load_model(changed(with_trees(text)))


@pytest.mark.parametrize("compress", [None, 0, 3, "gzip", "bz2", "xz", "lzma"])
def test_load_pickle_opens_what_pickle_and_joblib_write_today(saved, tmp_path, compress):
    X, model, _ = saved
    if compress is None:
        (tmp_path / "m").write_bytes(pickle.dumps([model, model.audit_]))
    else:
        joblib.dump([model, model.audit_], tmp_path / "m", compress)
    loaded, audit = load_pickle(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.audit_ is audit
    pd.testing.assert_frame_equal(audit.rows, model.audit_.rows)


def test_load_pickle_names_a_file_that_is_no_pickle(saved, tmp_path):
    with pytest.raises(ValueError, match="Open a model file with load_model"):
        load_pickle(saved[2])
    for content in (b"", b"a,b\n1,2\n", b"x,y\n", b"id,label\n1,a\n", pickle.dumps(saved[1])[:5000]):
        (tmp_path / "m").write_bytes(content)
        with pytest.raises(ValueError, match="is not a pickle, or it is damaged"):
            load_pickle(tmp_path / "m")


def test_a_pickle_of_a_later_release_asks_for_an_upgrade(saved):
    for stored in (saved[1], saved[1].audit_, CWDClassifier()):
        state = stored.__getstate__()
        with pytest.raises(ValueError, match="newer truelabel"):
            object.__new__(type(stored)).__setstate__(state | {"_format": state["_format"] + 1})
