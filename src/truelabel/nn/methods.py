"""The methods by name: each one's loss, its first stage if it has one, and its default recipe."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from truelabel.nn.losses.centroid import CEGELoss, CWDLoss
from truelabel.nn.losses.correction import BackwardLoss, ForwardLoss
from truelabel.nn.losses.dmi import DMILoss
from truelabel.nn.losses.fdivergence import FDivergenceLoss
from truelabel.nn.losses.gce import GCELoss, TruncatedGCELoss
from truelabel.nn.losses.plain import CELoss, SquaredLoss
from truelabel.nn.losses.posterior import PosteriorLoss
from truelabel.nn.losses.sce import SCELoss
from truelabel.nn.losses.sr import SRLoss
from truelabel.nn.losses.volminnet import RobVolMinNetLoss, VolMinNetLoss
from truelabel.nn.own import load_callable
from truelabel.nn.training.inputs import Inputs
from truelabel.nn.training.recipe import Recipe

# Gong et al. (2022) on CIFAR: 200 epochs, with the rate cut after 40 and 120.
CWD_RECIPE = Recipe(
    epochs=200, optimizer="adam", learning_rate=0.05, weight_decay=1e-4, milestones=(0.2, 0.6)
)
AUTO_RECIPE = Recipe(
    epochs=100,
    batch_size=512,
    optimizer="nesterov",
    learning_rate=0.5,
    momentum=0.85,
    weight_decay=1e-3,
    schedule="cycle",
    augment="strong",
    average=True,
    keep="last",
)
AUTO_VALIDATION_ROWS = 1000
STRONG_FROM = 25  # Epochs. A shorter run has no time to memorise, nor to learn from strong augmentation.


@dataclass(frozen=True)
class Method:
    """A loss, with the names of the arguments it is made from: n_classes, noise_matrix, labels and X."""

    loss: Callable[..., Any]
    takes: tuple[str, ...] = ()
    raw_scores: bool = False  # Its outputs are no logits, and two classes share one output.
    estimates_matrix: bool = False  # It needs no first stage if it is not told the matrix.
    fine_tune: Callable[[Recipe, int], Recipe] | None = None  # From cross entropy's recipe to its own.

    def n_outputs(self, n_classes: int) -> int:
        """Return the number of outputs that the network needs."""
        return 1 if self.raw_scores and n_classes == 2 else n_classes


def _dmi_recipe(recipe: Recipe, n_classes: int) -> Recipe:
    batch_size = max(recipe.batch_size, 256, 10 * n_classes)
    tuned = replace(_continued(recipe, n_classes), optimizer="sgd", learning_rate=1e-6, momentum=0.9)
    return replace(tuned, weight_decay=1e-4, batch_size=batch_size)


def _continued(recipe: Recipe, n_classes: int) -> Recipe:
    epochs, rate = max(1, recipe.epochs // 4), recipe.learning_rate / 10
    return replace(recipe, epochs=epochs, learning_rate=rate, schedule="steps", milestones=())


METHODS = {
    "auto": Method(PosteriorLoss, ("n_classes", "noise_matrix"), estimates_matrix=True),
    "robvolminnet": Method(RobVolMinNetLoss, ("n_classes",)),
    "robvolminnet-no-volume": Method(partial(RobVolMinNetLoss, volume=0.0), ("n_classes",)),
    "robvolminnet-no-matrix": Method(partial(SCELoss, alpha=0.9, beta=0.4)),
    "volminnet": Method(VolMinNetLoss, ("n_classes",)),
    "cwd": Method(CWDLoss, ("noise_matrix", "labels"), raw_scores=True),
    "cwd-exact": Method(partial(CWDLoss, exact=True), ("noise_matrix", "labels"), raw_scores=True),
    "cege": Method(CEGELoss, ("noise_matrix", "labels", "X"), raw_scores=True),
    "ce": Method(CELoss),
    "squared": Method(SquaredLoss, raw_scores=True),
    "gce": Method(GCELoss),
    "truncated-gce": Method(TruncatedGCELoss),
    "sce": Method(SCELoss),
    "forward": Method(ForwardLoss, ("noise_matrix",)),
    "backward": Method(BackwardLoss, ("noise_matrix",)),
    "dmi": Method(DMILoss, fine_tune=_dmi_recipe),
    "fdivergence": Method(FDivergenceLoss, fine_tune=_continued),
    "sr": Method(SRLoss),
}


def find_method(method: str | Callable[..., Any]) -> Method:
    """Return a method from its name, or from a function of the number of classes that makes a loss."""
    if isinstance(method, str):
        if method in METHODS:
            return METHODS[method]
        method = load_callable(method, "method", METHODS)
    return Method(lambda n_classes, **options: method(n_classes, **options), ("n_classes",))


def recipe_for(method: str | Callable[..., Any], X: Any, **changes: Any) -> Recipe:
    """Return a method's default recipe for the data `X`, with any `changes` to its fields.

    Images get RobVolMinNet's schedule, or CWD's for the losses on raw scores, or that of `auto`. Tables get
    Adam with weight decay 1e-4, as CWD's perceptron does.

    Examples
    --------
    >>> recipe_for("robvolminnet", np.zeros((10, 32, 32, 3), np.uint8), epochs=20).learning_rate
    0.01
    """
    rows = X if isinstance(X, Inputs) else Inputs(X)
    if not rows.images:
        batch_size = int(np.clip(len(rows) // 16, 16, 256))
        recipe = Recipe(40, batch_size, "adam", learning_rate=3e-3, weight_decay=1e-4, milestones=(0.6, 0.85))
        recipe = replace(recipe, loss_learning_rate=0.05)  # A small table gives T few steps.
        if method == "auto":
            recipe = replace(recipe, schedule="cycle", average=True, weight_decay=2e-3)
    elif method == "auto":
        batch_size = int(np.clip(len(rows) // 64, 32, AUTO_RECIPE.batch_size))
        batch_size = changes.get("batch_size", batch_size)
        rate = AUTO_RECIPE.learning_rate * batch_size / AUTO_RECIPE.batch_size
        validation = min(0.1, AUTO_VALIDATION_ROWS / len(rows))
        augment = "strong" if changes.get("epochs", AUTO_RECIPE.epochs) >= STRONG_FROM else "crop"
        recipe = replace(
            AUTO_RECIPE, augment=augment, batch_size=batch_size, learning_rate=rate, validation=validation
        )
    else:
        recipe = CWD_RECIPE if find_method(method).raw_scores else Recipe()
    return replace(replace(recipe, clip=5.0) if method == "sr" else recipe, **changes)
