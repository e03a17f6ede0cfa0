"""Pickles of 0.1.0, whose docs named pickle as the way to store a model that was fitted in Python."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tests.stored import rows
from tests.stored.recording import FOLDER, PICKLES, assert_as_recorded, innermost, read_record, require
from truelabel import RobustClassifier, workflow


def pickles_with(key):
    paths = [path for path in PICKLES if key in read_record(f"pickles/{path.stem}")]
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def open_pickle(path):
    require(f"pickles/{path.stem}")
    return workflow.load_pickle(path)


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: path.stem)
def test_a_stored_pickle_has_its_predictions_and_its_audit(path):
    assert_as_recorded(open_pickle(path), f"pickles/{path.stem}")


@pickles_with("audit")
def test_a_stored_audit_writes_its_report(path, tmp_path):
    loaded = open_pickle(path)
    audit = getattr(innermost(loaded), "audit_", loaded)
    audit.to_html(report := tmp_path / "report.html")
    assert audit.data is None
    assert f"{len(audit.rows)} " in report.read_text("utf-8")


@pickles_with("next_batch")
def test_a_stored_linear_model_goes_on_learning(path):
    batch = read_record(f"pickles/{path.stem}")["next_batch"]
    model = open_pickle(path).partial_fit(pd.DataFrame(batch["X"]), batch["y"])
    # Without a known matrix, the model estimates one again from the rows that it kept.
    tolerance = 0.05 if path.stem == "cwd_in_batches_unused" else 1e-6
    np.testing.assert_allclose(model.coef_, batch["coef_"], atol=tolerance)


@pytest.mark.parametrize("name", ["dict.pickle", "dict.joblib"])
def test_our_objects_may_be_anywhere_in_a_pickle(name):
    require("pickles/frame_with_index")  # which the same libraries wrote
    held, X = workflow.load_pickle(FOLDER / "containers" / name), rows.numbers(80, 0)[0]
    run, model = held["run"], held["model"]
    assert run.model is model
    assert run.audit is model.audit_
    assert run.summary["versions"]["truelabel"] == "0.1.0"
    np.testing.assert_allclose(model.predict_proba(X), held["probabilities"], atol=1e-4)
    np.testing.assert_array_equal(run.audit.rows["p_wrong"], held["p_wrong"])
    assert model.row_hashes_ is None
    assert held["comparison"] == run.audit.comparison
    assert held["scorer"](model, X, model.predict(X)) > 0.9
    assert held["class"] is RobustClassifier
    assert vars(held["unfitted"]) == vars(RobustClassifier(trusted="cards"))


@pytest.mark.parametrize("name", ["pickles/booleans", "pickles/audit", "containers/dict"])
def test_plain_pickle_names_the_way_on(name):
    with pytest.raises(ModuleNotFoundError, match=r"truelabel\.workflow\.load_pickle"):
        pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
