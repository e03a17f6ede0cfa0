"""The estimator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from truelabel.features.inputs import row_index
from truelabel.models.base import HeadClassifier
from truelabel.models.refit import forget_fit
from truelabel.nn.estimator.inputs import encode
from truelabel.nn.estimator.job import Job
from truelabel.nn.networks import Builder
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.result import Trained
from truelabel.noise.head import fit_head

EARLY_FROM = 5000  # From this many images, enough are held out to tell when a single network memorises.


class NeuralClassifier(HeadClassifier):
    """A network trained from scratch by a method for noisy labels, which also finds the wrong ones.

    The audit needs scores that have not memorised the labels. For a table, or under 5,000 images, three
    networks are cross-fitted, and predict together. For more images one network is trained, and the audit
    uses its best epoch from before it began to memorise.

    Parameters
    ----------
    method : str or callable, default="auto"
    network, noise_matrix, loss_options
        As in `train_method`. A noise matrix follows the order of the sorted labels, unless it is a frame.
    epochs : int, optional
        In place of the recipe's.
    recipe : Recipe or mapping, optional
        A whole recipe, or changes to the method's default one, such as ``{"flip": False}``.
    runtime : Runtime, optional
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_, noise_matrix_, audit_
        As in `RobustClassifier`. The matrix is the head's estimate, never the one that the loss learned.
    recipe_ : Recipe
    evaluation_ : dict
        Only if `fit` was given test data; see `evaluate`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(n_samples=200, centers=[[-5, 0], [5, 0]], random_state=0)
    >>> y[:5] = 1 - y[:5]
    >>> model = NeuralClassifier("robvolminnet", epochs=5).fit(X, y)
    >>> sorted(model.audit_.ranking[:5].tolist())
    [0, 1, 2, 3, 4]
    """

    def __init__(
        self,
        method: Any = "auto",
        *,
        network: str | Builder | None = None,
        epochs: int | None = None,
        recipe: Recipe | Mapping[str, Any] | None = None,
        noise_matrix: Any = None,
        loss_options: dict[str, Any] | None = None,
        runtime: Runtime | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.network = network
        self.epochs = epochs
        self.recipe = recipe
        self.noise_matrix = noise_matrix
        self.loss_options = loss_options
        self.runtime = runtime
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        test: tuple[Any, Any] | None = None,
    ) -> "NeuralClassifier":
        """Train, learn the noise, and judge every label.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            A table, as `RobustClassifier` takes it, or uint8 images of shape (n, height, width[, channels]).
        y, sample_weight, groups
            As in `RobustClassifier.fit`.
        test : tuple of (X, y), optional
            Data for `evaluation_`. It has no part in training.
        """
        forget_fit(self)
        job = Job(self, X, y, sample_weight, groups, test)
        inputs, folds, known = job.inputs, job.inputs.folds, job.known
        early = job.task.rows.images and len(folds.rows) >= EARLY_FROM
        whole = job.train(early_scores=early) if early or test is not None else None
        if early and whole is not None:
            networks, scores = job.keep([whole]), np.asarray(whole.early_scores)
        else:
            networks, scores = job.cross_fit()
        views, kinds = [_for_head(self.method, scores)], [_KINDS.get(self.method, "logit")]
        head = fit_head(
            [views[0][folds.rows]], inputs.codes[folds.rows], folds.weight, kinds=kinds, transition=known
        )
        data = X.copy(deep=False) if isinstance(X, pd.DataFrame) else None
        about: dict[str, Any] = {
            "weight": inputs.weight,
            "known": known,
            "index": row_index(X, y),
            "notices": inputs.notices,
        }
        self._conclude(inputs.classes, inputs.codes, head, views[0], data=data, **about)
        if early and whole is not None:
            self.head_ = job.tempered(head, networks, whole.validation_rows)
        self.networks_, self.recipe_ = networks, job.recipe
        self.columns_, self.encoder_ = inputs.columns, inputs.encoder
        if inputs.columns is not None:
            self.n_features_in_ = inputs.columns.n_columns
            if inputs.columns.names:
                self.feature_names_in_ = np.array(inputs.columns.names, dtype=object)
        if whole is not None and test is not None:
            self.evaluation_ = _figures(whole)
        return self

    def evaluate(
        self, X: Any, y: Any, test: tuple[Any, Any], sample_weight: Any = None, groups: Any = None
    ) -> dict[str, Any]:
        """Train one network on all the rows, as the papers do, and return its figures. Nothing is kept.

        Returns
        -------
        dict
            The test accuracy at the `best` validation epoch and at the `last`; `best_epoch`; and `seconds`
            of training.
        """
        return _figures(Job(self, X, y, sample_weight, groups, test).train())

    def use_network(self, network: str | Builder) -> "NeuralClassifier":
        """Give a model that was loaded from a file the code of its own network, which the file never runs."""
        check_is_fitted(self, "networks_")
        self.networks_.build(network)
        return self

    def _scores(self, X: Any) -> list[np.ndarray]:
        runtime = self.runtime or Runtime()
        scores = self.networks_.scores(
            encode(X, self.columns_, self.encoder_), runtime.device, runtime.workers
        )
        return [scores if self.head_.kinds == ["logit"] else _for_head(self.method, scores)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


# These two model the given label, which the head can correct for. The others already aim at the true class.
_KINDS: dict[Any, Any] = {"ce": "probability", "squared": "linear"}


def _for_head(method: Any, scores: np.ndarray) -> np.ndarray:
    if method == "squared":
        return scores + (1 - scores.sum(axis=1, keepdims=True)) / scores.shape[1]
    return softmax(scores, axis=1) if method == "ce" else scores


def _figures(trained: Trained) -> dict[str, Any]:
    return trained.test | {"best_epoch": trained.best_epoch, "seconds": round(trained.seconds, 2)}
