"""Columns that are left out, or named, because they identify rows or give the label away."""

import numpy as np
import pandas as pd
import pytest

from truelabel.features.screen import screen, screened_rows
from truelabel.features.values import kind_of

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(4, size=600)
RISING = np.cumsum(RANDOM.integers(1, 50, 600))


def found(y, n_rows=None, **columns):
    frame = pd.DataFrame(columns)
    findings = screen(frame, [kind_of(column) for _, column in frame.items()], y, n_rows)
    return {name: "out" if finding.leave_out else "named" for name, finding in findings.items()}


@pytest.mark.parametrize(
    "order",
    [RISING, -RISING, np.where(np.arange(600) == 7, np.nan, RISING), pd.to_datetime(RISING, unit="s")],
    ids=["rising", "falling", "with a gap", "times"],
)
def test_the_order_of_a_file_sorted_by_label_is_left_out(order):
    assert found(np.sort(Y), entry=order) == {"entry": "out"}
    assert found(Y, entry=order) == {}


def test_a_measurement_whose_ranges_are_the_classes_is_kept_and_named():
    assert found(np.sort(Y), mass=RISING / 7) == {"mass": "named"}


def test_row_numbers_are_left_out_though_shuffled_and_with_repeated_rows():
    assert found(Y, n=np.random.default_rng(1).permutation(np.r_[:590, :10])) == {"n": "out"}


def test_a_sample_tells_row_numbers_from_amounts_of_the_same_span():
    random = np.random.default_rng(1)
    y = random.integers(3, size=2_000_000)
    rows = screened_rows(y)
    columns = {"n": random.permutation(len(y))[rows], "price": random.integers(len(y), size=len(rows))}
    assert found(y[rows], len(y), **columns) == {"n": "out"}


def test_a_one_hot_label_is_left_out():
    columns = {f"is_{label}": label == Y for label in range(1, 4)}
    assert found(Y, rare=np.arange(600) < 12, **columns) == dict.fromkeys(columns, "out")


def test_a_wider_category_of_the_label_is_kept_and_named():
    assert found(Y, family=Y // 2) == {"family": "named"}


def test_a_copy_of_the_label_is_left_out_where_half_of_it_is_blank():
    assert found(Y, copy=np.where(np.arange(600) % 2, Y, np.nan)) == {"copy": "out"}


def test_a_copy_of_the_label_is_left_out_with_three_rows_a_class():
    y = np.arange(600) % 200
    assert found(y, copy=7 * y) == {"copy": "out"}


def test_a_copy_of_the_label_is_left_out_where_it_is_read_as_text():
    frame = pd.DataFrame({"about": [f"a request of kind {label}" for label in Y]})
    assert screen(frame, ["text"], Y)["about"].leave_out
