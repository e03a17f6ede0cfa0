"""Fit the coefficients to the observed episodes: quantile regressions, a logistic one, and the lean."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.calibration.observed import LEANS, Observed
from truelabel.inference.calibration.coefficients import combine
from truelabel.inference.calibration.levels import Signs, quantile

# The prior of each origin: the share of users' data that is taken to be like each kind of episode.
MIXES = {
    "unknown": {
        "clean hard": 24,
        "clean table": 5,
        "clean real": 7,
        "planted table": 32,
        "planted apart": 10,
        "clean apart": 2,
        "planted hard": 6,
        "planted real": 4,
        "weak": 6,
        "real": 16,
    },
    "judged": {
        "clean table": 2,
        "planted apart": 3,
        "clean real": 4,
        "planted table": 12,
        "planted real": 4,
        "weak": 10,
        "real": 68,
    },
    "recorded": {
        "clean hard": 50,
        "planted apart": 8,
        "clean apart": 2,
        "clean table": 10,
        "clean real": 5,
        "planted table": 25,
        "planted hard": 8,
        "planted real": 2,
    },
}
ROWS_MIX = {"real": 4, "weak": 1}  # random flips need no learned score
LOW, HIGH = 0.1, 0.975  # the quantiles at the two ends
# The high end must hold however likely it is that there is noise at all, so it learns only from labels that have some.
FLIPS = {"planted table": 38, "planted apart": 7, "planted hard": 5}
NOISY = FLIPS | {"planted real": 5, "weak": 5, "real": 35}
HIGH_MIXES = {"unknown": NOISY, "judged": NOISY, "recorded": FLIPS}
# The features of each part, and the sign that each one's weight must have (0 for either), which keeps it monotone.
TRUST = {
    "constant": 0,
    "gain": 1,
    "loss": -1,
    "signal": 1,
    "depth": 1,
    "floor": 1,
    "gap": 1,
    "coarse": -1,
    "relative error": -1,
    "spread": -1,
    "few classes": 0,
    "many classes": 0,
    "one view": 0,
}
HIDDEN = {
    "constant": 0,
    "gain": -1,
    "clarity": 0,
    "error": -1,
    "few classes": 0,
    "major": 0,
    "text": 0,
    "clusters": 0,
}
SLACK = {"error": 0, "error, clusters": 0, "sampling": 0, "deep": 1}
LEAN = {"constant": 0, "lead": -1, "explained": 0, "error": 0}
ROWS = {"label": -1, "common": 1, "clusters": -1}
# On squared weights. What is hidden in judged labels is learned from few families, and so is held more firmly.
JUDGED_PENALTY = {"hidden": 1e-3}
PENALTY = {"trust": 1e-6, "hidden": 1e-5, "slack": 2e-6, "lean": 1e-5, "rows": 1e-4}
ROUNDING = 0.002  # of the kink in the pinball loss

Model = dict[str, dict[str, float]]


def fit_all(observed: Observed, used: np.ndarray) -> dict[str, Any]:
    """Return the content of ``coefficients.json``, from the episodes that are `used`."""
    weights = partial(episode_weights, observed.episodes, used)
    informative = observed.episodes["informative"].to_numpy()  # elsewhere the low end is zero anyway
    found: dict[str, Any] = {"rows": fit_rows(observed.rows, weights(ROWS_MIX))}
    for origin, mix in MIXES.items():
        # Only judged labels are sure to hold mistakes that the data does not show.
        judged, both = origin == "judged", {"trust": TRUST, "hidden": HIDDEN}
        penalty = PENALTY | (JUDGED_PENALTY if judged else {})
        found[origin] = fit_lean(observed, weights(mix)) | {
            "low": fit_quantile(
                observed, weights(mix) * informative, LOW, both if judged else {"trust": TRUST}, penalty
            ),
            "middle": fit_quantile(observed, weights(mix), 0.5, both, penalty),
            "high": fit_quantile(observed, weights(HIGH_MIXES[origin]), HIGH, {"hidden": HIDDEN}, PENALTY),
        }
    return found


def episode_weights(episodes: pd.DataFrame, used: np.ndarray, mix: dict[str, int]) -> np.ndarray:
    """Give each kind its share, within which a family counts as the root of its number of episodes."""
    kind = episodes["kind"].where(
        episodes["kind"].isin(["weak", "real"]), episodes["kind"] + " " + episodes["group"]
    )
    weight = used / np.sqrt(episodes.groupby([kind, "family"])["kind"].transform("size"))
    return (
        (weight / weight.groupby(kind).transform("sum") * kind.map(mix) / sum(mix.values()))
        .fillna(0)
        .to_numpy()
    )


def fit_quantile(
    observed: Observed,
    weight: np.ndarray,
    level: float,
    parts: dict[str, dict[str, int]],
    penalty: dict[str, float],
) -> Model:
    """Minimise the pinball loss. Where the model errs little, a miss of the same size counts for more."""
    signs, true = (
        Signs(*(each[weight > 0] for each in observed.signs)),
        observed.episodes["true rate"].to_numpy()[weight > 0],
    )
    features, weight = signs.features(), weight[weight > 0] / np.sqrt(signs.error + 0.03)
    weight /= weight.sum()

    def loss(model: Model) -> float:
        miss = true - quantile(model, signs, features)
        return weight @ ((level - 0.5) * miss + np.sqrt(miss * miss + ROUNDING**2) / 2)

    return _minimise(loss, parts | {"slack": SLACK}, features, penalty)


def fit_lean(observed: Observed, weight: np.ndarray) -> Model:
    """Maximise accuracy on the true labels, taken as a cubic in the clusters' share."""
    rows = observed.signs.clusters * weight > 0
    accuracy = observed.episodes[[f"lean {share:.1f}" for share in LEANS]].to_numpy()[rows]
    curves, features = (
        np.polyfit(LEANS, accuracy.T, 3),
        Signs(*(each[rows] for each in observed.signs)).features(),
    )

    def loss(model: Model) -> float:
        return -np.average(np.polyval(curves, expit(combine(model["lean"], features))), weights=weight[rows])

    return _minimise(loss, {"lean": LEAN}, features, PENALTY)


def fit_rows(rows: pd.DataFrame, weight: np.ndarray) -> dict[str, float]:
    """Fit a logistic regression with an intercept for each episode, since the levels set that."""
    by_episode = rows.groupby("episode")
    rows = rows[(weight[rows["episode"]] > 0) & by_episode["wrong"].transform("any")]
    X, offset, wrong = (rows[name].to_numpy() for name in (list(ROWS), "offset", "wrong"))
    episode, numbers = pd.factorize(rows["episode"])
    w = rows["weight"].to_numpy() * (weight[numbers] / np.bincount(episode, rows["weight"]))[episode]
    intercepts = np.zeros(len(numbers))

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        score = X @ x + offset
        for _ in range(6):  # Newton's method, from where it last stood
            p = expit(score + intercepts[episode])
            step = np.bincount(episode, w * (wrong - p)) / (np.bincount(episode, w * p * (1 - p)) + 1e-12)
            intercepts[:] += step.clip(-1.5, 1.5)
        score += intercepts[episode]
        value = w @ (np.logaddexp(0, score) - wrong * score) + PENALTY["rows"] * x @ x
        return value, (w * (expit(score) - wrong)) @ X + 2 * PENALTY["rows"] * x

    signs = list(ROWS.values())
    found = minimize(
        loss, 0.2 * np.array(signs), jac=True, method="L-BFGS-B", bounds=list(map(_bounds, signs)), tol=1e-6
    )
    return dict(zip(ROWS, found.x.round(3).tolist(), strict=True))


def _minimise(
    loss: Callable[[Model], float],
    parts: dict[str, dict[str, int]],
    features: dict[str, Any],
    penalties: dict[str, float],
) -> Model:
    """Return the best weights of each part. The search and the penalty are in terms of standardised features."""
    names = [(part, name) for part, signs in parts.items() for name in signs]
    to_weights = np.eye(len(names))
    for at, (part, name) in enumerate(names):
        if name != "constant" and "constant" in parts[part]:
            to_weights[at, at] = 1 / (features[name].std() or 1)
            to_weights[names.index((part, "constant")), at] = -features[name].mean() * to_weights[at, at]
    penalty = np.array([penalties[part] * (name != "constant") for part, name in names])

    def model(weights: np.ndarray) -> Model:
        values = iter(weights.tolist())
        return {part: {name: next(values) for name in signs} for part, signs in parts.items()}

    start = np.array([-2.0 * (name == ("hidden", "constant")) for name in names])
    bounds = [_bounds(parts[part][name]) for part, name in names]
    found = minimize(
        lambda x: 100 * (loss(model(to_weights @ x)) + penalty @ x**2),
        start,
        method="L-BFGS-B",
        bounds=bounds,
        tol=1e-7,
    )
    return model((to_weights @ found.x).round(3))


def _bounds(sign: int) -> tuple[float, float]:
    return 0 if sign > 0 else -np.inf, 0 if sign < 0 else np.inf
