"""From a belief and the rows' out-of-fold scores to a judgement of every label, a part of the rows at a time."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from truelabel.audit.cautions import cautions
from truelabel.data import large
from truelabel.data.parts import Parted
from truelabel.features.hashing.identity import Identity
from truelabel.features.rows import Rows
from truelabel.inference.belief import Belief
from truelabel.inference.estimates import Estimates, PartEstimates, dispute, estimate_part, gather, likeliest
from truelabel.inference.labels import Labels, small_numbers
from truelabel.inference.scores import ByView
from truelabel.inference.task import Task
from truelabel.review.judgement import Judgement
from truelabel.review.measure import Z
from truelabel.threads import all_cores

NO_NOISE = 0.01  # a belief whose rates are all below this is itself a plain model
# However many the classes, a part keeps enough rows to be worth its overhead, and more if each fold's model
# must score its share of them.
MAX_WIDTH, MAX_SCORED_WIDTH = 1250, 256


def judge(belief: Belief, scores: Parted, labels: Labels, task: Task, rows: Rows) -> Judgement:
    """Judge the labels of a fit. Each part of `scores` gives those of every view."""
    model, belief = belief, belief.for_audit or belief
    estimates = _estimate(_PartJudge(model, belief, keep=True), scores, labels, MAX_SCORED_WIDTH)
    if task.known is not None:  # then only chance is left in the share of wrong labels
        rate = estimates.noise_rate
        margin = Z * np.sqrt(rate * (1 - rate) / estimates.weight.sum())
        rate_range = max(float(rate - margin), 0.0), min(float(rate + margin), 1.0)
        estimates = replace(estimates, matrix=task.known, matrix_is_known=True, rate_range=rate_range)
    return _judgement(belief, labels, estimates, rows.identity, rows.index, rows.notices)


def judge_array(
    belief: Belief, scores: np.ndarray, labels: Labels, index: Any, notices: list[str]
) -> Judgement:
    """Judge labels by the scores of a single view. A large array is not copied, and the audit goes on reading it."""
    judge_part = _PartJudge(belief, belief, keep=not large.is_large(*scores.shape))
    estimates = _estimate(
        judge_part, Parted.of(scores, len(scores)).then(judge_part.as_only_view), labels, MAX_WIDTH
    )
    if not judge_part.keep:
        again = partial(judge_part.posterior_again, scores, estimates.given, estimates.p_given)
        estimates = replace(estimates, posterior=large.Recomputed(len(scores), scores.shape[1], again))
    return _judgement(belief, labels, estimates, Identity.of(len(scores), None, index), index, notices)


@dataclass(frozen=True)
class _PartJudge:
    """Judges a part of the rows. It is sent to wherever the part is scored."""

    model: Belief  # which predicts
    belief: Belief  # which judges
    keep: bool  # the posterior

    def __call__(self, scores: ByView, y: np.ndarray, weight: np.ndarray) -> PartEstimates:
        belief, p = self.belief, self.belief.predict(scores)
        same = self.model.weights is belief.weights
        predicted = small_numbers(likeliest(p if same else self.model.logits(scores)), p.shape[1])
        by_row = {"predicted": predicted, "p_given": p[np.arange(len(p)), y].astype(np.float32)}
        if belief.has_baseline:
            noisy = self.model.noise.rates.max() >= NO_NOISE
            plain = next(iter(scores)) if len(scores) == 1 else noisy and belief.plain
            by_row["plain"] = small_numbers(scores[plain].argmax(axis=1), p.shape[1]) if plain else predicted

        disputes, p_wrong = dispute(belief.posterior(scores, y, p), y), None
        if belief.suspicion is not None:
            p_wrong = belief.suspicion(scores, p, y, disputes)
        if belief.unlearned is not None and belief.unlearned.any():  # such a row is as suspect as any
            usual = min(belief.levels.central if belief.levels else belief.noise.rates.mean(), 0.5)
            p_wrong = np.where(belief.unlearned[y], usual, disputes.wrong if p_wrong is None else p_wrong)
        found = estimate_part(disputes, y, weight, predicted, p_wrong, keep=self.keep)
        return found._replace(by_row=found.by_row | by_row)

    def as_only_view(self, scores: np.ndarray) -> ByView:
        return dict.fromkeys(self.belief.views, scores)

    def posterior_again(
        self, scores: Any, y: np.ndarray, p_given: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        found = replace(self, keep=True)(self.as_only_view(scores[rows]), y[rows], np.ones(len(y[rows])))
        if not np.allclose(found.by_row["p_given"], p_given[rows], rtol=1e-2, atol=1e-6):
            raise ValueError("The probabilities have changed since they were audited. Audit them again.")
        assert found.posterior is not None
        return found.posterior


@all_cores()
def _estimate(judge_part: _PartJudge, scores: Parted, labels: Labels, max_width: int) -> Estimates:
    y, n_classes = small_numbers(labels.given, len(labels.classes)), len(labels.classes)
    weight = np.where(y >= 0, 1.0 if labels.weight is None else labels.weight, 0)
    weight *= np.count_nonzero(weight) / weight.sum()
    parts = scores.then(judge_part, y, weight).results(min(n_classes, max_width))
    belief = judge_part.belief
    estimates = Estimates(given=y, weight=weight, **gather(parts, len(y), belief.noise.matrix()))
    if belief.levels is not None:
        estimates = replace(estimates, rate_range=belief.levels.around(estimates.noise_rate))
    return replace(estimates, threshold=belief.suspicion.threshold) if belief.suspicion else estimates


def _judgement(
    belief: Belief, labels: Labels, estimates: Estimates, identity: Identity, index: Any, notices: list[str]
) -> Judgement:
    notices = [*notices, *cautions(belief, labels, estimates)]
    return Judgement(
        labels.classes, labels.order, estimates, estimates, identity, index, notices, belief.informative
    )
