import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from truelabel import noise
from truelabel.noise import check_noise_matrix

T = np.array([[0.9, 0.1], [0.3, 0.7]])


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (T.T, "transposed"),
        ([[0.9, 0.11], [0.1, 0.89]], "transposed"),
        (pd.DataFrame(np.eye(2)).rename_axis(index="given", columns="true"), "transposed"),
        ([[0.5, 0.5], [0.5, 0.5]], "singular"),
        ([[1, 0.75, 0.75], [0.75, 1, 0.125], [0.75, 0.125, 1]] / np.c_[[2.5, 1.875, 1.875]], "singular"),
        ([[0.2, 0.8], [0.7, 0.3]], "no better than chance"),
        ([[90, 10], [30, 70]], "impossible rate, 90"),
        ([[1.0, 0.1], [-0.1, 0.9]], "impossible rate, -0.1"),
        ([[0.45, 0.05], [0.15, 0.35]], "Row 0 .* sums to 0.5"),
        ([[1, np.nan], [0, 1]], "missing"),
        ([[0.9, 0.1, 0], [0.3, 0.7, 0]], r"shape \(2, 3\)"),
        ([0.3, 0.1], r"shape \(2,\)"),
        (0.2, r"shape \(\)"),
        ([[1], [0, 1]], "square table"),
        (pd.DataFrame({"true": ["a", "b"], "a": [1, 0], "b": [0, 1]}), "index_col=0"),
    ],
)
def test_a_bad_matrix_names_its_fault(matrix, message):
    with pytest.raises(ValueError, match=message):
        check_noise_matrix(matrix)


def test_the_size_must_match_the_labels():
    with pytest.raises(ValueError, match=r"3 classes need \(3, 3\)"):
        check_noise_matrix(T, 3)


def test_rounded_rows_are_normalised_in_a_copy():
    typed = np.array([[0.67, 0.17, 0.17], [0.17, 0.67, 0.17], [0.1, 0.1, 0.8]])
    assert_allclose(check_noise_matrix(typed).sum(axis=1), 1)
    assert typed[0, 0] == 0.67


def test_one_class_may_lose_most_of_its_labels():
    matrix = [[0.9, 0.1, 0], [0.8, 0.07, 0.13], [0, 0.3, 0.7]]
    assert_allclose(check_noise_matrix(matrix), matrix)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(T[::-1, ::-1], index=["dog", "cat"], columns=["dog", "cat"]),
        pd.DataFrame(T[:, ::-1], index=["cat", "dog"], columns=["dog", "cat"]),
        pd.DataFrame(T[::-1, ::-1], columns=["dog", "cat"]),
        pl.DataFrame(T[::-1, ::-1], schema=["dog", "cat"], orient="row"),
        pd.DataFrame(T),
    ],
)
def test_a_frame_is_put_in_the_order_of_the_classes(frame):
    assert_allclose(check_noise_matrix(frame, classes=["cat", "dog"]), T)


@pytest.mark.parametrize("classes", [[0, 1], [3.0, 7.0], [False, True]])
def test_a_matrix_read_back_from_csv_matches_classes_that_are_not_text(classes):
    text = pd.DataFrame(T, index=classes, columns=classes).iloc[:, ::-1].to_csv()
    assert_allclose(check_noise_matrix(pd.read_csv(io.StringIO(text), index_col=0), classes=classes), T)


def test_a_frame_that_lacks_a_class_names_it():
    with pytest.raises(ValueError, match="no row for the class 'Dog'"):
        check_noise_matrix(
            pd.DataFrame(T, index=["cat", "dog"], columns=["cat", "dog"]), classes=["cat", "Dog"]
        )


@pytest.mark.parametrize(
    ("make", "arguments"),
    [
        (noise.symmetric_matrix, (10, 0.9)),
        (noise.symmetric_matrix, (3, 20)),
        (noise.symmetric_matrix, (3, -0.1)),
        (noise.symmetric_matrix, (3, np.nan)),
        (noise.pair_matrix, (10, 0.5)),
        (noise.binary_matrix, (0.6, 0.4)),
        (noise.binary_matrix, (-0.1, 0.4)),
    ],
)
def test_an_impossible_rate_is_refused(make, arguments):
    with pytest.raises(ValueError, match="impossible"):
        make(*arguments)


def test_classes_that_differ_only_by_a_decimal_point_keep_their_own_rows():
    frame = pd.DataFrame([[0.9, 0.1], [0.3, 0.7]], ["1.0", "1"], ["1.0", "1"])
    assert noise.check_noise_matrix(frame, classes=["1", "1.0"]).tolist() == [[0.7, 0.3], [0.1, 0.9]]
