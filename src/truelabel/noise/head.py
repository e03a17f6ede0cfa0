"""The head: from out-of-sample scores to the true class, the noise matrix and the posterior.

The true class has probabilities ``p = softmax(sum_v w_v basis_v + b)``. A row of class k keeps its label with
chance ``1 - rate_k``, and otherwise gets a label drawn from row k of `destinations` or, in a share
`local_share` of cases, from the labels that rows like it get. The head has few parameters on purpose: a
flexible one learns the noise as if it were signal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from truelabel.noise.head_basis import Kind, balance_probabilities, expand, local_destinations, softmax
from truelabel.noise.head_counts import anchor_counts, blend, overlap, pool_destinations
from truelabel.noise.head_objective import Objective, Parameters
from truelabel.noise.sample import bounded_sample

MAX_ROWS = 100_000
MAX_CELLS = 2_000_000  # rows x classes that the head is fitted on
MAX_CORRECTED_CLASSES = 200  # the correction costs rows x classes^2, and fades as classes grow
SHRINK = 0.03  # of the matrix toward the identity, which keeps its inverse finite
MAX_SCORE = 1e12  # past this, squares near the limit of single precision
ROUNDS = 3
MIN_EVIDENCE = 3.0  # nats, plus one a class, by which the scores must beat guessing for labels to be judged
MIN_NOISE_EVIDENCE, MAX_DOUBTED_ROWS = 1.5, 1000


@dataclass(frozen=True)
class Head:
    """A fitted head. Scores are lists of arrays of shape (n_rows, n_classes), one for each view."""

    kinds: list[Kind]
    balance: np.ndarray
    correction: np.ndarray | None
    weights: np.ndarray
    bias: np.ndarray
    rates: np.ndarray
    destinations: np.ndarray
    local_share: float = 0.0
    informative: bool = True

    @property
    def transition(self) -> np.ndarray:
        """Entry ``[i, j]`` is P(given label j | true class i)."""
        matrix = self.rates[:, None] * self.destinations
        np.fill_diagonal(matrix, 1 - self.rates)
        return matrix

    def basis(self, scores: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return the arrays of shape (n_classes, n_rows) that `weights` combines."""
        return expand(scores, self.kinds, self.balance, self.correction)

    def logits(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """Return log P(true class | features), up to a constant in each row."""
        total = sum(np.float32(w) * part for w, part in zip(self.weights, self.basis(scores), strict=True))
        return (total + self.bias[:, None]).T

    def probabilities(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """Return P(true class | features)."""
        return softmax(self.logits(scores).T).T

    def posterior(self, scores: Sequence[np.ndarray], y: np.ndarray) -> np.ndarray:
        """Return P(true class | features, given label). A label of -1 is missing, and changes nothing."""
        return self.update(self.probabilities(scores), scores, y)

    def update(self, probabilities: np.ndarray, scores: Sequence[np.ndarray], y: np.ndarray) -> np.ndarray:
        """Return the posterior, from the `probabilities` of the same `scores`."""
        flips = self.destinations[:, y]
        if self.local_share:
            flips += self.local_share * (local_destinations(scores, self.kinds, y) - flips)
        joint = flips * self.rates[:, None]
        joint[y, np.arange(len(y))] = 1 - self.rates[y]
        joint[:, y < 0] = 1
        joint *= probabilities.T
        return (joint / joint.sum(axis=0)).T


def fit_head(
    scores: Sequence[np.ndarray],
    y: np.ndarray,
    weight: np.ndarray | None = None,
    *,
    kinds: Sequence[Kind] | None = None,
    transition: np.ndarray | None = None,
    trusted: Sequence[int] = (),
    rounds: int = ROUNDS,
) -> Head:
    """Fit the head to given labels.

    Parameters
    ----------
    scores : list of ndarray of shape (n_rows, n_classes)
        One array for each view. No row's scores may have been fitted to its own label.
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
    """
    n_classes = scores[0].shape[1]
    kinds = list(kinds or ["linear"] * len(scores))
    limit = min(MAX_ROWS, MAX_CELLS // min(n_classes, 200))
    rows, weight = bounded_sample(y, np.ones(len(y)) if weight is None else weight, limit)
    scores, y = [view[rows] for view in scores], y[rows]

    if not all(view.min() > -MAX_SCORE and view.max() < MAX_SCORE for view in scores):
        raise ValueError(
            "The model gave scores that are missing or enormous. If its training diverged, lower its learning rate."
        )
    balance = balance_probabilities(scores, kinds, y, weight)
    local = local_destinations(scores, kinds, y) if n_classes > 2 and not len(trusted) else None

    total = blend(scores, y)
    mixed = overlap(total)

    def refit(head: Head, ceiling: np.ndarray | None = None) -> tuple[Head, Objective]:
        """Correct the scores by the head's matrix, then fit. Without a `ceiling`, the matrix stays."""
        if n_classes <= MAX_CORRECTED_CLASSES:
            head = replace(
                head, correction=np.linalg.inv((1 - SHRINK) * head.transition + SHRINK * np.eye(n_classes))
            )
        pooled = head.destinations[:, y]
        objective = Objective(head.basis(scores), y, weight, pooled, None if ceiling is None else local)
        start = Parameters(head.weights, head.bias, head.rates, head.local_share)
        return replace(head, **objective.minimise(start, ceiling, mixed)._asdict()), objective

    blank = Head(kinds, balance, None, np.zeros(0), np.zeros(n_classes), np.zeros(n_classes), np.zeros(0))
    if transition is not None:
        rates = 1 - transition.diagonal()
        destinations = (transition - np.diag(1 - rates)) / np.maximum(rates, 1e-300)[:, None]
        head, objective = refit(replace(blank, rates=rates, destinations=destinations))
        return replace(head, informative=objective.evidence() >= MIN_EVIDENCE + n_classes)

    counts = anchor_counts(total, y, weight, trusted)
    flips = counts.sum(axis=1) - counts.diagonal()
    rates = (flips + 10 * (flips.sum() + 1) / (counts.sum() + 5)) / (counts.sum(axis=1) + 10)
    head = replace(blank, rates=rates)
    for done in range(rounds):
        destinations = pool_destinations(objective.flip_counts() if done else counts, trusted)
        # Past this rate another label would be likelier than the true one, and the classes could swap names.
        ceiling = 0.98 / (1 + destinations.max(axis=1))
        ceiling[list(trusted)] = 0.95
        ceiling[destinations.sum(axis=1) == 0] = 0  # every other label is trusted
        head = replace(head, destinations=destinations, rates=np.minimum(head.rates, 0.95 * ceiling))
        head, objective = refit(head, ceiling)

    # Any matrix explains labels that cannot be predicted, and on few rows overlap passes for noise. So noise
    # is claimed only where it explains the labels clearly better than none does.
    informative = objective.evidence() >= MIN_EVIDENCE + n_classes
    if informative and (len(trusted) or mixed < 0.5 or weight.sum() > MAX_DOUBTED_ROWS):
        return head
    rates = np.minimum(head.rates, (0.5 if informative else 1e-3) / weight.sum())
    clean, clean_objective = refit(replace(blank, rates=rates, destinations=head.destinations))
    if informative and objective.loss < clean_objective.loss - MIN_NOISE_EVIDENCE:
        return head
    return replace(clean, informative=informative)
