"""Tells a network that failed to train from data that says nothing, by a linear model of the same rows."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional as F

from truelabel.data.sampling import bounded_sample
from truelabel.inference.infer import Head, fit_head
from truelabel.models.linear_view import fit_ridge
from truelabel.nn.estimator.data import Data
from truelabel.nn.training.inputs import Inputs
from truelabel.threads import parts
from truelabel.views.ridge import Examples

MAX_ROWS, MAX_CELLS = 3000, 3_000_000  # Rows, and rows x classes, on which the two are compared.
SIDE = 8  # Of an image, as the linear model sees it.
SURE = 4.0  # Standard errors by which the network must be behind.
_FAILED = "The network has trained badly, so do not rely on it:"
ADVICE = "Lower the learning rate, train for more epochs, or choose another method."


def shortfall(data: Data, head: Head, scores: np.ndarray) -> str | None:
    """Return a notice if the network gains over guessing under half of what ridge regression gains."""
    n_classes, folds = len(data.classes), data.folds
    chosen, weight = bounded_sample(
        data.corrected[folds.rows], folds.weight, min(MAX_ROWS, MAX_CELLS // n_classes)
    )
    rows = folds.rows[chosen]
    y, tickets = data.corrected[rows], np.unique(folds.tickets[rows], return_inverse=True)[1]
    if not tickets.any():
        return None
    X = _plain_features(Inputs(data.matrix), rows)
    linear = fit_ridge(X, Examples(y, weight, tickets, n_classes)).scores(X, tickets)

    by_ridge, by_guess = linear.argmax(axis=1) == y, np.bincount(y).argmax() == y
    by_network = (head.probabilities([scores[rows]]) @ head.transition).argmax(axis=1) == y
    gain, behind = by_ridge.sum() - by_guess.sum(), by_ridge.sum() - by_network.sum()
    if behind > max(gain / 2, SURE * np.sqrt((by_ridge != by_network).sum())):
        ours, theirs = (np.average(right, weights=weight) for right in (by_network, by_ridge))
        return f"{_FAILED} it predicts {ours:.0%} of held-out labels, and a linear model {theirs:.0%}."
    # A very rare class hardly shows in the share of labels that are predicted.
    if not head.informative and fit_head([linear], y, weight).informative:
        return f"{_FAILED} a linear model can predict the labels, and the network cannot."
    return None


def _plain_features(source: Inputs, rows: np.ndarray) -> Any:
    """Return some rows of the table, or thumbnails of the images."""
    if not source.images:
        block = source.X[rows]
        return block if sparse.issparse(block) else np.asarray(block, dtype=np.float32)
    blocks = (source[rows[part]].permute(0, 3, 1, 2) / 255 for part in parts(len(rows), source.width))
    return torch.cat([F.adaptive_avg_pool2d(block, SIDE).flatten(1) for block in blocks]).numpy()
