"""Losses, networks and one trainer for learning from noisy labels, in PyTorch.

Every loss is a module that is called as ``loss(logits, labels)``. In every noise matrix, entry ``[i, j]``
is P(given label j | true class i).
"""

from importlib.util import find_spec
from typing import Any

if find_spec("torch") is None:
    raise ModuleNotFoundError(
        "Training networks needs PyTorch. In a clone of truelabel, run: pip install '.[torch]'", name="torch"
    )

from truelabel.nn.entry import train, train_method
from truelabel.nn.losses.base import Loss
from truelabel.nn.losses.centroid import CEGELoss, CWDLoss
from truelabel.nn.losses.correction import BackwardLoss, ForwardLoss
from truelabel.nn.losses.dmi import DMILoss
from truelabel.nn.losses.fdivergence import FDivergenceLoss
from truelabel.nn.losses.gce import GCELoss, TruncatedGCELoss
from truelabel.nn.losses.plain import CELoss, SquaredLoss
from truelabel.nn.losses.sce import SCELoss
from truelabel.nn.losses.sr import SRLoss
from truelabel.nn.losses.transition import Transition
from truelabel.nn.losses.volminnet import RobVolMinNetLoss, VolMinNetLoss
from truelabel.nn.methods import METHODS, recipe_for
from truelabel.nn.networks import build_network
from truelabel.nn.networks.mlp import mlp
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.result import Trained

__all__ = [
    "METHODS",
    "BackwardLoss",
    "CEGELoss",
    "CELoss",
    "CWDLoss",
    "DMILoss",
    "FDivergenceLoss",
    "ForwardLoss",
    "GCELoss",
    "Loss",
    "NeuralClassifier",
    "Recipe",
    "RobVolMinNetLoss",
    "Runtime",
    "SCELoss",
    "SRLoss",
    "SquaredLoss",
    "Trained",
    "Transition",
    "TruncatedGCELoss",
    "VolMinNetLoss",
    "build_network",
    "mlp",
    "recipe_for",
    "train",
    "train_method",
]


def __getattr__(name: str) -> Any:
    if name != "NeuralClassifier":  # It loads on first use, because the rest needs no scikit-learn.
        raise AttributeError(f"module 'truelabel.nn' has no attribute {name!r}")
    from truelabel.nn.estimator.classifier import NeuralClassifier

    return NeuralClassifier
