"""From the noisiest belief to one that is safe to predict by, and one that judges the labels."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from truelabel.inference.belief import Belief
from truelabel.inference.calibration import coefficients
from truelabel.inference.calibration.coefficients import Origin, combine
from truelabel.inference.calibration.lean import lean_on_clusters
from truelabel.inference.calibration.levels import Levels, Signs
from truelabel.inference.calibration.sample import Sample
from truelabel.inference.calibration.suspicion import Suspicion
from truelabel.inference.infer import Inference
from truelabel.threads import all_cores

# No class is taken to be free of mistakes, or a label could never be suspected of hiding it.
LEAST_RATE = 0.01
ALL_OF_IT = 0.95  # of the noisiest rate, from which a refit would change nothing


def read_signs(inference: Inference) -> tuple[Sample, Signs]:
    """Return a sample of the rows under the noisiest belief, and the statistics of the data set."""
    belief = inference.noisiest
    belief = replace(belief, noise=replace(belief.noise, rates=np.hypot(belief.noise.rates, LEAST_RATE)))
    sample = Sample.of(belief, inference.scores, inference.y, inference.weight)
    return sample, Signs.of(sample, inference)


class Calibration:
    """What may be said of the labels, given where they come from.

    Verdicts and the model act on the low end of the noise, so that they do no harm if that is all there is. Labels
    that were judged are known to hold mistakes, and there they act on the central estimate.
    """

    @all_cores()
    def __init__(self, inference: Inference, origin: Origin) -> None:
        self.inference, self.models = inference, coefficients.load()[origin]
        self.sample, self.signs = read_signs(inference)
        informative, levels = inference.noisiest.informative, Levels.of(self.signs, self.models)
        self.levels = levels if informative else levels._replace(low=0.0)
        self.bold = origin == "judged" and informative

    def for_audit(self) -> Belief:
        """Return the belief that judges the given labels."""
        suspicion = Suspicion.of(self.sample, self.signs, coefficients.load()["rows"])
        suspicion = suspicion.at(self.levels, self.sample, self.signs)
        suspicion = suspicion if self.bold else suspicion.cautious()
        return replace(self.sample.belief, levels=self.levels, suspicion=suspicion)

    @all_cores()
    def for_predicting(self) -> Belief:
        """Return the belief that best explains the labels with only as much noise as may be acted on."""
        share = (self.levels.central if self.bold else self.levels.low) / max(self.signs.rate, 1e-9)
        belief = self.inference.noisiest if share > ALL_OF_IT else self.inference.with_less_noise(share)
        if self.signs.clusters and belief.informative:
            belief = lean_on_clusters(
                belief, self.sample, expit(combine(self.models["lean"], self.signs.features()))
            )
        return belief
