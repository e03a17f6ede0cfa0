"""What is said of the labels is true, also where they are right but hard, or wrong in a way that can be learned."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.metrics import f1_score, log_loss

from tests.planted import blobs, called_wrong, flip
from truelabel import RobustClassifier, audit_labels, workflow


def grades(n_rows, seed=0):
    """Right labels: six grades of a measurement that the columns predict only roughly."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, np.digitize(X[:, 0] - X[:, 1] + rng.normal(size=n_rows), [-2, -1, 0, 1, 2])


def outcomes(n_rows, seed=0):
    """Right labels: an outcome whose chance depends on three coarse columns, and is never near 0 or 1."""
    rng = np.random.default_rng(seed)
    X = rng.integers([2, 3, 4], size=(n_rows, 3))
    return X, (rng.random(n_rows) < np.where(X[:, 0] + (X[:, 1] == 2) > 0, 0.8, 0.2)).astype(int)


@pytest.mark.parametrize("origin", ["unknown", "recorded"])
@pytest.mark.parametrize("make", [grades, outcomes])
def test_right_but_hard_labels_come_to_no_harm(make, origin):
    (X, y), (new, true) = make(2000), make(3000, seed=1)
    model = RobustClassifier(origin=origin).fit(X, y)
    plain = RobustClassifier(noise_matrix=np.eye(y.max() + 1)).fit(X, y)
    assert called_wrong(model.audit_).mean() < 0.01
    assert model.audit_.noise_rate_range[0] < 0.02
    assert log_loss(true, model.predict_proba(new)) < 1.03 * log_loss(true, plain.predict_proba(new))


def test_the_origin_orders_how_much_is_suspected():
    X, y = grades(1500)
    recorded, unknown, judged = (
        RobustClassifier(origin=origin).fit(X, flip(y, 0.05)).audit_
        for origin in ("recorded", "unknown", "judged")
    )
    assert recorded.noise_rate < judged.noise_rate
    assert recorded.noise_rate_range[1] < unknown.noise_rate_range[1]
    assert judged.verdicts["wrong"] > unknown.verdicts["wrong"] + 50
    np.testing.assert_array_equal(called_wrong(judged), judged.rows["p_wrong"] > 0.5)


@pytest.mark.parametrize("rate", [0.03, 0.2, 0.35])
def test_the_range_is_narrow_where_the_classes_lie_apart(rate):
    X, y, given = blobs(1500, rate)
    audit = RobustClassifier().fit(X, given).audit_
    low, high = audit.noise_rate_range
    assert low <= np.mean(given != y) <= high < low + 0.05
    assert low <= audit.noise_rate <= high


def test_a_learned_mistake_leaves_the_range_wide_until_rows_are_checked():
    X, true = make_blobs(2000, centers=[[0, 0], [2.5, 0]], random_state=0)
    given = np.where(X[:, 1] > 0.8, 0, true)
    audit = RobustClassifier().fit(X, given).audit_
    assert audit.noise_rate_range[0] < np.mean(given != true) < audit.noise_rate_range[1]
    sample = audit.sample_to_check(100)
    checked = audit.with_checked(sample.assign(label=true[sample["row"]]))
    assert checked.noise_rate_range == checked.noise_rate_interval
    assert np.ptp(checked.noise_rate_range) < np.ptp(audit.noise_rate_range)
    assert f1_score(given != true, called_wrong(checked)) > f1_score(given != true, called_wrong(audit))


def test_one_answer_does_not_turn_hard_rows_into_wrong_ones():
    X, y = grades(2000)
    audit = RobustClassifier().fit(X, y).audit_
    assert called_wrong(audit.with_checked(pd.DataFrame({"row": [0], "label": y[:1]}))).mean() < 0.02


def test_plain_mistakes_are_found_among_fifty_rows():
    found = []
    for seed in range(6):
        X, y, _ = blobs(50, seed=seed)
        given = np.where(np.arange(50) < 4, (y + 1) % 3, y)
        found.append(f1_score(given != y, called_wrong(RobustClassifier().fit(X, given).audit_)))
    assert np.mean(found) > 0.85
    assert min(found) > 0.6


def test_a_class_that_is_never_scored_is_named_and_leaves_the_rest_alone():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=1200)
    p = softmax(5 * np.eye(4)[y] + rng.normal(size=(1200, 4)) - [0, 0, 0, np.inf], axis=1)
    given = np.where(y == 3, 3, flip(y.clip(0, 2), 0.1))
    audit = audit_labels(np.array(["a", "b", "c", "lost"])[given], p)
    assert any("'lost' were not judged" in notice for notice in audit.notices)
    assert f1_score(given != y, called_wrong(audit)) > 0.9


def test_a_class_in_one_group_is_named_and_leaves_the_rest_alone():
    X, y, _ = blobs(900)
    given = np.where(y == 2, 2, flip(y.clip(0, 1), 0.1))
    audit = RobustClassifier().fit(X, given, groups=np.where(y == 2, 0, np.arange(1, 901))).audit_
    assert any("label 2 were not judged" in notice for notice in audit.notices)
    assert f1_score(given != y, called_wrong(audit)) > 0.9


def test_a_label_that_no_row_looks_like_is_named():
    X, y, _ = blobs(600)
    given = np.where(np.arange(600) % 15, y, 3)
    assert any(
        "No row looks like the label 3" in line for line in RobustClassifier().fit(X, given).audit_.notices
    )
    assert not RobustClassifier().fit(X, flip(y, 0.1)).audit_.notices


def test_an_unknown_origin_is_refused():
    X, y, _ = blobs(60)
    with pytest.raises(ValueError, match=r"origin must be .* not 'human'"):
        RobustClassifier(origin="human").fit(X, y)


def test_a_run_holds_the_range_and_the_origin_and_its_report_says_the_range(tmp_path):
    X, y = grades(600)
    pd.DataFrame(X).add_prefix("x").assign(grade=y).to_csv(tmp_path / "data.csv", index=False)
    run = workflow.fit(tmp_path / "data.csv", label="grade", origin="judged", out=tmp_path / "run")
    summary = json.loads((run.folder / "summary.json").read_text())
    assert (summary["origin"], tuple(summary["noise_rate_range"])) == ("judged", run.audit.noise_rate_range)
    assert workflow.load_model(run.folder / "model.truelabel").origin == "judged"
    assert (
        "% of the labels are wrong. Check 100 rows to narrow this."
        in (run.folder / "report.html").read_text()
    )


def test_predict_says_when_the_model_knows_nothing(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3))).add_prefix("x").assign(label=rng.choice(["a", "b"], 300))
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    run = workflow.fit(data, label="label", out=tmp_path / "run")
    assert run.audit.noise_rate_range[0] == run.audit.verdicts["wrong"] == 0
    assert "no better than guessing" in workflow.predict(run.folder, data, out=tmp_path / "p.csv").notices[-1]
