"""Numbers with a unit, with the minus last, or on a clock."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from truelabel.data.parse.columns import read_columns
from truelabel.data.parse.values import as_numbers, kind_of
from truelabel.data.read.table import Table

STEPS = np.arange(10, 50)
FORMS = [
    ("-{}.25 EUR", -STEPS - 0.25),
    ("1.0{},5 kg", STEPS + 1000.5),
    ("{}cm", STEPS),
    ("{}.25-", -STEPS - 0.25),
    ("06:{}:26", 6 * 3600 + 60 * STEPS + 26),
]


@pytest.mark.parametrize(("form", "expected"), FORMS)
def test_a_column_in_one_office_form_holds_numbers(form, expected):
    column = pd.Series([*map(form.format, STEPS), None])
    np.testing.assert_array_equal(as_numbers(column, kind_of(column))[:, 0], [*expected, np.nan])


@pytest.mark.parametrize("form", [form for form, _ in FORMS])
def test_a_file_keeps_them_as_the_text_that_fingerprints_are_made_of(form):
    texts = list(map(form.format, STEPS))
    assert (
        read_columns(Table(Path("a.csv"), pa.table({"x": texts})), {"x": None}).frame["x"].tolist() == texts
    )


@pytest.mark.parametrize("forms", [["{}A"], ["{} Main"], ["{}m"], ["{} kg", "{} lb"], ["3:{}"], ["{}-1"]])
def test_codes_and_mixed_units_stay_categories(forms):
    assert kind_of(pd.Series([form.format(step) for form in forms for step in STEPS])) == "category"
