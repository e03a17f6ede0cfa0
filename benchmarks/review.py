"""The review loop, with a simulated reviewer who answers from the true labels.

    python -m benchmarks.review DATA_FOLDER [--sets NAME ...] [--draws 1000] [--refits 10]

Each draw of 100 rows goes through `sample_to_check` and `with_checked`. Each refit takes 200, and is compared
with the same model fitted to labels in which those 200 are merely corrected. ``--quick`` runs a subset.
"""

import argparse
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from benchmarks.calibration.left_out import left_out
from benchmarks.common import OUT, Store, markdown, timed
from benchmarks.measures import calibration_error
from benchmarks.real_cases import CIFAR, CLEAN, NOISY, load_real
from benchmarks.table_cases import Case, make_case, training_rows
from truelabel import Audit, RobustClassifier

DRAWN, REFITTED, TABLE_ROWS = 100, 200, 3000
PLANTED = {
    "segment": "symmetric 20%",
    "telco_churn": "symmetric 40%",
    "satimage": "pair 30%",
    "spambase": "instance 30%",
    "vehicle": "symmetric 20%",
    "phoneme": "clean",
}
IMPROVED = ("hausa", "wrench_trec", "noisyag_med")  # the sets of the target for accuracy


@lru_cache(maxsize=1)
def fitted(folder: Path, name: str) -> tuple[Case, RobustClassifier]:
    """Return a set, and the model from its labels alone."""
    if name in PLANTED:
        case = make_case(folder, name, training_rows(folder, name, TABLE_ROWS), PLANTED[name], seed=0)
    else:
        case = load_real(folder, name)
    with left_out(folder, name):
        return case, RobustClassifier().fit(case.X, case.given)


def review(audit: Audit, case: Case, rows: int, seed: int) -> pd.DataFrame:
    """Return a drawn sample, answered by the simulated reviewer."""
    sample = audit.sample_to_check(rows, random_state=seed)
    return sample.assign(label=case.true[sample["row"]])


def judged(audit: Audit, wrong: np.ndarray) -> dict[str, float]:
    """Return the F1 of the verdict "wrong", and the calibration error of ``p_wrong``."""
    p_wrong = audit.rows["p_wrong"].to_numpy()
    called = (audit.rows["verdict"] == "wrong").to_numpy()
    f1 = 2 * (called & wrong).sum() / (called.sum() + wrong.sum()) if wrong.any() else np.nan
    return {"F1": f1, "calibration": calibration_error(wrong, p_wrong)}


def simple_random_sample(wrong: np.ndarray) -> dict[str, float]:
    """Return, exactly, the mean error of such a sample's rate and the mean width of its Wilson interval."""
    seen, z = np.arange(DRAWN + 1) / DRAWN, 1.96
    chance = hypergeom.pmf(np.arange(DRAWN + 1), len(wrong), wrong.sum(), DRAWN)
    width = 2 * z * np.sqrt(seen * (1 - seen) / DRAWN + (z / DRAWN / 2) ** 2) / (1 + z**2 / DRAWN)
    return {"simple error": chance @ np.abs(seen - wrong.mean()), "simple width": chance @ width}


def measure_draws(folder: Path, name: str, draws: int) -> dict[str, float]:
    """Return the means over many draws."""
    case, model = fitted(folder, name)
    audit, wrong = model.audit_, case.given != case.true
    predicted = audit.judgement.classes[audit.judgement.estimates.predicted]
    rate, accuracy = wrong.mean(), (predicted == case.true).mean()
    found = []
    for seed in range(draws):
        sample = review(audit, case, DRAWN, seed)
        checked, seconds = timed(partial(audit.with_checked, sample))
        (low, high), (least, most) = checked.noise_rate_interval, checked.accuracy_interval
        figures = {
            "error": abs(checked.noise_rate - rate),
            "coverage": low <= rate <= high,
            "width": high - low,
            "accuracy coverage": least <= accuracy <= most,
            "seconds": seconds,
        }
        found.append(figures | judged(checked, wrong))
    alone = {"rate": rate, "rate alone": audit.noise_rate, "F1 alone": judged(audit, wrong)["F1"]}
    return alone | simple_random_sample(wrong) | pd.DataFrame(found).mean().to_dict()


def measure_refit(folder: Path, name: str, seed: int) -> dict[str, float]:
    """Return the test accuracy without the answers, with them as corrections, and with them as checked rows."""
    case, model = fitted(folder, name)
    sample, corrected = review(model.audit_, case, REFITTED, seed), case.given.copy()
    corrected[sample["row"]] = sample["label"]
    with left_out(folder, name):
        merely, plain_seconds = timed(lambda: RobustClassifier().fit(case.X, corrected))
        refitted, seconds = timed(lambda: RobustClassifier().fit(case.X, case.given, checked=sample))
    models = {"unchecked": model, "corrected": merely, "checked": refitted}
    figures = {kind: 100 * each.score(case.X_test, case.y_test) for kind, each in models.items()}
    return (
        figures | judged(refitted.audit_, case.given != case.true) | {"time ratio": seconds / plain_seconds}
    )


def show(draws: pd.DataFrame, refits: pd.DataFrame) -> None:
    """Print the tables, and the figures that have targets."""
    draws = draws.assign(
        **{
            f"{name} ratio": draws[name] / draws[f"simple {name}"].replace(0, np.nan)
            for name in ("error", "width")
        }
    )
    shown = ["rate", "rate alone", "error", "error ratio", "coverage", "width ratio", "accuracy coverage"]
    print(markdown(draws[[*shown, "F1 alone", "F1", "calibration", "seconds"]]), end="\n\n")
    for title, names in (("Five noisy text and crowd sets", NOISY), ("All sets", draws.index)):
        mean = draws[draws.index.isin(names)].mean()
        print(
            f"{title}: error ratio {mean['error'] / mean['simple error']:.3f}, width ratio "
            f"{mean['width'] / mean['simple width']:.3f}, F1 {mean['F1']:.3f}, calibration {mean['calibration']:.3f}"
        )
    if len(refits):
        refits.insert(3, "gain", refits["checked"] - refits["corrected"])
        print(f"\n{markdown(refits, 2)}\n")
        print(
            f"Mean gain on {', '.join(IMPROVED)}: {refits['gain'][refits.index.isin(IMPROVED)].mean():.1f} points"
        )


def main() -> None:
    """Run what is not stored yet, and print the results."""
    everything = [*NOISY, *CLEAN, *CIFAR, *PLANTED]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=everything, default=everything, metavar="NAME")
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--refits", type=int, default=10)
    parser.add_argument("--quick", action="store_true", help="the five noisy sets, 200 draws and 2 refits")
    parser.add_argument("--out", type=Path, default=OUT / "review.jsonl")
    options = parser.parse_args()
    names, n_draws, n_refits = (
        (NOISY, 200, 2) if options.quick else (options.sets, options.draws, options.refits)
    )

    store, draws, refits = Store(options.out), [], []
    for name in names:
        draws.append(
            store.run({"set": name, "draws": n_draws}, partial(measure_draws, options.folder, name, n_draws))
        )
        for seed in range(n_refits):
            refits.append(
                store.run({"set": name, "seed": seed}, partial(measure_refit, options.folder, name, seed))
            )
    by_set = (
        pd.DataFrame(refits).drop(columns="seed").groupby("set", sort=False).mean()
        if refits
        else pd.DataFrame()
    )
    show(pd.DataFrame(draws).set_index("set"), by_set)


if __name__ == "__main__":
    main()
