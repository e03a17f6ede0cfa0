"""Variance, bias and error of the centroid estimators, and excess risk against sample size.

python -m benchmarks.papers.centroid DATA_FOLDER
"""

import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.preprocessing import scale

from benchmarks.common import Store, markdown
from benchmarks.data import UCI_POSITIVE, load_uci
from benchmarks.papers.reporting import make_parser, publish, summarise
from truelabel import CWDClassifier, noise

RATES = [(0.4, 0.4), (0.3, 0.1)]
SIZES = [50, 200, 800, 3200, 12800, 51200]
DRAWS = 200
SIGNS = np.array([-1, 1])
# The synthetic problem: even classes, unit covariance, and centres at -CENTRE and +CENTRE.
CENTRE = np.full(5, 0.5)


def estimate_centroids(X: np.ndarray, y: np.ndarray, matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Return each method's estimate of the clean centroid, with the priors taken from the noisy labels."""
    prior = noise.clean_prior(np.bincount(y, minlength=2), matrix)
    corrections = {
        "none": np.eye(2),
        "CWD": noise.cwd_correction(matrix, prior),
        "LICS": noise.lics_correction(matrix, prior),
        "exact": noise.exact_correction(matrix),
    }
    return {name: (correction @ SIGNS)[y] @ X / len(y) for name, correction in corrections.items()}


def decompose(draws: list[dict[str, np.ndarray]], clean: np.ndarray) -> dict[str, dict]:
    """Return each method's variance (the trace), its squared bias, and its squared error in each draw."""
    errors = {name: np.array([draw[name] for draw in draws]) - clean for name in draws[0]}
    return {
        "variance": {name: error.var(axis=0).sum() for name, error in errors.items()},
        "squared bias": {name: np.square(error.mean(axis=0)).sum() for name, error in errors.items()},
        "squared error": {name: np.square(error).sum(axis=1).tolist() for name, error in errors.items()},
    }


def measure_uci(folder: Path, name: str, rates: tuple[float, float]) -> dict[str, dict]:
    """Redraw the noise on one data set, and compare with the centroid of its clean labels."""
    X, y = load_uci(folder, name)
    X, matrix, rng = scale(X), noise.binary_matrix(*rates), np.random.default_rng(0)
    labels = (noise.add_noise(y, matrix, random_state=rng) for _ in range(DRAWS))
    return decompose([estimate_centroids(X, noisy, matrix) for noisy in labels], SIGNS[y] @ X / len(y))


def measure_size(n_rows: int, rates: tuple[float, float]) -> dict[str, dict]:
    """Redraw rows and noise from the synthetic problem, and compare with its population."""
    matrix, rng = noise.binary_matrix(*rates), np.random.default_rng(n_rows)
    centroids, risks, errors = [], {}, {}
    for _ in range(DRAWS):
        y = rng.integers(2, size=n_rows)
        X = rng.normal(size=(n_rows, len(CENTRE))) + np.outer(SIGNS[y], CENTRE)
        noisy = noise.add_noise(y, matrix, random_state=rng)
        centroids.append(estimate_centroids(X, noisy, matrix))
        for name, model in {
            "none": CWDClassifier(noise_matrix=np.eye(2)),
            "CWD": CWDClassifier(noise_matrix=matrix),
            "exact": CWDClassifier(noise_matrix=matrix, correction="exact"),
        }.items():
            model.fit(X, noisy)
            risk, error = excess(model.coef_[0], model.intercept_[0])
            risks.setdefault(name, []).append(risk)
            errors.setdefault(name, []).append(100 * error)
    return decompose(centroids, CENTRE) | {"excess squared risk": risks, "excess error (points)": errors}


def excess(w: np.ndarray, b: float) -> tuple[float, float]:
    """Return a linear score's clean squared risk and error rate, less those of the best one, exactly."""
    margin, gap = w @ CENTRE, CENTRE @ CENTRE
    risk = (1 - margin) ** 2 + w @ w + b**2 - 1 / (1 + gap)
    return risk, ndtr(-(margin + SIGNS * b) / np.linalg.norm(w)).mean() - ndtr(-np.sqrt(gap))


def table(cells: dict[tuple, dict], measure: str, names: list[str]) -> str:
    """Lay out one measure. Those kept for each draw get a deviation and a paired t-test against CWD."""
    rows = {key: cell[measure] for key, cell in cells.items()}
    if isinstance(next(iter(rows.values()))["CWD"], list):
        rows = {key: summarise(pd.DataFrame(row), "CWD", 4, higher_wins=False) for key, row in rows.items()}
    frame = pd.DataFrame(rows).T.rename_axis(names)
    if measure == "variance":
        frame["CWD / LICS"] = frame["CWD"] / frame["LICS"]
    return f"### {measure.capitalize()}\n\n{markdown(frame, 4)}"


def main() -> None:
    """Run the cells that are not stored yet, and report all of them."""
    arguments = make_parser(__doc__).parse_args()
    store = Store(arguments.out / "centroid.jsonl")
    warnings.filterwarnings("ignore", "The noise matrix does not fit")  # By chance, in some small draws.
    uci, sizes = {}, {}
    for rates, name in product(RATES, UCI_POSITIVE):
        measure = partial(measure_uci, arguments.folder, name, rates)
        uci[str(rates), name] = store.run({"data": name, "rates": rates}, measure)
    for rates, n_rows in product(RATES, SIZES):
        measure = partial(measure_size, n_rows, rates)
        sizes[str(rates), n_rows] = store.run({"rows": n_rows, "rates": rates}, measure)
    parts = ["variance", "squared bias", "squared error"]
    risks = ["excess squared risk", "excess error (points)"]
    sections = [
        "# Centroid estimators",
        f"{DRAWS} draws a cell. w, l: CWD is better or worse by a paired t-test at 0.05.",
        "## UCI sets",
        "Published, as a bar chart: CWD has less variance than LICS on every set, and no larger an error.",
        *(table(uci, measure, ["rates", "data"]) for measure in parts),
        "## Two Gaussian classes, by sample size",
        "Published, as a theorem: CWD's centroid is unbiased, and its excess risk falls as 1 / sqrt(rows).",
        *(table(sizes, measure, ["rates", "rows"]) for measure in parts + risks),
    ]
    publish(arguments.out / "centroid.md", sections)


if __name__ == "__main__":
    main()
