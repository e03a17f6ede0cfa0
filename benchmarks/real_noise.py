"""truelabel beside cleanlab on mistakes made by people and rules: ``python -m benchmarks.real_noise DATA``."""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.common import markdown, timed
from benchmarks.grid import add_grid_options, run_grid
from benchmarks.measures import detection
from benchmarks.real_cases import CIFAR, CLEAN, NOISY, load_real
from benchmarks.table_cases import Case
from truelabel import RobustClassifier
from truelabel.features.encoders.embedding import embed_texts
from truelabel.features.encoders.source import DEFAULTS, Encoder

INVERSE_PENALTIES = np.logspace(-2, 2, 5)


def embedded(case: Case) -> Case:
    """Return the case with ready embeddings: of its texts, by our default encoder, or its own numbers, scaled."""
    if isinstance(case.X, np.ndarray):
        X, X_test = normalize(case.X), normalize(case.X_test)
    elif "text" in case.X:
        encoder = Encoder.find(DEFAULTS["text"])
        X, X_test = (
            embed_texts(encoder, rows["text"].str.strip().tolist()) for rows in (case.X, case.X_test)
        )
    else:
        scaler = StandardScaler().fit(case.X)
        X, X_test = (scaler.transform(rows) / np.sqrt(rows.shape[1]) for rows in (case.X, case.X_test))
    return replace(case, X=X, X_test=X_test)


def run_truelabel(case: Case, seed: int) -> dict[str, float]:
    """Fit and audit, told only that the labels were judged."""
    model, seconds = timed(
        lambda: RobustClassifier(origin="judged", random_state=seed).fit(case.X, case.given)
    )
    wrong, rows = case.given != case.true, model.audit_.rows
    tiers = {"wrong": rows["verdict"] == "wrong", "queue": rows["verdict"].isin(["wrong", "doubtful"])}
    return detection(wrong, rows["p_wrong"], **tiers) | {
        "accuracy": np.mean(model.predict(case.X_test) == case.y_test),
        "noise rate": model.audit_.noise_rate,
        "truly wrong": wrong.mean(),
        "seconds": seconds,
    }


def run_cleanlab(case: Case, seed: int) -> dict[str, float]:
    """Tune logistic regression on the noisy labels, then fit CleanLearning around it."""
    case, folds = embedded(case), StratifiedKFold(3, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        search = LogisticRegressionCV(Cs=INVERSE_PENALTIES, cv=folds, max_iter=500, scoring="neg_log_loss")
        plain, tuning = timed(lambda: search.fit(case.X, case.given))
        model = CleanLearning(LogisticRegression(C=np.ravel(plain.C_)[0], max_iter=500), seed=seed)
        model, seconds = timed(lambda: model.fit(case.X, case.given))
    issues = model.label_issues_df
    tiers = {"wrong": issues["is_label_issue"], "queue": issues["predicted_label"] != case.given}
    return detection(case.given != case.true, -issues["label_quality"], **tiers) | {
        "accuracy": np.mean(model.predict(case.X_test) == case.y_test),
        "plain accuracy": np.mean(plain.predict(case.X_test) == case.y_test),
        "seconds": seconds,
        "tuning seconds": tuning,
    }


METHODS = {
    "truelabel": run_truelabel,
    "embeddings": lambda case, seed: run_truelabel(embedded(case), seed),
    "cleanlab": run_cleanlab,
}
COLUMNS = {
    "Finding the wrong labels": {
        "AP": ("AP", "truelabel"),
        "AP, embeddings alone": ("AP", "embeddings"),
        "AP, cleanlab": ("AP", "cleanlab"),
        "F1, `wrong`": ("wrong F1", "truelabel"),
        "F1, queue": ("queue F1", "truelabel"),
        "F1, cleanlab": ("wrong F1", "cleanlab"),
        "F1, its model prefers another label": ("queue F1", "cleanlab"),
    },
    "Test accuracy, and the share of wrong labels": {
        "accuracy": ("accuracy", "truelabel"),
        "embeddings alone": ("accuracy", "embeddings"),
        "cleanlab": ("accuracy", "cleanlab"),
        "plain model": ("plain accuracy", "cleanlab"),
        "truly wrong": ("truly wrong", "truelabel"),
        "`noise_rate`": ("noise rate", "truelabel"),
        "called `wrong`": ("wrong share", "truelabel"),
    },
}


def summarise(cells: pd.DataFrame, names: list[str]) -> str:
    """Return the means over seeds as tables. Times are of the cases in which both sides ran together."""
    wide = cells.pivot(index=["data", "seed"], columns="method").astype(float)
    means, sections = wide.groupby("data").mean().reindex(names), []
    if set(NOISY) <= set(names):
        means.loc["mean of the first five"] = means.loc[list(NOISY)].mean()
    for title, columns in COLUMNS.items():
        table = pd.DataFrame(
            {label: means.get(column) for label, column in columns.items()}, index=means.index
        )
        sections.append(f"## {title}\n\n{markdown(table)}")
    together = (
        wide[wide["run", "embeddings"] == wide["run", "cleanlab"]].groupby("data").mean().reindex(names)
    )
    ours, theirs = together["seconds", "embeddings"], together["seconds", "cleanlab"]
    tuned = theirs + together["tuning seconds", "cleanlab"]
    times = pd.DataFrame(
        {"seconds": ours, "ratio to cleanlab": ours / theirs, "with its tuning": ours / tuned}
    )
    return "\n\n".join([*sections, f"## Fit on ready embeddings\n\n{markdown(times.dropna(), 2)}"])


def main() -> None:
    """Run the cells that are still missing, and print the results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds text/, crowd/ and images/cifar10/")
    parser.add_argument(
        "--sets", nargs="+", choices=NOISY + CLEAN + CIFAR, default=list(NOISY + CLEAN + CIFAR)
    )
    add_grid_options(parser, METHODS, "real_noise")
    options = parser.parse_args()

    cases, warm_up = [{"data": name} for name in options.sets], load_real(options.data, "music_genre")
    cells = run_grid(options, METHODS, cases, lambda data, seed: load_real(options.data, data), warm_up)
    print(summarise(cells, options.sets))


if __name__ == "__main__":
    main()
