"""What checked rows add to a fitted model, beyond their own corrected labels.

Real mistakes can be so consistent that the model learns them. The checked rows show how it errs, in three steps:

1. Ridge on the checked rows alone gives each row scores that owe nothing to the given labels.
2. With those scores, the audit is recalibrated, which gives every row soft labels.
3. The model's probabilities are adjusted to predict those soft labels. Fitting to all rows, and not to the checked
   ones, undoes whatever choice led to their being checked.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from truelabel.audit import large
from truelabel.audit.beliefs import Beliefs
from truelabel.data.parts import Parted
from truelabel.data.sampling import bounded_sample
from truelabel.features.table import Features
from truelabel.models.linear_view import LinearView, blocks_of
from truelabel.models.ridge import Examples
from truelabel.review.findings import Findings
from truelabel.review.recalibrate import MAX_FREE_CLASSES, Recalibration
from truelabel.review.shrunk import Adjustment, Design, fit_adjustment, one_hot

MIN_ROWS = 30  # checked, before they get views of their own
MAX_ROWS, MAX_CELLS = 3000, 200_000  # of soft labels that the adjustment is fitted to
FOLDS = 5
FLOOR = 1e-3
# Of the head's probabilities, that the views need not learn again. With none, rows from one end of the ranking
# mislead them; with all, they also learn the head's errors as if they were their own.
DISCOUNT = 0.5


@dataclass(frozen=True)
class Correction:
    """Views fitted to the checked rows, and an adjustment of the head's probabilities by them."""

    views: list[LinearView]
    adjustment: Adjustment

    def scores(self, features: Features | None, tickets: np.ndarray | None = None) -> list[np.ndarray]:
        """Return each view's scores: by the model of each ticket's fold or, without tickets, by the mean."""
        return [] if features is None else [view.scores(features, tickets) for view in self.views]

    def probabilities(self, p: np.ndarray, scores: list[np.ndarray]) -> np.ndarray:
        """Return P(true class | features), from the head's probabilities `p` and the views' `scores`."""
        return self.adjustment.probabilities(_design(p, scores)).T

    def predict(self, rows: "Seen") -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the likeliest class of each row, and each view's scores."""
        scores = self.scores(rows.features)
        return self.probabilities(rows.p, scores).argmax(axis=1), scores


class Seen(NamedTuple):
    """The head's out-of-sample probabilities for some rows, and their features unless the user's estimator has them."""

    p: np.ndarray
    features: Features | None

    def take(self, rows: np.ndarray) -> "Seen":
        """Return some of the rows."""
        return Seen(self.p[rows], None if self.features is None else self.features.take(rows))


def fit_correction(
    beliefs: Beliefs,
    findings: Findings,
    tickets: np.ndarray,
    see: Callable[[np.ndarray], Seen],
    everything: Parted,
) -> tuple[Correction, np.ndarray, list[Any]]:
    """Fit the correction.

    Parameters
    ----------
    beliefs : Beliefs
        From the labels alone.
    findings : Findings
    tickets : ndarray of shape (n_rows,)
        Rows with the same ticket are held out together.
    see : callable
        Gives what is `Seen` of the rows at some positions.
    everything : Parted
        Gives the same for each part of all rows.

    Returns
    -------
    correction : Correction
    predicted : ndarray of shape (n_rows,)
        Each row's class by a correction that has not seen its answer.
    scores : list of ndarray of shape (n_rows, n_classes)
        Each row's scores by views that have not seen its answer.
    """
    n_rows, n_classes = beliefs.posterior.shape
    checked = np.flatnonzero(findings.truth >= 0)
    sampled, weight = bounded_sample(beliefs.given, beliefs.weight, min(MAX_ROWS, MAX_CELLS // n_classes))
    seen = see(np.concatenate([checked, sampled]))
    sample = _Sample(sampled, weight, seen.take(np.arange(len(checked), len(seen.p))))

    def fit(lines: np.ndarray) -> tuple[Correction, list[np.ndarray]]:
        return _fit(beliefs, findings, tickets, checked[lines], seen.take(lines), sample)

    correction, checked_scores = fit(np.arange(len(checked)))
    correction = replace(correction, views=[view.averaged() for view in correction.views])
    predicted = np.empty_like(beliefs.predicted)
    scores = [large.empty(n_rows, n_classes) for _ in correction.views]
    for rows, (likeliest, found) in everything.then(correction.predict).results(max(n_classes, 64)):
        predicted[rows] = likeliest
        for view, new in zip(scores, found, strict=True):
            view[rows] = new
    for view, held_out in zip(scores, checked_scores, strict=True):
        view[checked] = held_out

    folds = _deal(tickets[checked]) % FOLDS
    for fold in np.unique(folds):
        other = fit(np.flatnonzero(folds != fold))[0]
        predicted[checked[folds == fold]] = other.predict(seen.take(np.flatnonzero(folds == fold)))[0]
    return correction, predicted, scores


class _Sample(NamedTuple):
    """The rows whose soft labels the adjustment is fitted to."""

    rows: np.ndarray
    weight: np.ndarray
    seen: Seen


def _fit(
    beliefs: Beliefs, findings: Findings, tickets: np.ndarray, rows: np.ndarray, seen: Seen, sample: _Sample
) -> tuple[Correction, list[np.ndarray]]:
    """Return the correction by some checked rows, and its views' out-of-sample scores for them."""
    truth = findings.truth[rows]
    views, own_scores = _fit_views(seen, truth, tickets[rows])
    recalibration = Recalibration.fit(beliefs, rows, truth, findings.drawn[rows], own_scores)
    scores = Correction(views, recalibration.adjustment).scores(sample.seen.features)
    _, shared, there = np.intersect1d(sample.rows, rows, return_indices=True)
    for view, held_out in zip(scores, own_scores, strict=True):
        view[shared] = held_out[there]
    soft = recalibration.posterior(sample.rows, scores)
    soft[shared] = one_hot(truth[there], soft.shape[1]).toarray()
    design = _design(sample.seen.p, scores)
    groups = [(0, True, 1.0)] if design.features else []
    adjustment = fit_adjustment(design, soft.T * sample.weight, [0.5, 1.0, *[3.0] * len(views)], groups)
    return Correction(views, adjustment), own_scores


def _fit_views(
    rows: Seen, truth: np.ndarray, tickets: np.ndarray
) -> tuple[list[LinearView], list[np.ndarray]]:
    """Return a view of each block of features, and its out-of-sample scores for the rows."""
    tickets = _deal(tickets)
    if rows.features is None or tickets.max(initial=0) < MIN_ROWS:
        return [], []
    n_classes = rows.p.shape[1]
    targets = one_hot(truth, n_classes).toarray() - DISCOUNT * rows.p
    examples = Examples(truth, np.ones(len(truth)), tickets, n_classes, targets)
    fitted = [LinearView.fit(name, rows.features, examples) for name in blocks_of(rows.features)]
    return [view for view, _ in fitted], [scores for _, scores in fitted]


def _deal(tickets: np.ndarray) -> np.ndarray:
    """Return tickets numbered anew without gaps, so that no fold is empty."""
    return np.unique(tickets, return_inverse=True)[1]


def _design(p: np.ndarray, scores: list[np.ndarray]) -> Design:
    p = np.ascontiguousarray(p.T)
    logits = np.log(p + FLOOR / len(p))
    return Design(
        logits, [logits, p, *(view.T for view in scores)], [p.T] if len(p) <= MAX_FREE_CLASSES else []
    )
