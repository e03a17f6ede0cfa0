import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax

from truelabel import noise
from truelabel.data.sampling import bounded_sample
from truelabel.inference.cells import read_cells
from truelabel.inference.infer import fit_head
from truelabel.inference.objective import Likelihood
from truelabel.inference.prior import Parameters, Prior


def drawn(matrix, n_rows=6000, sharpness=4):
    """Exact logits of the true class, the true class and the given label."""
    rng = np.random.default_rng(0)
    logits = sharpness * rng.normal(size=(n_rows, len(matrix)))
    true = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return logits, true, noise.add_noise(true, matrix, random_state=0)


@pytest.mark.parametrize("n_classes", [3, 140])
def test_the_gradient_matches_the_loss(n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=40)
    cells = read_cells(rng.normal(size=(2, 40, n_classes)), np.arange(40), y, rng.random(40))
    likelihood = Likelihood(cells, np.stack(cells.views), *rng.random((2, *cells.blend.shape)).astype("f4"))
    prior = Prior.of(np.bincount(y, minlength=n_classes), np.ones(n_classes, bool), 0.7, n_classes > 3)

    def total(x):
        at = Parameters(x[:2], x[2 : 2 + n_classes], expit(x[2 + n_classes : -1]), x[-1])
        (loss, by_data), (penalty, by_prior) = likelihood(at, 0.1), prior(at)
        return loss + penalty, np.hstack(by_data) + np.hstack(by_prior)

    x = np.hstack([0.7, 1.3, rng.normal(0, 0.3, n_classes), rng.normal(-1, 1, n_classes), 0.4])
    slope = sum(approx_fprime(x, lambda x: total(x)[0], step) for step in (1e-3, -1e-3)) / 2
    np.testing.assert_allclose(total(x)[1], slope, atol=0.01)


@pytest.mark.parametrize(
    "matrix", [noise.symmetric_matrix(4, 0.3), noise.pair_matrix(4, 0.3), noise.binary_matrix(0.3, 0.1)]
)
@pytest.mark.parametrize("kind", ["logit", "linear", "probability"])
def test_the_matrix_and_the_true_probabilities_are_recovered(matrix, kind):
    logits, _, y = drawn(matrix)
    p = softmax(logits, axis=1)
    scores = [
        logits
        if kind == "logit"
        else p @ matrix + np.random.default_rng(1).normal(0, 0.01, p.shape) * (kind == "linear")
    ]
    head = fit_head(scores, y, kinds=[kind])
    # Exact probabilities of the given label fit any smaller noise as well, so only the volume decides.
    np.testing.assert_allclose(head.transition, matrix, atol=0.07 if kind == "probability" else 0.04)
    assert np.abs(head.probabilities(scores) - p).mean() < 0.04


@pytest.mark.parametrize("seed", range(3))
def test_flips_against_decided_probabilities_are_not_put_down_to_doubt(seed):
    rng = np.random.default_rng(seed)
    true = rng.integers(12, size=900)
    scores = [0.9 * np.eye(12)[true] + 0.1 * rng.dirichlet(np.ones(12), 900)]
    y = np.where(np.arange(900) % 10, true, (true + rng.integers(1, 12, 900)) % 12)
    posterior = fit_head(scores, y, kinds=["probability"]).posterior(scores, y)
    np.testing.assert_array_equal(posterior.argmax(axis=1), true)


def test_the_posterior_is_bayes_rule():
    matrix = noise.pair_matrix(3, 0.2)
    logits, _, y = drawn(matrix, 300)
    head = fit_head([logits], y, kinds=["logit"], transition=matrix)
    joint = head.probabilities([logits]) * matrix[:, y].T
    np.testing.assert_allclose(head.posterior([logits], y), joint / joint.sum(axis=1, keepdims=True))


def test_a_trusted_label_is_never_wrong_however_much_of_its_class_is_hidden():
    logits, _, y = drawn(noise.binary_matrix(0.7, 0.0))
    head = fit_head([logits], y, kinds=["logit"], trusted=[1])
    np.testing.assert_allclose(head.transition, [[1, 0], [0.7, 0.3]], atol=0.04)
    assert (head.posterior([logits], y)[y == 1, 1] == 1).all()


def test_a_bounded_sample_keeps_a_rare_class_and_the_class_shares():
    y = np.repeat([0, 1, -1], [50_000, 100, 500])
    rows, weight = bounded_sample(y, np.ones(len(y)), 2000)
    assert len(rows) < 2300
    assert np.bincount(y[rows])[1] == 100
    assert weight[y[rows] == 1].sum() / weight.sum() == pytest.approx(0.002, rel=0.1)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e25])
def test_the_scores_of_a_diverged_model_are_refused(value):
    logits, _, y = drawn(np.eye(2), 50)
    with pytest.raises(ValueError, match="diverged"):
        fit_head([logits * value], y, kinds=["logit"])
