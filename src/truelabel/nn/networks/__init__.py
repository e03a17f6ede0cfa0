"""The networks, by name."""

import math
from collections.abc import Callable
from functools import partial

from torch import nn

from truelabel.nn.networks.fast import fast_network
from truelabel.nn.networks.mlp import mlp
from truelabel.nn.networks.resnet import resnet
from truelabel.nn.networks.vgg import vgg19
from truelabel.nn.own import load_callable

Builder = Callable[[tuple[int, ...], int], nn.Module]

TABLE_NETWORKS: dict[str, Builder] = {
    "mlp": lambda shape, n_outputs: mlp(math.prod(shape), n_outputs),
    "wide-mlp": lambda shape, n_outputs: mlp(math.prod(shape), n_outputs, hidden=(128, 128), dropout=0.3),
}
IMAGE_NETWORKS: dict[str, Builder] = {
    "fast": fast_network,
    "fast-small": partial(fast_network, widths=(32, 64, 128), residual=False),
    **{f"resnet{depth}": partial(resnet, depth=depth) for depth in (18, 32, 34, 50)},
    "vgg19": vgg19,
}
NETWORKS = TABLE_NETWORKS | IMAGE_NETWORKS


def build_network(network: str | Builder, input_shape: tuple[int, ...], n_outputs: int) -> nn.Module:
    """Return a new, untrained network.

    Parameters
    ----------
    network : str or callable
        "mlp" (the papers'), "wide-mlp", "fast", "fast-small", "resnet18", "resnet32", "resnet34",
        "resnet50" or "vgg19"; or a function of ``(input_shape, n_outputs)``, or its "module:callable".
    input_shape : tuple of int
        One row's shape: (n_features,) or (channels, height, width).
    n_outputs : int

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
    built = network(tuple(input_shape), n_outputs)
    if not isinstance(built, nn.Module):
        raise ValueError(f"The network function must return a torch.nn.Module, not {type(built).__name__}.")
    return built
