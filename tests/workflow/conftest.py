import numpy as np
import pandas as pd
import pytest

from truelabel import workflow


@pytest.fixture(scope="session")
def flipped():
    """The rows of `customers` whose label was changed."""
    return np.arange(0, 300, 10)


@pytest.fixture(scope="session")
def truth():
    return np.random.default_rng(0).choice(["NA", "01", "1.0"], size=300)


@pytest.fixture(scope="session")
def customers(truth, flipped):
    """Three well-separated plans, with labels that a careless reader would change."""
    rng = np.random.default_rng(2)
    classes, codes = np.unique(truth, return_inverse=True)
    given = codes.copy()
    given[flipped] = (given[flipped] + 1) % 3
    return pd.DataFrame(
        {
            "customer": [f"{row:04d}" for row in range(len(truth))],
            "spend": (1000 * codes + rng.normal(500, 100, len(truth))).round(2),
            "calls": rng.poisson(3 + 9 * codes),
            "branch": rng.choice(["01", "02", "Köln"], len(truth)),
            "joined": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(600, size=len(truth)), "D"),
            "member": rng.random(len(truth)) < 0.5,
            "plan": classes[given],
        }
    )


@pytest.fixture(scope="session")
def data(customers, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "customers.csv"
    customers.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def run(data):
    """A finished run. Tests copy its folder before they change it."""
    return workflow.fit(data, label="plan", id="customer", out=data.parent / "run")
