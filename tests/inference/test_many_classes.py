"""The inference past 128 classes, where it is fitted on shortlists and a class has few rows."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import f1_score

from tests.inference.given import fitted
from tests.planted import called_wrong
from truelabel import noise

N_CLASSES = 200
FAMILY = np.arange(N_CLASSES) // 10
MATRICES = {
    "symmetric": noise.symmetric_matrix(N_CLASSES, 0.2),
    "pair": 0.7 * np.eye(N_CLASSES) + 0.3 * np.roll(np.eye(N_CLASSES), 37, axis=1),
    "family": np.kron(np.eye(N_CLASSES // 10), noise.symmetric_matrix(10, 0.2)),
}


def drawn(matrix, lead=4.0, n_rows=3000):
    """Exact logits of classes that come in families of ten, the true class and the given label."""
    rng = np.random.default_rng(0)
    true = rng.integers(N_CLASSES, size=n_rows)
    own = rng.normal(size=(n_rows, N_CLASSES)) + lead * np.eye(N_CLASSES)[true]
    family = rng.normal(size=(n_rows, N_CLASSES // 10)) + 3 * np.eye(N_CLASSES // 10)[FAMILY[true]]
    return (
        lead * own + 3 * family[:, FAMILY],
        true,
        noise.add_noise(true, matrix, classes=np.arange(N_CLASSES), random_state=0),
    )


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("kind", ["logit", "probability"])
def test_each_kind_of_noise_is_found_with_15_rows_a_class(name, kind):
    logits, true, y = drawn(MATRICES[name])
    scores = logits if kind == "logit" else softmax(logits, axis=1) @ MATRICES[name]
    suspicion = fitted(scores, y, kind).audit_.rows["p_wrong"]
    learned = (name, kind) == ("family", "probability")  # such noise looks much like overlap
    assert f1_score(y != true, suspicion > 0.5) > (0.7 if learned else 0.95)
    assert suspicion.mean() == pytest.approx(np.mean(y != true), abs=0.08 if learned else 0.03)


@pytest.mark.parametrize("lead", [1.5, 4.0])
def test_clean_labels_are_not_called_wrong_however_weak_the_model(lead):
    logits, _, y = drawn(np.eye(N_CLASSES), lead)
    assert called_wrong(fitted(logits, y).audit_).mean() < 0.005


@pytest.mark.parametrize("name", MATRICES)
def test_the_posterior_is_bayes_rule_under_a_known_matrix(name):
    logits, _, y = drawn(MATRICES[name])
    model = fitted(logits, y, noise_matrix=MATRICES[name])
    joint = model.predict_proba(logits) * MATRICES[name][:, y].T
    np.testing.assert_allclose(model.noise_matrix_, MATRICES[name], atol=1e-12)
    np.testing.assert_allclose(model.audit_.posterior, joint / joint.sum(axis=1)[:, None], atol=1e-5)


def test_a_trusted_label_is_never_wrong():
    logits, _, y = drawn(MATRICES["symmetric"])
    assert (fitted(logits, y, trusted=3).audit_.rows["p_wrong"][y == 3] == 0).all()
