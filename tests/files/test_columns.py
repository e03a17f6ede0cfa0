from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from truelabel.data.parse.columns import read_columns, tell_unread
from truelabel.data.parse.notation import Conventions
from truelabel.data.read.table import Table


def convert(kind=None, fallback=None, delimiter=",", **columns):
    table = Table(Path("new.csv"), pa.table(columns), delimiter=delimiter)
    return read_columns(table, dict.fromkeys(columns, kind), fallback)


def test_a_stray_word_among_numbers_is_missing_and_named():
    columns = convert(x=[*map(str, range(30)), "about 7", "n/a"])
    assert columns.frame["x"].isna().tolist() == [False] * 30 + [True, True]
    assert tell_unread(columns.unread, "new.csv") == [
        "Column 'x' holds numbers, so 1 other value counted as missing: 'about 7'."
    ]


def test_a_few_codes_with_a_word_among_them_stay_categories():
    assert convert(x=["0", "1", "2", "3+", "NA"]).frame["x"].tolist() == ["0", "1", "2", "3+", "NA"]


@pytest.mark.parametrize(
    "texts", [["10.0.0.1", "10.0.0.2"], ["1.2.3", "1.10.4"], ["12:30", "13:45"], ["May", "June"]]
)
def test_texts_that_resemble_numbers_or_dates_stay_text(texts):
    assert convert(x=texts).frame["x"].tolist() == texts


def test_three_decimals_in_a_plain_file_are_decimals():
    columns = convert(x=["1.234", "12.500"])
    assert (columns.frame["x"].tolist(), columns.notices) == ([1.234, 12.5], [])


@pytest.mark.parametrize(("delimiter", "value"), [(",", 1234), (";", 1.234)])
def test_a_number_that_reads_two_ways_is_never_guessed_in_silence(delimiter, value):
    columns = convert(x=["1,234"], delimiter=delimiter)
    assert columns.frame["x"].tolist() == [value]
    assert f"'1,234' could mean two numbers and was read as {value}" in columns.notices[0]


def test_dates_that_read_two_ways_stop_unless_something_settles_them():
    with pytest.raises(ValueError, match=r"'01/02/2024'.*--day-first or --month-first"):
        convert(x=["03/03/2024", "01/02/2024"])
    assert convert(x=["01/02/2024"], fallback=Conventions(day_first=False)).frame["x"][0].month == 1
    assert (
        convert(x=["01/02/2024"], y=["25/12/2024"], fallback=Conventions(day_first=False)).frame["x"][0].month
        == 2
    )


def test_times_in_several_zones_become_utc():
    times = convert(x=["2024-03-01T12:00:00+01:00", "2024-03-01 11:00:00Z"]).frame["x"]
    assert times.tolist() == [pd.Timestamp("2024-03-01 11:00")] * 2


def test_a_duration_is_in_seconds_whatever_unit_is_stored():
    frame = convert(x=pa.array([90], pa.duration("s")), y=pa.array([90_000], pa.duration("ms"))).frame
    assert frame.iloc[0].tolist() == [90, 90]


def test_a_column_of_categories_stays_one_when_only_digits_turn_up():
    assert convert("category", x=["01", "2"], y=[1, 2]).frame.to_dict("list") == {
        "x": ["01", "2"],
        "y": ["1", "2"],
    }


@pytest.mark.parametrize(("kind", "dtype"), [("number", np.float64), ("date", "datetime64[us]")])
def test_an_empty_column_takes_the_kind_asked_for(kind, dtype):
    frame = convert(kind, x=["", ""], y=pa.nulls(2)).frame
    assert (frame.dtypes == dtype).all()
    assert frame.isna().all(axis=None)


@pytest.mark.parametrize("kind", ["number", "date"])
def test_a_column_of_another_kind_altogether_is_refused(kind):
    with pytest.raises(
        ValueError, match=f"'x' held {kind}s when the model was fitted, but new.csv has 'red'"
    ):
        tell_unread(convert(kind, x=["red", "red"]).unread, "new.csv")
