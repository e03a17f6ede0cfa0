"""What is believed of the true classes and the noise, given the views' scores and the labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from truelabel.graph.elementwise import MANY_CLASSES, MAX_LOG_ODDS, by_class
from truelabel.graph.node import Node
from truelabel.inference.noise import Noise
from truelabel.inference.scores import ByView, Kind

if TYPE_CHECKING:
    from truelabel.inference.calibration.levels import Levels
    from truelabel.inference.calibration.suspicion import Suspicion

LOG_FLOOR = 0.01  # a corrected score is only an estimate, and can be zero or less
PROBABILITY_FLOOR = 1e-5  # probabilities can be precise far below 1%
NO_FLOOR = 1e-12  # a higher one, under each of many classes, would stand in for the noise


@dataclass(frozen=True)
class Belief:
    """``p = softmax(sum_t weights_t terms_t + bias)`` for the true class, and the `noise` that gives the label.

    It has few parameters on purpose: a flexible model would learn the noise as if it were signal.

    Attributes
    ----------
    views : dict of Node
        The graph of each view's scores.
    terms : list of Node
        Graphs over those, from `basis`. Before any view is fitted there are none.
    plain : str or None
        The view that tells which labels similar rows get.
    has_baseline : bool
        Whether a view may stand for a plain model, against which the audit measures the gain.
    informative : bool
        Whether the scores predict the labels better than guessing does.
    advice : str
        What to tell the user if they do not.
    predictor : Node, optional
        The graph for new rows, where the weights suit only the out-of-fold scores.
    for_audit : Belief, optional
        The belief that judges the given labels, where this one only predicts.
    levels : Levels, optional
        How many labels may be wrong, unless the noise is known.
    suspicion : Suspicion, optional
        What gives each label's chance of being wrong, in place of the posterior.
    unlearned : ndarray of shape (n_classes,), optional
        Whether the views had no chance to learn each class, so that its rows cannot be judged.
    """

    views: dict[str, Node]
    terms: list[Node]
    weights: np.ndarray
    bias: np.ndarray
    noise: Noise
    plain: str | None = None
    has_baseline: bool = True
    informative: bool = True
    advice: str = "Add rows, or columns that bear on the label."
    predictor: Node | None = None
    for_audit: "Belief | None" = None
    levels: "Levels | None" = None
    suspicion: "Suspicion | None" = None
    unlearned: np.ndarray | None = None

    @property
    def graph(self) -> Node:
        """The graph of P(true class | features) for new rows."""
        return self.predictor or self._softmax

    @cached_property
    def _softmax(self) -> Node:
        """The graph of p. With many classes it stays in single precision."""
        total = Node("weighted_sum", self.terms, {"weights": self.weights.tolist(), "bias": self.bias})
        dtype = "float32" if len(self.bias) > MANY_CLASSES else "float64"
        return total.then("softmax", max_log_odds=MAX_LOG_ODDS, dtype=dtype)

    def view_weights(self) -> dict[str, list[float]]:
        """Return the weights of each view's terms."""
        found: dict[str, list[float]] = {name: [] for name in self.views}
        for term, weight in zip(self.terms, self.weights.round(3).tolist(), strict=True):
            found[
                next(name for node in term.nodes()[::-1] for name in found if self.views[name] is node)
            ].append(weight)
        return found

    def logits(self, scores: ByView) -> np.ndarray:
        """Return log P(true class | features), up to a constant in each row."""
        return self._softmax.inputs[0].evaluate(self._known(scores))

    def predict(self, scores: ByView) -> np.ndarray:
        """Return P(true class | features)."""
        return self._softmax.evaluate(self._known(scores))

    def posterior(self, scores: ByView, y: np.ndarray, p: np.ndarray | None = None) -> np.ndarray:
        """Return P(true class k | features, label y), which is proportional to ``p_k T[k, y]``.

        A label of -1 changes nothing. Pass `p` if `predict` has given it already.
        """
        plain = by_class(scores[self.plain]) if self.plain and self.noise.local_share else None
        joint = self.noise.likelihood(y, plain)
        joint *= (self.predict(scores) if p is None else p).T
        joint /= joint.sum(axis=0)
        return joint.T

    def _known(self, scores: ByView) -> dict[Node, np.ndarray]:
        return {node: scores[name] for name, node in self.views.items()}


def basis(scores: Node, kind: Kind, noise: Noise, balance: np.ndarray | None) -> list[Node]:
    """Return the terms by which one view enters the logits of the true class.

    Scores of the given label estimate ``p T``, and are corrected to an estimate of p. That enters as it is, which
    suits a rough view, and as a logarithm, which is exact for a precise one.
    """
    if kind == "logit":
        return [scores]
    many = len(noise.rates) > MANY_CLASSES
    floors = [LOG_FLOOR] if kind == "linear" else [NO_FLOOR] if many else [LOG_FLOOR, PROBABILITY_FLOOR]
    p = noise.denoised(scores, balance)
    return [p, *(p.then("log", floor=floor) for floor in floors)]
