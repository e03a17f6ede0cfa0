"""What is said of right and wrong labels, with each family left out: ``python -m benchmarks.truth DATA``."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from benchmarks.calibration.left_out import left_out
from benchmarks.calibration.sources import Source, load_sources
from benchmarks.common import OUT, Store, markdown
from benchmarks.measures import calibration_gaps, detection
from benchmarks.peer import run_cleanlab
from benchmarks.table_cases import NOISES, make_case, training_rows
from truelabel import Audit, RobustClassifier

SEPARATED = ("pendigits", "segment", "shuttle", "splice")  # where 3,000 right labels leave under 5% of errors
SAME_KEY = ("cifar10n_random1", "cifar10n_worst")  # whose right labels are those of another set
Figures = dict[str, Any]


def said(audit: Audit, wrong: np.ndarray) -> Figures:
    """Return what an audit says, and how near that is to the truth."""
    (low, high), p_wrong = audit.noise_rate_range, audit.rows["p_wrong"].to_numpy()
    return detection(wrong, p_wrong, wrong=(audit.rows["verdict"] == "wrong").to_numpy()) | {
        "true": wrong.mean(),
        "low": low,
        "high": high,
        "held": float(low <= wrong.mean() <= high),
        "rate": audit.noise_rate,
        "rate error": abs(audit.noise_rate - wrong.mean()),
        "gaps": calibration_gaps(wrong, p_wrong).tolist(),
    }


def audited(source: Source, given: np.ndarray, origin: Any = "unknown") -> Figures:
    """Audit all rows of a data set."""
    return said(RobustClassifier(origin=origin).fit(source.X, given).audit_, given != source.true)


def beside_no_noise(source: Source) -> Figures:
    """Predict 30% of the rows, beside the same model when it is told that the labels are right."""
    X, X_test, y, y_test = train_test_split(
        source.X, source.true, test_size=0.3, stratify=source.true, random_state=0
    )
    models = RobustClassifier().fit(X, y), RobustClassifier(noise_matrix=np.eye(y.max() + 1)).fit(X, y)
    ours, plain = (log_loss(y_test, model.predict_proba(X_test), labels=model.classes_) for model in models)
    return {
        "log loss": ours / plain,
        "lost": models[1].score(X_test, y_test) - models[0].score(X_test, y_test),
    }


def steadiness(source: Source, given: np.ndarray) -> Figures:
    """Return how far the rate moves under two other seeds, and with one stray label."""
    stray = np.where(np.arange(len(given)) == 5, given.max() + 1, given)
    fits = [(0, given), (1, given), (2, given), (0, stray)]
    first, *others = (
        RobustClassifier(random_state=seed).fit(source.X, y).audit_.noise_rate for seed, y in fits
    )
    return {"moved": np.abs(np.subtract(others, first)).max()}


def planted(folder: Path, name: str, noise: str) -> Source:
    """Return the case of `benchmarks.tables` with 3,000 rows and seed 0."""
    case = make_case(folder, name, training_rows(folder, name, 3000), noise, 0)
    return Source(name, "real", case.X, case.true, [case.given])


def cells(folder: Path) -> Iterator[tuple[str, str, str, Callable[[], Figures]]]:
    """Yield each measurement's data set, labels and method."""
    for name, source in load_sources(folder).items():
        if source.group != "table" and name not in SAME_KEY:
            yield name, "right", "truelabel", partial(audited, source, source.true)
            yield name, "right", "cleanlab", partial(run_cleanlab, source, source.true)
        if (folder / "hard" / f"{name}.parquet").exists():
            yield name, "right", "beside no noise", partial(beside_no_noise, source)
            yield name, "right", "again", partial(steadiness, source, source.true)
        for given in source.labels[:1]:
            yield name, "real", "truelabel", partial(audited, source, given)
            yield name, "real", "judged", partial(audited, source, given, "judged")
            yield name, "real", "cleanlab", partial(run_cleanlab, source, given)
        for noise in NOISES[1:] if name in SEPARATED else ():
            case = planted(folder, name, noise)
            yield name, noise, "separated", partial(audited, case, case.labels[0])
        if (folder / "tables" / f"{name}.parquet").exists():
            case = planted(folder, name, NOISES[1])
            yield name, NOISES[1], "again", partial(steadiness, case, case.labels[0])


def summarise(found: pd.DataFrame) -> str:
    """Return the table of the measures, and one of each set with real noise."""
    found = found.set_index("set")
    right, right_peer, real, judged, peer, beside, again, separated = (
        found[(found["method"] == method) & (found["labels"].str.match(labels))]
        for labels, methods in (
            ("right", ("truelabel", "cleanlab")),
            ("real", ("truelabel", "judged", "cleanlab")),
            ("", ("beside no noise", "again", "separated")),
        )
        for method in methods
    )
    lines = {
        f"Right labels ({len(right)} sets): called `wrong`, mean": [
            t["wrong share"].mean() for t in (right, right_peer)
        ],
        "the same, worst": [t["wrong share"].max() for t in (right, right_peer)],
        "sets whose low end is over 3%": [(right["low"] > 0.03).mean()],
        "`noise_rate`, mean": [right["rate"].mean()],
        f"Hard tables ({len(beside)}): log loss against no noise, mean": [beside["log loss"].mean()],
        "log loss, worst": [beside["log loss"].max()],
        "accuracy lost, mean": [beside["lost"].mean()],
        f"Real noise ({len(real)} sets): the range holds the rate": [real["held"].mean()],
        "its width": [(real["high"] - real["low"]).mean()],
        "1 - AP": [1 - t["AP"].mean() for t in (real, peer)],
        "F1 of `wrong`": [t["wrong F1"].mean() for t in (real, peer)],
        "Judged: F1 of `wrong`": [t["wrong F1"].mean() for t in (judged, peer)],
        "error of the rate": [t["rate error"].mean() for t in (judged, peer)],
        "pooled calibration error": [np.abs(np.mean(judged["gaps"].tolist(), axis=0)).sum()],
        "the range holds the rate": [judged["held"].mean()],
        "width of that range": [(judged["high"] - judged["low"]).mean()],
        f"Separated classes ({len(separated)} cases): the range holds": [separated["held"].mean()],
        "width, mean": [(separated["high"] - separated["low"]).mean()],
        f"A seed or one row moves the rate ({len(again)} cases): mean": [again["moved"].mean()],
        "the most": [again["moved"].max()],
    }
    measures = (
        pd.DataFrame(map(pd.Series, lines.values()), list(lines))
        .set_axis(["truelabel", "cleanlab"], axis=1)
        .rename_axis("measure")
    )
    by_set = real[["true", "low", "high", "AP"]].assign(
        **{
            "AP, cleanlab": peer["AP"],
            "F1": real["wrong F1"],
            "F1, judged": judged["wrong F1"],
            "F1, cleanlab": peer["wrong F1"],
        }
    )
    return f"{markdown(measures, 4)}\n\n{markdown(by_set, 2)}"


def main() -> None:
    """Run the cells that are still missing, and print the results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of benchmark data")
    parser.add_argument("--out", type=Path, default=OUT / "truth.jsonl")
    options = parser.parse_args()
    store = Store(options.out)
    for name, labels, method, measure in cells(options.data):
        if (key := {"set": name, "labels": labels, "method": method}) not in store:
            with left_out(options.data, name), warnings.catch_warnings(action="ignore"):
                store.add(key, measure())
    print(summarise(store.frame()))


if __name__ == "__main__":
    main()
