"""The `train` command."""

import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from truelabel.audit.report.summary import QUEUE
from truelabel.workflow.folder import MODEL, RESULTS, check_folder
from truelabel.workflow.lists import open_review
from truelabel.workflow.progress import Progress, silent
from truelabel.workflow.run import Run, write_run

if TYPE_CHECKING:
    from truelabel.nn.estimator.classifier import NeuralClassifier
    from truelabel.workflow.training_data import TrainingData

CHECKPOINTS = ".truelabel-checkpoints"
PROGRESS_SECONDS = 5.0


def train(
    data: str | Path,
    *,
    out: str | Path,
    method: str = "auto",
    network: str | None = None,
    recipe: Mapping[str, Any] | None = None,
    loss_options: dict[str, Any] | None = None,
    noise_matrix: str | Path | None = None,
    test: str | Path | None = None,
    noise: str | None = None,
    seeds: Sequence[int] = (0,),
    checked: Sequence[str | Path] | str | Path = (),
    runtime: Mapping[str, Any] | None = None,
    progress: Progress = silent,
    **reading: Any,
) -> Run | None:
    """Train a network from scratch on a table or images, audit the labels, and write both to a folder.

    An interrupted run resumes when it is started again. Under `torchrun`, only the first process writes,
    and the others return None.

    Parameters
    ----------
    data : str or Path
        A table; a folder of images with one subfolder a class; a .npz file; or Parquet with image bytes.
    out, progress
        As in `fit`.
    method, network, recipe, loss_options
        As in `NeuralClassifier`.
    noise_matrix : str or Path, optional
        A table of the known noise, laid out like a run's ``noise_matrix.csv``.
    test : str or Path, optional
        Data like `data`, with labels that are taken to be right.
    noise : str, optional
        Noise to plant in the labels first, such as "symmetric:0.4" or "outliers:0.5,0.2".
    seeds : sequence of int, default=(0,)
        The model and the audit come from the first. Each other adds a run, with new noise, to the test figures.
    checked : path or sequence of paths
        As in `fit`, but they improve only the audit: the network learns from the labels as they are.
    runtime : mapping, optional
        The `device`, `workers` and `compile` of a `Runtime`.
    **reading
        `label`, `id`, `ignore`, `group`, `sheet`, `day_first`, `spellings` and `many_classes`, as in `fit`.
        For images, also `image`, the column or array that holds them, and `size`, the side to scale them to.
    """
    from truelabel import nn  # PyTorch is an extra, and slow to import.
    from truelabel.nn.entry import Plan
    from truelabel.nn.planting import parse_noise
    from truelabel.workflow.training_data import load_training_data, read_noise_matrix

    data, out, test = Path(data), Path(out), None if test is None else Path(test)
    if len(seeds) != 1 and (test is None or len(set(seeds)) < max(len(seeds), 1)):
        raise ValueError("Several seeds give several test figures, so they must differ, and need --test.")
    parse_noise(noise or "none")
    Plan(method, loss_options=loss_options)  # Refuses a wrong name before the data is read.
    check_folder(out, [*RESULTS, MODEL], [path for path in (data, test, noise_matrix) if path is not None])
    progress(f"Reading {data.name}")
    loaded = load_training_data(data, test, **reading)
    model = nn.NeuralClassifier(
        method,
        network=network,
        recipe=dict(recipe or {}),
        noise_matrix=None if noise_matrix is None else read_noise_matrix(noise_matrix, loaded.classes),
        loss_options=loss_options,
        runtime=nn.Runtime(**(runtime or {}), checkpoint=out / CHECKPOINTS, on_epoch=_reporter(progress)),
        random_state=seeds[0],
    )
    progress("Training")
    labels, groups = loaded.planted(noise, seeds[0]), loaded.dataset.groups
    review = open_review(out, replace(loaded.dataset, labels=labels), checked)
    model.fit(loaded.X, labels, groups=groups, test=loaded.test)
    runs = [] if test is None else [{"seed": seeds[0]} | model.evaluation_]
    for seed in seeds[1:]:
        repeat = nn.NeuralClassifier(**model.get_params(deep=False) | {"random_state": seed})
        runs.append(
            {"seed": seed}
            | repeat.evaluate(loaded.X, loaded.planted(noise, seed), loaded.test, groups=groups)
        )
    if int(os.environ.get("RANK", "0")):
        return None

    progress("Writing the results")
    facts: dict[str, Any] = {
        "command": "train",
        "seed": seeds[0],
        "training": _configuration(model, noise, loaded),
    }
    dataset = loaded.dataset
    if test is not None:
        facts["test"] = {"data": test.name, "sha256": loaded.digests[1], "runs": runs} | _means(runs)
    if noise is not None:
        verdicts = model.audit_.rows["verdict"][(labels != dataset.labels) & labels.notna()]
        found = {"called_wrong": (verdicts == "wrong").sum(), "in_review_queue": verdicts.isin(QUEUE).sum()}
        facts["planted"] = {"rows": len(verdicts)} | {name: int(count) for name, count in found.items()}
        notice = f"{len(verdicts):,} wrong labels were planted ({noise}). The given labels here include them."
        review.notices.append(notice)
    run = write_run(review, review.applied_to(model.audit_), model, facts=facts)
    shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
    return run


def _configuration(model: "NeuralClassifier", noise: str | None, loaded: "TrainingData") -> dict[str, Any]:
    return {
        "method": model.method,
        "network": model.networks_.name,
        "input_shape": model.networks_.input_shape,
        "recipe": asdict(model.recipe_),
        "loss_options": model.loss_options or {},
        "noise_matrix": None if model.noise_matrix is None else np.asarray(model.noise_matrix).tolist(),
        "noise": noise,
        "sha256": loaded.digests[0],
    }


def _means(runs: list[dict[str, Any]]) -> dict[str, dict[str, float | None]]:
    table = pd.DataFrame(runs)
    return {
        name: {"mean": table[name].mean(), "deviation": table[name].std() if len(runs) > 1 else None}
        for name in ("best", "last")
    }


def _reporter(progress: Progress) -> Callable[[dict[str, float]], None]:
    """Return what tells the progress after an epoch, every few seconds at most."""
    told, finished = time.monotonic(), 0

    def report(entry: dict[str, float]) -> None:
        nonlocal told, finished
        if time.monotonic() - told >= PROGRESS_SECONDS:
            told, left = time.monotonic(), (entry["epochs"] - entry["epoch"]) * entry["seconds"]
            time_left = f"{left / 60:.0f} min" if left > 90 else f"{left:.0f} s"
            progress(
                f"Training network {finished + 1}: epoch {entry['epoch']} of {entry['epochs']}, {time_left} left"
            )
        finished += entry["epoch"] == entry["epochs"]

    return report
