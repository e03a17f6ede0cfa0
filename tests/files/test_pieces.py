"""Each part of a table is read as the whole is."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from truelabel.data.parse.columns import read_columns, read_part
from truelabel.data.read.pieces import TableFiles
from truelabel.data.read.reading import read_table
from truelabel.data.read.table import Table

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
def test_numbers_and_dates_are_not_decided_again_in_a_part(columns):
    table = Table(Path("data.csv"), pa.table(columns), delimiter=",")
    whole = read_columns(table, dict.fromkeys(columns))
    assert (whole.frame.notna().mean() > 0.97).all()
    assert all(kind.kind in "ifM" for kind in whole.frame.dtypes)
    parts = [read_part(table.take(slice(start, start + 4)), whole.notations)[0] for start in range(0, 152, 4)]
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), whole.frame, check_dtype=False)


def test_a_repeated_name_in_parquet_shifts_no_column(tmp_path):
    pq.write_table(pa.table([[1], [2], [3], [4]], names=["v", "label", "v", "w"]), tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").cells.to_pylist() == [{"v": 1, "label": 2, "v (2)": 3, "w": 4}]
    assert TableFiles.open(tmp_path / "a.parquet", []).only(["v (2)"]).read().cells.to_pylist() == [
        {"v (2)": 3}
    ]


def test_a_text_that_parquet_stores_once_counts_for_every_row(tmp_path):
    pq.write_table(pa.table({"terms": ["x" * 1000] * 5000}), tmp_path / "a.parquet")
    assert TableFiles.open(tmp_path / "a.parquet", []).size == pytest.approx(5_000_000, rel=0.1)


def test_a_folder_may_hold_saved_indexes_and_empty_parts(tmp_path):
    frame = pd.DataFrame({"x": np.arange(6)})
    frame[:3].to_parquet(tmp_path / "1.parquet")
    frame.iloc[[3, 5, 4]].to_parquet(tmp_path / "10.parquet")
    frame[:0].to_parquet(tmp_path / "2.parquet")
    assert read_table(tmp_path).cells.to_pydict() == {"x": [0, 1, 2, 3, 5, 4]}


def test_what_else_a_folder_holds_is_named_or_refused(tmp_path):
    frame = pd.DataFrame({"x": [1, 2], "y": [3, 4]})
    frame.to_csv(tmp_path / "january.csv", index=False)
    pd.DataFrame().to_csv(tmp_path / "nothing.csv")
    (tmp_path / "2023").mkdir()
    assert f"Passed over '2023' in {tmp_path.name}." in read_table(tmp_path).notices
    frame.to_csv(tmp_path / "february.csv.gz", index=False)
    with pytest.raises(ValueError, match=r"february\.csv\.gz cannot be read with the other files"):
        read_table(tmp_path)


def test_exports_that_were_put_end_to_end_are_refused(tmp_path):
    (tmp_path / "all.csv").write_text("a,b,label\n1,2,x\n3,b,label\n")
    assert len(read_table(tmp_path / "all.csv")) == 2
    (tmp_path / "all.csv").write_text("a,b,label\n1,2,x\n" * 2)
    with pytest.raises(ValueError, match="repeats its header"):
        read_table(tmp_path / "all.csv")
