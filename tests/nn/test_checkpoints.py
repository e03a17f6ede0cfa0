import errno
import os
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from truelabel import nn

RECIPE = nn.Recipe(epochs=2, batch_size=256, optimizer="adam")


def train(blobs, folder, method="ce", recipe=RECIPE, X=None):
    """Return the run, and the number of epochs that it did not take from a checkpoint."""
    seen = []
    runtime = nn.Runtime(checkpoint=folder, checkpoint_seconds=0, on_epoch=seen.append)
    X = blobs.X if X is None else X
    return nn.train_method(method, X, blobs.y, recipe=recipe, runtime=runtime), len(seen)


def test_a_run_in_which_one_value_differs_does_not_resume(blobs, tmp_path):
    edited = blobs.X.copy()
    edited[777, 2] += 1
    assert [train(blobs, tmp_path, X=X)[1] for X in (blobs.X, blobs.X, edited)] == [2, 0, 2]


def test_fine_tuning_does_not_resume_after_another_first_stage(blobs, tmp_path):
    train(blobs, tmp_path, "dmi")
    assert train(blobs, tmp_path, "dmi", replace(RECIPE, learning_rate=0.001))[1] == 2 + 1


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    weights = torch.load(path)["engine"]["model"]["0.4.weight"].numpy().tobytes()
    content[content.index(weights) + 3] ^= 0x40
    path.write_bytes(content)


@pytest.mark.parametrize(
    "spoil",
    [
        flip_a_bit,
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: path.write_bytes(b""),
        lambda path: torch.save({"model": torch.ones(2)}, path),
    ],
)
def test_a_damaged_checkpoint_is_named(spoil, blobs, tmp_path):
    train(blobs, tmp_path)
    spoil(next(tmp_path.iterdir()))
    with pytest.raises(OSError, match="is damaged"):
        train(blobs, tmp_path)


class MakesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("save", [torch.save, lambda value, path: path.write_bytes(pickle.dumps(value))])
def test_a_checkpoint_runs_no_code(save, blobs, tmp_path):
    train(blobs, tmp_path)
    save(MakesAFile(tmp_path / "made"), next(tmp_path.iterdir()))
    with pytest.raises(OSError, match="is damaged"):
        train(blobs, tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_stop_while_saving_leaves_the_earlier_checkpoint(stop, blobs, tmp_path, monkeypatch):
    saves = iter([None, stop])

    def fsync(_):
        if error := next(saves):
            raise error

    with monkeypatch.context() as patch, pytest.raises(type(stop)):
        patch.setattr(os, "fsync", fsync)
        train(blobs, tmp_path)
    assert [path.suffix for path in tmp_path.iterdir()] == [".checkpoint"]
    resumed, epochs = train(blobs, tmp_path)
    assert epochs == 1
    np.testing.assert_array_equal(resumed.scores(blobs.X), train(blobs, None)[0].scores(blobs.X))
