"""What takes over on tables of very many rows or columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from truelabel.features.table import Features

from tests.planted import called_wrong, flip
from truelabel import RobustClassifier
from truelabel.models.budget import LARGE_ROWS
from truelabel.models.network_view import NetworkView
from truelabel.store.model_file import load_model, save_model
from truelabel.views.mlp import Network
from truelabel.views.ridge import Examples
from truelabel.views.tree_columns import choose_columns


def crossed(n_rows, seed=0):
    """Three classes, of which no single column tells anything."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    shift = random.integers(3, size=n_rows)
    return X.assign(shift=np.array(["x", "y", "z"])[shift]), ((X["a"] * X["b"] > 0) + shift).to_numpy() % 3


@pytest.fixture(scope="module")
def large():
    X, y = crossed(LARGE_ROWS + 1)
    given = flip(y, 0.2)
    return y, given, RobustClassifier().fit(X, given)


def test_a_large_table_is_learned_by_the_network(large):
    y, given, model = large
    assert any(isinstance(view, NetworkView) for view in model.views_.views)
    assert model.score(*crossed(2000, seed=1)) > 0.98
    assert f1_score(given != y, called_wrong(model.audit_)) > 0.98


def test_the_model_of_a_large_table_predicts_alike_when_stored_or_given_one_row(large, tmp_path):
    model, X = large[2], crossed(600, seed=1)[0]
    save_model(model, tmp_path / "model")
    expected = model.predict_proba(X)
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict_proba(X), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    np.testing.assert_allclose(model.predict_proba(X[7:8]), expected[7:8], atol=1e-4)


def test_the_network_gives_the_chance_of_each_label_under_one_sided_noise():
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 2)).astype(np.float32)
    given = ((X[:, 0] > 0) & (random.random(len(X)) > 0.35)).astype(int)
    rows = np.arange(len(X))
    network = Network.fit(X, Examples(given, np.ones(len(X)), rows, 2), rows, seed=0)
    chances = network.scores(np.array([[-1, 0], [1, 0]], dtype=np.float32))[:, 1]
    np.testing.assert_allclose(chances, [0, 0.65], atol=0.05)


def test_trees_find_the_few_telling_columns_of_a_wide_table():
    X = np.random.default_rng(0).normal(size=(900, 600))
    y = (np.abs(X[:, 500]) > 0.7).astype(int)
    assert RobustClassifier().fit(X[:600], flip(y[:600], 0.1)).score(X[600:], y[600:]) > 0.95


def test_held_out_labels_do_not_choose_the_columns_that_score_them():
    random = np.random.default_rng(0)
    X, gradient = random.normal(size=(200, 600)).astype(np.float32), random.normal(size=(200, 1))
    folds = np.array_split(np.arange(200), 4)
    before = choose_columns(Features(X, X, 0, None), gradient, folds)
    gradient[folds[0]] *= -1
    after = choose_columns(Features(X, X, 0, None), gradient, folds)
    assert (before == after).all(axis=1).tolist() == [True, False, False, False]
