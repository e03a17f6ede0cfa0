"""What the published linear estimators share: their input, their noise matrix and their predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_numeric_dtype, is_object_dtype
from scipy import special
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from truelabel.models.classifier import Classifier, forget_fit
from truelabel.models.linear import margins
from truelabel.models.linear.batch import Batch
from truelabel.models.linear.descent import minimise
from truelabel.models.linear.design import DesignMatrix, default_penalty, typical_variance
from truelabel.models.linear.estimate import Reservoir
from truelabel.models.linear.sums import LeastSquares
from truelabel.noise import check_noise_matrix, clean_prior, exact_correction
from truelabel.threads import all_cores, parts

SIGNS = np.array([[-1.0], [1.0]])


@dataclass(kw_only=True, repr=False, eq=False)
class CorrectedLinearClassifier(Classifier):
    """A linear model trained on the rows of a correction matrix in place of one-hot labels.

    A subclass overrides `_correction` unless it uses the exact one, and `_descend` if it has its own optimiser.
    """

    _losses: ClassVar[dict[str, margins.Loss]] = {
        "squared": margins.squared,
        "logistic": margins.logistic,
        "perceptron": margins.perceptron,
        "hinge": margins.hinge_bound,
    }
    _multiclass_losses: ClassVar[dict[str, margins.Loss]] = {}
    _closed_form: ClassVar = True  # Whether the squared loss is solved as least squares, not by `_descend`.
    _least_penalty: ClassVar = 0.0  # A floor under the default alpha, in units of the features' variance.

    noise_matrix: ArrayLike | None = None
    loss: str = "squared"
    alpha: float | None = None
    fit_intercept: bool = True
    max_iter: int = 1000
    random_state: Any = 0

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model to noisy labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Numbers, with none missing. Standardise dense features first.
        y : array-like of shape (n_samples,)
            Labels of any type. Rows without a label are left out.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a row twice.
        """
        forget_fit(self)
        rows = self._start(X, y, sample_weight)
        counts = np.bincount(rows.codes, rows.weight, len(self.classes_))
        if self.noise_matrix is None:
            self.noise_matrix_ = Reservoir.empty(len(counts), self.random_state).add(rows).estimate_matrix()
        correction = self._correction(counts, rows)
        if self.loss == "squared" and self._closed_form:
            squares = LeastSquares(self.n_features_in_, np.zeros_like(counts))
            self._solve_squares(squares.add(rows), correction)
        else:
            self._solve_iteratively(rows, correction)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return a raw score for each class, or with two classes the score of ``classes_[1]``."""
        return self._from_scores(X, lambda scores: scores.ravel() if scores.shape[1] == 1 else scores)

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted true class of each row."""
        likeliest = self._from_scores(X, _likeliest)
        return self.classes_[likeliest]

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each true class. Only the logistic loss has probabilities."""
        return self._from_scores(X, _probabilities)

    def _from_scores(self, X: Any, convert: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Score and `convert` a part of the rows at a time, so that only the result is held whole."""
        check_is_fitted(self, "coef_")
        X = self._check_features(X, reset=False)
        n_rows, weights, result = X.shape[0], np.ascontiguousarray(self.coef_.T), None
        for part in parts(n_rows, len(self.coef_) + X.size // n_rows):
            found = convert(X[part] @ weights + self.intercept_)
            if result is None:
                result = np.empty((n_rows, *found.shape[1:]), found.dtype)
            result[part] = found
        return np.asarray(result)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = self.loss in self._multiclass_losses
        return tags

    def _correction(self, counts: np.ndarray, rows: Batch | None) -> np.ndarray:
        """Return the matrix whose row y is the target for the label y. `counts` are the labels' weights."""
        return exact_correction(self.noise_matrix_)

    def _prior(self, counts: np.ndarray) -> np.ndarray:
        return clean_prior(counts, self.noise_matrix_, warn=self.noise_matrix is not None)

    def _solve_squares(self, squares: LeastSquares, correction: np.ndarray) -> None:
        solution = squares.solve(self._targets(correction), self.alpha, self.fit_intercept, self.max_iter)
        self.coef_, self.intercept_, self.alpha_, self.n_iter_ = solution

    def _solve_iteratively(self, rows: Batch, correction: np.ndarray) -> None:
        design, targets = DesignMatrix(rows, self.fit_intercept), self._targets(correction)
        loss = (self._losses if len(self.classes_) == 2 else self._multiclass_losses)[self.loss]
        # The squared loss's penalty, scaled by curvature / 2 and by the targets' root mean square:
        # a flatter loss needs less of it, and corrected targets, whose variance is larger, need more.
        target_size = float(np.sqrt(design.share @ np.square(targets).sum(axis=1)[rows.codes]))
        factor = margins.curvature(loss) / 2 * max(target_size, 1)
        least = self._least_penalty * typical_variance(design.variance)
        self.alpha_ = self.alpha or max(default_penalty(design.variance, design.n_rows) * factor, least)
        with all_cores():
            weights, self.n_iter_ = self._descend(design, loss, targets)
        coefficients, self.intercept_ = design.split(weights)
        self.coef_ = coefficients.T

    def _descend(
        self, design: DesignMatrix, loss: margins.Loss, targets: np.ndarray
    ) -> tuple[np.ndarray, int]:
        return minimise(design, loss, targets, self.alpha_, self.max_iter)

    def _targets(self, correction: np.ndarray) -> np.ndarray:
        return correction @ SIGNS if len(correction) == 2 else correction

    def _check_parameters(self) -> None:
        if self.loss not in self._losses:
            raise ValueError(f"loss must be one of {', '.join(self._losses)}, not {self.loss!r}.")
        if self.alpha is not None and not (isinstance(self.alpha, Real) and 0 < float(self.alpha) < np.inf):
            raise ValueError(
                f"alpha must be above 0, or None to set it from the data, not {self.alpha!r}. Without a "
                "penalty a corrected risk may have no minimum."
            )
        check_count("max_iter", self.max_iter)

    def _check_features(self, X: Any, reset: bool) -> Any:
        names = None if reset else getattr(self, "feature_names_in_", None)
        if names is not None and isinstance(X, pd.DataFrame) and set(names) <= set(X.columns):
            X = X if np.array_equal(X.columns, names) else X[names]
        for name, kind in X.dtypes.items() if isinstance(X, pd.DataFrame) else ():
            if not (is_numeric_dtype(kind) or is_object_dtype(kind)):  # Plain objects may yet be numbers.
                raise ValueError(
                    f"{type(self).__name__} takes only numbers, and the column {name!r} holds something else. "
                    "Encode it first, or use RobustClassifier, which takes a table as it is."
                )
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])

    def _start(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Batch:
        """Check the parameters and the first rows, and set the classes and a known noise matrix."""
        self._check_parameters()
        rows, classes = Batch.check(self._check_features(X, reset=True), y, sample_weight, classes)
        if len(classes) > 2 and self.loss not in self._multiclass_losses:
            raise ValueError(
                f"Only binary classification is supported by {type(self).__name__} with the {self.loss} "
                f"loss, but y has {len(classes)} classes. Use CWDClassifier with the squared loss."
            )
        if self.noise_matrix is not None:
            self.noise_matrix_ = check_noise_matrix(self.noise_matrix, classes=classes)
        self.classes_: np.ndarray = classes
        return rows


def _likeliest(scores: np.ndarray) -> np.ndarray:
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def _probabilities(scores: np.ndarray) -> np.ndarray:
    return special.expit(scores * SIGNS.T) if scores.shape[1] == 1 else special.softmax(scores, axis=1)


def check_count(name: str, value: Any) -> None:
    """Refuse a parameter that is not a whole number above 0."""
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number above 0, not {value!r}.")
