"""Numbers and dates that come as text."""

import numpy as np
import pandas as pd
import pytest

from truelabel import RobustClassifier

DAYS = pd.Series(pd.date_range("2024-01-01", periods=60, freq="3D"), name="x")
LATE = np.arange(60) + np.random.default_rng(0).normal(0, 9, 60) > 20


def fit(column):
    return RobustClassifier().fit(pd.DataFrame({"x": column}), LATE)


def predict(model, column):
    return model.predict_proba(pd.DataFrame({"x": column}))[:, 1]


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%d"]
)
def test_a_date_reads_alone_as_it_did_among_the_training_rows(spelling):
    dates, texts = DAYS.mask(DAYS.index == 5), DAYS.dt.strftime(spelling).mask(DAYS.index == 5, "n/a")
    model, expected = fit(texts), predict(fit(dates), dates)
    assert expected[1] < expected[-1] - 0.5
    np.testing.assert_array_equal(predict(model, texts), expected)
    for row in (1, 5, 9):
        assert predict(model, texts[row : row + 1]) == pytest.approx(expected[row], abs=1e-5)


def test_a_date_that_reads_two_ways_is_refused_where_training_showed_no_order():
    with pytest.raises(ValueError, match="'01/02/2024'"):
        predict(fit(DAYS), ["01/02/2024"])


def test_a_refusal_names_the_value_that_is_no_date():
    with pytest.raises(ValueError, match="but it has 'soon'"):
        predict(fit(DAYS), ["May 01, 2024", "soon", "later"])


def test_a_decimal_comma_in_training_settles_later_numbers():
    model = fit([f"1.{10 * i:03},5" for i in range(60)])
    assert (model.columns_.kinds, model.columns_.decimal) == ({"x": "decimal-comma number"}, ",")
    np.testing.assert_array_equal(predict(model, ["1.534", "2,5"]), predict(model, [1534, 2.5]))
    assert predict(model, ["1.534"]) > predict(model, [1.534]) + 0.3
