import numpy as np
import pytest
from scipy.special import softmax

from tests.inference.given import fitted
from truelabel import audit_labels, noise


def drawn(matrix, n_rows=6000, sharpness=4):
    """Exact logits of the true class, the true class and the given label."""
    rng = np.random.default_rng(0)
    logits = sharpness * rng.normal(size=(n_rows, len(matrix)))
    true = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return logits, true, noise.add_noise(true, matrix, random_state=0)


@pytest.mark.parametrize(
    "matrix", [noise.symmetric_matrix(4, 0.3), noise.pair_matrix(4, 0.3), noise.binary_matrix(0.3, 0.1)]
)
@pytest.mark.parametrize("kind", ["logit", "probability"])
def test_the_matrix_and_the_true_probabilities_are_recovered(matrix, kind):
    logits, _, y = drawn(matrix)
    p = softmax(logits, axis=1)
    scores = logits if kind == "logit" else p @ matrix
    # Exact probabilities of the given label fit any smaller noise as well, so they prove none.
    model = fitted(scores, y, kind, origin="judged" if kind == "probability" else "unknown")
    np.testing.assert_allclose(model.noise_matrix_, matrix, atol=0.08 if kind == "probability" else 0.04)
    assert np.abs(model.predict_proba(scores) - p).mean() < (0.05 if kind == "probability" else 0.04)


@pytest.mark.parametrize("seed", range(3))
def test_flips_against_decided_probabilities_are_not_put_down_to_doubt(seed):
    rng = np.random.default_rng(seed)
    true = rng.integers(12, size=900)
    scores = 0.9 * np.eye(12)[true] + 0.1 * rng.dirichlet(np.ones(12), 900)
    y = np.where(np.arange(900) % 10, true, (true + rng.integers(1, 12, 900)) % 12)
    np.testing.assert_array_equal(audit_labels(y, scores).posterior.idxmax(axis=1), true)


def test_the_posterior_is_bayes_rule():
    matrix = noise.pair_matrix(3, 0.2)
    logits, _, y = drawn(matrix, 300)
    model = fitted(logits, y, noise_matrix=matrix)
    joint = model.predict_proba(logits) * matrix[:, y].T
    np.testing.assert_allclose(model.audit_.posterior, joint / joint.sum(axis=1, keepdims=True), rtol=1e-5)


def test_a_trusted_label_is_never_wrong_however_much_of_its_class_is_hidden():
    logits, _, y = drawn(noise.binary_matrix(0.7, 0.0))
    model = fitted(logits, y, trusted=1)
    np.testing.assert_allclose(model.noise_matrix_, [[1, 0], [0.7, 0.3]], atol=0.04)
    assert (model.audit_.posterior[1][y == 1] == 1).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e25])
def test_the_scores_of_a_diverged_model_are_refused(value):
    logits, _, y = drawn(np.eye(2), 50)
    logits[7] *= value
    with pytest.raises(ValueError, match="diverged"):
        fitted(logits, y)
