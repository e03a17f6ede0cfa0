"""The head past MANY_CLASSES, where it is fitted on shortlists and a class has few rows."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from sklearn.metrics import f1_score

from truelabel import noise
from truelabel.inference.cells import read_cells
from truelabel.inference.infer import fit_head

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


def p_wrong(head, scores, y):
    return 1 - head.posterior(scores, y)[np.arange(len(y)), y]


def test_a_shortlist_stands_for_all_classes():
    logits, _, y = drawn(np.eye(N_CLASSES), lead=1.0)
    cells = read_cells([logits / 4], np.arange(len(y)), y, np.ones(len(y)))
    estimate = logsumexp(cells.views[0] + cells.offset(np.zeros(N_CLASSES)), axis=0)
    assert len(cells.blend) < 25
    assert np.abs(estimate - logsumexp(logits / 4, axis=1)).mean() < 0.03


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("kind", ["logit", "probability"])
def test_each_kind_of_noise_is_found_with_15_rows_a_class(name, kind):
    logits, true, y = drawn(MATRICES[name])
    scores = [logits if kind == "logit" else softmax(logits, axis=1) @ MATRICES[name]]
    suspicion = p_wrong(fit_head(scores, y, kinds=[kind]), scores, y)
    learned = (name, kind) == ("family", "probability")  # such noise looks much like overlap
    assert f1_score(y != true, suspicion > 0.5) > (0.7 if learned else 0.95)
    assert suspicion.mean() == pytest.approx(np.mean(y != true), abs=0.08 if learned else 0.03)


@pytest.mark.parametrize("lead", [1.5, 4.0])
def test_clean_labels_are_not_called_wrong_however_weak_the_model(lead):
    logits, _, y = drawn(np.eye(N_CLASSES), lead)
    assert np.mean(p_wrong(fit_head([logits], y, kinds=["logit"]), [logits], y) > 0.5) < 0.005


@pytest.mark.parametrize("name", MATRICES)
def test_the_posterior_is_bayes_rule_under_a_known_matrix(name):
    logits, _, y = drawn(MATRICES[name], n_rows=300)
    head = fit_head([logits], y, kinds=["logit"], transition=MATRICES[name])
    joint = head.probabilities([logits]) * MATRICES[name][:, y].T
    np.testing.assert_allclose(head.transition, MATRICES[name], atol=1e-12)
    np.testing.assert_allclose(head.posterior([logits], y), joint / joint.sum(axis=1)[:, None], atol=1e-5)


def test_scores_are_corrected_alike_in_a_shortlist_and_in_full():
    logits, _, y = drawn(MATRICES["pair"])
    q = (softmax(logits, axis=1) @ MATRICES["pair"]).astype("f4")
    correction = fit_head([q], y, kinds=["probability"]).correction
    cells = read_cells([q], np.arange(len(y)), y, np.ones(len(y)))
    in_full = np.take_along_axis(correction(q.T), cells.classes, axis=0)
    np.testing.assert_allclose(correction.in_cells(cells, cells.views[0]), in_full, atol=0.02)


def test_a_trusted_label_is_never_wrong():
    logits, _, y = drawn(MATRICES["symmetric"])
    assert (p_wrong(fit_head([logits], y, kinds=["logit"], trusted=[3]), [logits], y)[y == 3] == 0).all()
