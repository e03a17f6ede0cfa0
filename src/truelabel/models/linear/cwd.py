"""Class-Wise Denoising for linear models (Gong et al., 2022)."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from truelabel.inference.encoding import encode_labels
from truelabel.models.linear import margins
from truelabel.models.linear.base import CorrectedLinearClassifier
from truelabel.models.linear.batch import Batch
from truelabel.models.linear.estimate import Reservoir
from truelabel.models.linear.sums import LeastSquares
from truelabel.noise import cwd_correction, exact_correction

_SOLUTION = ("coef_", "intercept_", "alpha_", "n_iter_")
_STREAM = {"_squares": LeastSquares, "_sample": Reservoir}  # What `partial_fit` adds to.


@dataclass(kw_only=True, repr=False, eq=False)
class CWDClassifier(CorrectedLinearClassifier):
    """A linear classifier whose class centroids are corrected for label noise.

    Parameters
    ----------
    noise_matrix : array-like or DataFrame of shape (n_classes, n_classes), optional
        Entry ``[i, j]`` is P(given label j | true class i), with the classes sorted or named. By default
        it is estimated from cross-fitted ridge scores, which suits classes that a linear model separates.
    correction : {"cwd", "exact"}, default="cwd"
        "cwd" is the published one. It is biased, and with two classes and the squared loss it predicts
        exactly like ridge regression on the noisy labels. "exact" is unbiased, and is the better choice
        beyond a few hundred rows, above all when the classes have different noise rates.
    loss : {"squared", "logistic", "perceptron", "hinge"}, default="squared"
        All but the first are for two classes. "hinge" is the paper's upper bound of the hinge loss.
    alpha : float, optional
        The penalty ``alpha * sum(coef_ ** 2)`` on the *mean* loss. By default the total variance of the
        features over the number of rows for the squared loss. The others start from an eighth of that,
        and grow with the correction.
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        Limit on the optimiser's steps.
    random_state : int or None, default=0
        Seeds the estimate of the noise matrix.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    noise_matrix_ : ndarray of shape (n_classes, n_classes)
        The given or estimated matrix, in the order of `classes_`.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) with two classes
    intercept_ : ndarray of shape (n_classes,) or (1,)
    alpha_ : float
        The penalty used.
    n_iter_ : int

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from truelabel.noise import add_noise, pair_matrix
    >>> X, y = make_blobs(3000, centers=[[0, 4], [4, -2], [-4, -2]], random_state=0)
    >>> noisy = add_noise(y, pair_matrix(3, 0.4), random_state=0)
    >>> CWDClassifier(noise_matrix=pair_matrix(3, 0.4), correction="exact").fit(X, noisy).score(X, y) > 0.99
    True
    """

    _multiclass_losses: ClassVar = {"squared": margins.squared}

    correction: str = "cwd"

    @available_if(lambda self: self.loss == "squared")
    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of rows. With a known matrix the result is that of one `fit` on all the batches.

        The model keeps the rows, or a features-by-features matrix of sums once that is smaller, and solves
        when it is next used. To estimate the noise matrix it also keeps a bounded sample of the rows; after
        `fit` it keeps that fit's matrix.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array-like of shape (n_classes,), optional
            Every class. The first call needs it.
        """
        if "_squares" in vars(self):
            rows, _ = Batch.check(self._check_features(X, reset=False), y, sample_weight, self.classes_)
        elif hasattr(self, "classes_"):
            self._check_features(X, reset=False)
            raise ValueError("This model's fit kept no sums to add to. Use partial_fit for every batch.")
        elif classes is None:
            raise ValueError("The first call to partial_fit needs classes=[...], listing every class.")
        else:
            rows = self._start(X, y, sample_weight, encode_labels(classes)[0])
            self._squares = LeastSquares(self.n_features_in_, np.zeros(len(self.classes_)))
            if self.noise_matrix is None:
                self._sample = Reservoir.empty(len(self.classes_), self.random_state)
        rows = Batch(rows.X.copy(), rows.codes, rows.weight.copy())  # The caller may reuse its buffers.
        self._squares.add(rows)
        if "_sample" in vars(self):
            self._sample.add(rows)
            self.__dict__.pop("noise_matrix_", None)
        for name in _SOLUTION:
            self.__dict__.pop(name, None)
        return self

    def __getattr__(self, name: str) -> Any:
        """Work out what `partial_fit` put off, so that a stream of batches costs one solve."""
        if name == "noise_matrix_" and "_sample" in vars(self):
            self.noise_matrix_ = self._sample.estimate_matrix()
        elif name in _SOLUTION and "_squares" in vars(self):
            self._solve_squares(self._squares, self._correction(self._squares.counts, None))
        return super().__getattribute__(name)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the sums and the sample as dicts, and their batches as tuples, to name no inner class."""
        state = dict(super().__getstate__())
        for name in _STREAM.keys() & state.keys():
            state[name] = vars(state[name]) | {"batches": list(map(tuple, state[name].batches))}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for name, kind in _STREAM.items():
            if isinstance(fields := state.get(name), dict):
                setattr(self, name, kind(**fields | {"batches": list(map(Batch._make, fields["batches"]))}))

    def _correction(self, counts: np.ndarray, rows: Batch | None) -> np.ndarray:
        if self.correction == "exact":
            return exact_correction(self.noise_matrix_)
        return cwd_correction(self.noise_matrix_, self._prior(counts))

    def _solve_squares(self, squares: LeastSquares, correction: np.ndarray) -> None:
        super()._solve_squares(squares, correction)
        if squares.n_summed:  # Never the rows themselves: a fitted model may be shared.
            self._squares = squares

    def _start(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Batch:
        for name in _STREAM:
            self.__dict__.pop(name, None)
        return super()._start(X, y, sample_weight, classes)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.correction not in ("cwd", "exact"):
            raise ValueError(f"correction must be 'cwd' or 'exact', not {self.correction!r}.")
