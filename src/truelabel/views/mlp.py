"""The MLP view, which takes the kernel's place on large tables: it learns more from many rows, sooner.

A small network is trained through a noise matrix that is learned along with it, on the loss ``-log (p T)_y``. Since T
accounts for the wrong labels, p need only follow the boundaries between the true classes. It is written in NumPy,
since the core runs without PyTorch and scikit-learn's network takes no loss of ours.
"""

from itertools import pairwise

import numpy as np

from truelabel.graph.elementwise import MAX_LOG_ODDS, softmax_columns
from truelabel.graph.learners import mlp_forward
from truelabel.graph.node import Node
from truelabel.inference.labels import Targets
from truelabel.views.tree_settings import LARGE_FOLDS
from truelabel.views.view import FoldView

WIDTHS = (256, 128)
NARROW_WIDTHS, FEW_CLASSES = (128, 64), 4
EPOCHS, BATCH_ROWS = 5, 512
LEARNING_RATE, WARM_UP = 8e-3, 0.05  # the rate rises over this share of the steps, then falls linearly to 0
MOMENTUM, MEMORY, WEIGHT_DECAY = 0.9, 0.99, 0.02  # of AdamW (Loshchilov and Hutter, 2019)
LASSO, GROUP_LASSO = 0.03, 0.2  # on the first layer's weights and rows, so that it can ignore most columns
FIRST_NOISE, FIXED_NOISE_SHARE = 0.2, 0.3  # the rate assumed at first, and for what share of the steps
NOISE_MEMORY = 0.99  # of the running counts from which T follows


class MLPView(FoldView):
    """A network for each fold, on the dense features. Its scores are probabilities of the given label."""

    name, n_folds = "mlp", LARGE_FOLDS

    def fit_fold(self, X: np.ndarray, targets: Targets, node: Node, fold: int) -> Node:
        """Train the layers by AdamW, and T by counting the posterior."""
        random, identity = np.random.default_rng(fold), np.eye(targets.n_classes, dtype=np.float32)
        shares = np.bincount(targets.y, targets.weight, targets.n_classes) + 1
        shares = (shares / shares.sum()).astype(np.float32)
        transition = first_guess = (1 - FIRST_NOISE) * identity + FIRST_NOISE * shares
        layers = _first_layers(X.shape[1], shares, random)
        optimisers = list(map(_Adam, layers))
        weight, flips = (targets.weight / targets.weight.mean()).astype(np.float32), 0 * identity

        order = np.concatenate([random.permutation(len(X)) for _ in range(EPOCHS)])
        batches = np.array_split(order, len(order) // BATCH_ROWS + 1)
        for step, batch in enumerate(batches):
            progress, y = (step + 0.5) / len(batches), targets.y[batch]
            gradients, posterior = _gradients(layers, X[batch], transition[:, y], weight[batch])
            rate = LEARNING_RATE * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.step(gradient, rate)
            _shrink(layers[0][:-1], rate)
            flips = NOISE_MEMORY * flips + (posterior * weight[batch]) @ identity[y]
            if progress > FIXED_NOISE_SHARE:
                transition = (flips + first_guess) / (flips + first_guess).sum(axis=1, keepdims=True)
        p = node.then("mlp", layers=layers).then("softmax", max_log_odds=MAX_LOG_ODDS, dtype="float32")
        return p.then("affine", weights=transition)


def _gradients(
    layers: list[np.ndarray], X: np.ndarray, likelihood: np.ndarray, weight: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return each layer's gradient of the mean of ``-log (p T)_y``, and the posterior of the true class."""
    logits, inputs, gates = mlp_forward(X, layers)
    p = softmax_columns(logits)
    posterior = p * likelihood
    posterior /= posterior.sum(axis=0)
    error, ones = ((p - posterior) * (weight / len(X))).T, np.ones(len(X), dtype=np.float32)
    gradients = []
    for layer, below in zip(layers[::-1], inputs[::-1], strict=True):
        gradients.append(np.vstack([below.T @ error, ones @ error]))
        if gates:
            error = error @ layer[:-1].T
            error *= _slope(below, gates.pop())
    return gradients[::-1], posterior


def _slope(output: np.ndarray, gate: np.ndarray) -> np.ndarray:
    """Return the derivative of the swish, ``gate + 2 output (1 - gate)``."""
    slope = 1 - gate
    slope *= output
    slope *= 2
    slope += gate
    return slope


def _first_layers(n_columns: int, shares: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    widths = NARROW_WIDTHS if len(shares) <= FEW_CLASSES else WIDTHS
    layers = [
        random.normal(0, n_inputs**-0.5, (n_inputs + 1, n_outputs)).astype(np.float32)
        for n_inputs, n_outputs in pairwise([n_columns, *widths, len(shares)])
    ]
    layers[-1][-1] = np.log(shares)
    return layers


def _shrink(weights: np.ndarray, rate: float) -> None:
    """Take the proximal steps of both lassos, but stop short of zero, since subnormal numbers are slow."""
    weights -= 0.99 * np.clip(weights, -rate * LASSO, rate * LASSO)
    lengths = np.sqrt(np.einsum("ij,ij->i", weights, weights))
    weights *= np.maximum(1 - rate * GROUP_LASSO / (lengths + 1e-9), 0.1)[:, None]
    weights += 1e-12


class _Adam:
    """AdamW for one layer, which it changes in place."""

    def __init__(self, layer: np.ndarray) -> None:
        self.layer, self.steps = layer, 0
        self.mean, self.square = np.zeros_like(layer), np.zeros_like(layer)

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self.steps += 1
        gradient += 1e-15  # the moments of an unused weight would decay to subnormal numbers
        self.mean *= MOMENTUM
        self.mean += gradient
        self.square *= MEMORY
        self.square += np.square(gradient, out=gradient)
        change = np.sqrt(self.square, out=gradient)
        change += 1e-7
        np.divide(self.mean, change, out=change)
        # The moments are sums, which these two divisors turn into means.
        change *= rate * _total(MEMORY, self.steps) ** 0.5 / _total(MOMENTUM, self.steps)
        self.layer *= 1 - rate * WEIGHT_DECAY
        self.layer -= change


def _total(decay: float, steps: int) -> float:
    return (1 - decay**steps) / (1 - decay)
