"""The scikit-learn estimators."""

from importlib import import_module
from typing import Any

# Each name loads on first use, so that no estimator pays for the imports of another.
_HOMES = {
    "CEGEClassifier": "linear.baselines",
    "CWDClassifier": "linear.cwd",
    "LICSClassifier": "linear.baselines",
    "MuSGDClassifier": "linear.baselines",
    "RobustClassifier": "robust",
    "ULEClassifier": "linear.baselines",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
