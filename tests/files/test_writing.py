"""The tables that the commands write."""

import csv
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from truelabel import workflow

FORMULAS = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "'=quoted"]
HARMLESS = ["'tis", "-1", "+", "a;=1", 'say "hi",\nZoë']
READERS = {
    ".csv": lambda path: pd.read_csv(path, dtype=str),
    ".tsv": lambda path: pd.read_csv(path, sep="\t", dtype=str),
    ".parquet": pd.read_parquet,
    ".jsonl": lambda path: pd.read_json(path, lines=True, precise_float=True),
}


def write_data(path, ids):
    ids = [*ids, *(f"row {row}" for row in range(len(ids), 40))]
    pd.DataFrame({"key": ids, "x": np.arange(40) % 2 + np.arange(40) / 99, "y": ["a", "b"] * 20}).to_parquet(
        path
    )
    return path


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    data = write_data(tmp_path_factory.mktemp("writing") / "data.parquet", FORMULAS + HARMLESS)
    return workflow.fit(data, label="y", id="key", out=data.with_name("run")).folder, data


@settings(derandomize=True, database=None, deadline=None, max_examples=10)
@given(
    st.lists(
        st.text("'=+-@ \t1.a", max_size=5).map(str.strip).filter(bool), min_size=20, max_size=40, unique=True
    )
)
def test_an_id_that_was_made_safe_still_finds_its_row(tmp_path_factory, ids):
    data = write_data(tmp_path_factory.mktemp("ids") / "data.parquet", ids)
    np.save(probabilities := data.with_name("p.npy"), np.tile([[0.9, 0.1], [0.1, 0.9]], (20, 1)))
    run = workflow.audit(
        data, label="y", id="key", probabilities=probabilities, out=data.with_name("run")
    ).folder
    lines = pd.read_csv(run / "labels.csv", dtype=str).sort_values("row", key=pd.to_numeric)
    lines[["id"]].assign(label=list("b" * 10 + "a" * 30)).to_csv(
        answers := data.with_name("answers.csv"), index=False
    )
    copy = workflow.apply(run, data, out=data.with_stem("copy"), checked=answers).path
    assert "".join(pd.read_parquet(copy)["y"]) == "b" * 10 + "a" * 30


def test_a_csv_holds_no_formula_and_says_that_it_is_utf_8(fitted, tmp_path):
    workflow.predict(*fitted, id="key", out=(out := tmp_path / "out.csv"))
    with out.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[:2] == ["\N{BYTE ORDER MARK}row", "id"]
    assert [row[1] for row in rows[:10]] == ["'" + text for text in FORMULAS] + HARMLESS
    assert '"a;=1"' in out.read_text("utf-8")


@pytest.mark.parametrize("suffix", READERS)
def test_every_format_holds_the_same_texts_and_digits(fitted, tmp_path, suffix):
    for name in ("exact.parquet", f"out{suffix}"):
        workflow.predict(*fitted, id="key", out=tmp_path / name)
    exact, found = pd.read_parquet(tmp_path / "exact.parquet"), READERS[suffix](tmp_path / f"out{suffix}")
    mark = "'" * (suffix in (".csv", ".tsv"))
    assert found["id"][:10].tolist() == [mark + text for text in FORMULAS] + HARMLESS
    assert found["p_a"].astype(exact["p_a"].dtype).equals(exact["p_a"])


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(fitted, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    (out := tmp_path / "out.csv").write_text(earlier := "row,predicted,p_a,p_b\n0,a,1,0\n")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        workflow.predict(*fitted, out=out)
    assert [file.read_text() for file in tmp_path.iterdir()] == [earlier]
