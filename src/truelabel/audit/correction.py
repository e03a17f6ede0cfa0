"""What checked rows add to a fitted model, beyond their own corrected labels.

Real mistakes can be so consistent that the model learns them. The checked rows show how it errs, in three steps:

1. Ridge on the checked rows alone is one more view, whose scores owe nothing to the given labels.
2. With those scores the posterior is recalibrated, as in `Audit.with_checked`, which gives every row soft labels.
3. The model's probabilities are adjusted to predict those soft labels. Fitting to all rows, and not to the checked
   ones, undoes whatever choice led to their being checked.

The constants were chosen on the benchmark of docs/review.md.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from truelabel.audit.held_out import HeldOut, HeldPart, score_part
from truelabel.data import large
from truelabel.data.parts import same
from truelabel.data.sampling import bounded_sample
from truelabel.features.blocks import LINEAR_BLOCKS, Features
from truelabel.features.rows import Rows
from truelabel.graph.elementwise import MAX_LOG_ODDS
from truelabel.graph.node import Node
from truelabel.inference.belief import Belief
from truelabel.inference.estimates import Estimates
from truelabel.inference.labels import Targets, one_hot
from truelabel.inference.scores import Scorer, Scores
from truelabel.review.adjustment import Adjustment, Predictors, fit_adjustment
from truelabel.review.answers import Answers
from truelabel.review.findings import Findings
from truelabel.review.judgement import Judgement
from truelabel.review.recalibrate import MAX_FREE_CLASSES, SCORE_SCALE, Recalibration
from truelabel.threads import all_cores
from truelabel.views.linear import fit_ridge

MIN_ROWS = 30  # checked, before they get views of their own
MAX_ROWS, MAX_CELLS = 3000, 200_000  # of soft labels that the adjustment is fitted to
FOLDS = 5
FLOOR = 1e-3  # under the belief's probabilities, spread over all classes
LOG_SCALE, LINEAR_SCALE, EFFECT_SCALE = (
    0.5,
    1.0,
    1.0,
)  # of the priors on the weights of log p and p, and of effects
# Ridge fits the one-hot answer less this share of p. With none, rows from one end of the ranking mislead it; with all,
# it also learns the belief's errors as if they were its own.
DISCOUNT = 0.5


class _Inputs(NamedTuple):
    """The belief's out-of-fold probabilities for some rows, and their features."""

    p: np.ndarray
    features: Features

    def take(self, rows: np.ndarray) -> "_Inputs":
        return _Inputs(self.p[rows], self.features.take(rows))


@all_cores()
def learn_from_checked(
    answers: Answers,
    judgement: Judgement,
    belief: Belief,
    held_out: HeldOut,
    rows: Rows,
    blocks: dict[str, Node],
) -> tuple[Node, Judgement]:
    """Return the graph of the corrected probabilities, and the judgement with the answers taken.

    `judgement` and `belief` are those from the labels alone, and `blocks` are the graphs of the features.
    """
    estimates = judgement.from_labels
    n_rows, n_classes = estimates.posterior.shape
    findings = Findings.of(answers, estimates, judgement.classes)
    checked = np.flatnonzero(findings.truth >= 0)
    sampled, weight = bounded_sample(estimates.given, estimates.weight, min(MAX_ROWS, MAX_CELLS // n_classes))
    linear = {name: blocks[name] for name in LINEAR_BLOCKS if name in blocks}
    read, both = partial(_read, belief, held_out.models, linear), np.append(checked, sampled)
    inputs = read(rows.take(both), held_out[both])
    sample = inputs.take(np.arange(len(checked), len(both)))
    problem = _Corrector(belief.graph, estimates, findings, held_out.keys, sampled, weight, sample)

    graph, views = problem.fit(checked, inputs.take(np.arange(len(checked))))
    predict = partial(_predict, belief.graph, Node("together", [graph, *(view.node for view in views)]))
    predicted, scores = np.empty_like(estimates.predicted), [large.empty(n_rows, n_classes) for _ in views]
    everything = rows.parts.then(rows.read).then(read, held_out).then(predict)
    for part, found in everything.results(max(n_classes, 64)):
        for array, values in zip([predicted, *scores], found, strict=True):
            array[part] = values

    # A checked row's own scores and prediction come from models that have not seen its answer.
    for array, view in zip(scores, views, strict=True):
        array[checked] = view.training
    folds = _without_gaps(held_out.keys[checked]) % FOLDS
    for fold in np.unique(folds):
        others, own = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        without = Node("together", [problem.fit(checked[others], inputs.take(others))[0]])
        predicted[checked[own]] = _predict(belief.graph, without, inputs.take(own))[0]
    judgement = replace(judgement, from_labels=replace(estimates, predicted=predicted), scores=scores)
    return graph, judgement.with_answers(answers)


def _read(belief: Belief, models: Scores, blocks: dict[str, Node], values: Any, held: HeldPart) -> _Inputs:
    return _Inputs(belief.predict(score_part(models, same, values, held)), Features.of(blocks, values))


def _predict(p: Node, outputs: Node, rows: _Inputs) -> list[np.ndarray]:
    """Return the likeliest class by the first of the `outputs`, and the others as they are."""
    probabilities, *scores = outputs.evaluate({p: rows.p} | rows.features.known())
    return [probabilities.argmax(axis=1), *scores]


@dataclass(frozen=True)
class _Corrector:
    """Corrects the probabilities `p` by any of the checked rows, to fit the soft labels of the `sampled` ones."""

    p: Node
    estimates: Estimates
    findings: Findings
    keys: np.ndarray
    sampled: np.ndarray
    weight: np.ndarray
    sample: _Inputs

    def fit(self, rows: np.ndarray, inputs: _Inputs) -> tuple[Node, list[Scorer]]:
        """Return the graph of the corrected probabilities, and the views of the checked `rows`."""
        truth, views = self.findings.truth[rows], self._fit_views(rows, inputs)
        own_scores = [np.asarray(view.training) for view in views]
        recalibration = Recalibration.fit(self.estimates, rows, truth, self.findings.drawn[rows], own_scores)
        scores = [view.node.evaluate(self.sample.features.known()) for view in views]
        _, shared, there = np.intersect1d(self.sampled, rows, return_indices=True)
        for array, out_of_fold in zip(scores, own_scores, strict=True):
            array[shared] = out_of_fold[there]
        soft = recalibration.posterior(self.sampled, scores)
        soft[shared] = one_hot(truth[there], soft.shape[1]).toarray()

        p = np.ascontiguousarray(self.sample.p.T)
        logits, free = np.log(p + FLOOR / len(p)), len(p) <= MAX_FREE_CLASSES
        predictors = Predictors(logits, [logits, p, *(array.T for array in scores)], [p.T] * free)
        scales = [LOG_SCALE, LINEAR_SCALE, *[SCORE_SCALE] * len(views)]
        adjustment = fit_adjustment(
            predictors, soft.T * self.weight, scales, [(0, True, EFFECT_SCALE)] * free
        )
        return self._graph(adjustment, views), views

    def _fit_views(self, rows: np.ndarray, inputs: _Inputs) -> list[Scorer]:
        """Fit ridge to each block of the features, unless too few rows are checked."""
        keys, truth, n_classes = _without_gaps(self.keys[rows]), self.findings.truth[rows], inputs.p.shape[1]
        if keys.max(initial=0) < MIN_ROWS:
            return []
        soft = one_hot(truth, n_classes).toarray() - DISCOUNT * inputs.p
        targets, views = Targets(truth, np.ones(len(rows)), keys, rows, n_classes, soft), []
        for name, X in inputs.features.matrices.items():
            ridge = fit_ridge(X, targets)
            views.append(
                replace(ridge.scorer(inputs.features.nodes[name]), training=ridge.out_of_fold(X, targets))
            )
        return views

    def _graph(self, adjustment: Adjustment, views: list[Scorer]) -> Node:
        terms = [
            self.p.then("log", floor=FLOOR / self.sample.p.shape[1]),
            self.p,
            *(view.node for view in views),
        ]
        terms += [self.p.then("affine", weights=effects) for effects in adjustment.effects]
        offset, *weights = adjustment.weights.tolist()
        logits = Node(
            "weighted_sum", terms, {"weights": [1 + offset, *weights, *[1] * len(adjustment.effects)]}
        )
        return logits.then("softmax", max_log_odds=MAX_LOG_ODDS, dtype="float64")


def _without_gaps(keys: np.ndarray) -> np.ndarray:
    """Return fold keys numbered anew, so that no fold is empty."""
    return np.unique(keys, return_inverse=True)[1]
