"""A guard against mistakes that are made consistently, for texts and images.

People and rules err on particular examples, and the likelihood, which only asks what predicts the labels, rewards
the views that learn those errors. The cluster view cannot learn them. So the belief is moved toward it, but only
as far as the evident noise can account for the agreement with the labels that this costs. Labels alone cannot
prove the move right: on clean labels it can cost a point or two of accuracy.

The constants were chosen on the sets of the real-noise benchmark.
"""

from dataclasses import replace

import numpy as np

from truelabel.inference.belief import Belief
from truelabel.inference.infer import infer
from truelabel.inference.scores import Scores

# The names of the views that this reads: the clusters, a linear model of the embedding, and one of the n-grams.
CLUSTERS, EMBEDDING, NGRAMS = "clusters", "ridge on embedding", "ridge on ngrams"

# Shares of the rows by which agreement with the labels may fall: always, for each unit of evident noise (up to a
# limit), and for each unit of noise that n-grams have learned.
ALLOWANCE, ALLOWANCE_A_RATE, MAX_FOR_RATE, ALLOWANCE_A_LEARNED_RATE = 0.002, 0.5, 0.015, 2.0
# The share of the logits that the clusters may take: at least, for each unit of noise, and at most.
SHARE, SHARE_A_RATE, MAX_SHARE = 0.5, 1.3, 0.85
SLIGHT_LEAD, CLEAR_LEAD = 0.35, 0.6  # over the clusters, between which the move fades out
MAX_TILT = 1.0  # toward equal class shares, in log-odds
# Sharpening is full where this share of the evident noise, or less, is left in the belief, and none from the second.
LEARNED, NOT_LEARNED = 0.85, 0.95
MAX_COST_SHARE = 0.25  # of the belief's own disagreements with the labels, past which there is none either
SHARPENING = 8.0


def lean_on_clusters(belief: Belief, scores: Scores, y: np.ndarray, weight: np.ndarray) -> Belief:
    """Return the belief with more weight on the cluster view. The other arguments are as for `infer`."""
    weight, n_classes = weight * (y >= 0), len(belief.bias)

    def mean(values: np.ndarray) -> float:
        return max(float(np.average(values, weights=weight)), 1e-9)

    def noise_rate(fitted: Belief) -> float:
        return mean(1 - fitted.posterior(scores.held, y)[np.arange(len(y)), y])

    # Noise that a linear model shows, and the belief does not, has been learned by a more flexible view.
    rate = noise_rate(belief)
    evident = max(noise_rate(infer(scores.only(EMBEDDING), y, weight, n_classes, rounds=2)), rate)
    logits, clusters = belief.logits(scores.held), scores.held[CLUSTERS]
    by_belief, by_clusters = logits.argmax(axis=1), clusters.argmax(axis=1)
    cost = mean((by_belief == y) * 1.0 - (by_clusters == y))
    # Where the two differ, a belief that is simply right wins as often as the noise allows: a lead of 1.
    lead = cost / mean(by_belief != by_clusters) / max(1 - rate * n_classes / (n_classes - 1), 1e-9)
    doubt = np.interp(lead, [SLIGHT_LEAD, CLEAR_LEAD], [1, 0])

    allowance = doubt * (ALLOWANCE + min(ALLOWANCE_A_RATE * evident, MAX_FOR_RATE))
    if NGRAMS in scores.held:  # from which the mistakes of keyword rules can be learned entirely
        allowance += ALLOWANCE_A_LEARNED_RATE * (evident - rate)
    share = min(allowance / cost, SHARE + SHARE_A_RATE * rate, MAX_SHARE)
    weights = (1 - share) * belief.weights
    same_spread = logits.std(axis=1).mean() / max(clusters.std(axis=1).mean(), 1e-9)
    weights[belief.terms.index(belief.views[CLUSTERS])] += share * same_spread
    # Consistent mistakes mostly swell common labels, as a rule's fallback does.
    sizes = np.bincount(y[y >= 0], weight[y >= 0], n_classes) + 1
    bias = (1 - share) * belief.bias + np.minimum(share * np.log(sizes.max() / sizes), MAX_TILT)

    # Temperature < 1. Annotators err most near the boundary, which flattens p; sharpening counts that as noise. It
    # applies where noise has been learned, and yet the clusters explain the labels almost as well.
    as_good = max(1 - cost / mean(by_belief != y) / MAX_COST_SHARE, 0)
    learned = np.interp(rate / evident, [LEARNED, NOT_LEARNED], [1, 0])
    sharpness = 1 + SHARPENING * (doubt * as_good * learned) ** 2
    return replace(belief, weights=sharpness * weights, bias=sharpness * bias)
