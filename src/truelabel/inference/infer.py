"""Fit a `Belief` to out-of-fold scores and labels.

The weights, the bias and the rates minimise ``-sum log (p T)_y`` under the priors. In turns with that, T's
destinations are counted again from the posterior, and the scores are corrected by the new T.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from truelabel.data.sampling import bounded_sample
from truelabel.graph.elementwise import MANY_CLASSES
from truelabel.inference.belief import Belief, basis
from truelabel.inference.cells import Cells, Shortlist, read_cells
from truelabel.inference.counts import anchor_counts, class_balance, overlap, relative_margins, starting_rates
from truelabel.inference.noise import Noise, local_destinations, pooled_noise
from truelabel.inference.objective import Objective
from truelabel.inference.prior import Parameters
from truelabel.inference.scores import Scores
from truelabel.threads import all_cores

MAX_ROWS, MAX_CELLS = 100_000, 2_000_000  # rows and, short of many classes, rows x classes that are fitted
ROUNDS = 3
# Nats, plus one a class, by which the scores must beat guessing for labels to be judged. Past `FEW_ROWS` it takes
# twice as many, since unrelated labels reach 5 in one fit of 30.
MIN_EVIDENCE = 3.0
# On few rows of classes that overlap, noise must explain the labels better than no noise does, by so many nats.
MIN_NOISE_EVIDENCE, FEW_ROWS, MIN_OVERLAP = 1.5, 1000, 0.5
# A class must keep its own label more often than it gets any other, or two classes could swap. Rates stay this share
# of the way to that bound, and start a little further from it. A trusted label fixes its class, whatever the rate.
CEILING, TRUSTED_CEILING, START = 0.98, 0.95, 0.95


@all_cores()
def infer(
    scores: Scores,
    y: np.ndarray,
    weight: np.ndarray,
    n_classes: int,
    *,
    known: np.ndarray | None = None,
    trusted: Sequence[int] = (),
    rounds: int = ROUNDS,
    max_rows: int = MAX_ROWS,
) -> Belief:
    """Return the belief that best explains the labels y, of which -1 is missing.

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
    """
    max_rows = max_rows if n_classes > MANY_CLASSES else min(max_rows, MAX_CELLS // n_classes)
    rows, weight = bounded_sample(y, weight, max_rows)
    problem = _Problem(scores, read_cells(scores, rows, y[rows].astype(np.intp), weight, n_classes))
    if known is None:
        return problem.with_unknown_noise(trusted, rounds)
    belief, objective = problem.fit(Noise.of_matrix(known))
    return replace(belief, informative=problem.is_informative(objective))


class _Problem:
    """One sample of scores and labels, to which beliefs are fitted."""

    def __init__(self, scores: Scores, cells: Cells) -> None:
        self.scores, self.cells, self.many = scores, cells, isinstance(cells, Shortlist)
        probabilities = [name for name, scorer in scores.scorers.items() if scorer.kind == "probability"]
        self.balance = {
            name: class_balance(cells.views[name], cells) for name in probabilities if not self.many
        }
        # A free bias would learn the labels of a class's few rows, and on decided probabilities the noise.
        self.tight_bias = self.many or len(probabilities) == len(scores.scorers)
        self.margins = relative_margins(cells)
        self.overlap = overlap(cells, *self.margins)
        self.few_rows = cells.weight.sum() <= FEW_ROWS

    def with_unknown_noise(self, trusted: Sequence[int], rounds: int) -> Belief:
        cells, plain, rivals, local = self.cells, self.scores.plain, None, None
        if isinstance(cells, Shortlist):
            rivals = cells.rivals()
        elif plain is not None and cells.n_classes > 2 and not len(trusted):
            local = local_destinations(cells.views[plain], cells.y)

        counts, belief = anchor_counts(cells, *self.margins, trusted), None
        rates = starting_rates(counts)
        for left in reversed(range(rounds)):
            noise = pooled_noise(rates, counts, trusted, rivals)
            ceiling = _ceiling(noise, trusted)
            belief, objective = self.fit(
                replace(noise, rates=np.minimum(rates, START * ceiling)), belief, ceiling, local
            )
            if left:
                rates, counts = belief.noise.rates, objective.flip_counts()
        assert belief is not None
        informative = self.is_informative(objective)
        if informative and not (self.few_rows and self.overlap >= MIN_OVERLAP and not len(trusted)):
            return belief

        # Any T explains labels that cannot be predicted, and on few rows overlap passes for noise. So compare with
        # a T that allows half a wrong label in all, or none.
        rates = np.minimum(belief.noise.rates, (0.5 if informative else 1e-3) / cells.weight.sum())
        clean, without_noise = self.fit(replace(noise, rates=rates))
        if informative and objective.loss < without_noise.loss - MIN_NOISE_EVIDENCE:
            return belief
        return replace(clean, informative=informative)

    def fit(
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

    def is_informative(self, objective: Objective) -> bool:
        return objective.evidence() >= MIN_EVIDENCE * (1 if self.few_rows else 2) + self.cells.n_classes


def _ceiling(noise: Noise, trusted: Sequence[int]) -> np.ndarray:
    """Return each class's highest rate r, from ``1 - r > r * likeliest_mistake``."""
    largest = noise.likeliest_mistake()
    ceiling = CEILING / (1 + largest)
    ceiling[list(trusted)] = TRUSTED_CEILING
    ceiling[largest == 0] = 0  # every other label is trusted
    return ceiling
