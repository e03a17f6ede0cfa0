"""The method. Every estimator and command is a thin caller of `fit`; docs/how-it-works.md explains its parts."""

from typing import Any, NamedTuple

import numpy as np

from truelabel.audit.correction import learn_from_checked
from truelabel.audit.held_out import HeldOut
from truelabel.audit.judge import judge
from truelabel.audit.result import Audit
from truelabel.features.blocks import Features
from truelabel.features.folds import assign_folds
from truelabel.features.rows import Rows
from truelabel.graph.node import Node
from truelabel.inference.labels import Labels
from truelabel.inference.scores import Scores
from truelabel.inference.task import Task
from truelabel.review.answers import Answers
from truelabel.views.view import ChooseStages


class Fitted(NamedTuple):
    """What a fit gives."""

    graph: Node  # from rows to P(true class | features), with the classes in the order that users see
    audit: Audit
    training: np.ndarray  # the positions of the rows that the views learned from


def fit(
    rows: Rows,
    labels: Labels,
    task: Task,
    choose_stages: ChooseStages,
    *,
    seed: int,
    groups: Any = None,
    max_rows: int | None = None,
    answers: Answers | None = None,
) -> Fitted:
    """Learn the true classes and the noise, and judge every label.

    Views score each row without having seen its label. One small model, the belief, then explains the labels from
    those scores: ``P(label y | features) = sum_k p_k T[k, y]``, for a true class with probabilities p and a noise
    matrix T. A label is suspect as far as the posterior ``p_k T[k, y]`` favours another class. A learned
    calibration says how much of that noise is proved, and the model and the verdicts act on no more.

    `choose_stages` picks the views that suit the features, and they learn from at most `max_rows`. Where a person has
    checked rows, ``labels.corrected`` has their true classes, and `answers` also tell how those rows were drawn.
    """
    # Copies of a row, and rows of one group, are held out together. Otherwise a wrong label would vouch for itself.
    folds = assign_folds(
        rows.hashes, labels.corrected, labels.row_weight, groups=groups, seed=seed, limit=max_rows
    )
    targets = task.targets(labels, folds)
    features = Features.fit(rows.take(folds.training), targets.y)

    # Each stage starts from the belief and the scores so far: linear and kernel views, then trees and clusters.
    # The beliefs in between are rough, and only the final one is fitted in full.
    scores, belief, stages = Scores(), task.prior(labels), choose_stages(features, targets)
    for views in stages:
        fitted = [view.cross_fit(features, targets, belief, scores) for view in views]
        scores = scores.add(fitted, features, targets)
        belief = task.infer(scores, labels, folds, final=views is stages[-1])

    # Every row is judged, also one that was not learned from, by the models of the fold that holds it out.
    held_out, encoding = HeldOut.of(scores, folds, labels), features.nodes
    del features, scores  # most of the memory that training takes
    graph, judgement = belief.graph, judge(belief, held_out.scores(rows), labels, task, rows)
    if answers is not None:  # the checked rows give one more view, which shows how the others err
        graph, judgement = learn_from_checked(answers, judgement, belief, held_out, rows, encoding)
    return Fitted(graph.then("take", columns=labels.order), Audit(judgement, data=rows.shown), folds.training)
