"""New rows are read as the training rows were."""

import numpy as np
import pandas as pd
import pytest

from truelabel import RobustClassifier


def level_meant(trained, new):
    """Return the trained level that each new value is predicted as, or None where it is like an unseen one."""
    rng, level = np.random.default_rng(0), np.arange(120) % len(trained)
    y = rng.random(120) < np.linspace(0.1, 0.7, len(trained))[level] ** 2
    X = pd.DataFrame({"city": pd.Categorical.from_codes(level, trained), "size": rng.normal(size=120)})
    model = RobustClassifier().fit(X, y)
    p = model.predict_proba(
        pd.DataFrame({"city": pd.Series([*trained, "?!", *new], dtype=object), "size": 0.0})
    )
    known, found = np.split(p[:, 1], [len(trained) + 1])
    assert np.diff(np.sort(known)).min() > 1e-4
    return [[*trained, None][np.flatnonzero(np.abs(known - value) < 1e-5)[0]] for value in found]


def test_a_level_in_another_case_or_spacing_is_the_trained_one_unless_that_is_ambiguous():
    found = level_meant(["New York", "ab", "AB"], ["New York", "NEW  YORK", "Ab", "Oslo", "ab"])
    assert found == ["New York", "New York", None, None, "ab"]


@pytest.mark.parametrize(
    ("trained", "new", "meant"),
    [
        ([True, False], [1, 0, "Yes", "n"], [True, False, True, False]),
        (["Yes", "No", "Unsure"], [True, 0.0], ["Yes", "No"]),
        (["1", "0"], ["TRUE", "no"], ["1", "0"]),
        (["02625", "1067", "000"], [2625, "01067", 0], ["02625", "1067", "000"]),
        (["01", "1"], ["001"], [None]),
        (["NO", "SE"], [0, False], [None, None]),
    ],
)
def test_another_spelling_of_a_truth_or_of_digits_is_the_one_trained_level_that_fits(trained, new, meant):
    assert level_meant(trained, new) == meant


def test_a_row_is_predicted_alike_alone_and_among_many():
    rng = np.random.default_rng(0)
    numbers = np.where(rng.random((4000, 60)) < 0.01, np.nan, rng.normal(size=(4000, 60)))
    X = pd.DataFrame(numbers).add_prefix("x")
    X = X.assign(**{f"c{n}": pd.Categorical(rng.integers(n, size=4000)) for n in (3, 50, 900)})
    model = RobustClassifier().fit(
        X, X["x0"].fillna(0) + X["c50"].cat.codes % 2 + rng.normal(size=4000) > 0.5
    )
    np.testing.assert_allclose(model.predict_proba(X[-1:]), model.predict_proba(X)[-1:], atol=1e-5)
