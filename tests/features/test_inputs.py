"""Data as it is: what RobustClassifier takes as X and y."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import f1_score

from tests.planted import blobs, called_wrong, customers, flip
from truelabel import RobustClassifier


@pytest.fixture(scope="module")
def fitted():
    X, y, given = customers()
    return X, y, given, RobustClassifier().fit(X, given)


def test_numbers_categories_dates_and_gaps_are_all_used(fitted):
    _, y, given, model = fitted
    assert model.score(*customers(seed=1)[:2]) > 0.95
    assert f1_score(given != y, called_wrong(model.audit_)) > 0.9


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: pl.from_pandas(X).with_columns(pl.col("plan").cast(pl.Categorical)),
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({"plan": "category"}),
        lambda X: X.astype(object),
        lambda X: X.assign(joined=X["joined"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        lambda X: X.assign(joined=X["joined"].dt.strftime("%Y-%m-%d")),
    ],
    ids=["polars", "nullable", "arrow", "category", "object", "time zone", "dates as text"],
)
def test_the_type_that_holds_a_column_changes_nothing(fitted, convert):
    X, _, given, model = fitted
    np.testing.assert_allclose(
        RobustClassifier().fit(convert(X), given).predict_proba(X), model.predict_proba(X)
    )
    np.testing.assert_allclose(model.predict_proba(convert(X)), model.predict_proba(X))


def test_predict_finds_columns_by_name_and_reads_them_as_in_training(fitted):
    X, _, _, model = fitted
    other = X[X.columns[::-1]].astype({"visits": str, "active": str}).assign(extra=1)
    np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(X))


def test_an_unseen_category_leaves_the_other_columns_to_decide(fitted):
    X, y, _, model = fitted
    probabilities = model.predict_proba(X[y < 2].assign(plan="new"))
    assert np.mean(probabilities[:, :2].argmax(axis=1) == y[y < 2]) > 0.9


def test_predict_names_a_missing_column_and_an_unreadable_value(fitted):
    X, _, _, model = fitted
    with pytest.raises(ValueError, match="lacks the column 'plan'"):
        model.predict(X.drop(columns="plan"))
    with pytest.raises(ValueError, match=r"'visits' must hold numbers.*'many'"):
        model.predict(X.assign(visits="many"))


@pytest.mark.parametrize(
    "classes",
    [["b", "a", "NA"], [30, -1, 7], [2.0, 5.0, 9.0], pd.Categorical(["x", "y", "z"], ["z", "w", "y", "x"])],
)
def test_labels_come_back_as_they_were_given(classes):
    X, y, given = blobs(200)
    classes = pd.Series(classes)
    model = RobustClassifier().fit(X, classes[given])
    assert model.classes_.tolist() == sorted(classes)
    assert np.mean(model.predict(X) == classes[y].to_numpy()) > 0.97
    assert model.audit_.rows["given"].tolist() == classes[given].tolist()


@pytest.mark.parametrize(
    ("classes", "container"),
    [
        ([True, False], list),
        ([10, 30], pl.Series),
        ([10, 30], pd.array),
        (["a", "b"], pd.Series),
        ([0, 1], pd.Series),
    ],
)
def test_rows_without_a_label_are_predicted(classes, container):
    X, y, _ = blobs(200)
    labels = [classes[int(label > 0)] for label in y]
    model = RobustClassifier().fit(X, container([None] * 20 + labels[20:]))
    rows = model.audit_.rows[:20]
    assert (rows["verdict"] == "unlabelled").all()
    assert rows[["given", "p_wrong"]].isna().all(axis=None)
    assert rows["suggested"].tolist() == labels[:20]
    assert set(model.audit_.ranking[-20:]) == set(range(20))


def test_the_audit_keeps_the_index(fitted):
    X, _, given, _ = fitted
    X = X[:200].set_axis([f"c{i % 150}" for i in range(200)])
    audit = RobustClassifier().fit(X, given[:200]).audit_
    assert audit.rows.index.equals(X.index)
    assert audit.posterior.index.equals(X.index)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.coo_array])
def test_a_wide_sparse_matrix(layout):
    rng = np.random.default_rng(0)
    y = np.arange(1500) % 3
    words = rng.integers(500, size=(1500, 12)) + 500 * y[:, None]
    X = layout((np.ones(words.size), (np.repeat(np.arange(1500), 12), words.ravel())), shape=(1500, 50_000))
    given = flip(y, 0.2)
    assert f1_score(given != y, called_wrong(RobustClassifier().fit(X, given).audit_)) > 0.95


def test_a_category_with_hundreds_of_values_crossed_with_a_number():
    rng = np.random.default_rng(0)
    product = rng.integers(400, size=6000)
    X = pd.DataFrame({"product": [f"p{i}" for i in product], "price": rng.normal(size=6000)})
    y = (product + (X["price"] > 0)).to_numpy() % 3
    assert RobustClassifier().fit(X, flip(y, 0.1)).score(X, y) > 0.85


def test_identifiers_and_copies_of_the_label_are_left_out_and_named(fitted):
    X, _, given, model = fitted
    rows = np.argsort(given, kind="stable")
    traps = {"n": np.arange(900), "label_id": 10 * given[rows], "customer": [f"c-{i}" for i in range(900)]}
    trapped = RobustClassifier().fit(X.iloc[rows].assign(**traps), given[rows])
    assert [notice.split("'")[1] for notice in trapped.audit_.notices] == list(traps)
    np.testing.assert_allclose(trapped.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (np.eye(4), [0, 1, 0], {}, "4 rows but y has 3"),
        (np.eye(4), ["a"] * 4, {}, "only one class"),
        (np.eye(4), [None] * 4, {}, "No row has a label"),
        (np.eye(4), [0.5, 1.2, 3.1, 0.1], {}, "continuous"),
        (np.eye(4), [1, "1", 2, 2], {}, "mix text"),
        (np.eye(4), np.eye(4), {}, "argmax"),
        (np.eye(4), [0, 1, 0, 1], {"sample_weight": [1, -1, 1, 1]}, "not negative"),
        (np.eye(4), [0, 1, 0, 1], {"groups": [1, 1, 1, 1]}, "in one group"),
        (np.eye(4), [0, 1, 0, 1], {"groups": [1, 2]}, "groups has 2 rows"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), [0, 1], {}, "Two columns are named 'a'"),
        (pd.DataFrame({"id": np.arange(40)}), [0, 1] * 20, {}, "no usable column"),
    ],
)
def test_bad_input_is_refused_with_its_cause(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        RobustClassifier().fit(X, y, **options)


@pytest.mark.parametrize("stray", [None, "other", "team 1"])
def test_a_copy_of_the_label_is_left_out_despite_a_stray_cell(fitted, stray):
    X, y, given, _ = fitted
    copy = pd.Series([f"team {label}" for label in given]).mask(
        np.arange(900) == np.argmax(given == 0), stray
    )
    audit = RobustClassifier().fit(X.assign(team=copy).rename(columns={"visits": 2024}), given).audit_
    assert "'team' is left out" in audit.notices[0]
    assert f1_score(given != y, called_wrong(audit)) > 0.9


def test_doubtful_columns_and_spellings_are_named(fitted):
    X, _, given, _ = fitted
    X = X.assign(sub=10 * given + np.arange(900) % 3, mass=[f"{i % 90}.5 st" for i in range(900)])
    notices = RobustClassifier().fit(X, np.array(["a", "b", "b "])[given]).audit_.notices
    assert [notice.split("'")[1] for notice in notices] == ["sub", "mass", "b"]


def test_columns_go_by_name_where_only_some_names_are_text(fitted):
    X, _, given, _ = fitted
    X = X.rename(columns={"spend": 2024})
    model = RobustClassifier().fit(X, given)
    np.testing.assert_array_equal(model.predict(X[X.columns[::-1]]), model.predict(X))


def test_numbers_written_as_text_with_marks_for_gaps_are_numbers(fitted):
    X, _, given, _ = fitted
    X = X.assign(spend=(1000 * X["spend"] + 9000).round(2))
    typed = X.assign(spend=[f"${value:,.2f}" if value > 0 else "?" for value in X["spend"]])
    expected = RobustClassifier().fit(X, given).audit_.rows
    pd.testing.assert_frame_equal(RobustClassifier().fit(typed, given).audit_.rows, expected)


def test_score_passes_over_rows_without_a_label():
    X, y, _ = blobs(200)
    labels = [None, "", np.nan, *np.array(["a", "b", "c"])[y[3:]].tolist()]
    assert RobustClassifier().fit(X, labels).score(X, labels) == 1
