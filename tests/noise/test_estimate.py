import tracemalloc
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from truelabel import noise


def test_anchors_worked_values(worked):
    assert_allclose(noise.estimate_by_anchors(worked.P), worked.T)
    robust = [[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.3, 0.3, 0.4]]
    assert_allclose(noise.estimate_by_anchors(worked.P, percentile=97), robust)


def test_robust_anchors_fall_back_to_the_maximum():
    assert_allclose(noise.estimate_by_anchors([[0.6, 0.4]] * 3, percentile=97), [[0.6, 0.4]] * 2)


def test_dual_t_worked_values(worked):
    expected = np.array([[17, 10, 3], [11, 16, 3], [4, 5, 21]]) / 30
    assert_allclose(noise.estimate_by_dual_t(worked.P, worked.y), expected)


def test_dual_t_copes_with_a_class_that_is_never_predicted():
    estimate = noise.estimate_by_dual_t([[0.8, 0.2], [0.6, 0.4]], [0, 1])
    assert_allclose(estimate, [[0.4, 0.6], [0.3, 0.7]])


@pytest.mark.parametrize(
    ("last", "counts", "matrix"),
    [
        (0, [[2, 1, 0], [1, 2, 0], [0, 0, 1]], [[2, 1, 0], [1, 2, 0], [0, 0, 3]]),
        (1, [[1, 1, 0], [0, 3, 0], [0, 0, 1]], [[2, 1, 0], [0, 3, 0], [0, 0, 3]]),
    ],
)
def test_confident_joint_worked_values(worked, last, counts, matrix):
    y = [*worked.y[:-1], last]
    assert_array_equal(noise.confident_joint(worked.P, y), counts)
    assert_allclose(noise.estimate_by_confident_joint(worked.P, y), np.array(matrix) / 3)


def test_confident_joint_copes_with_a_label_that_is_never_given(worked):
    assert_allclose(noise.estimate_by_confident_joint(worked.P, worked.y % 2)[2], [0, 0, 1])


def test_min_volume_needs_no_anchor_rows(worked):
    P = np.array(list(permutations([0.9, 0.1, 0]))) @ worked.T
    assert_allclose(noise.estimate_by_min_volume(P), worked.T, atol=1e-6)


@pytest.mark.parametrize("matrix", [noise.pair_matrix(6, 0.4), noise.symmetric_matrix(6, 0.7)])
def test_min_volume_beats_anchors_when_no_row_is_pure(matrix):
    clean = np.random.default_rng(0).dirichlet(np.full(6, 0.3), 5000)
    P = clean[clean.max(axis=1) < 0.8] @ matrix
    assert noise.matrix_error(noise.estimate_by_min_volume(P), matrix) < 1e-3
    assert noise.matrix_error(noise.estimate_by_anchors(P), matrix) > 0.05


def test_min_volume_refuses_uninformative_probabilities():
    with pytest.raises(ValueError, match="do not tell"):
        noise.estimate_by_min_volume([[0.6, 0.4]] * 5)


@pytest.mark.parametrize(
    ("P", "y", "message"),
    [
        ([[2.0, -1.0], [0.5, 3.0]], [0, 1], "softmax"),
        ([[np.nan, 0.5], [0.5, 0.5]], [0, 1], "none missing"),
        ([0.2, 0.8], [0, 1], "one column for each class"),
        (np.eye(2), ["a", "b"], "column numbers"),
        (np.eye(2), [1, 2], "column numbers"),
        (np.eye(2), [0], "2 rows"),
    ],
)
def test_bad_input_names_its_cause(P, y, message):
    with pytest.raises(ValueError, match=message):
        noise.estimate_by_dual_t(P, y)


def test_memory_mapped_probabilities_are_not_copied(tmp_path):
    y = np.arange(20_000) % 1000
    P = np.memmap(tmp_path / "P", np.float32, "w+", shape=(len(y), 1000))
    P[:], P[np.arange(len(y)), y] = 0.2 / 999, 0.8
    tracemalloc.start()
    by_anchors = noise.estimate_by_dual_t(P, y)
    by_counts = noise.estimate_by_confident_joint(P, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < P.nbytes / 2
    assert_allclose(by_anchors.diagonal(), 0.8, rtol=1e-5)
    assert_allclose(by_counts.diagonal(), 1)
