"""Numbers and dates that come as text."""

import numpy as np
import pandas as pd
import pytest

from truelabel.data.parse.values import as_numbers, kind_of

DAYS = pd.Series(pd.date_range("2024-01-01", periods=60, freq="3D"))


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%d"]
)
def test_a_date_reads_alone_as_it_did_among_the_training_rows(spelling):
    texts = DAYS.dt.strftime(spelling).mask(DAYS.index == 5, "n/a")
    kind, expected = kind_of(texts), as_numbers(DAYS.mask(DAYS.index == 5), "date")
    np.testing.assert_array_equal(as_numbers(texts, kind), expected)
    for row in (1, 5, 9):
        np.testing.assert_array_equal(as_numbers(texts[row : row + 1], kind), expected[row : row + 1])


def test_a_date_that_reads_two_ways_is_refused_where_training_showed_no_order():
    with pytest.raises(ValueError, match="'01/02/2024'"):
        as_numbers(pd.Series(["01/02/2024"]), "date")


def test_a_decimal_comma_in_training_settles_later_numbers():
    kind = kind_of(pd.Series([f"1.{i:03},5" for i in range(40)]))
    assert as_numbers(pd.Series(["1.234", "2,5"]), kind).ravel().tolist() == [1234, 2.5]
