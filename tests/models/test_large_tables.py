"""What takes over on tables of very many rows or columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from tests.planted import called_wrong, flip, operations
from truelabel import RobustClassifier
from truelabel.workflow import load_model, save_model


def crossed(n_rows, seed=0):
    """Three classes, of which no single column tells anything."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    shift = random.integers(3, size=n_rows)
    return X.assign(shift=np.array(["x", "y", "z"])[shift]), ((X["a"] * X["b"] > 0) + shift).to_numpy() % 3


@pytest.fixture(scope="module")
def large():
    X, y = crossed(60_001)
    given = flip(y, 0.2)
    return y, given, RobustClassifier().fit(X, given)


def test_a_large_table_is_learned_by_the_network(large, tmp_path):
    y, given, model = large
    assert "mlp" in operations(model, tmp_path)
    assert model.score(*crossed(2000, seed=1)) > 0.98
    assert f1_score(given != y, called_wrong(model.audit_)) > 0.98


def test_the_model_of_a_large_table_predicts_alike_when_stored_or_given_one_row(large, tmp_path):
    model, X = large[2], crossed(600, seed=1)[0]
    save_model(model, tmp_path / "model")
    expected = model.predict_proba(X)
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict_proba(X), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    np.testing.assert_allclose(model.predict_proba(X[7:8]), expected[7:8], atol=1e-4)


def test_trees_find_the_few_telling_columns_of_a_wide_table():
    X = np.random.default_rng(0).normal(size=(900, 600))
    y = (np.abs(X[:, 500]) > 0.7).astype(int)
    assert RobustClassifier().fit(X[:600], flip(y[:600], 0.1)).score(X[600:], y[600:]) > 0.95
