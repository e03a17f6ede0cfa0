import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from truelabel import nn

pytestmark = pytest.mark.slow
ROWS = 237  # Odd, so that the last batch must be filled with repeats.


@pytest.fixture(scope="module")
def folder(pictures, tmp_path_factory):
    """The results of two launches of two processes: the first is killed in its last run, the second resumes."""
    folder = tmp_path_factory.mktemp("two")
    np.savez(folder / "data.npz", X=pictures.X[:ROWS], y=pictures.y[:ROWS])
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    launch += ["--nproc-per-node", "2", Path(__file__).with_name("two_processes.py"), folder]
    killed = subprocess.run([*launch, "3"], capture_output=True, text=True, timeout=300)
    assert "SIGKILL" in killed.stderr, killed.stderr
    resumed = subprocess.run(launch, capture_output=True, text=True, timeout=300)
    assert resumed.returncode == 0, resumed.stderr
    return folder


@pytest.mark.parametrize("name", ["whole", "auto"])
def test_both_processes_learn_the_same_matrix_and_network(name, folder, pictures):
    first, second = (np.load(folder / f"{name}-{rank}.npz") for rank in (0, 1))
    for part in ("T", "scores", "early"):
        np.testing.assert_array_equal(first[part], second[part])
    assert not np.allclose(first["T"], nn.Transition(3)().detach(), atol=1e-4)
    assert (first["scores"].argmax(axis=1) == pictures.true[:ROWS]).mean() > 0.95


def test_each_row_is_scored_exactly_once_and_in_its_place(folder, pictures):
    shared = np.load(folder / "whole-0.npz")["early"]
    assert shared.shape == (ROWS, 3)
    assert (shared.argmax(axis=1) == pictures.true[:ROWS]).mean() > 0.95
    assert sorted(pd.read_csv(folder / "run" / "labels.csv")["row"]) == list(range(ROWS))


def test_a_killed_run_resumes_to_the_same_result(folder):
    whole, resumed = (np.load(folder / f"{name}-1.npz") for name in ("whole", "resumed"))
    assert resumed["epochs"].tolist() == [4, 5]
    for part in ("T", "scores", "early"):
        np.testing.assert_array_equal(resumed[part], whole[part])
