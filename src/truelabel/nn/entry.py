"""The two ways into the trainer: with a network and a loss, or with their names."""

import math
from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from truelabel.nn.losses.base import Loss, plain
from truelabel.nn.methods import METHODS, Method, find_method, recipe_for
from truelabel.nn.networks import Builder, build_network
from truelabel.nn.own import as_loss
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.result import Trained
from truelabel.nn.training.task import Task
from truelabel.nn.training.together import finish
from truelabel.nn.training.trainer import Steps, Trainer
from truelabel.noise import check_noise_matrix

FEATURE_SAMPLE = 20_000  # The most rows of X that a loss is shown when it is made.


def train(
    network: nn.Module,
    loss: Callable[[Tensor, Tensor], Tensor],
    X: Any,
    y: ArrayLike,
    recipe: Recipe | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    validation: ArrayLike | None = None,
    test: tuple[Any, ArrayLike] | None = None,
    seed: int = 0,
    runtime: Runtime | None = None,
) -> Trained:
    """Train a network, and any parameters of the loss, in place.

    Parameters
    ----------
    network : Module
    loss : Module or callable
        Any ``loss(logits, labels)``.
    X : array, tensor or sparse matrix of shape (n_samples, ...)
        Standardised features, or images as bytes of shape (n_samples, height, width, channels). A memory
        map, or any object with `shape`, `dtype` and indexing by an array of rows, is streamed.
    y : array-like of shape (n_samples,)
        The given labels, as class numbers from 0. Rows with -1 are not used.
    recipe : Recipe, optional
        By default RobVolMinNet's.
    sample_weight : array-like of shape (n_samples,), optional
    validation : array-like of int or bool, optional
        The rows of `X` to hold out, in place of the recipe's random share.
    test : tuple of (X, y), optional
        Scored only after training, at the best validation epoch and at the last.
    seed : int, default=0
        Decides the split, the order of the rows, augmentation and dropout.
    runtime : Runtime, optional
        The device, compilation, checkpoints and progress.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> trained = train(nn.Linear(2, 2), nn.CrossEntropyLoss(), X, X[:, 0] > 0, Recipe(learning_rate=0.5))
    >>> trained.predict([[-2, 0], [2, 0]])
    array([0, 1])
    """
    task, runtime = Task(X, y, sample_weight, validation, test), runtime or Runtime()
    return finish(
        Trainer(network, as_loss(loss), task, recipe or Recipe(), runtime, seed).steps(), runtime.device
    )


def train_method(
    method: str | Callable[..., Any],
    X: Any,
    y: ArrayLike,
    *,
    n_classes: int | None = None,
    network: str | Builder | None = None,
    recipe: Recipe | None = None,
    noise_matrix: ArrayLike | None = None,
    loss_options: dict[str, Any] | None = None,
    sample_weight: ArrayLike | None = None,
    validation: ArrayLike | None = None,
    test: tuple[Any, ArrayLike] | None = None,
    seed: int = 0,
    runtime: Runtime | None = None,
) -> Trained:
    """Train a new network by a named method, through both of its stages if it has two.

    Parameters
    ----------
    method : str or callable
        A name in `METHODS`; or a function of the number of classes that returns a loss, or its
        "module:callable". "dmi" and "fdivergence" fine-tune a network trained by cross entropy.
    X, y, sample_weight, validation, test, seed, runtime
        As in `train`. The seed also decides the initial weights.
    n_classes : int, optional
        By default the largest label plus one.
    network : str or callable, optional
        As in `build_network`. By default "wide-mlp" for tables, and for images "fast" with `auto`, else
        "resnet18".
    recipe : Recipe, optional
        By default ``recipe_for(method, X)``.
    noise_matrix : array-like of shape (n_classes, n_classes), optional
        Entry ``[i, j]`` is P(given label j | true class i). A method that needs one and is not given it
        first trains VolMinNet, and takes its T.
    loss_options : dict, optional
        Keyword arguments of the method's loss, such as ``{"margin": "logistic"}``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> train_method("cwd", X, X[:, 0] > 0, noise_matrix=[[0.9, 0.1], [0.1, 0.9]]).predict([[-2, 0], [2, 0]])
    array([0, 1])
    """
    task, runtime = Task(X, y, sample_weight, validation, test), runtime or Runtime()
    plan = Plan(method, network, recipe, noise_matrix, loss_options, n_classes)
    return finish(plan.steps(task, seed, runtime), runtime.device)


def default_network(method: str | Callable[..., Any], images: bool) -> str:
    """Return the name of the network that a method trains unless it is told another."""
    return "wide-mlp" if not images else "fast" if method == "auto" else "resnet18"


class Plan:
    """A method with its settings, ready to be run on any task. See `train_method` for the parameters."""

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

    def steps(self, task: Task, seed: int, runtime: Runtime, early_scores: bool = False) -> Steps:
        """Return the run, which pauses after each step."""
        method, n_classes = self.method, self.n_classes or int(task.labels.max()) + 1
        recipe = self.recipe or recipe_for(self.name, task.rows)
        builder = self.network or default_network(self.name, task.rows.images)
        matrix = (
            None if self.noise_matrix is None else check_noise_matrix(plain(self.noise_matrix), n_classes)
        )
        if self.name == "auto" and not task.rows.images:
            # Without augmentation, a network that learns its own posterior only confirms its first guesses.
            method = METHODS["robvolminnet" if matrix is None else "forward"]
        if self.name == "cege" and n_classes > 2:
            raise ValueError(f"CEGE takes two classes, not {n_classes}. Use cwd.")

        first = None
        if method.fine_tune is not None:
            first = yield from Plan("ce", builder, recipe, n_classes=n_classes).steps(task, seed, runtime)
            network, recipe = first.network, method.fine_tune(recipe, n_classes)
        else:
            if matrix is None and "noise_matrix" in method.takes and not method.estimates_matrix:
                first = yield from _estimator(builder, recipe, task, n_classes).steps(task, seed, runtime)
                matrix = first.transition
            torch.default_generator.manual_seed(seed)  # `finish` puts the generator back.
            network = build_network(builder, task.rows.input_shape, method.n_outputs(n_classes))

        loss = _make_loss(method, task, n_classes, matrix, self.options)
        result = yield from Trainer(network, loss, task, recipe, runtime, seed, early_scores).steps()
        result.first_stage_seconds = 0.0 if first is None else first.seconds
        return result


def _estimator(network: str | Builder, recipe: Recipe, task: Task, n_classes: int) -> Plan:
    """Return VolMinNet as a first stage: no longer than the second, and on the same rows."""
    own = recipe_for("volminnet", task.rows, flip=recipe.flip, validation=recipe.validation)
    own = replace(own, epochs=min(own.epochs, recipe.epochs), augment=recipe.augment)
    # The fit quickly corrects a T that starts too noisy, but only the faint volume term corrects one that
    # starts too clean, as the usual start does with few classes. So start the diagonal near one half.
    initial = 1.0 if n_classes == 2 else -math.log(n_classes - 2) if n_classes < 10 else None
    return Plan("volminnet", network, own, loss_options={"initial": initial}, n_classes=n_classes)


def _make_loss(method: Method, task: Task, n_classes: int, matrix: Any, options: dict[str, Any]) -> Loss:
    rows = np.flatnonzero(task.used)
    facts = {"n_classes": n_classes, "noise_matrix": matrix}
    if "X" in method.takes:
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:FEATURE_SAMPLE])
        facts["X"] = task.rows[rows]
    facts["labels"] = task.labels[rows]
    try:
        return as_loss(method.loss(**{name: facts[name] for name in method.takes}, **options))
    except TypeError as error:
        raise ValueError(f"The loss could not be made with the options {options}: {error}.") from error
