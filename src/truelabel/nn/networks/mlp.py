"""Multilayer perceptrons."""

from collections.abc import Sequence

from torch import nn


def mlp(
    n_features: int, n_outputs: int, hidden: Sequence[int] | None = None, dropout: float = 0.0
) -> nn.Module:
    """Return a ReLU perceptron; by default that of Gong et al. (2022), with ``2 (d + 1) / 3`` hidden units.

    Examples
    --------
    >>> import torch
    >>> mlp(4, 3, hidden=(8, 8), dropout=0.1)(torch.zeros(5, 4)).shape
    torch.Size([5, 3])
    """
    layers: list[nn.Module] = [nn.Flatten()]
    for width in [round(2 * (n_features + 1) / 3)] if hidden is None else hidden:
        layers += [nn.Linear(n_features, width), nn.ReLU(), *([nn.Dropout(dropout)] if dropout else [])]
        n_features = width
    return nn.Sequential(*layers, nn.Linear(n_features, n_outputs))
