import errno
import json
import signal
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from typer.testing import CliRunner

from truelabel import workflow
from truelabel.cli.commands import app

RED = "[red]\x1b[31m"


def truelabel(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture(autouse=True)
def in_a_folder_with_data(tmp_path, monkeypatch):
    X, y = make_blobs(n_samples=200, centers=[[-5, 0], [5, 0]], random_state=0)
    y[:20] = 1 - y[:20]
    frame = pd.DataFrame(X, columns=["x", "z"]).assign(colour=[[RED, "blue"][code] for code in y])
    frame.to_csv(tmp_path / "data.csv", index=False)
    monkeypatch.chdir(tmp_path)


def test_fit_predict_and_audit_follow_on_from_each_other(tmp_path):
    fitted = truelabel("fit", "data.csv", "--label", "colour", "--out", "run", "--seed", "3")
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert (fitted.exit_code, summary["seed"]) == (0, 3)
    assert "20 rows are worth a review" in fitted.stdout
    assert "From labels alone. The low end" in fitted.stdout
    assert "report.html" in fitted.stdout

    predicted = truelabel("predict", "run", "data.csv", "--out", "p.csv")
    assert "Predicted 200 rows" in predicted.stdout
    audited = truelabel(
        "audit", "data.csv", "--label", "colour", "--probabilities", "p.csv", "--out", "audit"
    )
    assert "20 rows are worth a review" in audited.stdout
    for result in (fitted, predicted, audited):
        assert r"[red]\x1b[31m" in result.stdout
        assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"fit {RED}.csv --label colour --out run", r"There is no file [red]\x1b[31m.csv."),
        ("fit data.csv --label color --out run", "Did you mean 'colour'?"),
        ("fit data.csv --label colour --out data.csv", "data.csv is a file. --out needs a folder."),
        ("fit . --label colour --out .", "holds the data"),
        ("predict nowhere data.csv --out p.csv", "There is no folder nowhere."),
        ("predict . data.csv --out p.csv", "holds no model"),
        ("predict data.csv data.csv --out p.csv", "data.csv"),
    ],
)
def test_an_expected_failure_is_one_line_and_a_non_zero_exit(arguments, message):
    result = truelabel(*arguments.split())
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 1, "The disk is full"),
        (MemoryError(), 1, "not enough memory"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_trouble_on_the_machine_is_put_in_plain_words(monkeypatch, failure, status, message):
    def fail(**options):
        raise failure

    monkeypatch.setattr(workflow, "demo", fail)
    result = truelabel("demo")
    assert result.exit_code == status
    assert message in result.stderr


def test_help_loads_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "truelabel", "fit", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow", "sklearn"}


KILLED_AMONG_THE_RENAMES = """
import os, signal
from truelabel.cli import main

def replace(source, target, original=os.replace):
    original(source, target)
    if os.path.basename(source) == "model.truelabel" and os.path.basename(os.path.dirname(source)) == "run":
        os.kill(os.getpid(), signal.SIGKILL)

os.replace = replace
main()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_the_earlier_run_comes_back_whole_after_a_kill_at_the_worst_moment(tmp_path):
    def contents():
        return {path.name: path.read_bytes() for path in (tmp_path / "run").iterdir()}

    fit = ["fit", "data.csv", "--label", "colour", "--out", "run"]
    truelabel(*fit)
    before = contents()
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AMONG_THE_RENAMES, *fit, "--ignore", "z"], check=False
    )
    assert killed.returncode == -signal.SIGKILL
    assert truelabel("predict", "run", "data.csv", "--out", "p.csv").exit_code == 0
    assert contents() == before
