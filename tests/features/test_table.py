"""Values as the matrices that the views learn from."""

import numpy as np
import pandas as pd
import pytest
from truelabel.features.table import TableEncoder

from truelabel.data.parse.values import as_category
from truelabel.features.values import Values


def cities(*names):
    return Values(np.empty((len(names), 0)), [as_category(pd.Series(names))])


def test_a_level_in_another_case_or_spacing_is_the_trained_one_unless_that_is_ambiguous():
    encoder = TableEncoder.fit(cities(*["New York", "ab", "AB"] * 2))
    codes = encoder.transform(cities("New York", "NEW  YORK", "Ab", "Oslo", "ab")).columns[:, 0]
    assert codes.tolist() == [1, 1, 3, 3, 2]


def test_a_row_is_encoded_alike_alone_and_among_many():
    random = np.random.default_rng(0)
    numbers = np.where(random.random((4000, 60)) < 0.01, np.nan, random.normal(size=(4000, 60)))
    values = Values(numbers, [as_category(pd.Series(random.integers(n, size=4000))) for n in (3, 50, 900)])
    encoder = TableEncoder.fit(values)
    many, alone = (
        encoder.transform(values).take(slice(-1, None)),
        encoder.transform(values.take(slice(-1, None))),
    )
    np.testing.assert_array_equal(alone.dense, many.dense)
    np.testing.assert_array_equal(alone.columns, many.columns)
    np.testing.assert_array_equal(alone.sparse.toarray(), many.sparse.toarray())


@pytest.mark.parametrize(
    ("trained", "new", "meant"),
    [
        ([True, False], [1, 0, "Yes", "n"], ["true", "false", "true", "false"]),
        (["Yes", "No", "Unsure"], [True, 0.0], ["Yes", "No"]),
        (["1", "0"], ["TRUE", "no"], ["1", "0"]),
        (["02625", "1067", "000"], [2625, "01067", 0], ["02625", "1067", "000"]),
        (["01", "1"], ["001"], [None]),
        (["NO", "SE"], [0, False], [None, None]),
    ],
)
def test_another_spelling_of_a_truth_or_of_digits_is_the_one_trained_level_that_fits(trained, new, meant):
    encoder = TableEncoder.fit(cities(*trained * 2))
    levels = [*encoder.levels[0], None]
    assert [levels[int(code)] for code in encoder.transform(cities(*new)).columns[:, 0]] == meant
