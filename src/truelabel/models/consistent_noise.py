"""A guard against mistakes that are made consistently, for texts and images.

People and rules err on particular examples, and the head, which only asks what predicts the labels, rewards
the views that learn those errors. The cluster view cannot learn them. So the head is moved toward it, but only
as far as the evident noise can account for the agreement with the labels that this costs. Labels alone cannot
prove the move right: on clean labels it can cost a point or two of accuracy.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from truelabel.noise.head import Head, fit_head

# Shares of the rows by which agreement with the labels may fall: always, and for each unit of evident noise.
ALLOWANCE, ALLOWANCE_A_RATE, MAX_FOR_RATE, ALLOWANCE_A_LEARNED_RATE = 0.002, 0.5, 0.015, 2.0
# The share of the logits that the clusters may take: at least, for each unit of noise, and at most.
SHARE, SHARE_A_RATE, MAX_SHARE = 0.5, 1.3, 0.85
SLIGHT_LEAD, CLEAR_LEAD = 0.35, 0.6
MAX_TILT = 1.0  # in log-odds
SHARPENING = 8.0


def lean_on_clusters(
    head: Head, scores: Sequence[np.ndarray], y: np.ndarray, weight: np.ndarray, *, linear: int, words: bool
) -> Head:
    """Return the head with more weight on its last view, the cluster view.

    Parameters
    ----------
    head, scores, y, weight
        As `fit_head` returns and takes them.
    linear : int
        The position of the linear view of the embedding. Noise that it shows and the head does not has been
        learned by a more flexible view.
    words : bool
        Whether a view sees n-grams, from which it can learn the mistakes of keyword rules entirely.
    """
    weight, n_classes = weight * (y >= 0), len(head.bias)

    def mean(values: np.ndarray) -> float:
        return max(float(np.average(values, weights=weight)), 1e-9)

    def noise_rate(fitted: Head, views: Sequence[np.ndarray]) -> float:
        return mean(1 - fitted.posterior(views, y)[np.arange(len(y)), y])

    rate = noise_rate(head, scores)
    evident = max(noise_rate(fit_head([scores[linear]], y, weight, rounds=2), [scores[linear]]), rate)
    logits, clusters = head.logits(scores), scores[-1]
    by_head, by_clusters = logits.argmax(axis=1), clusters.argmax(axis=1)
    cost = mean((by_head == y) * 1.0 - (by_clusters == y))
    # Where the two differ, a head that is simply right wins as often as the noise allows: a lead of 1.
    lead = cost / mean(by_head != by_clusters) / max(1 - rate * n_classes / (n_classes - 1), 1e-9)
    doubt = np.clip((CLEAR_LEAD - lead) / (CLEAR_LEAD - SLIGHT_LEAD), 0, 1)

    allowance = doubt * (ALLOWANCE + min(ALLOWANCE_A_RATE * evident, MAX_FOR_RATE))
    allowance += words * ALLOWANCE_A_LEARNED_RATE * (evident - rate)
    share = min(allowance / cost, SHARE + SHARE_A_RATE * rate, MAX_SHARE)
    weights = (1 - share) * head.weights
    weights[-1] += share * logits.std(axis=1).mean() / max(clusters.std(axis=1).mean(), 1e-9)
    bias = (1 - share) * head.bias + _toward_equal_shares(y, weight, n_classes, share)

    # Where noise has been learned, and yet the clusters explain the labels almost as well as the head does,
    # it hesitates only because the labellers did. A decided head counts their hesitation as noise too.
    as_good = max(1 - 4 * cost / mean(by_head != y), 0)
    learned = np.clip(10 * (0.95 - rate / evident), 0, 1)
    sharpness = 1 + SHARPENING * (doubt * as_good * learned) ** 2
    return replace(head, weights=sharpness * weights, bias=sharpness * bias)


def _toward_equal_shares(y: np.ndarray, weight: np.ndarray, n_classes: int, share: float) -> np.ndarray:
    """Return a bias against common labels, which consistent mistakes mostly swell, as a rule's fallback does."""
    sizes = np.bincount(y[y >= 0], weight[y >= 0], n_classes) + 1
    return np.minimum(share * np.log(sizes.max() / sizes), MAX_TILT)
