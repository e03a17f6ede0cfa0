"""What is timed. Each job runs in a process of its own, on the inputs in a folder, and prints its figures."""

import json
import resource
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import timed
from benchmarks.scale import generate

Figures = dict[str, float]


def peak_gb() -> float:
    """Return the most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e9 / 1024
    )


def _measured(work: Callable[[], Any]) -> tuple[Any, Figures]:
    before, used = peak_gb(), time.process_time()
    with warnings.catch_warnings(action="ignore"):
        result, seconds = timed(work)
    return result, {
        "seconds": seconds,
        "CPU seconds": time.process_time() - used,
        "peak GB": peak_gb(),
        "added GB": peak_gb() - before,
    }


def _f1(folder: Path, given: np.ndarray, flagged: Any) -> Figures:
    wrong, flagged = given != np.load(folder / "true.npy"), np.asarray(flagged)
    return {"F1": 2 * (wrong & flagged).sum() / (wrong.sum() + flagged.sum())}


def _training_and_test(folder: Path) -> tuple[Any, np.ndarray, Any, np.ndarray]:
    if (folder / "table.parquet").exists():
        X = pd.read_parquet(folder / "table.parquet")
        given = X.pop("label").to_numpy()
        return X, given, *generate.table(generate.TEST_ROWS, 0)
    X, given = np.load(folder / "X.npy"), np.load(folder / "given.npy")
    return X, given, *generate.embeddings(generate.TEST_ROWS // 5, given.max() + 1, 0)


def library(folder: Path) -> Figures:
    """Fit `RobustClassifier` to data in memory."""
    from truelabel import RobustClassifier

    X, given, X_test, y_test = _training_and_test(folder)
    model = RobustClassifier()
    rows, figures = _measured(lambda: model.fit(X, given).audit_.rows)
    accuracy = np.mean(model.predict(X_test) == y_test)
    return figures | _f1(folder, given, rows["verdict"] == "wrong") | {"accuracy": accuracy}


def command(folder: Path, scheduler: str | None = None) -> Figures:
    """Do what ``truelabel fit`` does, from the file to the folder of results."""
    from truelabel import workflow

    data, out = folder / "table.parquet", folder / ("run on cluster" if scheduler else "run")
    run, figures = _measured(lambda: workflow.fit(data, label="label", out=out, scheduler=scheduler))
    X_test, y_test = generate.table(generate.TEST_ROWS, 0)
    given = pd.read_parquet(data, columns=["label"])["label"].to_numpy()
    accuracy = np.mean(run.model.predict(X_test).astype(int) == y_test)
    return figures | _f1(folder, given, run.audit.rows["verdict"] == "wrong") | {"accuracy": accuracy}


def cluster(folder: Path) -> Figures:
    """Do the same with two worker processes. The processor time and the memory are those of the caller alone."""
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as local:
        return command(folder, local.scheduler_address)


def prediction(folder: Path) -> Figures:
    """Do what ``truelabel predict`` does, with the model that `command` left."""
    from truelabel import workflow

    out = folder / "predictions.parquet"
    return _measured(lambda: workflow.predict(folder / "run", folder / "table.parquet", out=out))[1]


def clean_learning(folder: Path) -> Figures:
    """Fit cleanlab's `CleanLearning` around early-stopped boosting or, for embeddings, logistic regression."""
    from cleanlab.classification import CleanLearning
    from sklearn.linear_model import LogisticRegression

    from benchmarks.tables import for_boosting

    X, given, X_test, y_test = _training_and_test(folder)
    if isinstance(X, pd.DataFrame):
        inner, X, X_test = for_boosting(X, X_test, 0)
    else:
        inner = LogisticRegression()
    model, figures = _measured(lambda: CleanLearning(inner, seed=0).fit(X, given))
    accuracy = np.mean(model.predict(X_test) == y_test)
    return figures | _f1(folder, given, model.label_issues_df["is_label_issue"]) | {"accuracy": accuracy}


def audit_labels(folder: Path) -> Figures:
    """Audit labels by probabilities in memory."""
    from truelabel import audit_labels

    given, probabilities = np.load(folder / "given.npy"), np.load(folder / "X.npy")
    rows, figures = _measured(lambda: audit_labels(given, probabilities).rows)
    return figures | _f1(folder, given, rows["verdict"] == "wrong")


def find_label_issues(folder: Path) -> Figures:
    """Do the same with cleanlab. The memory of the processes that it starts is not counted."""
    from cleanlab.filter import find_label_issues

    given, probabilities = np.load(folder / "given.npy"), np.load(folder / "X.npy")
    flagged, figures = _measured(lambda: find_label_issues(given, probabilities))
    return figures | _f1(folder, given, flagged)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2])), default=float))
