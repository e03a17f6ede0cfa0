"""A user's own network. Stored models name it, and hold its weights."""

import math

from torch import nn


def network(shape, n_outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), 2), nn.Tanh(), nn.Linear(2, n_outputs))
