"""The task of one class a row: what the views learn, what is believed at first, and how labels come about."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from truelabel.features.folds import Folds
from truelabel.inference.belief import Belief
from truelabel.inference.calibration.calibrate import Calibration
from truelabel.inference.calibration.coefficients import Origin, check_origin
from truelabel.inference.infer import Inference
from truelabel.inference.labels import FEW_ROWS, Labels, Targets
from truelabel.inference.noise import Noise
from truelabel.inference.scores import Scores
from truelabel.noise.matrix import check_noise_matrix

_log = logging.getLogger("truelabel")


@dataclass(frozen=True)
class Task:
    """Each row has one true class, and a noise matrix turns that into its label.

    Attributes
    ----------
    known : ndarray of shape (n_classes, n_classes), optional
        The noise matrix, if the user knows it.
    trusted : list of int
        The labels that are always right.
    origin : {"unknown", "judged", "recorded"}
        Where the labels come from.
    """

    known: np.ndarray | None = None
    trusted: Sequence[int] = ()
    origin: Origin = "unknown"

    @classmethod
    def of(
        cls, labels: Labels, noise_matrix: Any = None, trusted: Any = None, origin: Any = "unknown"
    ) -> Self:
        """Check what the user knows of the noise, as `RobustClassifier` takes it."""
        classes, known = labels.classes[labels.order], None
        if noise_matrix is not None:
            places = np.argsort(labels.order)
            known = check_noise_matrix(noise_matrix, classes=classes)[np.ix_(places, places)]
        names, wanted = (
            classes.tolist(),
            [] if trusted is None else np.array(trusted, dtype=object).ravel().tolist(),
        )
        if unknown := [label for label in wanted if label not in names]:
            raise ValueError(f"The trusted label {unknown[0]!r} is not among the classes {names[:20]}.")
        if wanted and known is not None:
            raise ValueError(
                "Pass trusted or noise_matrix, not both: a known matrix already says which labels are right."
            )
        if set(wanted) == set(names):
            raise ValueError(
                "Every label is trusted, which leaves none to judge. Trust only those that are never wrong."
            )
        return cls(
            known, sorted({int(labels.order[names.index(label)]) for label in wanted}), check_origin(origin)
        )

    def targets(self, labels: Labels, folds: Folds) -> Targets:
        """Return what the views learn: each training row's checked class, or else its label."""
        return Targets.of(labels.corrected, len(labels.classes), folds)

    def prior(self, labels: Labels) -> Belief:
        """Return the belief before any view is fitted: that the labels are right."""
        zeros, ones = np.zeros(len(labels.classes)), np.ones(len(labels.classes))
        return Belief(
            {},
            [],
            np.zeros(0),
            zeros,
            Noise.normalised(zeros, ones, ones, sparse.coo_array((len(ones),) * 2)),
        )

    def infer(self, scores: Scores, labels: Labels, folds: Folds, *, final: bool) -> Belief:
        """Return what the scores so far say of the true classes and the noise.

        A belief for later views to start from is rough, and explains the labels that they learn. The `final` one
        explains the labels as they were given, or checked rows would pass for a lack of noise.
        """
        y, n_classes = (labels.given if final else labels.corrected)[folds.training], len(labels.classes)
        noise = partial(Inference, scores, n_classes=n_classes, known=self.known, trusted=self.trusted)
        if not final:
            return noise(y, folds.weight, rounds=1).noisiest
        unlearned = _in_one_fold(y, folds.keys[folds.training], n_classes)
        inference = noise(np.where(unlearned[y], -1, y), folds.weight)
        belief = judging = inference.noisiest
        if self.trusted:  # which says that the other labels hide those classes
            judging = replace(belief, levels=Calibration(inference, self.origin).levels)
        elif self.known is None:
            calibration = Calibration(inference, self.origin)
            belief, judging = calibration.for_predicting(), calibration.for_audit()
        if _log.isEnabledFor(logging.DEBUG):
            _log.debug("Weights of the views: %s", belief.view_weights())
        class_bias = np.log(labels.class_weight)
        judging = replace(judging, bias=judging.bias + class_bias, unlearned=unlearned)
        return replace(belief, bias=belief.bias + class_bias, for_audit=judging)


def _in_one_fold(y: np.ndarray, keys: np.ndarray, n_classes: int) -> np.ndarray:
    """Tell which classes have enough rows to learn from, but all of them held out together."""
    some_key = np.zeros(n_classes, keys.dtype)
    some_key[y] = keys
    alone = np.bincount(y[(keys != some_key[y]) & (y >= 0)], minlength=n_classes) == 0
    alone &= np.bincount(y[y >= 0], minlength=n_classes) >= FEW_ROWS
    return alone & (np.unique(y[~alone[y]]).size > 1)  # else nothing would be left to fit
