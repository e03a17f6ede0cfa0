"""The linear estimators minimise the published risks, which are written out here and checked by worked values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from truelabel import noise
from truelabel.models import CEGEClassifier, CWDClassifier, LICSClassifier, MuSGDClassifier, ULEClassifier

PRIOR = [1 / 3, 2 / 3]
W = np.array([0.5, -0.25])
CWD_CENTROID, EXACT_CENTROID = [2.389881, 0.217262], [2.416667, 0.333333]
ALPHA = 0.1


def rounded_abs(h):
    return 0.025 + special.huber(0.05, h) / 0.05


# Each loss as g(h) and Q in g(h) + Q y h.
LOSSES = {
    "squared": (lambda h, abs: h**2 + 1, -2),
    "logistic": (lambda h, abs: np.logaddexp(h / 2, -h / 2), -0.5),
    "perceptron": (lambda h, abs: abs(h) / 2, -0.5),
    "hinge": (lambda h, abs: 1 + (abs(1 - h) + abs(1 + h)) / 4, -0.5),
}


def risk(loss, X, w, centroid, abs=rounded_abs):
    label_free, slope = LOSSES[loss]
    return label_free(X @ w, abs).mean() + slope * w @ centroid


def minimiser(objective, start=(1, 0), method="Nelder-Mead"):
    return optimize.minimize(lambda w: objective(w) + ALPHA * w @ w, start, method=method, tol=1e-9).x


def coefficients(model, matrix, X, y):
    return model.set_params(noise_matrix=matrix, alpha=ALPHA, fit_intercept=False).fit(X, y).coef_.squeeze()


@pytest.mark.parametrize(
    ("loss", "risks"),
    [
        ("squared", [0.4453125, -0.5234375, -0.4921875]),
        ("logistic", [0.455620, 0.213432, 0.221245]),
        ("perceptron", [0.0625, -0.1796875, -0.171875]),
        ("hinge", [1.203125, 0.9609375, 0.96875]),
    ],
)
def test_risks_with_the_noisy_cwd_and_exact_centroids(worked, loss, risks):
    T, labels = worked.binary_T, (worked.signs > 0).astype(int)
    corrections = np.eye(2), noise.cwd_correction(T, PRIOR), noise.exact_correction(T)
    centroids = [(correction @ [-1, 1])[labels] @ worked.X / 8 for correction in corrections]
    assert_allclose([risk(loss, worked.X, W, centroid, np.abs) for centroid in centroids], risks, atol=1e-6)


def test_ule_minimises_the_unbiased_risk_of_the_true_hinge(worked):
    targets = noise.exact_correction(worked.binary_T)[(worked.signs > 0).astype(int)]

    def unbiased(w, abs=rounded_abs):
        gaps = 1 - np.outer(worked.X @ w, [-1, 1])
        return (targets * (gaps + abs(gaps)) / 2).sum(axis=1).mean()

    assert unbiased(W, np.abs) == pytest.approx(-0.041667, abs=1e-6)
    found = coefficients(ULEClassifier(loss="hinge"), worked.binary_T, worked.X, worked.signs)
    assert_allclose(found, minimiser(unbiased, found), atol=2e-3)  # It is not convex: a local minimum.


def test_ule_minimises_the_backward_cross_entropy(worked):
    def backward(logits):
        return -(noise.exact_correction(worked.T)[worked.y] * special.log_softmax(logits, axis=1)).sum() / 8

    assert backward(np.log(worked.P)) == pytest.approx(0.401293, abs=1e-6)
    best = minimiser(lambda w: backward(worked.X @ w.reshape(3, 2).T), np.zeros(6), "BFGS")
    assert_allclose(coefficients(ULEClassifier(), worked.T, worked.X, worked.y).ravel(), best, atol=2e-3)


def test_lics_minimises_the_risk_with_its_smoothed_centroid(worked):
    X, centroid = worked.X, worked.signs @ worked.X / 8

    def smoothed(w, radius, ridge):
        direction = np.linalg.solve((X.T @ X / 8 - np.outer(centroid, centroid) + ridge * np.eye(2)) / 8, w)
        return centroid + direction * np.sqrt(radius / (w @ direction))

    assert_allclose(smoothed(W, 1e-5, 0), [1.385115, 0.123299], atol=1e-6)
    assert risk("hinge", X, W, 1.875 * smoothed(W, 1e-5, 0), np.abs) == pytest.approx(0.910875, abs=1e-6)
    best = minimiser(lambda w: risk("hinge", X, w, 1.875 * smoothed(w, 1e-4, ALPHA)))
    found = {r: coefficients(LICSClassifier(radius=r), worked.binary_T, X, worked.signs) for r in (0, 1e-4)}
    assert_allclose(found[1e-4], best, atol=2e-3)
    assert np.abs(found[0] - best).max() > 0.02


def test_cwd_solutions(worked):
    model = CWDClassifier(noise_matrix=worked.T, alpha=0.1, fit_intercept=False).fit(worked.X, worked.y)
    assert_allclose(
        model.coef_.T, [[0.074894, 0.109323, -0.058167], [0.274092, -0.032547, -0.115495]], atol=1e-6
    )
    model.set_params(noise_matrix=worked.binary_T).fit(worked.X, worked.signs)
    assert_allclose(model.coef_, [[0.877088, -0.000738]], atol=1e-6)


@pytest.mark.parametrize(
    ("model", "centroid", "tolerance"),
    [
        (CWDClassifier(loss="logistic"), CWD_CENTROID, 2e-3),
        (CWDClassifier(loss="perceptron"), CWD_CENTROID, 2e-3),
        (CWDClassifier(loss="hinge"), CWD_CENTROID, 2e-3),
        (ULEClassifier(), EXACT_CENTROID, 2e-3),
        (MuSGDClassifier(loss="squared"), EXACT_CENTROID, 1e-2),
        (LICSClassifier(radius=0), [2.578125, 0.234375], 2e-3),
        (CEGEClassifier(), [2.232918, 0.445954], 1e-5),
    ],
)
def test_each_estimator_minimises_the_risk_with_its_centroid(worked, model, centroid, tolerance):
    best = minimiser(lambda w: risk(model.loss, worked.X, w, centroid))
    assert_allclose(coefficients(model, worked.binary_T, worked.X, worked.signs), best, atol=tolerance)
