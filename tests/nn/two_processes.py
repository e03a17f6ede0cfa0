"""Launched by test_distributed.py: python -m torch.distributed.run --nproc-per-node 2 THIS FOLDER [KILL_EPOCH]."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import torch

from truelabel import nn
from truelabel.nn.plan import TrainingPlan
from truelabel.nn.training.training_set import TrainingSet


def network(shape, n_outputs):
    layers = (
        torch.nn.Conv2d(3, 4, 3),
        torch.nn.BatchNorm2d(4),
        torch.nn.AdaptiveAvgPool2d(1),
        torch.nn.Flatten(),
    )
    return torch.nn.Sequential(*layers, torch.nn.Dropout(0.1), torch.nn.Linear(4, n_outputs))


def run(folder, name, method, checkpoint=None, kill_epoch=None):
    data, rank, epochs = np.load(folder / "data.npz"), int(os.environ["RANK"]), []

    def on_epoch(entry):
        epochs.append(entry["epoch"])
        if entry["epoch"] == kill_epoch and rank == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    runtime = nn.Runtime("cpu", checkpoint=checkpoint, checkpoint_seconds=0, on_epoch=on_epoch)
    recipe = nn.recipe_for(method, data["X"], epochs=5, batch_size=31, learning_rate=0.1)
    task = TrainingSet(data["X"], data["y"])
    trained = TrainingPlan(method, network, recipe).run(task, 0, runtime, early_scores=True)
    found = {"T": trained.transition, "scores": trained.scores(data["X"]), "early": trained.early_scores}
    np.savez(folder / f"{name}-{rank}.npz", epochs=epochs, **found)


def main(folder, kill_epoch=None):
    if kill_epoch:
        run(folder, "whole", "robvolminnet")
        run(folder, "auto", "auto")
        torch.distributed.barrier()
        run(folder, "killed", "robvolminnet", folder / "checkpoints", int(kill_epoch))
    run(folder, "resumed", "robvolminnet", folder / "checkpoints")
    from truelabel import workflow

    options = {"method": "ce", "network": "mlp", "recipe": {"epochs": 1}, "runtime": {"device": "cpu"}}
    assert (workflow.train(folder / "data.npz", out=folder / "run", **options) is None) == (
        os.environ["RANK"] == "1"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
