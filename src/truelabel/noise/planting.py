"""Plants label noise from a short description, such as "symmetric:0.4", for experiments."""

from typing import Any

import numpy as np

from truelabel.noise.corrupt import add_instance_noise, add_noise, add_outlier_noise
from truelabel.noise.matrix import binary_matrix, check_noise_matrix, pair_matrix, symmetric_matrix

FORMS = {
    "none": "none",
    "symmetric": "symmetric:RATE",
    "pair": "pair:RATE",
    "binary": "binary:POSITIVE_RATE,NEGATIVE_RATE",
    "instance": "instance:RATE",
    "outliers": "outliers:RATE,SHARE",
}


def parse_noise(description: str) -> tuple[str, list[float]]:
    """Return the kind of noise and its numbers.

    Examples
    --------
    >>> parse_noise("outliers:0.5,0.2")
    ('outliers', [0.5, 0.2])
    """
    kind, _, rest = description.strip().lower().partition(":")
    problem = f"The noise {description!r} is not one of these forms: {'  '.join(FORMS.values())}"
    try:
        numbers = [float(part) for part in rest.split(",")] if rest else []
    except ValueError as error:
        raise ValueError(problem) from error
    if kind not in FORMS or len(numbers) != FORMS[kind].count(":") + FORMS[kind].count(","):
        raise ValueError(problem)
    return kind, numbers


def planted_matrix(description: str, n_classes: int) -> np.ndarray | None:
    """Return the noise matrix that a description plants, or None if the noise depends on the row."""
    kind, numbers = parse_noise(description)
    if kind == "binary":
        return check_noise_matrix(binary_matrix(*numbers), n_classes)
    if kind in ("symmetric", "pair"):
        return (pair_matrix if kind == "pair" else symmetric_matrix)(n_classes, numbers[0])
    return np.eye(n_classes) if kind == "none" else None


def plant_noise(description: str, X: Any, y: np.ndarray, n_classes: int, seed: int) -> np.ndarray:
    """Return the class numbers `y` with noise added. `X` is read only by noise that depends on the row."""
    classes, matrix = np.arange(n_classes), planted_matrix(description, n_classes)
    if matrix is not None:
        return add_noise(y, matrix, classes=classes, random_state=seed)
    kind, numbers = parse_noise(description)
    if kind == "instance":
        return add_instance_noise(X, y, numbers[0], classes=classes, random_state=seed)
    return add_outlier_noise(X, y, numbers[0], numbers[1], classes=classes, random_state=seed)[0]
