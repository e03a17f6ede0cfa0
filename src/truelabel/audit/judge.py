"""From a belief and the rows' out-of-fold scores to a judgement of every label, a part of the rows at a time."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from truelabel.data import large
from truelabel.data.parts import Parted
from truelabel.features.hashing.identity import Identity
from truelabel.features.rows import Rows
from truelabel.inference.belief import Belief
from truelabel.inference.estimates import Estimates, PartEstimates, estimate_part, gather, likeliest
from truelabel.inference.labels import Labels, small_numbers
from truelabel.inference.scores import ByView
from truelabel.inference.task import Task
from truelabel.review.judgement import Judgement
from truelabel.threads import all_cores

NO_NOISE = 0.01  # a belief whose rates are all below this is itself a plain model
FEW_ROWS = 10
# However many the classes, a part keeps enough rows to be worth its overhead, and more if each fold's model
# must score its share of them.
MAX_WIDTH, MAX_SCORED_WIDTH = 1250, 256


def judge(belief: Belief, scores: Parted, labels: Labels, task: Task, rows: Rows) -> Judgement:
    """Judge the labels of a fit. Each part of `scores` gives those of every view."""
    belief = belief.for_audit or belief
    estimates = _estimate(_PartJudge(belief, keep=True), scores, labels, MAX_SCORED_WIDTH)
    if task.known is not None:
        estimates = replace(estimates, matrix=task.known, matrix_is_known=True)
    return _judgement(belief, labels, estimates, rows.identity, rows.index, rows.notices)


def judge_array(
    belief: Belief, scores: np.ndarray, labels: Labels, index: Any, notices: list[str]
) -> Judgement:
    """Judge labels by the scores of a single view. A large array is not copied, and the audit goes on reading it."""
    judge_part = _PartJudge(belief, keep=not large.is_large(*scores.shape))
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

    belief: Belief
    keep: bool  # the posterior

    def __call__(self, scores: ByView, y: np.ndarray, weight: np.ndarray) -> PartEstimates:
        belief, p = self.belief, self.belief.predict(scores)
        predicted = small_numbers(likeliest(p), p.shape[1])
        by_row = {"predicted": predicted, "p_given": p[np.arange(len(p)), y].astype(np.float32)}
        if belief.has_baseline:
            plain = (
                next(iter(scores))
                if len(scores) == 1
                else belief.noise.rates.max() >= NO_NOISE and belief.plain
            )
            by_row["plain"] = small_numbers(scores[plain].argmax(axis=1), p.shape[1]) if plain else predicted
        found = estimate_part(belief.posterior(scores, y, p), y, weight, predicted, keep=self.keep)
        return found._replace(by_row=found.by_row | by_row)

    def as_only_view(self, scores: np.ndarray) -> ByView:
        return dict.fromkeys(self.belief.views, scores)

    def posterior_again(
        self, scores: Any, y: np.ndarray, p_given: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        p = self.belief.predict(by_view := self.as_only_view(scores[rows]))
        if not np.allclose(p[np.arange(len(p)), y[rows]], p_given[rows], rtol=1e-2, atol=1e-6):
            raise ValueError("The probabilities have changed since they were audited. Audit them again.")
        return self.belief.posterior(by_view, y[rows], p)


@all_cores()
def _estimate(judge_part: _PartJudge, scores: Parted, labels: Labels, max_width: int) -> Estimates:
    y, n_classes = small_numbers(labels.given, len(labels.classes)), len(labels.classes)
    weight = np.where(y >= 0, 1.0 if labels.weight is None else labels.weight, 0)
    weight *= np.count_nonzero(weight) / weight.sum()
    parts = scores.then(judge_part, y, weight).results(min(n_classes, max_width))
    return Estimates(given=y, weight=weight, **gather(parts, len(y), judge_part.belief.noise.matrix()))


def _judgement(
    belief: Belief, labels: Labels, estimates: Estimates, identity: Identity, index: Any, notices: list[str]
) -> Judgement:
    notices = [*notices, *_cautions(belief, labels)]
    return Judgement(
        labels.classes, labels.order, estimates, estimates, identity, index, notices, belief.informative
    )


def _cautions(belief: Belief, labels: Labels) -> list[str]:
    classes, notices = labels.classes[labels.order], []
    if not belief.informative:
        notices.append(
            "The labels cannot be judged: the model predicts them no better than guessing does. The noise rate "
            f"and the noise matrix mean nothing here. {belief.advice}"
        )
    spelled: dict[str, str] = {}
    for label in classes.tolist():
        if isinstance(label, str) and (first := spelled.setdefault(label.strip().casefold(), label)) != label:
            notices.append(
                f"The labels {first!r} and {label!r} are taken as two classes. If they are one, merge them."
            )
            break
    sizes = np.bincount(labels.given[labels.given >= 0], minlength=len(classes))[labels.order]
    if few := classes[(sizes > 0) & (sizes < FEW_ROWS)].tolist():
        named = ", ".join(map(repr, few[:5])) + (f" and {len(few) - 5} more" if len(few) > 5 else "")
        notices.append(
            f"Fewer than {FEW_ROWS} rows have the label{'s' * (len(few) > 1)} {named}, too few to learn from. "
            "Check those rows yourself: a rare class and a typing mistake look alike."
        )
    return notices
