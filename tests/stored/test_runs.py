"""Run folders that an earlier release wrote still open, with their answers and their samples."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.planted import customers
from tests.stored.recording import FOLDER, RECORDS, assert_same, plain, read_record
from truelabel import workflow


def runs_with(pattern, folder=FOLDER):
    names = sorted(path.parent.name for path in folder.glob(f"runs/*/{pattern}"))
    assert names
    return pytest.mark.parametrize("name", names)


@pytest.fixture
def _in_a_copy(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER / "runs" / name, tmp_path / name))


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def reversed_lines(path):
    header, *lines = Path(path).read_text("utf-8").splitlines()
    return [header, *lines[::-1]]


def run_again(name, **options):
    record = read_record(f"runs/{name}")
    return getattr(workflow, record["command"])("data.csv", **record["options"], **options)


@runs_with("corrected.csv")
@pytest.mark.usefixtures("_in_a_copy")
def test_a_stored_run_writes_the_copy_that_it_wrote(name):
    before = Path("corrected.csv").read_bytes()
    applied = workflow.apply("run", "data.csv", out="corrected.csv", wrong="relabel")  # over its own copy
    assert applied.path.read_bytes() == before


@runs_with("corrected.csv")
@pytest.mark.usefixtures("_in_a_copy")
def test_a_stored_run_finds_its_rows_in_a_later_export(name):
    Path("later.csv").write_text("\n".join(reversed_lines("data.csv")), "utf-8")
    applied = workflow.apply("run", "later.csv", out="copy.csv", wrong="relabel")
    assert applied.path.read_text("utf-8").splitlines() == reversed_lines("corrected.csv")


@runs_with("predicted.csv")
@pytest.mark.usefixtures("_in_a_copy")
def test_a_stored_run_predicts_as_it_did_and_reads_new_rows_as_it_read_its_own(name):
    recorded = read("predicted.csv")
    data, id = ("data.csv", "key") if "id" in recorded else ("new.csv", None)
    found = read(workflow.predict("run", data, out="predicted.csv", id=id).path)
    shares = [column for column in recorded if column.startswith("p_")]
    for column in recorded.columns.difference(shares):
        assert found[column].tolist() == recorded[column].tolist()
    np.testing.assert_allclose(found[shares].astype(float), recorded[shares].astype(float), atol=1e-4, rtol=0)


@runs_with("rest.csv")
@pytest.mark.usefixtures("_in_a_copy")
def test_a_new_run_offers_the_rest_of_a_stored_sample(name):
    answers, summary = read("run/checked.csv"), run_again(name).summary
    assert (summary["checked"]["rows"], summary["noise_rate_interval"]) == (50, None)
    kept = ["row", "fingerprint", "draw", "probability", "frozen"]
    assert sorted(read("run/sample.csv")[kept].to_numpy().tolist()) == sorted(
        read("rest.csv")[kept].to_numpy().tolist()
    )
    assert read("run/checked.csv")[answers.columns].equals(answers)


@runs_with("record.json", RECORDS)
@pytest.mark.usefixtures("_in_a_copy")
def test_a_stored_sample_measures_what_it_did_once_it_is_answered_in_full(name):
    """Its figures rest on what the model believed at the draw, and not on the new fit."""
    summary = run_again(name, checked=list(Path().glob("rest.csv"))).summary
    assert_same(plain(summary), read_record(f"runs/{name}")["finished"], 1e-4)


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(FOLDER / "run", tmp_path / "run")


def test_a_stored_run_corrects_its_rows_in_any_order(run, tmp_path):
    (data := tmp_path / "data.csv").write_text("\n".join(reversed_lines(FOLDER / "data.csv")), "utf-8")
    applied = workflow.apply(run, data, out=tmp_path / "copy.csv", wrong="relabel")
    assert applied.path.read_text("utf-8").splitlines() == reversed_lines(FOLDER / "corrected.csv")
    assert min(applied.counts["corrected"], applied.counts["relabelled"]) > 0


def test_a_sample_that_was_begun_in_a_stored_run_can_be_finished(run, tmp_path):
    _, truth, given = customers(150)
    rest = pd.read_csv(run / "sample.csv", dtype=str, keep_default_na=False)
    rest["label"] = np.array(["01", "NA", "Köln"])[truth[rest["row"].astype(int)]]
    rest.to_csv(answers := tmp_path / "answers.csv", index=False)
    summary = workflow.fit(FOLDER / "data.csv", label="kind", out=run, checked=answers).summary
    low, high = summary["noise_rate_interval"]
    assert (len(rest), summary["checked"]["rows"]) == (60, 100)
    assert low < (given != truth).mean() < high


def test_a_newer_run_asks_for_an_upgrade(run):
    summary = json.loads((run / "summary.json").read_text())
    (run / "summary.json").write_text(json.dumps(summary | {"format": summary["format"] + 1}))
    with pytest.raises(ValueError, match="written by a newer truelabel"):
        workflow.fit(FOLDER / "data.csv", label="kind", out=run)
