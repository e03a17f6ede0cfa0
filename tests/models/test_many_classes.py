"""RobustClassifier past 128 classes."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import f1_score

from tests.planted import called_wrong, flip
from truelabel import RobustClassifier
from truelabel.workflow import load_model, save_model

N_CLASSES = 150


def classes(n_rows, seed, tail=0.0, n_classes=N_CLASSES):
    shares = np.arange(1, n_classes + 1) ** -tail
    return np.random.default_rng(seed).choice(n_classes, n_rows, p=shares / shares.sum())


def embedding(y, seed):
    fixed, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    hidden = fixed.normal(size=(2000, 24))[y] + rng.normal(0, 0.4, (len(y), 24))
    return hidden @ fixed.normal(size=(24, 100)) + rng.normal(0, 0.5, (len(y), 100))


def table(y, seed):
    fixed, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    numbers = pd.DataFrame(fixed.normal(size=(N_CLASSES, 8))[y] + rng.normal(0, 0.2, (len(y), 8)))
    return numbers.add_prefix("x").assign(shop=np.array(list("abcde"))[y % 5])


def counts(y, seed):
    """Five of a class's eight words, and five from all."""
    rng = np.random.default_rng([1, seed])
    own = np.random.default_rng(0).integers(400, size=(N_CLASSES, 8))[
        y[:, None], rng.integers(8, size=(len(y), 5))
    ]
    words = np.hstack([own, rng.integers(4000, size=own.shape)])
    return sparse.csr_array(
        (np.ones(words.size), (np.repeat(np.arange(len(y)), 10), words.ravel())), (len(y), 4000)
    )


@pytest.mark.parametrize("make", [embedding, table, counts])
def test_flips_are_found_and_the_model_is_saved_whole(make, tmp_path, set_bounds):
    set_bounds(MAX_WEIGHTS=0)
    y, y_test = classes(2400, 1), classes(500, 2)
    given, X_test = flip(y, 0.2), make(y_test, 2)
    model = RobustClassifier().fit(make(y, 1), given)
    assert f1_score(given != y, called_wrong(model.audit_)) > 0.95
    assert model.audit_.noise_rate == pytest.approx(np.mean(given != y), abs=0.02)
    assert model.score(X_test, y_test) > 0.9
    save_model(model, tmp_path / "model")
    np.testing.assert_array_equal(
        load_model(tmp_path / "model").predict_proba(X_test), model.predict_proba(X_test)
    )


def test_rare_classes_are_learned_and_not_called_wrong():
    y = classes(3000, 1, tail=1.0)
    model = RobustClassifier().fit(embedding(y, 1), y)
    rare = np.flatnonzero(np.isin(np.bincount(y), [2, 3, 4, 5]))
    assert len(rare) > 30
    assert model.score(embedding(rare, 2), rare) > 0.9
    assert called_wrong(model.audit_).mean() < 0.003


def test_unrelated_labels_cannot_be_judged():
    assert not RobustClassifier().fit(embedding(classes(1500, 1), 1), classes(1500, 2)).audit_.informative
