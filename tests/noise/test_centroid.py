import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from truelabel import noise

SIGNS = np.array([-1, 1])


def cwd_step_by_step(T, prior):
    """The paper's construction: one partly repaired data set for each class."""
    K = len(T)
    total = -(K - 1) * np.eye(K)
    for c in range(K):
        shares = sum(prior[k] * T[k] for k in range(K) if k != c) + prior[c] * np.eye(K)[c]
        flips = np.eye(K)
        flips[c] = prior[c] * T[c] / shares[c]
        flips[c, c] += 1 - flips[c].sum()
        mixed = np.zeros((K, K))
        for j in range(K):
            for k in range(K):
                swap = np.eye(K)
                swap[[j, k]] = swap[[k, j]]
                mixed += shares[j] * flips[j, k] * swap
        total += np.linalg.pinv(mixed)
    return total


@pytest.mark.parametrize("seed", range(20))
def test_cwd_closed_form_equals_the_papers_construction(seed):
    rng, K = np.random.default_rng(seed), 2 + seed % 5
    T = 0.55 * np.eye(K) + 0.45 * rng.dirichlet(np.ones(K), K)
    prior = rng.dirichlet(np.full(K, 3))
    assert_allclose(noise.cwd_correction(T, prior), cwd_step_by_step(T, prior), atol=1e-12)


def test_multiclass_worked_values(worked):
    prior = noise.clean_prior(np.bincount(worked.y), worked.T)
    A = noise.cwd_correction(worked.T, prior)
    M = worked.X.T @ np.eye(3)[worked.y] / 8
    assert_allclose(prior, [1 / 3, 5 / 12, 1 / 4])
    expected = [[1.200885, -0.140596, -0.060289], [-0.140596, 1.246648, -0.106052]]
    assert_allclose(A, [*expected, [-0.060289, -0.106052, 1.166341]], atol=1e-6)
    assert_allclose(M @ A, [[0.272608, 0.289770, -0.187378], [0.765625, -0.061359, -0.329266]], atol=1e-6)
    exact = [[0.246528, 0.399306, -0.270833], [0.836806, 0.017361, -0.479167]]
    assert_allclose(M @ noise.exact_correction(worked.T), exact, atol=1e-6)
    assert np.mean(((worked.P - A[worked.y]) ** 2).sum(axis=1)) == pytest.approx(0.820210, abs=1e-6)
    risk = np.mean(1 + (worked.P * (worked.P - 2 * A[worked.y])).sum(axis=1))
    assert risk == pytest.approx(0.332399, abs=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_binary_worked_values(worked, container):
    T, y = worked.binary_T, (worked.signs > 0).astype(int)
    prior = noise.clean_prior(np.bincount(y), T)
    weight = noise.cege_weight(container(worked.X), y, T, prior)

    def centroid(correction):
        return (correction @ SIGNS)[y] @ worked.X / 8

    assert_allclose(prior, [1 / 3, 2 / 3])
    assert_allclose(noise.cwd_correction(T, prior) @ SIGNS, 1.738095 * SIGNS, atol=1e-6)
    assert_allclose(centroid(noise.cwd_correction(T, prior)), [2.389881, 0.217262], atol=1e-6)
    assert_allclose(centroid(noise.lics_correction(T, prior)), [2.578125, 0.234375], atol=1e-6)
    assert_allclose(centroid(noise.exact_correction(T)), [2.416667, 0.333333], atol=1e-6)
    assert weight == pytest.approx(0.762438, abs=1e-6)
    assert_allclose(centroid(noise.cege_correction(T, prior, weight)), [2.232918, 0.445954], atol=1e-6)


@pytest.mark.parametrize(("K", "gain"), [(3, 1.482), (10, 1.091), (100, 1.008)])
def test_cwd_fades_as_classes_are_added(K, gain):
    A = noise.cwd_correction(noise.symmetric_matrix(K, 0.4), np.ones(K))
    assert A[0, 0] - A[0, 1] == pytest.approx(gain, abs=1e-3)


def test_without_noise_cwd_corrects_nothing():
    assert_allclose(noise.cwd_correction(np.eye(4), [0.1, 0.2, 0.3, 0.4]), np.eye(4))


def test_a_matrix_that_cannot_have_made_the_labels_warns_and_gives_a_valid_prior():
    with pytest.warns(UserWarning, match="does not fit the labels"):
        prior = noise.clean_prior([95, 5], noise.binary_matrix(0.2, 0.2))
    assert prior.min() > 0
    assert prior.sum() == pytest.approx(1)


@pytest.mark.parametrize("correction", [noise.cwd_correction, noise.lics_correction])
def test_noise_beyond_the_pole_points_to_the_exact_correction(correction):
    with pytest.raises(ValueError, match="exact correction"):
        correction(noise.binary_matrix(0.7, 0.1), [0.1, 0.9])


def test_cege_with_even_classes_is_lics(worked):
    T, prior = noise.binary_matrix(0.2, 0.2), [0.5, 0.5]
    assert noise.cege_weight(worked.X, worked.signs, T, prior) == 1
    assert_allclose(noise.cege_correction(T, prior, 0.5), noise.lics_correction(T, prior))


def test_lics_refuses_three_classes(worked):
    with pytest.raises(ValueError, match="two classes"):
        noise.lics_correction(worked.T, np.ones(3))


def test_labels_passed_as_counts_are_refused(worked):
    with pytest.raises(ValueError, match="each of the 3 classes"):
        noise.clean_prior(worked.y, worked.T)
