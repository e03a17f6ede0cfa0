"""Which columns of a file hold numbers or dates, and how their values are read."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.files.fitting import fit, save_columns
from truelabel import workflow


@pytest.fixture
def read(tmp_path):
    """Gives the first column as the command reads it, and the notices."""

    def read(delimiter=",", suffix=".csv", day_first=None, **columns):
        run = fit(save_columns(tmp_path / f"data{suffix}", delimiter, **columns), day_first=day_first)
        return run.audit.data["x"][: len(columns["x"])], run.summary["notices"]

    return read


def test_a_stray_word_among_numbers_is_missing_and_named(read):
    x, notices = read(x=[*map(str, range(30)), "about 7", "n/a"])
    assert x.isna().tolist() == [False] * 30 + [True, True]
    assert notices[0] == "Column 'x' holds numbers, so 1 other value counted as missing: 'about 7'."


@pytest.mark.parametrize(
    "texts",
    [
        ["0", "1", "2", "3+", "NA"],
        ["10.0.0.1", "10.0.0.2"],
        ["1.2.3", "1.10.4"],
        ["12:30", "13:45"],
        ["May", "June"],
    ],
)
def test_codes_and_texts_that_resemble_numbers_or_dates_stay_text(read, texts):
    assert read(x=texts)[0].tolist() == texts


def test_three_decimals_in_a_plain_file_are_decimals(read):
    x, notices = read(x=["1.234", "12.500"])
    assert x.tolist() == [1.234, 12.5]
    assert not any("two numbers" in notice for notice in notices)


@pytest.mark.parametrize(("delimiter", "value"), [(",", 1234), (";", 1.234)])
def test_a_number_that_reads_two_ways_is_never_guessed_in_silence(read, delimiter, value):
    x, notices = read(delimiter, x=["1,234"])
    assert x.tolist() == [value]
    assert f"'1,234' could mean two numbers and was read as {value}" in notices[0]


def test_dates_that_read_two_ways_stop_unless_something_settles_them(read):
    with pytest.raises(ValueError, match=r"'01/02/2024'.*--day-first or --month-first"):
        read(x=["03/03/2024", "01/02/2024"])
    assert read(x=["01/02/2024"], day_first=False)[0][0].month == 1
    assert read(x=["01/02/2024"], y=["25/12/2024"], day_first=False)[0][0].month == 2


def test_times_in_several_zones_become_utc(read):
    times, _ = read(x=["2024-03-01T12:00:00+01:00", "2024-03-01 11:00:00Z"])
    assert times.tolist() == [pd.Timestamp("2024-03-01 11:00")] * 2


@pytest.mark.parametrize(("count", "unit"), [(90, "s"), (90_000, "ms")])
def test_a_duration_is_in_seconds_whatever_unit_is_stored(read, count, unit):
    assert read(suffix=".parquet", x=pa.array([count], pa.duration(unit)).to_pandas())[0].tolist() == [90]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its label follows the code, and its numbers and dates have gaps."""
    rows = np.arange(120)
    columns = {
        "code": np.array(["01", "2", "01", "other"])[rows % 4],
        "number": np.where(rows % 9, rows % 7 / 2, np.nan),
        "date": pd.Series(pd.to_datetime(rows % 11, unit="D")).where(rows % 13 > 0),
    }
    return fit(save_columns(tmp_path_factory.mktemp("kinds") / "data.csv", **columns))


def predict(run, path, **columns):
    data = save_columns(path, **{"code": ["01", "2"], "number": 1, "date": "1970-01-02"} | columns)
    return pd.read_csv(workflow.predict(run.folder, data, out=path.with_name("p.csv")).path)["predicted"][
        :2
    ].tolist()


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
@pytest.mark.parametrize("columns", [{}, {"code": [1, 2]}, {"number": None}, {"date": None}], ids=str)
def test_a_column_keeps_its_kind_when_it_is_empty_or_only_digits_turn_up(run, columns, name, tmp_path):
    assert predict(run, tmp_path / name, **columns) == [0, 1]


@pytest.mark.parametrize("kind", ["number", "date"])
def test_a_column_of_another_kind_altogether_is_refused(run, kind, tmp_path):
    with pytest.raises(
        ValueError, match=f"'{kind}' held {kind}s when the model was fitted, but new.csv has 'red'"
    ):
        predict(run, tmp_path / "new.csv", **{kind: "red"})
