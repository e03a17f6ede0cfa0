"""A named method as a run: its network, its loss and, if it has one, its first stage."""

import math
from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from truelabel.nn.losses.base import Loss, as_array
from truelabel.nn.methods import METHODS, Method, find_method, recipe_for
from truelabel.nn.networks import Builder, build_network
from truelabel.nn.own import as_loss
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.result import Trained
from truelabel.nn.training.trainer import Steps, Trainer, finish
from truelabel.nn.training.training_set import TrainingSet
from truelabel.noise import check_noise_matrix

FEATURE_SAMPLE = 20_000  # The most rows of X that a loss is shown when it is made.
MAX_LEARNED_CLASSES = 128  # With more, a learned T costs `auto` on a table more than its network does.


def default_network(method: str | Callable[..., Any], images: bool) -> str:
    """Return the name of the network that a method trains unless it is told another."""
    return "wide-mlp" if not images else "fast" if method == "auto" else "resnet18"


class TrainingPlan:
    """A method with its settings, ready to train on any data. See `train_method` for the parameters."""

    def __init__(
        self,
        method: str | Callable[..., Any],
        network: str | Builder | None = None,
        recipe: Recipe | None = None,
        noise_matrix: ArrayLike | None = None,
        loss_options: dict[str, Any] | None = None,
        n_classes: int | None = None,
    ) -> None:
        self.name, self.method, self.network, self.recipe = method, find_method(method), network, recipe
        self.noise_matrix, self.options, self.n_classes = noise_matrix, loss_options or {}, n_classes
        if noise_matrix is not None and "noise_matrix" not in self.method.takes:
            takers = ", ".join(name for name, each in METHODS.items() if "noise_matrix" in each.takes)
            raise ValueError(f"The method {method} cannot use a known noise matrix. These can: {takers}.")
        try:
            signature(self.method.loss).bind_partial(**self.options)
        except TypeError as error:
            raise ValueError(f"The loss of the method {method} {error}.") from error

    def run(self, data: TrainingSet, seed: int, runtime: Runtime, early_scores: bool = False) -> Trained:
        """Train a new network."""
        return finish(self.steps(data, seed, runtime, early_scores), runtime.device)

    def steps(self, data: TrainingSet, seed: int, runtime: Runtime, early_scores: bool = False) -> Steps:
        """Return the run, which pauses after each step."""
        n_classes = self.n_classes or int(data.labels.max()) + 1
        method = self._method_for(data, n_classes)
        recipe = self.recipe or recipe_for(self.name, data.rows)
        builder = self.network or default_network(self.name, data.rows.images)
        matrix = (
            None if self.noise_matrix is None else check_noise_matrix(as_array(self.noise_matrix), n_classes)
        )

        first = None
        if method.fine_tune is not None:
            first = yield from TrainingPlan("ce", builder, recipe, n_classes=n_classes).steps(
                data, seed, runtime
            )
            network, recipe = first.network, method.fine_tune(recipe, n_classes)
        else:
            if matrix is None and "noise_matrix" in method.takes and not method.estimates_matrix:
                first = yield from _matrix_estimator(builder, recipe, data, n_classes).steps(
                    data, seed, runtime
                )
                matrix = first.transition
            torch.default_generator.manual_seed(seed)  # `finish` puts the generator back.
            network = build_network(builder, data.rows.input_shape, method.n_outputs(n_classes))

        loss = _make_loss(method, data, n_classes, matrix, self.options)
        return (yield from Trainer(network, loss, data, recipe, runtime, seed, early_scores, first).steps())

    def _method_for(self, data: TrainingSet, n_classes: int) -> Method:
        if self.name == "cege" and n_classes > 2:
            raise ValueError(f"CEGE takes two classes, not {n_classes}. Use cwd.")
        if self.name != "auto" or data.rows.images:
            return self.method
        # Without augmentation, a network that learns its own posterior only confirms its first guesses.
        if self.noise_matrix is not None:
            return METHODS["forward"]
        return METHODS["robvolminnet" if n_classes <= MAX_LEARNED_CLASSES else "robvolminnet-no-matrix"]


def _matrix_estimator(
    network: str | Builder, recipe: Recipe, data: TrainingSet, n_classes: int
) -> TrainingPlan:
    """Return VolMinNet as a first stage: no longer than the second, and on the same rows."""
    own = recipe_for("volminnet", data.rows, flip=recipe.flip, validation=recipe.validation)
    own = replace(own, epochs=min(own.epochs, recipe.epochs), augment=recipe.augment)
    # The fit quickly corrects a T that starts too noisy, but only the faint volume term corrects one that
    # starts too clean, as the usual start does with few classes. So start the diagonal near one half.
    initial = 1.0 if n_classes == 2 else -math.log(n_classes - 2) if n_classes < 10 else None
    return TrainingPlan("volminnet", network, own, loss_options={"initial": initial}, n_classes=n_classes)


def _make_loss(
    method: Method, data: TrainingSet, n_classes: int, matrix: Any, options: dict[str, Any]
) -> Loss:
    rows = np.flatnonzero(data.used)
    arguments = {"n_classes": n_classes, "noise_matrix": matrix}
    if "X" in method.takes:
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:FEATURE_SAMPLE])
        arguments["X"] = data.rows[rows]
    arguments["labels"] = data.labels[rows]
    try:
        return as_loss(method.loss(**{name: arguments[name] for name in method.takes}, **options))
    except TypeError as error:
        raise ValueError(f"The loss could not be made with the options {options}: {error}.") from error
