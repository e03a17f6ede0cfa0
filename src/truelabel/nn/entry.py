"""The two ways into the trainer: with a network and a loss, or with their names."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike
from torch import Tensor, nn

from truelabel.nn.networks import Builder
from truelabel.nn.own import as_loss
from truelabel.nn.plan import TrainingPlan
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.result import Trained
from truelabel.nn.training.trainer import Trainer, finish
from truelabel.nn.training.training_set import TrainingSet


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
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> trained = train(nn.Linear(2, 2), nn.CrossEntropyLoss(), X, X[:, 0] > 0, Recipe(learning_rate=0.5))
    >>> trained.predict([[-2, 0], [2, 0]])
    array([0, 1])
    """
    data, runtime = TrainingSet(X, y, sample_weight, validation, test), runtime or Runtime()
    trainer = Trainer(network, as_loss(loss), data, recipe or Recipe(), runtime, seed)
    return finish(trainer.steps(), runtime.device)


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
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> train_method("cwd", X, X[:, 0] > 0, noise_matrix=[[0.9, 0.1], [0.1, 0.9]]).predict([[-2, 0], [2, 0]])
    array([0, 1])
    """
    data, runtime = TrainingSet(X, y, sample_weight, validation, test), runtime or Runtime()
    plan = TrainingPlan(method, network, recipe, noise_matrix, loss_options, n_classes)
    return plan.run(data, seed, runtime)
