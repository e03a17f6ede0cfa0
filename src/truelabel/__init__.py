"""Learn from noisy labels: a robust classifier, the noise matrix and the wrong labels, ranked."""

import sys
from importlib import import_module
from typing import Any

from truelabel.pickling import OldModuleFinder

__version__ = "0.1.0"

# Each name loads on first use, so that the command starts fast and no extra is needed before it is used.
_HOMES = {
    "Audit": "truelabel.audit.result",
    "audit_labels": "truelabel.audit.probabilities",
    "corrected_scorer": "truelabel.audit.scorer",
    "CWDClassifier": "truelabel.models.linear.cwd",
    "NeuralClassifier": "truelabel.nn",
    "on_cluster": "truelabel.data.cluster",
    "RobustClassifier": "truelabel.models.robust",
}
__all__ = [name for name, home in _HOMES.items() if home != "truelabel.nn"]  # that one needs an extra

sys.meta_path.append(OldModuleFinder)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'truelabel' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
