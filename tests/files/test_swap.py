import contextlib
import itertools
import os
import shutil

import pytest

from truelabel.data.write.swap import LOCK, replacing_files, settle

NAMES = ["a.csv", "b.html", "c.json"]
WHOLE = [dict.fromkeys(NAMES, run) | {"mine.txt": "mine"} for run in ("old", "new")]


def write(folder, run):
    with replacing_files(folder) as draft:
        for name in NAMES:
            (draft / name).write_text(run)


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir() if path.name != LOCK}


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "run", "old")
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
    copies = []
    with monkeypatch.context() as patch:
        before_each_change(patch, lambda: copies.append(shutil.copytree(folder, tmp_path / str(len(copies)))))
        write(folder, "new")
    assert contents(folder) == WHOLE[1]

    outcomes = set()
    for copy in copies:
        assert not {"old", "new"} <= set(contents(copy).values())
        settle(copy)
        outcomes.add(WHOLE.index(contents(copy)))
    assert outcomes == {0, 1}


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failure_at_any_point_leaves_one_run_whole(folder, monkeypatch, failure):
    for step in itertools.count():
        write(folder, "old")
        steps = itertools.count()

        def fail_once(step=step, steps=steps):
            if next(steps) == step:
                raise failure

        with monkeypatch.context() as patch, contextlib.suppress(type(failure)):
            before_each_change(patch, fail_once)
            write(folder, "new")
        assert contents(folder) in WHOLE
        if next(steps) <= step:
            break
    assert step > 2 * len(NAMES)
