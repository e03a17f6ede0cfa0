"""What RobustClassifier finds."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_classification, make_moons
from sklearn.metrics import f1_score

from tests.planted import blobs, called_wrong, customers, flip
from truelabel import RobustClassifier, noise


@pytest.mark.parametrize("rate", [0.0, 0.05, 0.25, 0.45])
def test_one_set_of_defaults_serves_every_noise_rate(rate):
    X, y, given = blobs(900, rate)
    model = RobustClassifier().fit(X, given)
    assert model.audit_.noise_rate == pytest.approx(np.mean(given != y), abs=0.02)
    assert np.mean(called_wrong(model.audit_) == (given != y)) > 0.99
    assert model.score(*blobs(seed=1)[:2]) > 0.98


def test_the_matrix_runs_from_true_class_to_given_label():
    X, y, _ = blobs(3000)
    matrix = np.array([[0.65, 0.35, 0], [0, 0.9, 0.1], [0, 0, 1]])
    model = RobustClassifier().fit(X, noise.add_noise(y, matrix, random_state=0))
    np.testing.assert_allclose(model.noise_matrix_, matrix, atol=0.04)
    np.testing.assert_array_equal(model.audit_.noise_matrix, model.noise_matrix_)


def test_probabilities_are_of_the_true_class_not_the_given_label():
    X, y, given = blobs(rate=0.3)
    assert np.median(RobustClassifier().fit(X, given).predict_proba(X)[np.arange(len(y)), y]) > 0.95


def test_a_curved_boundary_is_learned_through_the_noise():
    X, y = make_moons(1500, noise=0.1, random_state=0)
    assert RobustClassifier().fit(X, flip(y, 0.3)).score(*make_moons(500, noise=0.1, random_state=1)) > 0.97


def test_mistakes_that_depend_on_the_features_are_not_learned_as_truth():
    X, y = make_blobs(3000, n_features=8, centers=5, random_state=0)
    given = noise.add_instance_noise(X, y, 0.3, random_state=0)
    assert f1_score(given != y, called_wrong(RobustClassifier().fit(X, given).audit_)) > 0.97


def test_a_duplicated_wrong_row_is_still_found():
    X, y = make_classification(
        500, 10, n_informative=6, n_clusters_per_class=1, class_sep=2, flip_y=0, random_state=0
    )
    given = flip(y, 0.05)
    given[0] = 1 - y[0]
    rows = np.concatenate([np.zeros(25, dtype=int), np.arange(500)])
    assert called_wrong(RobustClassifier().fit(X[rows], given[rows]).audit_)[:26].all()


def test_repeats_of_a_few_coarse_columns_are_separate_observations():
    X = np.random.default_rng(0).integers(2, size=(800, 2))
    y = X[:, 0] ^ X[:, 1]
    given = flip(y, 0.15)
    audit = RobustClassifier(origin="judged").fit(X, given).audit_
    assert f1_score(given != y, called_wrong(audit)) > 0.97


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_classes", [2, 3])
def test_clean_overlapping_classes_are_not_called_wrong(n_classes, seed):
    X, y = make_blobs(1500, centers=[[0, 0], [1.8, 0], [0.9, 1.6]][:n_classes], random_state=seed)
    audit = RobustClassifier().fit(X, y).audit_
    assert called_wrong(audit).mean() <= 0.02
    assert audit.verdicts["doubtful"] > 150


@pytest.mark.parametrize("seed", range(3))
def test_a_clean_class_of_one_percent_is_not_called_wrong(seed):
    X, y = make_classification(5000, weights=[0.99], flip_y=0, random_state=seed)
    wrong = called_wrong(RobustClassifier().fit(X, y).audit_)
    assert wrong.mean() <= 0.02
    assert wrong[y == 1].mean() <= 0.02


def test_flips_are_found_among_very_rare_positives():
    X, y = make_classification(
        20_000, 10, n_informative=6, weights=[0.997], flip_y=0, class_sep=2, random_state=0
    )
    given = flip(y, 0.003)
    model = RobustClassifier().fit(X, given)
    assert f1_score(given != y, called_wrong(model.audit_)) > 0.85
    assert model.predict(X)[y == 1].mean() > 0.5


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_tiny_class_neither_crashes_nor_harms_the_others(size):
    X, y, given = blobs()
    model = RobustClassifier().fit(
        np.vstack([X, np.full((size, 2), -6.0) + np.eye(size, 2)]), [*given, *[7] * size]
    )
    assert model.classes_.tolist() == [0, 1, 2, 7]
    assert model.score(X, y) > 0.98
    assert f1_score(given != y, called_wrong(model.audit_)[:-size]) > 0.97
    assert "label 7" in model.audit_.notices[0]


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_labels_unrelated_to_the_features_are_not_judged(share):
    rng = np.random.default_rng(0)
    audit = RobustClassifier().fit(rng.normal(size=(1500, 8)), rng.random(1500) < share).audit_
    assert not audit.informative
    assert audit.verdicts["wrong"] == 0
    assert "cannot be judged" in audit.notices[0]


def test_a_known_matrix_is_kept_and_used():
    X, y = make_blobs(2000, centers=[[0, 0], [3, 0]], random_state=0)
    matrix = np.array([[0.95, 0.05], [0.6, 0.4]])  # most of class 1 carries label 0: beyond any estimate
    model = RobustClassifier(noise_matrix=matrix).fit(X, noise.add_noise(y, matrix, random_state=0))
    np.testing.assert_allclose(model.noise_matrix_, matrix)
    assert model.score(X, y) > 0.9


def test_a_transposed_matrix_is_refused():
    X, _, given = blobs(90)
    with pytest.raises(ValueError, match="transposed"):
        RobustClassifier(noise_matrix=[[0.8, 0, 0], [0.2, 1, 0], [0, 0, 1]]).fit(X, given)


def test_weights_count_in_the_model_and_in_the_audit():
    X, y, _ = blobs(1200)
    second = np.arange(1200) % 2 == 1
    given = np.where(second, (y + 1) % 3, y)
    model = RobustClassifier().fit(X, given, sample_weight=np.where(second, 1, 9))
    assert model.score(X, y) > 0.99
    assert model.audit_.noise_rate == pytest.approx(0.1, abs=0.01)
    assert model.noise_matrix_[0, 1] == pytest.approx(0.1, abs=0.03)


def test_rows_of_no_weight_are_judged_but_teach_nothing():
    X, y, given = blobs()
    weight = np.arange(600) >= 100
    model = RobustClassifier().fit(X, given, sample_weight=weight)
    np.testing.assert_allclose(
        model.predict_proba(X), RobustClassifier().fit(X[100:], given[100:]).predict_proba(X)
    )
    np.testing.assert_array_equal(called_wrong(model.audit_)[:100], (given != y)[:100])


def test_a_group_does_not_vouch_for_its_own_wrong_label():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 10)
    y = np.arange(80) % 2
    X = np.column_stack([4 * y + rng.normal(0, 0.5, 80), rng.normal(size=(80, 6))])[groups] + rng.normal(
        0, 0.02, (800, 7)
    )
    wrong = groups < 8
    given = y[groups] ^ wrong
    assert called_wrong(RobustClassifier().fit(X, given, groups=groups).audit_)[wrong].mean() > 0.8
    assert called_wrong(RobustClassifier().fit(X, given).audit_)[wrong].mean() < 0.2


def test_rows_beyond_the_training_sample_are_judged_too(set_bounds):
    set_bounds(MAX_TRAINING_ROWS=700)
    X, y, given = customers(3000)
    audit = RobustClassifier().fit(X, given).audit_
    assert f1_score(given != y, called_wrong(audit)) > 0.9
    assert audit.noise_rate == pytest.approx(np.mean(given != y), abs=0.03)


def test_many_classes():
    X, y = make_blobs(3000, 20, centers=80, random_state=0)
    given = flip(y, 0.2)
    assert f1_score(given != y, called_wrong(RobustClassifier().fit(X, given).audit_)) > 0.95


@pytest.mark.parametrize("heavy", [lambda given: given == 0, lambda given: np.arange(len(given)) < 3])
def test_very_heavy_rows_do_not_turn_mistakes_into_truth(heavy):
    X, y, given = blobs()
    model = RobustClassifier().fit(X, given, sample_weight=np.where(heavy(given), 100, 1))
    assert f1_score(given != y, called_wrong(model.audit_)) > 0.95
    assert model.score(X, y) > 0.98


def test_weights_by_label_shift_the_predictions_toward_that_class():
    X, y = make_blobs([1800, 200], centers=[[0, 0], [2, 0]], random_state=0)
    recall = [
        RobustClassifier().fit(X, y, sample_weight=w).predict(X)[y == 1].mean() for w in (None, 1 + 8 * y)
    ]
    assert recall[0] < 0.6 and recall[1] > 0.78
