import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from truelabel import noise

X = np.random.default_rng(0).normal(size=(30_000, 4))
Y = np.arange(len(X)) % 3


def realised(true, given):
    return pd.crosstab(true, given, normalize="index").to_numpy()


def test_labels_follow_the_rows_of_the_matrix(worked):
    y = np.array(["a", "b", "c"])[Y]
    assert_allclose(realised(y, noise.add_noise(y, worked.T, random_state=0)), worked.T, atol=0.015)


def test_classes_give_the_order_of_the_matrix_and_may_be_absent():
    noisy = noise.add_noise(["z"] * 100, noise.pair_matrix(3, 0.4), classes=["z", "m", "a"], random_state=0)
    assert set(noisy) == {"z", "m"}


def test_instance_noise_worked_value():
    class Fixed(np.random.Generator):
        """Gives the standardised row [1, 1] the logits [0, 1, 2], and every row the median rate."""

        def normal(self, size):
            return np.array([[0, 1, 0], [0, 0, 2]])

        def uniform(self, low, high, size):
            return np.full(size, 0.5)

    rows, y = np.tile([[1, 1], [-1, -1]], (100_000, 1)), np.zeros(200_000, int)
    noisy = noise.add_instance_noise(rows, y, 0.3, classes=[0, 1, 2], random_state=Fixed(np.random.PCG64(0)))
    assert_allclose(np.bincount(noisy[::2]) / 100_000, [0.7, 0.080682, 0.219318], atol=4e-3)


def test_the_features_choose_the_wrong_label():
    noisy = noise.add_instance_noise(X, Y, 0.3, random_state=0)
    assert np.mean(noisy != Y) == pytest.approx(0.3, abs=0.01)
    assert np.linalg.norm(X[(Y == 0) & (noisy == 1)].mean(0) - X[(Y == 0) & (noisy == 2)].mean(0)) > 0.5


@pytest.mark.parametrize("form", [lambda x: 50 * x + 7, sparse.csr_matrix, lambda x: x.reshape(-1, 2, 2)])
def test_instance_noise_ignores_the_scale_and_form_of_the_features(form):
    expected = noise.add_instance_noise(X, Y, 0.3, random_state=0)
    assert_array_equal(noise.add_instance_noise(form(X), Y, 0.3, random_state=0), expected)


def test_outliers_have_their_own_rate_and_the_rest_symmetric_noise():
    noisy, outlier = noise.add_outlier_noise(X, Y, 0.3, 0.2, outlier_rate=0.7, random_state=0)
    assert outlier.mean() == 0.2
    assert np.mean((noisy != Y)[outlier]) == pytest.approx(0.7, abs=0.02)
    assert_allclose(realised(Y[~outlier], noisy[~outlier]), noise.symmetric_matrix(3, 0.3), atol=0.02)


@pytest.mark.parametrize(
    ("features", "y", "share", "message"),
    [
        (X[:3], [0, 1, 2], 20, "outlier_share=20"),
        (X[:2], [0, 1, 2], 0.1, "2 rows"),
        (X[:3], [0, 1, np.nan], 0.1, "missing labels"),
        (X[:3], ["a", "b", None], 0.1, "missing labels"),
        ([[1], [2], [np.nan]], [0, 1, 2], 0.1, "missing or infinite"),
        ([["a"], ["b"], ["c"]], [0, 1, 2], 0.1, "numeric features"),
        (X[:3], [1, 1, 1], 0.1, "at least 2 classes"),
    ],
)
def test_bad_input_names_its_cause(features, y, share, message):
    with pytest.raises(ValueError, match=message):
        noise.add_outlier_noise(features, y, 0.2, share)
