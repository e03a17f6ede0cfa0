"""A small neural network, trained through a noise matrix that is learned along with it.

It predicts the given label, as ``softmax(logits) T``. Since T accounts for the wrong labels, the logits need only
follow the boundaries between the true classes.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from truelabel.models.ridge import Examples
from truelabel.noise.head_basis import softmax
from truelabel.threads import parts

WIDTHS = (256, 128)
NARROW_WIDTHS, FEW_CLASSES = (128, 64), 4
EPOCHS, BATCH_ROWS = 5, 512
LEARNING_RATE, WARM_UP = 8e-3, 0.05
MOMENTUM, MEMORY = 0.9, 0.99  # Adam's two decay rates
DECAY = 0.02
# Pulls on the first layer that let it ignore most columns: on each weight, and on all of a column's together.
WEIGHT_PULL, COLUMN_PULL = 0.03, 0.2
FIRST_NOISE, FIXED_NOISE_SHARE = 0.2, 0.3  # the rate assumed at first, and for what share of the steps
BLOCK_CELLS = 1 << 17


@dataclass(frozen=True)
class Network:
    """Layers of shape (n_inputs + 1, n_outputs) whose last row is the bias, and the noise matrix."""

    layers: list[np.ndarray]
    transition: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, examples: Examples, rows: np.ndarray, seed: int) -> "Network":
        """Train on some of the rows, with a rate that rises briefly and then falls to nothing."""
        random, identity = np.random.default_rng(seed), np.eye(examples.n_classes, dtype=np.float32)
        shares = np.bincount(examples.y[rows], examples.weight[rows], examples.n_classes) + 1
        shares = (shares / shares.sum()).astype(np.float32)
        first_guess = (1 - FIRST_NOISE) * identity + FIRST_NOISE * shares
        network = cls(_first_layers(X.shape[1], shares, random), first_guess.copy())
        optimisers = [_Adam(layer) for layer in network.layers]
        weight, flips = (examples.weight / examples.weight.mean()).astype(np.float32), 0 * identity

        order = np.concatenate([random.permutation(rows) for _ in range(EPOCHS)])
        batches = np.array_split(order, len(order) // BATCH_ROWS + 1)
        for step, batch in enumerate(batches):
            progress, y = (step + 0.5) / len(batches), examples.y[batch]
            gradients, posterior = network._gradients(X[batch], y, weight[batch])
            rate = LEARNING_RATE * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.step(gradient, rate)
            _shrink(network.layers[0][:-1], rate)
            flips = 0.99 * flips + (posterior * weight[batch]) @ identity[y]
            if progress > FIXED_NOISE_SHARE:
                counts = flips + first_guess
                network.transition[:] = counts / counts.sum(axis=1, keepdims=True)
        return network

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return the probability of each given label."""
        blocks = [
            self._forward(X[part])[0].T @ self.transition for part in parts(len(X), WIDTHS[0], BLOCK_CELLS)
        ]
        return np.concatenate(blocks)

    def _forward(self, X: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
        """Return P(true class) of shape (n_classes, n_rows), each layer's input, and the gates between them."""
        inputs, gates = [X], []
        for layer in self.layers[:-1]:
            hidden = inputs[-1] @ layer[:-1]
            hidden += layer[-1]
            gates.append(_gate(hidden))
            hidden *= gates[-1]
            inputs.append(hidden)
        last = self.layers[-1]
        return softmax(last[:-1].T @ inputs[-1].T + last[-1, :, None]), inputs, gates

    def _gradients(
        self, X: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return each layer's gradient of the mean of ``-log (p T)_y``, and the posterior of the true class."""
        p, inputs, gates = self._forward(X)
        posterior = p * self.transition[:, y]
        posterior /= posterior.sum(axis=0)
        error, ones = ((p - posterior) * (weight / len(y))).T, np.ones(len(y), dtype=np.float32)
        gradients = []
        for layer, below in zip(self.layers[::-1], inputs[::-1], strict=True):
            gradients.append(np.vstack([below.T @ error, ones @ error]))
            if gates:
                error = error @ layer[:-1].T
                error *= _slope(below, gates.pop())
        return gradients[::-1], posterior


def _gate(hidden: np.ndarray) -> np.ndarray:
    """Return the logistic function of twice the values. A unit gives its value times this, as in SiLU."""
    gate = np.tanh(hidden)
    gate += 1
    gate *= 0.5
    return gate


def _slope(output: np.ndarray, gate: np.ndarray) -> np.ndarray:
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
    """Pull the weights toward zero, but never so near that they become subnormal, which is slow."""
    weights -= 0.99 * np.clip(weights, -rate * WEIGHT_PULL, rate * WEIGHT_PULL)
    lengths = np.sqrt(np.einsum("ij,ij->i", weights, weights))
    weights *= np.maximum(1 - rate * COLUMN_PULL / (lengths + 1e-9), 0.1)[:, None]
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
        self.layer *= 1 - rate * DECAY
        self.layer -= change


def _total(decay: float, steps: int) -> float:
    return (1 - decay**steps) / (1 - decay)
