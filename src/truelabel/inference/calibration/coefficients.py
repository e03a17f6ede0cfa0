"""The coefficients of the calibration, and where the labels come from."""

import json
from functools import cache
from importlib.resources import files
from typing import Any, Literal, get_args

Origin = Literal["unknown", "judged", "recorded"]
Weights = dict[str, float]  # by the name of a feature


def check_origin(origin: Any) -> Origin:
    """Refuse an origin that there is no calibration for."""
    if not isinstance(origin, str) or origin not in get_args(Origin):
        raise ValueError(
            "origin must be 'judged' (people, rules or a model chose the labels), 'recorded' (they are outcomes "
            f"or measurements) or 'unknown', not {origin!r}."
        )
    return str(origin)  # type: ignore[return-value]


@cache
def load() -> dict[str, Any]:
    """Return the weights of "rows" and, for each origin, those of "low", "middle", "high" and "lean"."""
    return json.loads(files(__package__).joinpath("coefficients.json").read_bytes())


def combine(weights: Weights, features: dict[str, Any]) -> Any:
    """Return the weighted sum of those `features` that have a weight."""
    return sum(weights[name] * value for name, value in features.items() if name in weights)
