"""A guard against mistakes that are made consistently, for texts and images.

People and rules err on particular examples, and the likelihood, which only asks what predicts the labels, rewards
the views that learn those errors. The cluster view cannot learn them, so the model leans toward it.
"""

from dataclasses import replace

import numpy as np

from truelabel.inference.belief import Belief
from truelabel.inference.calibration.levels import CLUSTERS
from truelabel.inference.calibration.sample import Sample

MAX_TILT = 1.0  # toward equal class shares, in log-odds


def lean_on_clusters(belief: Belief, sample: Sample, share: float) -> Belief:
    """Return the belief in which the clusters take this `share` of the logits."""
    logits, clusters = belief.logits(sample.scores), sample.scores[CLUSTERS]
    same_spread = logits.std(axis=1).mean() / max(clusters.std(axis=1).mean(), 1e-9)
    weights = (1 - share) * belief.weights
    weights[belief.terms.index(belief.views[CLUSTERS])] += share * same_spread
    sizes = sample.shares + 1 / sample.size
    tilt = np.minimum(share * np.log(sizes.max() / sizes), MAX_TILT)
    return replace(belief, weights=weights, bias=(1 - share) * belief.bias + tilt)
