"""A run folder never holds a mix of two runs."""

import contextlib
import itertools
import os
import shutil

import numpy as np
import pytest

from truelabel import workflow


def audit(folder, n_rows):
    data, probabilities = folder.with_name("data.csv"), folder.with_name("p.npy")
    data.write_text("n,y\n" + "".join(f"{row},{row % 2}\n" for row in range(n_rows)))
    np.save(probabilities, 0.1 + 0.8 * np.eye(2)[np.arange(n_rows) % 2])
    workflow.audit(data, label="y", probabilities=probabilities, out=folder)


def contents(folder):
    """Return all that a folder holds but its lock, with False for a folder."""
    return {
        path.name: path.is_file() and path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"
    }


@pytest.fixture
def folder(tmp_path):
    audit(tmp_path / "run", 20)
    (tmp_path / "run" / "mine.txt").write_text("mine")
    return tmp_path / "run"


def before_each_change(monkeypatch, action):
    """Call `action` before each call that changes the folder."""
    busy = []
    for function in (os.replace, os.unlink, os.rmdir, os.fsync):

        def changed(*args, original=function, **options):
            if not busy:
                busy.append(True)
                try:
                    action()
                finally:
                    busy.clear()
            return original(*args, **options)

        monkeypatch.setattr(os, function.__name__, changed)


def test_a_kill_at_any_point_never_mixes_two_runs_and_one_comes_back_whole(folder, tmp_path, monkeypatch):
    old, copies = contents(folder), []
    with monkeypatch.context() as patch:
        before_each_change(patch, lambda: copies.append(shutil.copytree(folder, tmp_path / str(len(copies)))))
        audit(folder, 30)
    whole = [old, contents(folder)]
    assert whole[1]["mine.txt"] == b"mine"

    outcomes = set()
    for copy in copies:
        files = {name: content for name, content in contents(copy).items() if content}
        assert any(files.items() <= run.items() for run in whole)
        with pytest.raises(
            ValueError, match="nothing to apply"
        ):  # any command that opens the folder mends it
            workflow.apply(copy, tmp_path / "data.csv", out=tmp_path / "fixed.csv")
        outcomes.add(whole.index(contents(copy)))
    assert outcomes == {0, 1}


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failure_at_any_point_leaves_one_run_whole(folder, tmp_path, monkeypatch, failure):
    old = contents(folder)
    for step in itertools.count():
        copy, steps = shutil.copytree(folder, tmp_path / str(step)), itertools.count()

        def fail_once(step=step, steps=steps):
            if next(steps) == step:
                raise failure

        with monkeypatch.context() as patch, contextlib.suppress(type(failure)):
            before_each_change(patch, fail_once)
            audit(copy, 30)
        now = contents(copy)
        assert now.keys() == old.keys()
        assert now == old or all(
            now[name] != old[name] for name in ("labels.csv", "report.html", "summary.json")
        )
        if next(steps) <= step:
            break
    assert step > 2 * len(old)
