"""The head: from out-of-sample scores to the true class, the noise matrix and the posterior.

The true class has probabilities ``p = softmax(sum_v w_v basis_v + b)``. A row of class k keeps its label with
chance ``1 - rate_k``, and otherwise gets a label drawn from row k of `destinations` or, in a share
`local_share` of cases, from the labels that rows like it get. The head has few parameters on purpose: a
flexible one learns the noise as if it were signal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from truelabel.data.sampling import bounded_sample
from truelabel.noise.head_basis import (
    MANY_CLASSES,
    Kind,
    balance_probabilities,
    by_class,
    expand,
    local_destinations,
    softmax,
    weighted_sum,
)
from truelabel.noise.head_cells import Cells, Shortlist, read_cells
from truelabel.noise.head_correction import Correction
from truelabel.noise.head_counts import anchor_counts, overlap, relative_margins, starting_rates
from truelabel.noise.head_destinations import Destinations, pool_destinations
from truelabel.noise.head_objective import Objective
from truelabel.noise.head_prior import Parameters

MAX_ROWS = 100_000
MAX_CELLS = 2_000_000  # rows x classes that the head is fitted on, short of many classes
ROUNDS = 3
# Nats, plus one a class, by which the scores must beat guessing for labels to be judged. Past the rows on which
# noise is doubted anyway it takes twice as many, since chance alone gives 5 in one fit of 30.
MIN_EVIDENCE = 3.0
MIN_NOISE_EVIDENCE, MAX_DOUBTED_ROWS = 1.5, 1000


@dataclass(frozen=True)
class Head:
    """A fitted head. Scores are lists of arrays of shape (n_rows, n_classes), one for each view.

    Past `MANY_CLASSES` it has no `balance` or `local_share`, and works in single precision.
    """

    kinds: list[Kind]
    balance: np.ndarray | None
    assumed_rates: np.ndarray  # by which the scores are corrected: the rates before the last fit
    weights: np.ndarray
    bias: np.ndarray
    rates: np.ndarray
    destinations: Destinations
    local_share: float = 0.0
    informative: bool = True

    @property
    def transition(self) -> np.ndarray:
        """Entry ``[i, j]`` is P(given label j | true class i)."""
        return self.destinations.matrix(self.rates)

    @cached_property
    def correction(self) -> Correction:
        """What undoes the noise in the scores."""
        return Correction(self.destinations, self.assumed_rates)

    def logits(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """Return log P(true class | features), up to a constant in each row."""
        terms = expand([by_class(view) for view in scores], self.kinds, self.balance, self.correction)
        total = weighted_sum(terms, self.weights)
        total += self.bias.astype(np.float32)[:, None]
        return total.T

    def probabilities(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """Return P(true class | features)."""
        p = softmax(self.logits(scores).T)
        return (p if len(p) > MANY_CLASSES else _normalised(p.astype(np.float64))).T

    def posterior(self, scores: Sequence[np.ndarray], y: np.ndarray) -> np.ndarray:
        """Return P(true class | features, given label). A label of -1 is missing, and changes nothing."""
        return self.update(self.probabilities(scores), scores, y)

    def update(self, probabilities: np.ndarray, scores: Sequence[np.ndarray], y: np.ndarray) -> np.ndarray:
        """Return the posterior, from the `probabilities` of the same `scores`."""
        joint = self.destinations.toward(y, (1 - self.local_share) * self.rates)
        if self.local_share and (view := _last_fitted_to_labels(scores, self.kinds)) is not None:
            local = local_destinations(by_class(view), y)
            local *= (self.local_share * self.rates).astype(np.float32)[:, None]
            joint += local
        joint[y, np.arange(len(y))] = 1 - self.rates[y]
        joint[:, y < 0] = 1
        joint *= probabilities.T
        return _normalised(joint).T


def fit_head(
    scores: Sequence[Any],
    y: np.ndarray,
    weight: np.ndarray | None = None,
    *,
    kinds: Sequence[Kind] | None = None,
    transition: np.ndarray | None = None,
    trusted: Sequence[int] = (),
    rounds: int = ROUNDS,
    max_rows: int = MAX_ROWS,
) -> Head:
    """Fit the head to given labels.

    Parameters
    ----------
    scores : list of ndarray of shape (n_rows, n_classes)
        One array for each view. No row's scores may have been fitted to its own label. Anything with a
        `shape` that can be indexed by rows will do, and is read in parts if there are many classes.
    y : ndarray of shape (n_rows,)
        Given labels as 0 to n_classes - 1, or -1 where missing.
    weight : ndarray of shape (n_rows,), optional
        How much each row counts, beside the others.
    kinds : list of {"linear", "probability", "logit"}, optional
        What each view's scores are: a regression on the one-hot given labels (the default), a classifier's
        probabilities of the given label, or logits.
    transition : ndarray of shape (n_classes, n_classes), optional
        A known noise matrix, kept as it is.
    trusted : list of int, optional
        Labels that are always right. Most rows of their classes may then carry another label.
    rounds : int, default=3
        How often the correction and the destinations are brought up to date. One gives a rough head.
    max_rows : int, default=100_000
        The size of the sample that it is fitted on, at most.
    """
    if (n_classes := scores[0].shape[1]) <= MANY_CLASSES:
        max_rows = min(max_rows, MAX_CELLS // n_classes)
    rows, weight = bounded_sample(y, np.ones(len(y)) if weight is None else weight, max_rows)
    cells = read_cells(scores, rows, y[rows].astype(np.intp), weight)
    fitter = _Fitter(cells, list(kinds or ["linear"] * len(scores)))
    return fitter.with_unknown_noise(trusted, rounds) if transition is None else fitter.with_known(transition)


class _Fitter:
    """Fits heads to one sample of scores."""

    def __init__(self, cells: Cells, kinds: list[Kind]) -> None:
        self.cells, self.kinds, self.many = cells, kinds, isinstance(cells, Shortlist)
        self.balance = None if self.many else balance_probabilities(cells.views, kinds, cells.y, cells.weight)
        # A free bias would learn the labels of a class's few rows, and on decided probabilities the noise.
        self.tight_bias = self.many or set(kinds) == {"probability"}
        self.margins = relative_margins(cells)
        self.overlap = overlap(cells, *self.margins)

    def with_known(self, transition: np.ndarray) -> Head:
        head, objective = self._refit(
            self._blank(1 - transition.diagonal(), Destinations.of_matrix(transition))
        )
        return replace(head, informative=self._is_informative(objective))

    def with_unknown_noise(self, trusted: Sequence[int], rounds: int) -> Head:
        cells, rivals, local = self.cells, None, None
        view = _last_fitted_to_labels(cells.views, self.kinds)
        if isinstance(cells, Shortlist):
            rivals = cells.rivals()
        elif view is not None and cells.n_classes > 2 and not len(trusted):
            local = local_destinations(view, cells.y)

        counts = anchor_counts(cells, *self.margins, trusted)
        head = self._blank(starting_rates(counts), pool_destinations(counts, trusted, rivals))
        for left in reversed(range(rounds)):
            ceiling = _ceiling(head.destinations, trusted)
            head = replace(head, rates=np.minimum(head.rates, 0.95 * ceiling))
            head, objective = self._refit(head, ceiling, local)
            if left:
                head = replace(head, destinations=pool_destinations(objective.flip_counts(), trusted, rivals))
        doubted = not len(trusted) and self.overlap >= 0.5 and cells.weight.sum() <= MAX_DOUBTED_ROWS
        informative = self._is_informative(objective)
        return head if informative and not doubted else self._unless_clean(head, objective.loss, informative)

    def _unless_clean(self, head: Head, loss: float, informative: bool) -> Head:
        """Return the head only if it explains the labels clearly better than one without noise does.

        Any matrix explains labels that cannot be predicted, and on few rows overlap passes for noise.
        """
        rates = np.minimum(head.rates, (0.5 if informative else 1e-3) / self.cells.weight.sum())
        clean, objective = self._refit(self._blank(rates, head.destinations))
        if informative and loss < objective.loss - MIN_NOISE_EVIDENCE:
            return head
        return replace(clean, informative=informative)

    def _blank(self, rates: np.ndarray, destinations: Destinations) -> Head:
        return Head(self.kinds, self.balance, rates, np.zeros(0), np.zeros(len(rates)), rates, destinations)

    def _refit(
        self, head: Head, ceiling: np.ndarray | None = None, local: np.ndarray | None = None
    ) -> tuple[Head, Objective]:
        """Correct the scores by the head's matrix, then fit. Without a `ceiling`, the matrix stays."""
        cells, head = self.cells, replace(head, assumed_rates=head.rates)
        basis = expand(cells.views, self.kinds, self.balance, partial(head.correction.in_cells, cells))
        objective = Objective(
            cells, basis, head.destinations.at(cells.classes, cells.y), local, self.tight_bias
        )
        start = Parameters(head.weights, head.bias, head.rates, head.local_share)
        return replace(head, **objective.minimise(start, ceiling, self.overlap)._asdict()), objective

    def _is_informative(self, objective: Objective) -> bool:
        least = MIN_EVIDENCE * (1 if self.cells.weight.sum() <= MAX_DOUBTED_ROWS else 2)
        return objective.evidence() >= least + self.cells.n_classes


def _ceiling(destinations: Destinations, trusted: Sequence[int]) -> np.ndarray:
    """Return the rates past which another label would be likelier than the true one, so classes could swap."""
    largest = destinations.largest()
    ceiling = 0.98 / (1 + largest)
    ceiling[list(trusted)] = 0.95
    ceiling[largest == 0] = 0  # every other label is trusted
    return ceiling


def _last_fitted_to_labels(views: Sequence[np.ndarray], kinds: Sequence[Kind]) -> np.ndarray | None:
    return next((view for view, kind in zip(views[::-1], kinds[::-1], strict=True) if kind != "logit"), None)


def _normalised(columns: np.ndarray) -> np.ndarray:
    columns /= columns.sum(axis=0)
    return columns
