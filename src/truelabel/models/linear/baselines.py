"""The linear methods that Gong et al. (2022) compare Class-Wise Denoising with."""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np
from sklearn.utils import check_random_state

from truelabel.models.linear import margins
from truelabel.models.linear.base import CorrectedLinearClassifier, check_count
from truelabel.models.linear.batch import Batch
from truelabel.models.linear.descent import centroid_shift, minimise, stochastic_descent
from truelabel.models.linear.design import DesignMatrix, typical_variance
from truelabel.noise import cege_correction, cege_weight, lics_correction

LICS_ROUNDS = 3  # Alternations between the centroid and the weights.


@dataclass(kw_only=True, repr=False, eq=False)
class ULEClassifier(CorrectedLinearClassifier):
    """The unbiased loss estimator, or backward correction (Natarajan et al., 2013).

    Its loss on noisy labels equals, in expectation, the loss on clean ones.

    Parameters
    ----------
    loss : {"logistic", "squared", "perceptron", "hinge"}, default="logistic"
        The last two are for two classes. "hinge" is the true hinge loss, whose corrected form is not
        convex, so the fit is a local minimum.
    noise_matrix, alpha, fit_intercept, max_iter, random_state
        As in `CWDClassifier`, and so are the attributes.

    Examples
    --------
    >>> model = ULEClassifier(noise_matrix=[[0.9, 0.1], [0.3, 0.7]]).fit([[-2], [-1], [1], [2]], [*"aabb"])
    >>> model.predict([[3]]).tolist()
    ['b']
    """

    _losses: ClassVar = CorrectedLinearClassifier._losses | {"hinge": margins.hinge}
    _multiclass_losses: ClassVar = {"squared": margins.squared, "logistic": margins.cross_entropy}

    loss: str = "logistic"


@dataclass(kw_only=True, repr=False, eq=False)
class MuSGDClassifier(CorrectedLinearClassifier):
    """Stochastic descent with the exactly corrected centroid (Patrini et al., 2016; a reconstruction).

    For two classes. It minimises the risk of `ULEClassifier` in a time that hardly grows with the rows.

    Parameters
    ----------
    loss : {"logistic", "squared", "perceptron", "hinge"}, default="logistic"
    alpha : float, optional
        As in `CWDClassifier`, but the default is at least 0.01 times the features' variance.
    max_iter : int, default=1000
        The number of steps.
    batch_size : int, default=64
        Rows drawn for each step. Fewer rows than this are all used.
    noise_matrix, fit_intercept, random_state
        As in `CWDClassifier`, and so are the attributes.

    Examples
    --------
    >>> model = MuSGDClassifier(noise_matrix=[[0.9, 0.1], [0.3, 0.7]]).fit([[-2], [-1], [1], [2]], [*"aabb"])
    >>> model.predict([[3]]).tolist()
    ['b']
    """

    _closed_form: ClassVar = False
    # The step size is 1 / (penalty * step number), so the penalty must not fade as the rows grow.
    _least_penalty: ClassVar = 0.01

    loss: str = "logistic"
    batch_size: int = 64

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("batch_size", self.batch_size)

    def _descend(
        self, design: DesignMatrix, loss: margins.Loss, targets: np.ndarray
    ) -> tuple[np.ndarray, int]:
        rng = check_random_state(self.random_state)
        weights = stochastic_descent(design, loss, targets, self.alpha_, self.max_iter, self.batch_size, rng)
        return weights, self.max_iter


@dataclass(kw_only=True, repr=False, eq=False)
class LICSClassifier(CorrectedLinearClassifier):
    """Labelled instance centroid smoothing (Gao et al., 2016; the smoothing is a reconstruction).

    For two classes. It rescales the centroid, which is unbiased only when both have the same noise rate,
    and lets it move within a small ellipsoid.

    Parameters
    ----------
    loss : {"hinge", "squared", "logistic", "perceptron"}, default="hinge"
    radius : float, optional
        Squared radius of the ellipsoid; 0 turns the smoothing off. By default the centroid can move about one
        standard error. The published 1e-5 allows that on 300 standardised rows, and swamps it on many more.
    noise_matrix, alpha, fit_intercept, max_iter, random_state
        As in `CWDClassifier`, and so are the attributes.

    Examples
    --------
    >>> model = LICSClassifier(noise_matrix=[[0.8, 0.2], [0.2, 0.8]]).fit([[-2], [-1], [1], [2]], [*"aabb"])
    >>> model.predict([[3]]).tolist()
    ['b']
    """

    _closed_form: ClassVar = False

    loss: str = "hinge"
    radius: float | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        radius = self.radius
        if radius is not None and not (isinstance(radius, Real) and 0 <= float(radius) < np.inf):
            raise ValueError(f"radius must be 0 or more, not {radius!r}.")

    def _correction(self, counts: np.ndarray, rows: Batch | None) -> np.ndarray:
        return lics_correction(self.noise_matrix_, self._prior(counts))

    def _descend(
        self, design: DesignMatrix, loss: margins.Loss, targets: np.ndarray
    ) -> tuple[np.ndarray, int]:
        weights, n_iter = super()._descend(design, loss, targets)
        centroid = design.centroid(np.sign(targets)[design.codes])
        gain = -margins.label_slope(loss) * abs(targets[0, 0])
        squared_error = typical_variance(design.variance) / design.n_rows  # Of the centroid, in one column.
        radius = squared_error**2 if self.radius is None else self.radius
        for _ in range(LICS_ROUNDS if radius else 0):
            reward = gain * centroid_shift(design, centroid, weights, radius, self.alpha_)
            weights, steps = minimise(
                design, loss, targets, self.alpha_, self.max_iter, reward=reward, start=weights
            )
            n_iter = max(n_iter, steps)
        return weights, n_iter


class CEGEClassifier(CorrectedLinearClassifier):
    """Centroid estimation with guaranteed efficiency (Gong et al., 2020; a loose reconstruction).

    For two classes. It mixes LICS's centroid with one that takes every row as positive, in the proportion
    that has least variance. The second would drag an intercept to one class, so that comes from the priors.

    Parameters
    ----------
    noise_matrix, loss, alpha, fit_intercept, max_iter, random_state
        As in `CWDClassifier`, and so are the attributes.

    Examples
    --------
    >>> model = CEGEClassifier(noise_matrix=[[0.8, 0.2], [0.2, 0.8]]).fit([[-2], [-1], [1], [2]], [*"aabb"])
    >>> model.predict([[3]]).tolist()
    ['b']
    """

    def _correction(self, counts: np.ndarray, rows: Batch | None) -> np.ndarray:
        assert rows is not None
        prior = self._prior(counts)
        weight = cege_weight(
            rows.X, rows.codes, self.noise_matrix_, prior, rows.weight, centre=self.fit_intercept
        )
        correction = cege_correction(self.noise_matrix_, prior, weight)
        if self.fit_intercept:
            correction += prior - counts @ correction / counts.sum()
        return correction
