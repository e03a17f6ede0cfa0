"""A real process that runs out of room, or gets a signal, leaves the earlier result whole."""

import signal
import subprocess
import sys

import pytest

from tests.planted import customers
from truelabel import workflow

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")]

COMMANDS = {
    "fit": "fit data.csv --label y --out run --seed 1",
    "predict": "predict run data.csv --out predicted.parquet",
    "apply": "apply run data.csv --out fixed.csv --wrong drop",
}
NO_ROOM = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
SIGNALLED = "import os; os.fsync = lambda _: os.kill(os.getpid(), {})"  # all is written, and not yet in place
TROUBLES = {
    "no room": (NO_ROOM, 1, "Any earlier result is unchanged"),
    "Ctrl-C": (SIGNALLED.format(int(signal.SIGINT)), 130, "Interrupted"),
    "kill": (SIGNALLED.format(9), -9, ""),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    frame, _, given = customers(300)
    frame.assign(y=given).to_csv(data := folder / "data.csv", index=False)
    run = workflow.fit(data, label="y", out=folder / "run").folder
    workflow.predict(run, data, out=folder / "predicted.parquet")
    workflow.apply(run, data, out=folder / "fixed.csv", wrong="relabel")
    return folder


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize("command", COMMANDS)
def test_every_file_stays_as_it_was(folder, command, trouble):
    def contents(pattern):
        return {path: path.read_bytes() for path in folder.glob(pattern) if path.is_file()}

    before, (setup, status, message) = contents("*") | contents("run/*"), TROUBLES[trouble]
    done = subprocess.run(
        [
            sys.executable,
            "-B",
            "-c",
            f"{setup}; from truelabel.cli import main; main()",
            *COMMANDS[command].split(),
        ],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status
    assert message in done.stderr
    after = contents("*") | contents("run/*")
    assert {path: after[path] for path in before} == before
    assert trouble == "kill" or after == before  # only a kill can leave a hidden draft behind
