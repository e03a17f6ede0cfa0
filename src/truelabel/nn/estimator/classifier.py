"""The estimator."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from truelabel import pipeline
from truelabel.inference.calibration.coefficients import Origin, check_origin
from truelabel.inference.task import Task
from truelabel.models.base import PipelineClassifier
from truelabel.models.classifier import forget_fit
from truelabel.nn.estimator.inputs import fit_features, read_new, read_training
from truelabel.nn.estimator.task import NetworkTask
from truelabel.nn.estimator.view import NetworkView
from truelabel.nn.networks import NETWORKS, Builder
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.result import Trained


class NeuralClassifier(PipelineClassifier):
    """A network trained from scratch by a method for noisy labels, which also finds the wrong ones.

    The audit needs scores that have not memorised the labels. For a table, or under 5,000 images, three
    networks are cross-fitted, and predict together. For more images one network is trained, and the audit
    uses its best epoch from before it began to memorise.

    Parameters
    ----------
    method : str or callable, default="auto"
    network, noise_matrix, loss_options
        As in `train_method`. A noise matrix follows the order of the sorted labels, unless it is a frame.
    origin : {"unknown", "judged", "recorded"}, default="unknown"
        Where the labels come from, as in `RobustClassifier`.
    epochs : int, optional
        In place of the recipe's.
    recipe : Recipe or mapping, optional
        A whole recipe, or changes to the method's default one, such as ``{"flip": False}``.
    runtime : Runtime, optional
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_, noise_matrix_, audit_
        As in `RobustClassifier`. The matrix is the audit's estimate, never the one that the loss learned.
    recipe_ : Recipe
        The recipe that was used.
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
        origin: Origin = "unknown",
        loss_options: dict[str, Any] | None = None,
        runtime: Runtime | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.network = network
        self.epochs = epochs
        self.recipe = recipe
        self.noise_matrix = noise_matrix
        self.origin = origin
        self.loss_options = loss_options
        self.runtime = runtime
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        checked: Any = None,
        *,
        test: tuple[Any, Any] | None = None,
    ) -> "NeuralClassifier":
        """Train, learn the noise, and judge every label.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Numbers, categories, dates and missing values, or uint8 images of shape (n, height, width[, channels]).
        y, sample_weight, groups, checked
            As in `RobustClassifier.fit`.
        test : tuple of (X, y), optional
            Data for `evaluation_`. It has no part in training.
        """
        forget_fit(self)
        rows, labels, answers = read_training(X, y, sample_weight, checked)
        known, seed = Task.of(labels, self.noise_matrix).known, self._seed()
        view = NetworkView(self, rows, labels, known, test, seed)
        task = NetworkTask(known, origin=check_origin(self.origin), view=view)
        fitted = pipeline.fit(
            rows, labels, task, lambda *_: [[view]], seed=seed, groups=groups, answers=answers
        )
        self._keep(fitted, rows)
        self.recipe_ = view.recipe
        if view.data.rows.images:  # which have no columns
            self.columns_ = None
            del self.n_features_in_
        if view.run is not None and test is not None:
            self.evaluation_ = _figures(view.run)
        return self

    def evaluate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        checked: Any = None,
        *,
        test: tuple[Any, Any],
    ) -> dict[str, Any]:
        """Train one network on all the rows, as the papers do, and return its figures. Nothing is kept.

        The parameters are those of `fit`.

        Returns
        -------
        dict
            The test accuracy at the `best` validation epoch and at the `last`; `best_epoch`; and `seconds`
            of training.
        """
        rows, labels, _ = read_training(X, y, sample_weight, checked)
        view = NetworkView(self, rows, labels, Task.of(labels, self.noise_matrix).known, test, self._seed())
        view.prepare(*fit_features(rows, labels, groups, view.seed))
        return _figures(view.train())

    def use_network(self, network: str | Builder) -> "NeuralClassifier":
        """Give a model that was loaded from a file the code of its own network, which the file never runs."""
        check_is_fitted(self, "graph_")
        for each in self._networks():
            each.build(network)
        return self

    def _seed(self) -> int:
        state = self.random_state
        return int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))

    def _networks(self) -> list[Any]:
        """Return the `Network` of each node that has one."""
        return [node.function for node in self.graph_.nodes() if node.operation == "network"]

    def _predict(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        # All rows in one call: a network makes its own batches, on its own device and threads.
        for network in self._networks():
            network.runtime = self.runtime or Runtime()
        return finish(self.graph_(read_new(X, self.columns_)))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "graph_" in state:
            state["recipe_"] = asdict(self.recipe_)
            # A network of the user's cannot be built from its name, so a pickle holds its modules.
            if (networks := self._networks())[0].name not in NETWORKS:
                state["_modules"] = [network.module for network in networks]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(recipe := state.get("recipe_"), dict):
            self.recipe_ = Recipe(**recipe)
        if modules := self.__dict__.pop("_modules", None):
            for network, module in zip(self._networks(), modules, strict=True):
                network.module = module

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _figures(trained: Trained) -> dict[str, Any]:
    return trained.test | {"best_epoch": trained.best_epoch, "seconds": round(trained.seconds, 2)}
