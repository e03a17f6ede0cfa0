"""The losses and solvers of the linear estimators, against values worked out by other means."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from truelabel import noise
from truelabel.models import CEGEClassifier, CWDClassifier, LICSClassifier, MuSGDClassifier, ULEClassifier
from truelabel.models.linear import margins
from truelabel.models.linear.batch import Batch
from truelabel.models.linear.descent import centroid_shift
from truelabel.models.linear.design import DesignMatrix

PRIOR = [1 / 3, 2 / 3]
W = np.array([[0.5], [-0.25]])
SHARP = {"kink": 1e-9}


def signed_targets(correction, signs):
    return (correction @ [[-1], [1]])[(signs > 0).astype(int)]


@pytest.mark.parametrize(
    ("loss", "options", "risks"),
    [
        (margins.squared, {}, [0.4453125, -0.5234375, -0.4921875]),
        (margins.logistic, {}, [0.455620, 0.213432, 0.221245]),
        (margins.perceptron, SHARP, [0.0625, -0.1796875, -0.171875]),
        (margins.hinge_bound, SHARP, [1.203125, 0.9609375, 0.96875]),
    ],
)
def test_risks_with_the_noisy_cwd_and_exact_centroids(worked, loss, options, risks):
    T = worked.binary_T
    for correction, risk in zip(
        [np.eye(2), noise.cwd_correction(T, PRIOR), noise.exact_correction(T)], risks, strict=True
    ):
        losses, _ = loss(worked.X @ W, signed_targets(correction, worked.signs), **options)
        assert losses.mean() == pytest.approx(risk, abs=1e-6)


def test_unbiased_risk_of_the_true_hinge(worked):
    targets = signed_targets(noise.exact_correction(worked.binary_T), worked.signs)
    assert margins.hinge(worked.X @ W, targets, **SHARP)[0].mean() == pytest.approx(-0.041667, abs=1e-6)


def test_backward_cross_entropy(worked):
    targets = noise.exact_correction(worked.T)[worked.y]
    assert margins.cross_entropy(np.log(worked.P), targets)[0].mean() == pytest.approx(0.401293, abs=1e-6)


@pytest.mark.parametrize("name", ["squared", "logistic", "perceptron", "hinge_bound", "hinge"])
def test_slopes_are_the_derivatives_of_the_losses(name):
    loss, h = getattr(margins, name), np.linspace(-2, 2, 401) + 1e-3
    assert_allclose(loss(h, 1.7)[1], (loss(h + 1e-6, 1.7)[0] - loss(h - 1e-6, 1.7)[0]) / 2e-6, atol=1e-6)


def test_lics_smoothed_centroid_and_risk(worked):
    design = DesignMatrix(Batch(worked.X, (worked.signs > 0).astype(int), np.ones(8)), fit_intercept=False)
    centroid, weights = design.centroid(worked.signs[:, None]), np.vstack([W, [0]])
    smoothed = centroid + centroid_shift(design, centroid, weights, radius=1e-5, ridge=1e-12)
    assert_allclose(smoothed[:2, 0], [1.385115, 0.123299], atol=1e-6)
    label_free = margins.hinge_bound(worked.X @ W, 0, **SHARP)[0].mean()
    assert label_free - 1.875 / 2 * np.vdot(weights, smoothed) == pytest.approx(0.910875, abs=1e-6)


def test_cwd_solutions(worked):
    model = CWDClassifier(noise_matrix=worked.T, alpha=0.1, fit_intercept=False).fit(worked.X, worked.y)
    assert_allclose(
        model.coef_.T, [[0.074894, 0.109323, -0.058167], [0.274092, -0.032547, -0.115495]], atol=1e-6
    )
    model.set_params(noise_matrix=worked.binary_T).fit(worked.X, worked.signs)
    assert_allclose(model.coef_, [[0.877088, -0.000738]], atol=1e-6)


@pytest.mark.parametrize(
    ("model", "loss", "centroid", "tolerance"),
    [
        (CWDClassifier(loss="logistic"), margins.logistic, [2.389881, 0.217262], 2e-3),
        (CWDClassifier(loss="perceptron"), margins.perceptron, [2.389881, 0.217262], 2e-3),
        (CWDClassifier(loss="hinge"), margins.hinge_bound, [2.389881, 0.217262], 2e-3),
        (ULEClassifier(), margins.logistic, [2.416667, 0.333333], 2e-3),
        (MuSGDClassifier(loss="squared"), margins.squared, [2.416667, 0.333333], 1e-2),
        (LICSClassifier(radius=0), margins.hinge_bound, [2.578125, 0.234375], 2e-3),
        (CEGEClassifier(), margins.squared, [2.232918, 0.445954], 1e-5),
    ],
)
def test_each_estimator_minimises_the_risk_with_its_centroid(worked, model, loss, centroid, tolerance):
    def objective(w):
        return loss(worked.X @ w, 0)[0].mean() + margins.label_slope(loss) * w @ centroid + 0.1 * w @ w

    best = optimize.minimize(objective, [1, 0], method="Nelder-Mead", tol=1e-9).x
    model.set_params(noise_matrix=worked.binary_T, alpha=0.1, fit_intercept=False)
    assert_allclose(model.fit(worked.X, worked.signs).coef_[0], best, atol=tolerance)
