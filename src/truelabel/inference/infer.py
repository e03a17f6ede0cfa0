"""Fit beliefs to out-of-fold scores and labels.

The weights, the bias and the rates minimise ``-sum log (p T)_y`` under the priors. In turns with that, T's
destinations are counted again from the posterior, and the scores are corrected by the new T.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from truelabel.data.sampling import bounded_sample
from truelabel.graph.elementwise import MANY_CLASSES
from truelabel.inference.belief import Belief, basis
from truelabel.inference.cells import Shortlist, read_cells
from truelabel.inference.counts import anchor_counts, class_balance, overlap, relative_margins, starting_rates
from truelabel.inference.noise import Noise, local_destinations, pooled_noise
from truelabel.inference.objective import Objective
from truelabel.inference.prior import NEUTRAL_RATE, Parameters
from truelabel.inference.scores import Scores
from truelabel.threads import all_cores

MAX_ROWS, MAX_CELLS = 100_000, 2_000_000  # rows and, short of many classes, rows x classes that are fitted
ROUNDS = 3
# Nats, plus one a class, by which the scores must beat guessing for labels to be judged, on so many rows. Unrelated
# labels reach 5 in one fit of 30, and a few dozen rows can show little more.
EVIDENCE_ROWS, MIN_EVIDENCE = (30, 300), (3.0, 6.0)
# A class must keep its own label more often than it gets any other, or two classes could swap. Rates stay this share
# of the way to that bound. A trusted label fixes its class, whatever the rate.
CEILING, TRUSTED_CEILING = 0.98, 0.95


class Inference:
    """The beliefs that explain the labels y, of which -1 is missing, with more or less noise.

    Parameters
    ----------
    scores : Scores
        No row's scores may have been fitted to its own label.
    y, weight : ndarray of shape (n_rows,)
    n_classes : int
    known : ndarray of shape (n_classes, n_classes), optional
        A noise matrix, kept as it is.
    trusted : list of int, optional
        Labels that are always right. Most rows of their classes may then carry another label.
    rounds : int, default=3
        How often the destinations and the correction are brought up to date. One gives a rough belief.
    max_rows : int, default=100_000
        The size of the sample that is fitted, at most.

    Attributes
    ----------
    noisiest : Belief
        The one of minimum volume, which puts down to noise all that noise can explain.
    signal : float
        The nats by which it predicts the labels better than their shares alone do.
    n_rows : float
        The effective size of the sample.
    """

    @all_cores()
    def __init__(
        self,
        scores: Scores,
        y: np.ndarray,
        weight: np.ndarray,
        n_classes: int,
        *,
        known: np.ndarray | None = None,
        trusted: Sequence[int] = (),
        rounds: int = ROUNDS,
        max_rows: int = MAX_ROWS,
    ) -> None:
        self.scores, self.y, self.weight, many = scores, y, weight, n_classes > MANY_CLASSES
        rows, weight = bounded_sample(y, weight, max_rows if many else min(max_rows, MAX_CELLS // n_classes))
        self.cells = cells = read_cells(scores, rows, y[rows].astype(np.intp), weight, n_classes)
        probabilities = [name for name, scorer in scores.scorers.items() if scorer.kind == "probability"]
        self.balance = {name: class_balance(cells.views[name], cells) for name in probabilities if not many}
        # A free bias would learn the labels of a class's few rows, and on decided probabilities the noise.
        self.tight_bias = many or len(probabilities) == len(scores.scorers)
        self.margins = relative_margins(cells)
        self.overlap, self.n_rows = overlap(self.margins[1]), float(weight.sum())
        self.local: np.ndarray | None = None
        if known is None and not (many or len(trusted)) and scores.plain is not None and n_classes > 2:
            self.local = local_destinations(cells.views[scores.plain], cells.y)

        belief, objective = (
            self._with_unknown_noise(trusted, rounds) if known is None else self._fit(Noise.of_matrix(known))
        )
        self.signal = objective.evidence()
        enough = float(np.interp(self.n_rows, EVIDENCE_ROWS, MIN_EVIDENCE)) + n_classes
        self.noisiest = replace(belief, informative=self.signal >= enough)

    @cached_property
    def clean(self) -> tuple[Belief, float]:
        """The belief that no label is wrong, give or take half a row, and its `signal`."""
        return self._with_rates(np.minimum(self.noisiest.noise.rates, 0.5 / self.n_rows))

    def with_less_noise(self, share: float) -> Belief:
        """Return the belief whose rates are this `share` of the noisiest."""
        rates = share * self.noisiest.noise.rates
        return (self.clean if rates.mean() < NEUTRAL_RATE else self._with_rates(rates))[0]

    @all_cores()
    def _with_rates(self, rates: np.ndarray) -> tuple[Belief, float]:
        belief, objective = self._fit(replace(self.noisiest.noise, rates=rates))
        return replace(belief, informative=self.noisiest.informative), objective.evidence()

    def _with_unknown_noise(self, trusted: Sequence[int], rounds: int) -> tuple[Belief, Objective]:
        rivals = self.cells.rivals() if isinstance(self.cells, Shortlist) else None
        counts, belief = anchor_counts(self.cells, *self.margins, trusted), None
        rates = starting_rates(counts)
        for left in reversed(range(rounds)):
            noise = pooled_noise(rates, counts, trusted, rivals)
            ceiling = _ceiling(noise, trusted)
            start = replace(noise, rates=np.minimum(rates, ceiling))
            belief, objective = self._fit(start, belief, ceiling, self.local)
            if left:
                rates, counts = belief.noise.rates, objective.flip_counts()
        assert belief is not None
        return belief, objective

    def _fit(
        self,
        noise: Noise,
        start: Belief | None = None,
        ceiling: np.ndarray | None = None,
        local: np.ndarray | None = None,
    ) -> tuple[Belief, Objective]:
        """Correct the scores by `noise`, then fit the weights, the bias, and any rates that have a `ceiling`."""
        cells, terms, values = self.cells, [], []
        for name, scorer in self.scores.scorers.items():
            own = basis(scorer.node, scorer.kind, noise, self.balance.get(name))
            known = {scorer.node: cells.views[name].T}
            if isinstance(cells, Shortlist) and scorer.kind != "logit":
                known[own[0]] = cells.denoised(cells.views[name], **own[0].settings).T
            terms += own
            values += [term.evaluate(known, frozenset(own)).T for term in own]

        objective = Objective(
            cells, values, noise.destinations(cells.classes, cells.y), local, self.tight_bias
        )
        first = (
            None
            if start is None
            else Parameters(start.weights, start.bias, noise.rates, start.noise.local_share)
        )
        best = objective.minimise(noise.rates, first, ceiling, self.overlap)
        views = {name: scorer.node for name, scorer in self.scores.scorers.items()}
        noise = replace(noise, rates=best.rates, local_share=best.local_share)
        has_baseline = all(scorer.baseline for scorer in self.scores.scorers.values())
        return Belief(
            views, terms, best.weights, best.bias, noise, self.scores.plain, has_baseline
        ), objective


def _ceiling(noise: Noise, trusted: Sequence[int]) -> np.ndarray:
    """Return each class's highest rate r, from ``1 - r > r * likeliest_mistake``."""
    largest = noise.likeliest_mistake()
    ceiling = CEILING / (1 + largest)
    ceiling[list(trusted)] = TRUSTED_CEILING
    ceiling[largest == 0] = 0  # every other label is trusted
    return ceiling
