"""RobustClassifier as a scikit-learn estimator."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given as for_all
from hypothesis import settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from tests.planted import blobs, called_wrong, customers, flip
from truelabel import RobustClassifier

REPEATS = "Copies of a row count as one row, so repeating it is not the same as weighting it."
EXCEPTIONS = {f"check_sample_weight_equivalence_on_{kind}_data": REPEATS for kind in ("dense", "sparse")}


@parametrize_with_checks([RobustClassifier()], expected_failed_checks=lambda _: EXCEPTIONS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_under_a_grid_search():
    X, y, given = blobs(300)
    pipeline = make_pipeline(StandardScaler(), RobustClassifier())
    search = GridSearchCV(pipeline, {"robustclassifier__estimator": [None, LogisticRegression()]}, cv=2).fit(
        X, given
    )
    assert search.score(X, y) > 0.97


def test_a_pickle_predicts_alike_and_leaves_the_training_data_behind():
    X, _, given = customers(300)
    X = X.assign(note=np.where(np.arange(300) == 5, "a private remark", "none"))
    model = RobustClassifier().fit(X, given)
    before, stored = model.predict_proba(X), pickle.dumps(model)
    assert b"a private remark" not in stored
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(X), before)
    pd.testing.assert_frame_equal(pickle.loads(stored).audit_.rows, model.audit_.rows)


def test_a_refit_keeps_nothing_from_the_fit_before():
    X, _, given = blobs(200)
    model = RobustClassifier().fit(*customers(300)[::2]).fit(X, given == 0)
    fresh = RobustClassifier().fit(X, given == 0)
    assert vars(model).keys() == vars(fresh).keys()
    np.testing.assert_array_equal(model.predict_proba(X), fresh.predict_proba(X))
    pd.testing.assert_frame_equal(model.audit_.rows, fresh.audit_.rows)


def test_the_seed_alone_decides_the_result_whatever_the_threads():
    X, _, given = customers(400)
    first = RobustClassifier(random_state=1).fit(X, given).audit_.rows["p_wrong"]
    with threadpool_limits(1):
        assert first.equals(RobustClassifier(random_state=1).fit(X, given).audit_.rows["p_wrong"])
    assert not first.equals(RobustClassifier(random_state=2).fit(X, given).audit_.rows["p_wrong"])


@pytest.mark.filterwarnings("error")
def test_it_is_silent_and_leaves_its_input_and_global_state_alone(capfd):
    X, _, given = customers(400)
    copy, threads, state = X.copy(), threadpool_info(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    RobustClassifier().fit(X, given).predict(X)
    assert capfd.readouterr() == ("", "")
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002
    assert all(library in threadpool_info() for library in threads)
    pd.testing.assert_frame_equal(X, copy)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, truelabel; print([m for m in ('numpy', 'sklearn', 'lightgbm', 'torch') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@settings(max_examples=5, deadline=None, derandomize=True)
@for_all(names=st.permutations(["a", "b", "c"]), columns=st.permutations(range(5)), seed=st.integers(0, 99))
def test_class_names_and_the_order_of_rows_and_columns_change_nothing(names, columns, seed):
    X, _, given = customers(250, seed=seed)
    first = RobustClassifier().fit(X, given)
    rows = np.random.default_rng(seed).permutation(250)
    second = RobustClassifier().fit(X.iloc[rows, columns], np.array(names)[given[rows]])
    np.testing.assert_allclose(
        second.audit_.rows["p_wrong"].sort_index(), first.audit_.rows["p_wrong"], atol=1e-9
    )
    np.testing.assert_array_equal(second.predict(X), np.array(names)[first.predict(X)])


@settings(max_examples=40, deadline=None, derandomize=True)
@for_all(
    n_rows=st.integers(3, 60),
    n_classes=st.integers(2, 6),
    scale=st.sampled_from([1e-30, 1, 1e30]),
    n_values=st.sampled_from([2, 1000]),
    seed=st.integers(0, 999),
)
def test_any_small_table_gives_proper_probabilities(n_rows, n_classes, scale, n_values, seed):
    rng = np.random.default_rng(seed)
    X = scale * rng.integers(n_values, size=(n_rows, 3)).astype(float)
    X[rng.random(X.shape) < 0.1] = rng.choice([np.nan, np.inf, 1e300])
    X[:2, 0] = 0, scale
    model = RobustClassifier().fit(X, [0, 1, *rng.integers(n_classes, size=n_rows - 2)])
    for table in (model.noise_matrix_, model.audit_.posterior.to_numpy(), model.predict_proba(X)):
        assert (table >= 0).all()
        np.testing.assert_allclose(table.sum(axis=1), 1)


def test_an_own_pipeline_gets_the_raw_frame_and_the_real_labels():
    X, y, given = customers()
    X = X.dropna().assign(spend=lambda frame: frame["spend"].round(3))
    names, y, given = np.array(["low", "high", "team"]), y[X.index], given[X.index]
    encode = make_column_transformer((OneHotEncoder(), ["plan"]), ("passthrough", ["spend"]))
    own = make_pipeline(encode, RandomForestClassifier(15, min_samples_leaf=10, class_weight={"high": 3}))
    model = RobustClassifier(own).fit(X, names[given], sample_weight=np.ones(len(X)))
    assert f1_score(given != y, called_wrong(model.audit_)) > 0.75
    assert model.score(X, names[y]) > 0.9
    assert not hasattr(own[-1], "classes_")


def test_an_own_pipeline_can_take_texts():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    texts = [" ".join(f"{'ab'[label]}{word}" for word in rng.integers(20, size=6)) for label in y]
    given = flip(y, 0.15)
    audit = RobustClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression())).fit(texts, given).audit_
    assert f1_score(given != y, called_wrong(audit)) > 0.95


def test_an_own_estimator_needs_no_probabilities_and_may_miss_a_class():
    X, y, given = blobs()
    given[0] = 3
    assert RobustClassifier(LinearSVC()).fit(X, given).score(X, y) > 0.97


def test_an_own_estimator_that_takes_no_weights_is_named():
    X, _, given = blobs(90)
    with pytest.raises(ValueError, match="KNeighborsClassifier takes no sample_weight"):
        RobustClassifier(KNeighborsClassifier()).fit(X, given, sample_weight=np.ones(90))
