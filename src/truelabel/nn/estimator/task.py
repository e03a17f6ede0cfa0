"""What inference adds for a network: a temperature for one that has memorised, and a check that it has trained."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from truelabel.features.folds import Folds
from truelabel.graph.node import Node
from truelabel.inference.belief import Belief
from truelabel.inference.labels import Labels
from truelabel.inference.scores import Scores
from truelabel.inference.task import Task
from truelabel.nn.estimator.baseline import ADVICE, training_failure
from truelabel.nn.estimator.view import NetworkView
from truelabel.noise.matrix import symmetric_matrix

MAX_LOG_TEMPERATURE = 4.0  # the search goes from 1/55 to 55


@dataclass(frozen=True)
class NetworkTask(Task):
    """The task of a fit whose only view is a network."""

    view: NetworkView = field(kw_only=True)

    def infer(self, scores: Scores, labels: Labels, folds: Folds, *, final: bool) -> Belief:
        """Return the belief that explains the labels which the network learned, with any other for the audit."""
        learned, class_bias = replace(labels, given=labels.corrected), np.log(labels.class_weight)
        belief = Task(self.view.noise, origin=self.origin).infer(scores, learned, folds, final=final)
        unweighted = replace(belief, bias=belief.bias - class_bias)
        if notice := training_failure(self.view.data.rows, self.targets(labels, folds), unweighted, scores):
            # Its own mistakes would pass for noise, so no label is called wrong.
            self.view.rows.notices.append(notice)
            clean = Task(symmetric_matrix(len(labels.classes), 1e-9)).infer(
                scores, labels, folds, final=final
            )
            belief = replace(belief, for_audit=replace(clean, informative=False, advice=ADVICE))
        elif labels.checked is not None:
            belief = replace(belief, for_audit=super().infer(scores, labels, folds, final=final).for_audit)
        if (network := self.view.kept) is not None:
            scale = np.array([self._inverse_temperature(network, belief, labels)])
            scaled = replace(belief, terms=[network], weights=scale, bias=class_bias)
            belief = replace(belief, predictor=scaled.graph)
        return belief

    def _inverse_temperature(self, network: Node, belief: Belief, labels: Labels) -> float:
        """Return the s that maximises ``sum log (softmax(s * outputs) T)_y`` over the validation rows.

        The belief's own weights suit the early epoch, and not the one that is kept.
        """
        assert self.view.run is not None
        rows, weight = self.view.run.validation_rows, labels.row_weight
        outputs = network(self.view.rows.take(rows))
        likelihood = belief.noise.matrix()[:, labels.corrected[rows]].T

        def loss(log_scale: float) -> float:
            q = (softmax(np.exp(log_scale) * outputs, axis=1) * likelihood).sum(axis=1)
            return -float(np.average(np.log(q + 1e-12), weights=None if weight is None else weight[rows]))

        bounds = (-MAX_LOG_TEMPERATURE, MAX_LOG_TEMPERATURE)
        return float(np.exp(minimize_scalar(loss, bounds=bounds, method="bounded").x))
