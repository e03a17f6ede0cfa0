"""Embeddings, and mistakes that are made consistently."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

from tests.planted import called_wrong, flip, operations
from truelabel import RobustClassifier, noise
from truelabel.workflow import load_model, save_model


def embedded(n_rows, seed):
    """Four clumps in 12 dimensions, spread over 128. Returns the embedding, the class and the 12 coordinates."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    y = rng.integers(4, size=n_rows)
    hidden = rng.normal(size=(n_rows, 12)) + 4 * np.eye(12)[y]
    return hidden @ fixed.normal(size=(12, 128)) + rng.normal(0, 0.5, (n_rows, 128)), y, hidden


def is_embedding(X, y, folder):
    return "scale" not in operations(RobustClassifier().fit(X, y), folder)


def test_an_embedding_is_told_from_a_wide_table(tmp_path):
    X, y, _ = embedded(500, 1)
    assert is_embedding(X, y, tmp_path)
    assert not is_embedding(X * np.geomspace(1, 1e4, 128), y, tmp_path)
    assert not is_embedding(*make_classification(500, 200, random_state=0), tmp_path)


def test_a_wide_correlated_table_with_rules_on_its_columns_gets_trees(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 8)) @ rng.normal(size=(8, 120)) / 3 + rng.normal(size=(3000, 120))
    y = (((X[:, 0] > 0.5) & (X[:, 1] < 0.7)) | (X[:, 2] > 1.5)).astype(int)
    assert is_embedding(X[:1000], X[:1000].sum(axis=1) > 0, tmp_path)
    assert RobustClassifier().fit(X[:2000], flip(y[:2000], 0.2)).score(X[2000:], y[2000:]) > 0.95


def test_mistakes_that_depend_on_the_example_are_counted_and_not_learned():
    X, y, hidden = embedded(6000, 1)
    rng = np.random.default_rng(2)
    chance = 0.8 / (
        1 + np.exp(1 - 1.5 * hidden[:, 4] * np.sign(hidden[:, 5]))
    )  # high in a corner of each class
    given = np.where(rng.random(6000) < chance, (y + 1 + (hidden[:, 6] > 0)) % 4, y)
    model = RobustClassifier().fit(X, given)
    assert model.score(*embedded(2000, 3)[:2]) > 0.98
    low, high = model.audit_.noise_rate_range
    assert 0 < low < np.mean(given != y) < high


@pytest.mark.parametrize("rate", [0.0, 0.2])
def test_classes_that_form_no_clumps_are_not_bent_toward_them(rate):
    (X, _, hidden), (X_test, _, hidden_test) = embedded(3000, 1), embedded(1000, 3)
    y, y_test = ((h[:, 4] * h[:, 5] > 0).astype(int) for h in (hidden, hidden_test))
    model = RobustClassifier().fit(X, flip(y, rate))
    told = RobustClassifier(noise_matrix=noise.symmetric_matrix(2, rate)).fit(X, flip(y, rate))  # never leans
    assert model.score(X_test, y_test) > max(told.score(X_test, y_test) - 0.01, 0.7)
    assert rate or called_wrong(model.audit_).mean() < 0.02


def test_a_model_of_embeddings_is_saved_whole(tmp_path):
    X, y, _ = embedded(300, 1)
    model = RobustClassifier().fit(X, flip(y, 0.1))
    save_model(model, tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict_proba(X), model.predict_proba(X))
