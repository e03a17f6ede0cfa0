"""truelabel beside cleanlab on tables with planted noise: ``python -m benchmarks.tables DATA``."""

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.common import markdown, timed
from benchmarks.grid import add_grid_options, run_grid
from benchmarks.measures import calibration_error, detection, realised_matrix_error
from benchmarks.table_cases import CLASS_CONDITIONAL, NOISES, Case, make_case, table_names, training_rows
from truelabel import RobustClassifier

SIZES = {"3000": 3000, "full": None}
CASE = ["table", "rows", "noise", "seed"]


class Boosted(HistGradientBoostingClassifier):
    """Boosting that repeats the row of a class of one, which its early stopping would otherwise refuse."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> "Boosted":
        """Fit as usual."""
        if (lone := np.flatnonzero(np.bincount(y)[y] == 1)).size:
            rows = np.concatenate([np.arange(len(y)), lone])
            X, y, sample_weight = X[rows], y[rows], None if sample_weight is None else sample_weight[rows]
        return super().fit(X, y, sample_weight)


def for_boosting(
    training: pd.DataFrame, test: pd.DataFrame, seed: int
) -> tuple[Boosted, np.ndarray, np.ndarray]:
    """Return the boosted model, with the training and test rows as the numbers that it takes fastest."""
    X = pd.concat([training, test]).dropna(axis=1, how="all")
    is_category = [not pd.api.types.is_numeric_dtype(column) for _, column in X.items()]
    codes = {
        name: X[name].astype("category").cat.codes.replace(-1, np.nan) for name in X.columns[is_category]
    }
    numbers = X.assign(**codes).to_numpy(dtype=float)
    model = Boosted(early_stopping=True, categorical_features=is_category, random_state=seed)
    return model, numbers[: len(training)], numbers[len(training) :]


def run_truelabel(case: Case, seed: int, origin: Any = "unknown") -> dict[str, float]:
    """Fit and audit with the defaults."""

    def fit() -> tuple[RobustClassifier, pd.DataFrame]:
        model = RobustClassifier(origin=origin, random_state=seed).fit(case.X, case.given)
        return model, model.audit_.rows

    (model, rows), seconds = timed(fit)
    wrong, p_wrong = case.given != case.true, rows["p_wrong"].to_numpy()
    return detection(wrong, p_wrong, wrong=(rows["verdict"] == "wrong").to_numpy()) | {
        "error": np.mean(model.predict(case.X_test) != case.y_test),
        "matrix error": realised_matrix_error(case.true, case.given, model.noise_matrix_, model.classes_),
        "calibration": calibration_error(wrong, p_wrong),
        "seconds": seconds,
    }


def run_cleanlab(case: Case, seed: int) -> dict[str, float]:
    """Fit CleanLearning, with its defaults, around the boosted model."""
    boosted, X, X_test = for_boosting(case.X, case.X_test, seed)
    classes, given = np.unique(case.given, return_inverse=True)
    with warnings.catch_warnings(action="ignore"):
        model, seconds = timed(lambda: CleanLearning(boosted, seed=seed).fit(X, given))
    issues = model.label_issues_df
    return detection(
        case.given != case.true, -issues["label_quality"], wrong=issues["is_label_issue"].to_numpy()
    ) | {
        "error": np.mean(classes[model.predict(X_test)] != case.y_test),
        "matrix error": realised_matrix_error(case.true, case.given, model.noise_matrix.T, classes),
        "seconds": seconds,
    }


def run_plain(case: Case, seed: int) -> dict[str, float]:
    """Fit the boosted model to the labels as they are."""
    boosted, X, X_test = for_boosting(case.X, case.X_test, seed)
    return {"error": np.mean(boosted.fit(X, case.given).predict(X_test) != case.y_test)}


METHODS = {
    "truelabel": run_truelabel,
    "judged": partial(run_truelabel, origin="judged"),
    "cleanlab": run_cleanlab,
    "plain": run_plain,
}


def summarise(cells: pd.DataFrame) -> str:
    """Return the targets' table, and the test errors by table, for the cells of one size."""
    wide = cells.pivot(index=CASE, columns="method").dropna(subset=[("error", name) for name in METHODS])
    noise = wide.index.get_level_values("noise")
    error, clean = wide["error"].astype(float), noise == "clean"
    on_true_labels = error[clean].droplevel("noise")
    added = error[~clean].sub(on_true_labels[["truelabel", "plain"]].min(axis=1), axis=0)
    together = wide["run", "truelabel"] == wide["run", "cleanlab"]
    means = {
        "test error": error.mean(),
        "test error, trained on the true labels": on_true_labels.mean(),
        "error that the noise adds": added.mean(),
        "1 - average precision": 1 - wide["AP"].mean(),
        "1 - F1 of `wrong`": 1 - wide["wrong F1"].mean(),
        "noise-matrix error": wide["matrix error"].mean(),
        "called `wrong` on clean labels": wide["wrong share"][clean].mean(),
        "calibration error": wide["calibration"][noise.isin(CLASS_CONDITIONAL)].mean(),
        f"fit, seconds ({together.sum()} cases timed together)": wide["seconds"][together].mean(),
    }
    targets = pd.DataFrame(means).T[list(METHODS)].astype(float).rename_axis("measure")
    targets["ratio to cleanlab"] = targets["truelabel"] / targets["cleanlab"]
    by_table = pd.concat(
        [
            error[~clean].groupby("table").mean(),
            on_true_labels.groupby("table").mean().add_suffix(", true labels"),
        ],
        axis=1,
    )
    behind = (error["truelabel"] - error["plain"]).groupby(["table", "noise"]).mean()
    by_table["most behind plain"] = behind.groupby("table").max()
    return f"{markdown(targets)}\n\nTest error in percent:\n\n{markdown(100 * by_table, 1)}"


def main() -> None:
    """Run the cells that are still missing, and print the results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder that holds tables/NAME.parquet, with a column `label`"
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    add_grid_options(parser, METHODS, "tables")
    options = parser.parse_args()

    names = table_names(options.data)
    rows = {
        size: {name: training_rows(options.data, name, SIZES[size]) for name in names}
        for size in options.sizes
    }
    sized = dict.fromkeys(pair for by_table in rows.values() for pair in by_table.items())
    cases = [{"table": name, "rows": n_rows, "noise": noise} for name, n_rows in sized for noise in NOISES]
    make = partial(make_case, options.data)
    cells = run_grid(options, METHODS, cases, make, make(names[0], 300, "clean", 0))
    for size, by_table in rows.items():
        print(
            f"\n## Training rows: {size}\n\n{summarise(cells[cells['rows'] == cells['table'].map(by_table)])}"
        )


if __name__ == "__main__":
    main()
