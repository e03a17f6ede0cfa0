"""Tells a network that failed to train from data that says nothing, by a linear model of the same rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional as F

from truelabel.data.sampling import bounded_sample
from truelabel.inference.belief import Belief
from truelabel.inference.infer import Inference
from truelabel.inference.labels import Targets
from truelabel.inference.scores import Scores
from truelabel.nn.training.inputs import Inputs
from truelabel.threads import parts
from truelabel.views.linear import fit_ridge

MAX_ROWS, MAX_CELLS = 3000, 3_000_000  # rows, and rows x classes, on which the two are compared
THUMBNAIL_SIDE = 8  # of an image, as the linear model sees it
MIN_STANDARD_ERRORS = 4.0  # by which the network must be behind, in McNemar's test
_FAILED = "The network has trained badly, so do not rely on it:"
ADVICE = "Lower the learning rate, train for more epochs, or choose another method."


def training_failure(source: Inputs, targets: Targets, belief: Belief, scores: Scores) -> str | None:
    """Return a notice if the network gains over guessing under half of what ridge regression gains."""
    rows, weight = bounded_sample(targets.y, targets.weight, min(MAX_ROWS, MAX_CELLS // targets.n_classes))
    y, keys = targets.y[rows], np.unique(targets.keys[rows], return_inverse=True)[1]
    if not keys.any():
        return None
    sample = replace(targets.take(rows), weight=weight, keys=keys)
    X = _plain_features(source, sample.positions)
    linear = fit_ridge(X, sample).out_of_fold(X, sample)

    by_ridge, by_guess = linear.argmax(axis=1) == y, np.bincount(y).argmax() == y
    by_network = (belief.predict(scores.at(rows)) @ belief.noise.matrix()).argmax(axis=1) == y
    gain, behind = by_ridge.sum() - by_guess.sum(), by_ridge.sum() - by_network.sum()
    if behind > max(gain / 2, MIN_STANDARD_ERRORS * np.sqrt((by_ridge != by_network).sum())):
        ours, theirs = (np.average(right, weights=weight) for right in (by_network, by_ridge))
        return f"{_FAILED} it predicts {ours:.0%} of held-out labels, and a linear model {theirs:.0%}."
    # A very rare class hardly shows in the share of labels that are predicted.
    if (
        not belief.informative
        and Inference(Scores.given(linear, "linear"), y, weight, targets.n_classes).noisiest.informative
    ):
        return f"{_FAILED} a linear model can predict the labels, and the network cannot."
    return None


def _plain_features(source: Inputs, rows: np.ndarray) -> Any:
    """Return some rows of the table, or thumbnails of the images."""
    if not source.images:
        block = source.X[rows]
        return block if sparse.issparse(block) else np.asarray(block, dtype=np.float32)
    blocks = (source[rows[part]].permute(0, 3, 1, 2) / 255 for part in parts(len(rows), source.width))
    return torch.cat([F.adaptive_avg_pool2d(block, THUMBNAIL_SIDE).flatten(1) for block in blocks]).numpy()
