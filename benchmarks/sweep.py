"""Time on inputs of many shapes, beside what plain tools take for the like: ``python -m benchmarks.sweep``."""

import argparse
import compileall
import subprocess
import sys
import tempfile
import timeit
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from cleanlab.classification import CleanLearning
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import truelabel
from benchmarks import shapes
from benchmarks.common import OUT, Store, markdown, timed
from benchmarks.tables import for_boosting
from truelabel import RobustClassifier, workflow

Figures = dict[str, float]
FORMATS = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv, 50_000),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet, 50_000),
    "jsonl": (
        partial(pd.DataFrame.to_json, orient="records", lines=True),
        partial(pd.read_json, lines=True),
        50_000,
    ),
    "xlsx": (partial(pd.DataFrame.to_excel, index=False), partial(pd.read_excel, engine="calamine"), 20_000),
}


def boosting() -> Any:
    """Return early-stopped boosting that takes a frame, with its categories numbered."""
    numbered = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    columns = make_column_transformer(
        (numbered, make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    return make_pipeline(columns, HistGradientBoostingClassifier(early_stopping=True, random_state=0))


def tf_idf() -> Any:
    """Return logistic regression on the words and pairs of words of texts."""
    return make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2), LogisticRegression())


def compare(ours: Callable[[], Any], peer: Callable[[], Any]) -> Figures:
    """Time two jobs. A short one is repeated, and its best time counts."""

    def best(work: Callable[[], Any]) -> float:
        first = timed(work)[1]
        return min([first, *timeit.repeat(work, number=1, repeat=min(int(1.5 / first), 200))])

    return {"truelabel": best(ours), "peer": best(peer)}


def library(make: Callable[[], shapes.Data], peer: Callable[[], Any]) -> dict[str, Figures]:
    """Fit and predict, beside one fit of a plain model. cleanlab fits such a model six times."""
    (X, given), ours, plain = make(), RobustClassifier(encoder=None), peer()
    return {
        "fit": compare(lambda: ours.fit(X, given).audit_.rows, lambda: plain.fit(X, given)),
        "predict": compare(lambda: ours.predict(X), lambda: plain.predict(X)),
    }


def two_classes() -> dict[str, Figures]:
    """Fit a table of two classes, for which boosting grows only one tree a round, beside cleanlab."""
    X, given = shapes.mixed(40_000, n_classes=2)
    inner, numbers, _ = for_boosting(X, X[:0], 0)
    peer = CleanLearning(inner, seed=0)
    return {
        "fit": compare(lambda: RobustClassifier().fit(X, given).audit_.rows, lambda: peer.fit(numbers, given))
    }


def one_row() -> dict[str, Figures]:
    """Predict one row, beside the plain boosted model."""
    (frame, given), figures = shapes.mixed(5000), {}
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    for name, X in (("frame", frame), ("array", frame.select_dtypes("number").to_numpy())):
        models = RobustClassifier(), HistGradientBoostingClassifier(early_stopping=True, random_state=0)
        figures[name] = compare(*(partial(model.fit(X, given).predict, X[:1]) for model in models))
    return figures


def commands(suffix: str) -> dict[str, Figures]:
    """Run the commands on a file, beside pandas and the plain boosted model."""
    (write, read, n_rows), plain = FORMATS[suffix], boosting()
    X, given = shapes.mixed(n_rows)
    with tempfile.TemporaryDirectory() as name:
        data, run, out = Path(name, f"data.{suffix}"), Path(name, "run"), Path(name, "predicted.csv")
        fixed, copy = data.with_stem("fixed"), data.with_stem("copy")
        write(X.assign(label=given), data)

        def fit_plain() -> None:
            frame = read(data)
            plain.fit(frame, frame.pop("label"))

        def apply() -> None:
            fixed.unlink(missing_ok=True)
            workflow.apply(run, data, out=fixed, wrong="relabel")

        return {
            "fit": compare(lambda: workflow.fit(data, label="label", out=run), fit_plain),
            "predict": compare(
                lambda: workflow.predict(run, data, out=out),
                lambda: pd.DataFrame(plain.predict_proba(read(data))).to_csv(copy.with_suffix(".txt")),
            ),
            "apply": compare(apply, lambda: write(read(data), copy)),
        }


def report() -> dict[str, Figures]:
    """Write the report, beside the fit that it follows."""
    (X, given), model = shapes.mixed(50_000), RobustClassifier()
    fit = timed(lambda: model.fit(X, given))[1]
    with tempfile.TemporaryDirectory() as folder:
        write = timed(lambda: model.audit_.to_html(Path(folder, "report.html")))[1]
    return {"to_html": {"truelabel": write, "peer": fit}}


def small_command() -> dict[str, Figures]:
    """Run the whole command on 500 rows, beside a process that only imports scikit-learn, pandas and LightGBM."""
    compileall.compile_dir(Path(truelabel.__file__).parent, quiet=1)  # as pip has done for those
    X, given = shapes.mixed(500)
    with tempfile.TemporaryDirectory() as folder:
        X.assign(label=given).to_csv(Path(folder, "data.csv"), index=False)
        jobs = (
            [sys.executable, "-m", "truelabel", "fit", "data.csv", "--label", "label", "--out", "run"],
            [sys.executable, "-c", "import sklearn, pandas, lightgbm"],
        )
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        times = pd.DataFrame([[timed(partial(run, job))[1] for job in jobs] for _ in range(5)]).min()
    return {"fit": {"truelabel": times[0], "peer": times[1]}}


def growth(make: Callable[[int], shapes.Data], size: int) -> dict[str, Figures]:
    """Fit at four times a size, beside the fit at that size. Memory is the peak of what NumPy and Python hold."""

    def cost(size: int) -> tuple[float, float]:
        fit = partial(RobustClassifier().fit, *make(size))
        seconds = timed(fit)[1]
        tracemalloc.start()
        fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return seconds, peak / 1e9

    pairs = zip(("fit", "memory, GB"), cost(4 * size), cost(size), strict=True)
    return {step: {"truelabel": large, "peer": small} for step, large, small in pairs}


CASES: dict[str, Callable[[], dict[str, Figures]]] = {
    "wide": partial(library, partial(shapes.wide, 5000), boosting),
    "sparse": partial(library, shapes.counts, LogisticRegression),
    "texts": partial(library, shapes.long_texts, tf_idf),
    "distinct": partial(library, partial(shapes.distinct, 500_000), boosting),
    "two-classes": two_classes,
    "one-row": one_row,
    **{suffix: partial(commands, suffix) for suffix in FORMATS},
    "report": report,
    "500-rows": small_command,
    "4x-rows": partial(growth, shapes.mixed, 20_000),
    "4x-columns": partial(growth, shapes.wide, 1000),
    "4x-distinct": partial(growth, shapes.distinct, 25_000),
}


def main() -> None:
    """Run the cases that are still missing, and print the results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--redo", action="store_true", help="measure these cases again")
    parser.add_argument("--out", type=Path, default=OUT / "sweep.jsonl")
    options = parser.parse_args()

    store, lines = Store(options.out), {}
    RobustClassifier().fit(*shapes.mixed(500))  # so that no case pays for the imports
    for case in options.cases:
        with warnings.catch_warnings(action="ignore"):
            if options.redo or {"case": case} not in store:
                store.add({"case": case}, {"steps": CASES[case]()})
        steps = store.run({"case": case}, CASES[case])["steps"]
        lines |= {(case, step): figures for step, figures in steps.items()}
    table = pd.DataFrame.from_dict(lines, orient="index").rename_axis(["case", "step"])
    print(markdown(table.assign(ratio=table["truelabel"] / table["peer"]).map("{:.3g}".format)))


if __name__ == "__main__":
    main()
