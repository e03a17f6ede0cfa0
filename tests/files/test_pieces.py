"""Each part of a table is read as the whole is."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.files.fitting import fit, save_columns, shown

DAYS = pd.date_range("2024-01-01", "2024-05-31")


def spelled(form):
    return DAYS.strftime(form).tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"named months": spelled("%d %b %Y")},
        {"day first": spelled("%d.%m.%Y"), "month first": spelled("%m/%d/%Y")},
        {"one slip": [*spelled("%d/%m/%Y")[:62], "03/25/2024", *spelled("%d/%m/%Y")[63:]]},
        {"junk": ["unknown", "TBD", "soon", *spelled("%Y-%m-%d")[3:]]},
        {
            "point": ["0.5"] * 152,
            "thousands": [f"{n:,}".replace(",", ".") for n in range(1000, 1_520_000, 10_000)],
        },
    ],
    ids=lambda columns: " and ".join(columns),
)
def test_numbers_and_dates_are_not_decided_again_in_a_part(columns, tmp_path, shrink):
    data = save_columns(tmp_path / "data.csv", **columns)
    whole = shown(fit(data))
    assert (whole.notna().mean() > 0.97).all()
    assert all(kind.kind in "ifM" for kind in whole.dtypes)
    shrink("parts of a few rows")
    pd.testing.assert_frame_equal(shown(fit(data)), whole, check_dtype=False)


@pytest.mark.parametrize("bounds", [[], ["parts"]], ids=["whole", "in parts"])
def test_a_repeated_name_in_parquet_shifts_no_column(bounds, tmp_path, shrink):
    shrink(*bounds)
    rows = np.arange(8)
    columns = [rows, rows % 2, rows + 10, rows + 20]
    pq.write_table(pa.table(columns, names=["v", "label", "v", "w"]), tmp_path / "a.parquet")
    assert shown(fit(tmp_path / "a.parquet")).iloc[0].to_dict() == {"v": 0, "v (2)": 10, "w": 20}
    assert shown(fit(tmp_path / "a.parquet", ignore=["v", "w"])).iloc[0].to_dict() == {"v (2)": 10}


@pytest.mark.parametrize(("length", "held"), [(1000, True), (10_000, False)])
def test_a_text_that_parquet_stores_once_counts_for_every_row(length, held, tmp_path, shrink):
    shrink("tables over 1 MB")
    data = save_columns(tmp_path / "a.parquet", terms=["x" * length] * 200)
    assert isinstance(fit(data).audit.data, pd.DataFrame) == held


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


ROWS = pd.DataFrame({"x": np.arange(6), "label": np.arange(6) % 2})


def test_a_folder_may_hold_saved_indexes_and_empty_parts(folder):
    ROWS[:3].to_parquet(folder / "1.parquet")
    ROWS.iloc[[3, 5, 4]].to_parquet(folder / "10.parquet")
    ROWS[:0].to_parquet(folder / "2.parquet")
    assert shown(fit(folder)).to_dict("list") == {"x": [0, 1, 2, 3, 5, 4]}


def test_what_else_a_folder_holds_is_named_or_refused(folder):
    ROWS.to_csv(folder / "january.csv", index=False)
    pd.DataFrame().to_csv(folder / "nothing.csv")
    (folder / "2023").mkdir()
    assert "Passed over '2023' in data." in fit(folder).summary["notices"]
    ROWS.to_csv(folder / "february.csv.gz", index=False)
    with pytest.raises(ValueError, match=r"february\.csv\.gz cannot be read with the other files"):
        fit(folder)


def test_exports_that_were_put_end_to_end_are_refused(tmp_path):
    (tmp_path / "all.csv").write_text("a,b,label\n" + "1,2,x\n3,b,label\n" * 3)
    assert fit(tmp_path / "all.csv").summary["rows"] == 6
    (tmp_path / "all.csv").write_text("a,b,label\n1,2,x\n" * 2)
    with pytest.raises(ValueError, match="repeats its header"):
        fit(tmp_path / "all.csv")
