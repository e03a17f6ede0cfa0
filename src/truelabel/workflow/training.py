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

from truelabel.audit.result import Audit
from truelabel.inference.calibration.coefficients import Origin, check_origin
from truelabel.noise.planting import parse_noise
from truelabel.store.folder import MODEL, RESULTS, check_folder
from truelabel.workflow.progress import Progress, silent
from truelabel.workflow.runs.lists import open_review
from truelabel.workflow.runs.review import Review
from truelabel.workflow.runs.run import Run, planted_facts, write_run

if TYPE_CHECKING:
    from truelabel.nn.estimator.classifier import NeuralClassifier
    from truelabel.workflow.inputs.training_data import TrainingData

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
    origin: Origin = "unknown",
    test: str | Path | None = None,
    noise: str | None = None,
    seeds: Sequence[int] = (0,),
    checked: Sequence[str | Path] | str | Path = (),
    runtime: Mapping[str, Any] | None = None,
    no_data: bool = False,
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
    out, origin, no_data, progress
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
        As in `fit`. The network learns from the corrected labels.
    runtime : mapping, optional
        The `device`, `workers` and `compile` of a `Runtime`.
    **reading
        `label`, `id`, `ignore`, `group`, `sheet`, `day_first`, `spellings` and `many_classes`, as in `fit`.
        For images, also `image`, the column or array that holds them, and `size`, the side to scale them to.
    """
    from truelabel import nn  # PyTorch is an extra, and slow to import.
    from truelabel.nn.plan import TrainingPlan
    from truelabel.workflow.inputs.training_data import load_training_data, read_noise_matrix

    data, out, test = Path(data), Path(out), None if test is None else Path(test)
    if len(seeds) != 1 and (test is None or len(set(seeds)) < max(len(seeds), 1)):
        raise ValueError("Several seeds give several test figures, so they must differ, and need --test.")
    parse_noise(noise or "none")
    origin = check_origin(origin)
    TrainingPlan(method, loss_options=loss_options)  # Refuses a wrong name before the data is read.
    check_folder(out, [*RESULTS, MODEL], [path for path in (data, test, noise_matrix) if path is not None])
    progress(f"Reading {data.name}")
    loaded = load_training_data(data, test, planting=noise is not None, **reading)
    model = nn.NeuralClassifier(
        method,
        network=network,
        recipe=dict(recipe or {}),
        noise_matrix=None if noise_matrix is None else read_noise_matrix(noise_matrix, loaded.classes),
        origin=origin,
        loss_options=loss_options,
        runtime=nn.Runtime(**(runtime or {}), checkpoint=out / CHECKPOINTS, on_epoch=_reporter(progress)),
        random_state=seeds[0],
    )
    progress("Training")
    labels = loaded.planted(noise, seeds[0])
    review = open_review(out, replace(loaded.dataset, labels=labels), checked)
    shared = {"groups": loaded.dataset.groups, "checked": _by_position(review), "test": loaded.test}
    model.fit(loaded.X, labels, **shared)
    loaded.dataset.keep_conventions_in(model)
    figures = [] if test is None else [model.evaluation_]
    for seed in seeds[1:]:
        repeat = nn.NeuralClassifier(**model.get_params(deep=False) | {"random_state": seed})
        figures.append(repeat.evaluate(loaded.X, loaded.planted(noise, seed), **shared))
    if int(os.environ.get("RANK", "0")):
        return None

    progress("Writing the results")
    # The audit takes the answers anew from the review, which also knows the samples that they were drawn in.
    audit = model.audit_ = review.applied_to(Audit(model.audit_.judgement.with_answers(None)))
    model.noise_matrix_ = audit.noise_matrix.to_numpy(copy=True)
    facts = {
        "command": "train",
        "seed": seeds[0],
        "origin": origin,
        "training": _configuration(model, noise, loaded),
    }
    if test is not None:
        facts["test"] = {"data": test.name, "sha256": loaded.digests[1]} | _test_facts(seeds, figures)
    if noise is not None:
        changed = (labels != loaded.dataset.labels) & labels.notna()
        facts["planted"] = planted = planted_facts(audit.rows["verdict"][changed.to_numpy()])
        review.notices.append(
            f"{planted['rows']:,} wrong labels were planted ({noise}). The given labels here include them."
        )
    run = write_run(review, audit, model, facts=facts, no_data=no_data)
    shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
    return run


def _by_position(review: Review) -> pd.DataFrame | None:
    """Return the answers by row number alone: a network that is given pixels cannot tell a file's name."""
    lines = review.checked
    return None if lines is None else lines.loc[lines["row"] != "", ["row", "label"]]


def _configuration(model: "NeuralClassifier", noise: str | None, loaded: "TrainingData") -> dict[str, Any]:
    network = model.graph_.find("network")
    assert network is not None
    return {
        "method": model.method,
        "network": network.settings["name"],
        "input_shape": network.settings["input_shape"],
        "recipe": asdict(model.recipe_),
        "loss_options": model.loss_options or {},
        "noise_matrix": None if model.noise_matrix is None else np.asarray(model.noise_matrix).tolist(),
        "noise": noise,
        "sha256": loaded.digests[0],
    }


def _test_facts(seeds: Sequence[int], figures: list[dict[str, Any]]) -> dict[str, Any]:
    table = pd.DataFrame(figures)
    means = {
        name: {"mean": table[name].mean(), "deviation": table[name].std() if len(table) > 1 else None}
        for name in ("best", "last")
    }
    return {"runs": [{"seed": seed} | run for seed, run in zip(seeds, figures, strict=True)]} | means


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
