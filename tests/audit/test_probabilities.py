"""audit_labels, and the Audit that it returns."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from tests.planted import blobs, called_wrong, flip
from truelabel import audit_labels

NAMES = np.array(["ant", "bee", "cat"])


@pytest.fixture(scope="module")
def scored():
    X, y, given = blobs(900, 0.2)
    return y, given, cross_val_predict(KNeighborsClassifier(25), X, given, method="predict_proba")


def test_flips_are_found_counted_and_corrected(scored):
    y, given, probabilities = scored
    audit = audit_labels(NAMES[given], probabilities)
    assert f1_score(given != y, called_wrong(audit)) > 0.97
    assert audit.noise_rate == pytest.approx(np.mean(given != y), abs=0.015)
    assert np.mean(audit.rows["suggested"] == NAMES[y]) > 0.99
    assert np.mean(audit.posterior.idxmax(axis=1) == NAMES[y]) > 0.99


def test_verdicts_suggestions_and_totals_follow_from_the_posterior():
    X, y = make_blobs(2000, centers=[[0, 0], [3, 0], [1.5, 2.5]], random_state=0)
    given = flip(y, 0.15)
    audit = audit_labels(
        given, cross_val_predict(KNeighborsClassifier(50), X, given, method="predict_proba"), origin="judged"
    )
    rows, others = audit.rows, audit.posterior.to_numpy() * (given[:, None] != np.arange(3))
    queue = rows["verdict"].isin(["wrong", "doubtful"]).to_numpy()
    assert min(audit.verdicts[verdict] for verdict in ("wrong", "doubtful", "ok")) > 20
    np.testing.assert_allclose(rows["p_wrong"], others.sum(axis=1))
    np.testing.assert_array_equal(called_wrong(audit), rows["p_wrong"] > 0.5)
    np.testing.assert_array_equal(rows["suggested"], np.where(queue, others.argmax(axis=1), given))
    assert rows["p_wrong"].iloc[audit.ranking].is_monotonic_decreasing
    assert audit.by_class["wrong"].sum() == audit.verdicts["wrong"]
    assert audit.by_class["true"] @ (1 - np.diag(audit.noise_matrix)) / 2000 == pytest.approx(
        audit.noise_rate, abs=1e-3
    )


@pytest.mark.parametrize("rate", [0.0, 0.1])
def test_a_class_weighted_model_is_recalibrated(rate):
    X, y = make_blobs([2700, 300], centers=[[0, 0], [3.5, 0]], random_state=0)
    given = flip(y, rate)
    weighted = cross_val_predict(
        LogisticRegression(class_weight="balanced"), X, given, method="predict_proba"
    )
    audit = audit_labels(given, weighted)
    assert np.mean(weighted.argmax(axis=1) != given) > rate + 0.02
    assert audit.noise_rate == pytest.approx(np.mean(given != y), abs=0.02)
    assert np.mean(called_wrong(audit) == (given != y)) > 0.985


@pytest.mark.parametrize("power", [0.3, 4])
def test_a_timid_or_overconfident_model_is_recalibrated(scored, power):
    y, given, probabilities = scored
    bent = probabilities**power
    audit = audit_labels(given, bent / bent.sum(axis=1, keepdims=True))
    assert audit.noise_rate == pytest.approx(np.mean(given != y), abs=0.02)


def test_columns_are_matched_by_classes_or_by_name(scored):
    _, given, probabilities = scored
    expected, order = called_wrong(audit_labels(given, probabilities)), [2, 0, 1]
    for audit in (
        audit_labels(NAMES[given], probabilities[:, order], classes=NAMES[order]),
        audit_labels(NAMES[given], pd.DataFrame(probabilities[:, order], columns=NAMES[order])),
        audit_labels(given, pd.DataFrame(probabilities[:, order], columns=order).add_prefix("p_")),
    ):
        np.testing.assert_array_equal(called_wrong(audit), expected)


def test_a_class_that_no_row_is_labelled_with(scored):
    y, given, probabilities = scored
    audit = audit_labels(given, np.column_stack([probabilities, np.zeros(900)]), classes=[0, 1, 2, 3])
    assert f1_score(given != y, called_wrong(audit)) > 0.97


def test_rounded_probabilities_are_accepted(scored):
    y, given, probabilities = scored
    rounded = ((probabilities + 0.003) / 1.009).round(2).astype(np.float16)
    assert f1_score(given != y, called_wrong(audit_labels(given, rounded))) > 0.97


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p[:, 0], "column_stack"),
        (lambda p: p.T, "Transpose"),
        (lambda p: p[1:], "899 rows but y has 900"),
        (lambda p: p[:, :2], "2 columns but there are 3 classes"),
        (lambda p: p * 0.9, r"sums to 0\.9"),
        (lambda p: p * 100, "percentages"),
        (lambda p: np.log(p + 0.01), "softmax"),
        (lambda p: np.vstack([p[:-1], [np.nan] * 3]), "Row 899 .* missing"),
        (lambda p: p[:, [1, 2, 0]], "out of order"),
        (lambda p: p[:, [0, 2, 1]], "out of order"),
    ],
)
def test_bad_probabilities_are_refused_with_the_likely_cause(scored, spoil, message):
    _, given, probabilities = scored
    with pytest.raises(ValueError, match=message):
        audit_labels(given, spoil(probabilities))


def test_swapped_columns_are_noticed_with_a_rare_class():
    X, y = make_blobs([1900, 100], centers=[[0, 0], [2, 0]], random_state=0)
    with pytest.raises(ValueError, match="out of order"):
        audit_labels(y, cross_val_predict(LogisticRegression(), X, y, method="predict_proba")[:, ::-1])


@pytest.mark.parametrize("seed", range(10))
def test_a_useless_model_is_not_mistaken_for_misplaced_columns(seed):
    rng = np.random.default_rng(seed)
    audit = audit_labels(rng.choice(4, 300, p=[0.6, 0.2, 0.1, 0.1]), rng.dirichlet(np.ones(4), 300))
    assert not audit.informative
    np.testing.assert_allclose(audit.noise_matrix, np.tile([0.6, 0.2, 0.1, 0.1], (4, 1)), atol=0.1)


@pytest.fixture(scope="module")
def many():
    """Five rows for each of 600 classes, four in ten labelled as the next class."""
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 600
    given = (y + (rng.random(3000) < 0.4)) % 600
    return y, given, softmax(rng.normal(size=(3000, 600)) + 8 * np.eye(600)[y], axis=1)


def test_noise_among_many_small_classes_is_not_mistaken_for_misplaced_columns(many):
    y, given, probabilities = many
    assert f1_score(given != y, called_wrong(audit_labels(given, probabilities, range(600)))) > 0.97
    with pytest.raises(ValueError, match="out of order"):
        audit_labels(y, probabilities[:, np.argsort(np.arange(600).astype(str))])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_memory_map_is_read_in_parts(many, dtype, tmp_path, set_bounds):
    set_bounds(MAX_HELD_CELLS=1000)
    y, given, probabilities = many
    np.save(tmp_path / "p.npy", probabilities.astype(dtype))
    audit = audit_labels(given, np.load(tmp_path / "p.npy", mmap_mode="r"), range(600))
    assert f1_score(given != y, called_wrong(audit)) > 0.97
    assert np.mean(audit.posterior.idxmax(axis=1) == y) > 0.99


def test_memorised_probabilities_are_named():
    X, _, given = blobs()
    with pytest.warns(UserWarning, match="memorised"):
        audit = audit_labels(given, RandomForestClassifier(30, random_state=0).fit(X, given).predict_proba(X))
    assert "cross_val_predict" in audit.notices[0]
