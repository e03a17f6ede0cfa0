"""The graph's operation "network": a trained network as a name and arrays."""

from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np
import torch

from truelabel.nn.losses.base import Loss
from truelabel.nn.networks import NETWORKS, Builder, build_network
from truelabel.nn.training.devices import Devices
from truelabel.nn.training.inputs import Inputs
from truelabel.nn.training.recipe import Runtime
from truelabel.nn.training.scoring import score_rows

# The audit works on threads. A module cannot be moved by two at once, and PyTorch uses all cores anyway.
_SCORING = Lock()


@dataclass(eq=False, repr=False)
class Network:
    """The raw outputs of one network. The settings are the fields up to `options`.

    A model file must run no code when it is opened, so `name` is only ever looked up among the built-in
    networks. The code of any other network has to be handed to `build`.
    """

    name: str
    input_shape: list[int]
    n_outputs: int
    mirror: bool
    weights: dict[str, np.ndarray]
    pixels: dict[str, list[float]]  # the `mean` and `deviation` that images are normalised by
    options: dict[str, Any]
    module: torch.nn.Module | None = field(default=None, init=False)
    runtime: Runtime = field(default_factory=Runtime, init=False)

    def build(self, network: str | Builder, **options: Any) -> torch.nn.Module:
        """Make the module from `network`, and fill in the weights."""
        with torch.random.fork_rng(devices=[]):
            module = build_network(network, tuple(self.input_shape), self.n_outputs, **options)
        try:
            module.load_state_dict({name: torch.tensor(value) for name, value in self.weights.items()})
        except RuntimeError as error:
            raise ValueError(
                f"The saved weights do not fit the network {network}. They are for {self.name}, as it was "
                "when the model was trained."
            ) from error
        self.module = module
        return module

    def __call__(self, X: Any) -> np.ndarray:
        """Return the outputs for a matrix or for images, which may be streamed."""
        if self.module is None and self.name not in NETWORKS:
            raise ValueError(
                f"This model needs the network {self.name}, and a model file never runs code by itself. "
                f"If you trust that code, add --network {self.name}, or in Python call use_network."
            )
        module = self.build(self.name, **self.options) if self.module is None else self.module
        rows, device = Inputs(X), Devices(self.runtime.device).device
        rows.check_shape(tuple(self.input_shape))
        with _SCORING:
            try:
                return score_rows(
                    module.to(device), Loss(), rows, self.mirror, self.runtime.workers, **self.pixels
                )
            finally:
                module.cpu()  # so that a pickled model opens without a GPU
