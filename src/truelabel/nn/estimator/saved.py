"""Trained networks as plain data: a name and arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from truelabel.nn.losses.base import Loss
from truelabel.nn.networks import NETWORKS, Builder, build_network
from truelabel.nn.training.devices import Devices
from truelabel.nn.training.inputs import Inputs
from truelabel.nn.training.scoring import score_rows


@dataclass
class Networks:
    """One network, or one for each fold.

    A model file must run no code when it is opened, so `name` is only ever looked up among the built-in
    networks. The code of any other network has to be handed to `build`.
    """

    name: str
    input_shape: list[int]
    n_outputs: int
    mirror: bool
    weights: list[dict[str, np.ndarray]]

    def __post_init__(self) -> None:
        self.modules: list[torch.nn.Module] = []

    def build(self, network: str | Builder) -> None:
        """Make the modules from `network`, and fill in the weights."""
        with torch.random.fork_rng(devices=[]):
            modules = [build_network(network, tuple(self.input_shape), self.n_outputs) for _ in self.weights]
        try:
            for module, weights in zip(modules, self.weights, strict=True):
                module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        except RuntimeError as error:
            raise ValueError(
                f"The saved weights do not fit the network {network}. They are for {self.name}, as it was "
                "when the model was trained."
            ) from error
        self.modules = modules

    def scores(self, X: Any, device: str | None, workers: int = 0, fold: int | None = None) -> np.ndarray:
        """Return the scores of one fold's network, or the mean of all."""
        if not self.modules:
            if self.name not in NETWORKS:
                raise ValueError(
                    f"This model needs the network {self.name}, and a model file never runs code by itself. "
                    f"If you trust that code, add --network {self.name}, or in Python call use_network."
                )
            self.build(self.name)
        rows, place = Inputs(X), Devices(device).device
        rows.check_shape(tuple(self.input_shape))
        chosen = self.modules if fold is None else [self.modules[fold]]
        total: Any = 0
        for module in chosen:
            try:
                total += score_rows(module.to(place), Loss(), rows, self.mirror, workers)
            finally:
                module.cpu()  # So that a pickled model opens without a GPU.
        total /= len(chosen)
        return total


def arrays_of(network: torch.nn.Module) -> dict[str, np.ndarray]:
    """Return a network's state as arrays."""
    return {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}
