import csv

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from truelabel.data.read.reading import read_table
from truelabel.data.write.writing import WRITABLE, protect, replacing, unprotect, write_table

AWKWARD = [
    "=1+1",
    "@SUM(A1)",
    "-2+3",
    " +cmd",
    "\t=x",
    "'=quoted",
    "'tis",
    "-1",
    "+",
    "a;=1",
    'say "hi",\nZoë',
]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("'=+-@ \t\r1.a", max_size=5), min_size=1))
def test_protecting_can_be_undone_exactly(texts):
    assert unprotect(protect(pa.array(texts))).to_pylist() == texts


def test_a_csv_holds_no_formula_and_keeps_signed_numbers(tmp_path):
    write_table(pd.DataFrame({"=name": AWKWARD, "n": -1.5}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "n"]
    assert [row[0] for row in rows] == ["'" + text for text in AWKWARD[:6]] + AWKWARD[6:]
    assert {row[1] for row in rows} == {"-1.5"}


@pytest.mark.parametrize("suffix", WRITABLE)
def test_what_is_written_reads_back(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    write_table(pd.DataFrame({"row": range(len(AWKWARD)), "text": AWKWARD}), path)
    texts = read_table(path, ["text"]).strings("text")
    assert (unprotect(texts) if suffix in (".csv", ".tsv") else texts).to_pylist() == AWKWARD


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
