from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture
def worked():
    """A problem of eight rows, small enough for its answers to be worked out in exact fractions."""
    P = [[80, 10, 10], [60, 30, 10], [20, 70, 10], [10, 60, 30], [70, 20, 10], [10, 20, 70], [30, 30, 40]]
    return SimpleNamespace(
        P=np.array([*P, [20, 55, 25]]) / 100,
        y=np.array([0, 0, 1, 1, 1, 2, 2, 0]),
        T=np.array([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.2, 0.7]]),
        X=np.array([[1, 2], [2, 0], [-1, 1], [0, -2], [3, 1], [-2, -1], [1, -1], [-1, 3]], dtype=float),
        signs=np.array([1, 1, -1, -1, 1, -1, 1, -1]),
        binary_T=np.array([[0.9, 0.1], [0.3, 0.7]]),
    )


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps every test, and every process that it starts, away from the user's cache of embeddings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRUELABEL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
