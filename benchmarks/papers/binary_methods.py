"""The methods of the two-class tables, and the tuning budget that they share."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import truelabel
from truelabel import models, nn

# Every method but RobustClassifier tries three values of one setting.
PENALTIES = (0.01, 0.1, 1.0)
LINEAR = {
    "LICS": partial(models.LICSClassifier, radius=1e-5),
    "muSGD": models.MuSGDClassifier,
    "ULE": models.ULEClassifier,
}
# Name in the tables: method of truelabel.nn, whether it is told the rates, and options of its loss.
NETWORKS: dict[str, tuple[str, bool, dict[str, Any]]] = {
    "L_DMI": ("dmi", False, {}),
    "FC": ("forward", True, {}),
    "GCE": ("gce", False, {}),
    "SCE": ("sce", False, {}),
    "f-Div": ("fdivergence", False, {}),
    "SR": ("sr", False, {"strength": 3.0}),
    "CEGE": ("cege", True, {}),
    "CWD": ("cwd", True, {}),
    "CE": ("ce", False, {}),
    "squared": ("squared", False, {}),
    "CWD-exact": ("cwd-exact", True, {}),
}
PUBLISHED = ["L_DMI", "FC", "GCE", "SCE", "f-Div", "SR", "LICS", "muSGD", "ULE", "CEGE", "CWD"]
METHODS = [*PUBLISHED, "CE", "squared", "CWD-exact", "RobustClassifier"]


@dataclass(frozen=True)
class Schedule:
    """How the networks are trained on a data set. The paper states only Adam and its weight decay."""

    epochs: int
    batch_size: int
    learning_rates: tuple[float, ...]


@dataclass(frozen=True)
class Fold:
    """One fold under one noise setting. It holds no true label."""

    X: np.ndarray
    noisy: np.ndarray
    validation: np.ndarray
    X_test: np.ndarray
    matrix: np.ndarray
    schedule: Schedule
    seed: int


def candidates(method: str, schedule: Schedule) -> tuple[float, ...]:
    """Return the penalties or learning rates that a method may try."""
    return PENALTIES if method in LINEAR else schedule.learning_rates if method in NETWORKS else (0.0,)


def fit_and_predict(method: str, setting: float, fold: Fold) -> tuple[np.ndarray, float]:
    """Return a method's test predictions, and its score on the noisy validation labels."""
    if method == "RobustClassifier":  # It needs no validation rows, so it trains on them too.
        model = truelabel.RobustClassifier(random_state=fold.seed).fit(fold.X, fold.noisy)
        return model.predict(fold.X_test), 0.0
    if method in LINEAR:
        told, training = True, np.setdiff1d(np.arange(len(fold.X)), fold.validation)
        model = LINEAR[method](noise_matrix=fold.matrix, alpha=setting, random_state=fold.seed)
        model.fit(fold.X[training], fold.noisy[training])
    else:
        name, told, options = NETWORKS[method]
        recipe = nn.Recipe(
            optimizer="adam",
            learning_rate=setting,
            weight_decay=1e-4,
            epochs=fold.schedule.epochs,
            batch_size=fold.schedule.batch_size,
            milestones=(0.75,),
        )
        model = nn.train_method(
            name,
            fold.X,
            fold.noisy,
            n_classes=2,
            network="mlp",
            recipe=recipe,
            noise_matrix=fold.matrix if told else None,
            loss_options=options,
            validation=fold.validation,
            seed=fold.seed,
        )
    # Whoever is told the rates can undo them here too, for an unbiased estimate of the clean accuracy.
    credit = np.linalg.inv(fold.matrix) if told else np.eye(2)
    score = credit[fold.noisy[fold.validation], model.predict(fold.X[fold.validation])].mean()
    return model.predict(fold.X_test), float(score)
