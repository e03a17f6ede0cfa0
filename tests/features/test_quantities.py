"""Numbers with a unit, with the minus last, or on a clock."""

import numpy as np
import pandas as pd
import pytest

from tests.files.fitting import fit, save_columns
from truelabel import RobustClassifier

STEPS = np.tile(np.arange(10, 50), 2)
Y = STEPS % 10 > 4
FORMS = [
    ("-{}.25 EUR", -STEPS - 0.25),
    ("1.0{},5 kg", STEPS + 1000.5),
    ("{}cm", STEPS),
    ("{}.25-", -STEPS - 0.25),
    ("06:{}:26", 6 * 3600 + 60 * STEPS + 26),
]


@pytest.mark.parametrize(("form", "expected"), FORMS)
def test_a_column_in_one_office_form_holds_numbers(form, expected):
    texts, numbers = (
        pd.DataFrame({"x": [*map(form.format, STEPS), None]}),
        pd.DataFrame({"x": [*expected, np.nan]}),
    )
    found, wanted = (RobustClassifier().fit(X, [*Y, True]) for X in (texts, numbers))
    np.testing.assert_array_equal(found.predict_proba(texts), wanted.predict_proba(numbers))
    np.testing.assert_array_equal(found.predict_proba(texts), found.predict_proba(numbers))


@pytest.mark.parametrize("form", [form for form, _ in FORMS])
def test_a_file_keeps_them_as_the_text_that_fingerprints_are_made_of(form, tmp_path):
    texts = list(map(form.format, STEPS))
    run = fit(save_columns(tmp_path / "data.csv", x=texts))
    assert run.audit.data["x"].tolist() == texts
    assert run.model.columns_.kinds["x"].endswith("number")


@pytest.mark.parametrize("forms", [["{}A"], ["{} Main"], ["{}m"], ["{} kg", "{} lb"], ["3:{}"], ["{}-1"]])
def test_codes_and_mixed_units_stay_categories(forms):
    X = pd.DataFrame({"x": [form.format(step) for form in forms for step in STEPS]})
    assert RobustClassifier(text=[]).fit(X, np.tile(Y, len(forms))).columns_.kinds == {"x": "category"}
