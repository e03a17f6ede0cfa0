import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV

from tests.planted import blobs, called_wrong
from truelabel import RobustClassifier, corrected_scorer
from truelabel.workflow import load_model, save_model


def answered(audit, truth, n=100):
    sample = audit.sample_to_check(n)
    return sample.assign(label=truth[sample["row"]])


@pytest.fixture(scope="module")
def case():
    """Most of one class is given another's label by a rule, which the model then learns."""
    X, truth, _ = blobs(1200)
    given = np.where((truth == 1) & (X[:, 1] > -0.5), 0, truth)
    model = RobustClassifier().fit(X, given)
    return X, truth, given, model, answered(model.audit_, truth)


def test_a_hundred_answers_uncover_a_consistent_mistake(case):
    X, truth, given, model, sample = case
    assert f1_score(truth != given, called_wrong(model.audit_)) < 0.2
    refitted = RobustClassifier().fit(X, given, checked=sample).audit_
    assert f1_score(truth != given, called_wrong(refitted)) > 0.9
    for audit in (refitted, model.audit_.with_checked(sample)):
        assert audit.noise_matrix.loc[1, 0] == pytest.approx((given[truth == 1] == 0).mean(), abs=0.1)
        assert audit.rows["p_wrong"].mean() == pytest.approx((truth != given).mean(), abs=0.04)


@pytest.mark.parametrize("columns", [slice(None), ["row", "label"]])
def test_checked_rows_do_more_than_correct_their_own_labels(case, columns, tmp_path):
    X, _, given, _, sample = case
    X_test, y_test, _ = blobs(1000, seed=1)
    corrected = given.copy()
    corrected[sample["row"]] = sample["label"]
    model = RobustClassifier().fit(X, given, checked=sample[columns])
    assert RobustClassifier().fit(X, corrected).score(X_test, y_test) < 0.85
    assert model.score(X_test, y_test) > 0.97
    assert (model.audit_.rows["given"] == given).all()
    assert np.array_equal(model.noise_matrix_, model.audit_.noise_matrix)
    save_model(model, tmp_path / "model")
    assert np.array_equal(load_model(tmp_path / "model").predict_proba(X_test), model.predict_proba(X_test))


def test_an_estimator_of_ones_own_learns_from_checked_rows():
    X, truth, _ = blobs(1200)
    given = np.where((truth == 1) & (np.arange(1200) % 10 < 8), 0, truth)
    model = RobustClassifier(LogisticRegression()).fit(X, given)
    before = model.predict_proba(X)[truth == 1, 1].mean()
    assert model.fit(X, given, checked=answered(model.audit_, truth)).score(X, truth) > 0.97
    assert before < 0.6 < 0.85 < model.predict_proba(X)[truth == 1, 1].mean()


def test_no_answer_vouches_for_its_own_prediction():
    rng = np.random.default_rng(0)
    X, given, truth = rng.normal(size=(400, 150)), rng.integers(2, size=400), rng.integers(2, size=400)
    sample = answered(RobustClassifier().fit(X, given).audit_, truth)
    comparison = RobustClassifier().fit(X, given, checked=sample).audit_.comparison
    assert comparison.robust < 0.62
    assert comparison.verdict == "too weak"


def test_a_list_of_corrections_alone_does_not_condemn_the_rest(case):
    X, truth, _ = blobs(1000)
    given = truth.copy()
    given[:30] = (given[:30] + 1) % 3
    corrections = pd.DataFrame({"row": range(30), "label": truth[:30]})
    audit = RobustClassifier().fit(X, given, checked=corrections).audit_
    assert np.flatnonzero(called_wrong(audit)).tolist() == list(range(30))
    assert audit.noise_rate < 0.05


@pytest.mark.parametrize("n", [1, 2, 40])
def test_a_few_answers_do_no_harm_and_may_fill_blanks(n):
    X, truth, given = blobs(400)
    labels = np.where(np.arange(400) < 20, np.nan, given)
    model = RobustClassifier().fit(X, labels, checked={"row": range(n), "label": truth[:n]})
    assert model.score(X, truth) > 0.99
    assert model.audit_.rows["suggested"][:n].tolist() == truth[:n].tolist()
    assert model.audit_.verdicts["unlabelled"] == 20


def test_a_trusted_label_finds_positives_of_which_70_per_cent_are_hidden():
    X, classes, _ = blobs(1500)
    truth = np.where(classes == 2, "fraud", "unknown")
    given = np.where(np.random.default_rng(0).random(1500) < 0.7, "unknown", truth)
    model = RobustClassifier(trusted="fraud").fit(X, given)
    assert model.score(X, truth) > 0.98
    assert model.audit_.noise_matrix.loc["fraud", "unknown"] == pytest.approx(0.7, abs=0.05)
    for audit in (model.audit_, model.audit_.with_checked(answered(model.audit_, truth))):
        assert f1_score(truth != given, called_wrong(audit)) > 0.97
        assert (audit.rows.query("given == 'fraud'")[["p_wrong", "verdict"]] == [0, "ok"]).all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trusted": [7]}, "7 is not among the classes"),
        ({"trusted": [0, 1, 2]}, "Every label is trusted"),
        ({"trusted": 0, "noise_matrix": np.eye(3)}, "not both"),
    ],
)
def test_impossible_trust_is_refused(options, message):
    X, _, given = blobs(100)
    with pytest.raises(ValueError, match=message):
        RobustClassifier(**options).fit(X, given)


@pytest.fixture(scope="module")
def lopsided():
    """Two classes that overlap, of which one loses 40% of its rows to the other."""
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=6000)
    X = rng.normal(size=(6000, 2)) + 1.2 * truth[:, None]
    return X, truth, np.where(rng.random(6000) < 0.4, 0, truth)


def test_a_gain_over_the_plain_model_is_reported_only_where_there_is_one(lopsided):
    X, truth, given = lopsided
    audit = RobustClassifier(origin="judged").fit(X, given).audit_
    actual = audit.with_checked(answered(audit, truth, len(truth))).comparison.gain
    for comparison in (audit.comparison, audit.with_checked(answered(audit, truth, 200)).comparison):
        assert comparison.interval[0] < actual < comparison.interval[1]
    assert (audit.comparison.verdict, comparison.verdict) == (
        "no gain",
        "gain",
    )  # labels alone cannot prove it
    assert (
        RobustClassifier(noise_matrix=[[1, 0], [0.4, 0.6]]).fit(X, given).audit_.comparison.verdict == "gain"
    )
    assert (audit.comparison.basis, comparison.basis) == ("labels", "checked")
    assert RobustClassifier().fit(X, truth).audit_.comparison.verdict == "no gain"


def test_the_scorer_picks_the_model_that_is_better_on_true_labels(lopsided):
    X, truth, given = lopsided
    scorer = corrected_scorer(pd.DataFrame([[1, 0], [0.4, 0.6]]))
    grid = {"class_weight": [None, "balanced"]}
    naive, corrected = (
        GridSearchCV(LogisticRegression(), grid, scoring=s).fit(X, given) for s in (None, scorer)
    )
    assert (naive.best_params_["class_weight"], corrected.best_params_["class_weight"]) == (None, "balanced")
    assert corrected.best_score_ == pytest.approx(corrected.best_estimator_.score(X, truth), abs=0.02)
    with pytest.raises(ValueError, match="The label 2 is not among the classes"):
        scorer(corrected, X, given + 1)
