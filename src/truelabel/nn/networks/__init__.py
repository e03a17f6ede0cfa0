"""The networks, by name."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature
from typing import Any

from torch import nn

from truelabel.nn.networks.fast import fast_network
from truelabel.nn.networks.mlp import mlp
from truelabel.nn.networks.resnet import resnet
from truelabel.nn.networks.vgg import vgg19
from truelabel.nn.own import load_callable

Builder = Callable[[tuple[int, ...], int], nn.Module]


def _perceptron(
    input_shape: tuple[int, ...], n_outputs: int, *, hidden: Sequence[int] | None = None, dropout: float = 0.0
) -> nn.Module:
    return mlp(math.prod(input_shape), n_outputs, hidden, dropout)


TABLE_NETWORKS: dict[str, Builder] = {
    "mlp": _perceptron,
    "wide-mlp": partial(_perceptron, hidden=(128, 128), dropout=0.3),
}
IMAGE_NETWORKS: dict[str, Builder] = {
    "fast": fast_network,
    "fast-small": partial(fast_network, widths=(32, 64, 128), residual=False),
    "resnet18": partial(resnet, blocks=(2, 2, 2, 2)),
    "resnet32": partial(resnet, blocks=(5, 5, 5), widths=(16, 32, 64)),
    "resnet34": partial(resnet, blocks=(3, 4, 6, 3)),
    "resnet50": partial(resnet, blocks=(3, 4, 6, 3), bottleneck=True),
    "vgg19": vgg19,
}
NETWORKS = TABLE_NETWORKS | IMAGE_NETWORKS


def settings_of(name: str) -> dict[str, Any]:
    """Return the settings that define a built-in network, as JSON values. Any other network has none.

    Examples
    --------
    >>> settings_of("wide-mlp")
    {'hidden': [128, 128], 'dropout': 0.3}
    """
    parameters = signature(NETWORKS[name]).parameters.values() if name in NETWORKS else ()
    defaults = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in defaults.items()}


def build_network(
    network: str | Builder, input_shape: tuple[int, ...], n_outputs: int, **settings: Any
) -> nn.Module:
    """Return a new, untrained network.

    Parameters
    ----------
    network : str or callable
        "mlp" (the papers'), "wide-mlp", "fast", "fast-small", "resnet18", "resnet32", "resnet34",
        "resnet50" or "vgg19"; or a function of ``(input_shape, n_outputs)``, or its "module:callable".
    input_shape : tuple of int
        One row's shape: (n_features,) or (channels, height, width).
    n_outputs : int
    **settings
        Keyword arguments of the network, such as ``hidden=[64]``; see `settings_of`.

    Examples
    --------
    >>> build_network("mlp", (13,), 1)[1]
    Linear(in_features=13, out_features=9, bias=True)
    """
    if isinstance(network, nn.Module):
        raise ValueError(
            "network must be a name, or a function of (input_shape, n_outputs) that returns a new network. "
            "To train a network that you have already built, pass it to truelabel.nn.train."
        )
    if isinstance(network, str):
        if network in IMAGE_NETWORKS and len(input_shape) != 3:
            raise ValueError(
                f"{network} takes images, as bytes of shape (n, height, width, channels). "
                f"For a table use {' or '.join(TABLE_NETWORKS)}."
            )
        network = NETWORKS.get(network) or load_callable(network, "network", NETWORKS)
    built = network(tuple(input_shape), n_outputs, **settings)
    if not isinstance(built, nn.Module):
        raise ValueError(f"The network function must return a torch.nn.Module, not {type(built).__name__}.")
    return built
