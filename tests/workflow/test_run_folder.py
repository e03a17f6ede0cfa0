import errno
import shutil

import pytest

from truelabel import workflow
from truelabel.workflow.runs import run as writer


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def refit(data, folder):
    return workflow.fit(data, label="plan", ignore=["calls"], out=folder)


@pytest.fixture
def folder(run, tmp_path):
    return shutil.copytree(run.folder, tmp_path / "run")


def test_a_second_run_replaces_the_first_and_leaves_other_files(data, folder):
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    refit(data, folder)
    changed = {name for name, content in contents(folder).items() if content != before[name]}
    results = {"labels.csv", "noise_matrix.csv", "summary.json", "report.html", "model.truelabel"}
    assert changed == results | {"sample.csv", "queue.csv", "fingerprints.npy"}
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_run_that_stops_while_writing_leaves_the_earlier_one_whole(data, folder, monkeypatch, failure):
    def save_half(model, path):
        path.write_bytes(b"PK")
        raise failure

    before = contents(folder)
    monkeypatch.setattr(writer, "save_model", save_half)
    with pytest.raises(type(failure)):
        refit(data, folder)
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["labels.csv", "summary.json", "report.html"])
def test_a_file_that_truelabel_did_not_write_is_not_replaced(data, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(FileExistsError, match=f"{name} was not written by truelabel"):
        refit(data, tmp_path)
    assert contents(tmp_path) == {name: b"{}"}


def test_notes_saved_into_a_result_are_not_lost_even_during_the_run(data, folder):
    def add_a_note(step):
        if step.startswith("Writing"):
            (folder / "labels.csv").write_text("my review")

    with pytest.raises(FileExistsError, match=r"labels\.csv has changed"):
        workflow.fit(data, label="plan", out=folder, progress=add_a_note)
    assert (folder / "labels.csv").read_text() == "my review"


def test_an_input_is_never_replaced(folder):
    with pytest.raises(FileExistsError, match="is an input"):
        workflow.fit(folder / "labels.csv", label="given", out=folder / ".." / "run")


def test_an_audit_does_not_leave_a_model_beside_results_of_another_run(data, folder):
    with pytest.raises(FileExistsError, match="holds a fitted model"):
        workflow.audit(data, label="plan", probabilities=data, out=folder)
