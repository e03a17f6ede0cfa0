from types import SimpleNamespace

import numpy as np
import pytest

from truelabel.noise import add_noise, symmetric_matrix


def planted(X, true, n_classes, rate):
    matrix = symmetric_matrix(n_classes, rate)
    return SimpleNamespace(X=X, true=true, y=add_noise(true, matrix, random_state=0), matrix=matrix)


@pytest.fixture(scope="session")
def blobs():
    """Three separate classes, with 30% of the labels flipped."""
    true = np.arange(1500) % 3
    X = 1.5 * np.eye(3, 5)[true] + np.random.default_rng(0).normal(scale=0.3, size=(1500, 5))
    return planted(X, true, 3, 0.3)


@pytest.fixture(scope="session")
def pictures():
    """Noisy 12 x 12 images tinted red, green or blue, with 20% of the labels flipped."""
    true = np.arange(240) % 3
    X = np.random.default_rng(0).integers(0, 130, (240, 12, 12, 3)) + 120 * np.eye(3)[true][:, None, None]
    return planted(X.astype(np.uint8), true, 3, 0.2)


@pytest.fixture
def lower_bound(monkeypatch):
    """Lowers a private bound, so that small data reaches what lies beyond it."""
    bounds = {
        "unpacked bytes": "truelabel.data.limits.MAX_UNPACKED_BYTES",
        "held pixels": "truelabel.workflow.inputs.image_data.MAX_HELD_BYTES",
        "seconds between reports": "truelabel.workflow.training.PROGRESS_SECONDS",
    }
    return lambda name, value: monkeypatch.setattr(bounds[name], value)
