"""The share of wrong labels, as three quantiles, from a few statistics of the whole data set."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from truelabel.inference.calibration.coefficients import Weights, combine
from truelabel.inference.calibration.sample import Sample
from truelabel.inference.infer import Inference
from truelabel.inference.labels import FEW_ROWS

CLUSTERS, NGRAMS = "clusters", "ridge on ngrams"  # the names of two views
# The most rows that the calibration has learned from. More count as this many, since on enough rows the least
# misfit of the model would pass for evidence of noise.
MAX_ROWS = 6000
LEVEL_WEIGHTS = (0.1, 0.85, 0.05)  # the chance that each level stands for; the high one lies far out


class Signs(NamedTuple):
    """The statistics of a data set or, as arrays, of many. Shares are of the rows."""

    n_rows: Any
    n_classes: Any  # in which a label on a row or two hardly counts
    rate: Any  # the share that the noisiest belief takes to be flipped
    error: Any  # the share on which it takes itself to be wrong
    disagreement: Any  # the share on which it prefers another label
    depth: Any  # the sum of those rows' `Sample.depths`, over all rows: half the disagreement if it is random
    deep: Any  # the disagreement on the deepest rows, which is another estimate of the rate
    gain: Any  # the nats by which noise explains the labels better than no noise does
    signal: Any  # the nats by which the belief explains them better than their shares do
    overlap: Any  # how far the classes' scores run into each other, from 0 to 1
    least: Any  # the lowest rate of a class
    most: Any
    major: Any  # the share of the commonest label
    distinct: (
        Any  # the share of the rows that have scores of their own, which is low for a few coarse columns
    )
    one_view: Any
    text: Any
    clusters: Any
    cost: Any  # the share on which the clusters prefer another label, less the `disagreement`
    apart: Any  # the share on which they disagree with the belief

    @classmethod
    def of(cls, sample: Sample, inference: Inference) -> "Signs":
        """Take the evidence from the inference, and the rest from the sample."""
        n_rows, signal = inference.n_rows, inference.signal
        scale, views = min(MAX_ROWS / n_rows, 1), sample.scores
        counts, disagreement = sample.shares * n_rows, sample.mean(sample.predicted != sample.y)
        rates = sample.belief.noise.rates[counts >= min(FEW_ROWS, counts.max())]
        by_clusters = views[CLUSTERS].argmax(axis=1) if CLUSTERS in views else sample.predicted
        some = next(iter(views.values()))[:1000, 0]
        sized = np.minimum(2 * counts / FEW_ROWS, 1)
        return cls(
            n_rows=scale * n_rows,
            n_classes=max(sized @ sized, 2),
            rate=sample.mean(sample.disputes.wrong),
            error=sample.error,
            disagreement=disagreement,
            depth=sample.mean(depths := sample.depths()),
            deep=sample.mean(5 * depths**4),
            gain=scale * (signal - inference.clean[1]),
            signal=scale * (signal - len(counts)),
            overlap=inference.overlap,
            least=rates.min(),
            most=rates.max(),
            major=sample.shares.max(),
            distinct=len(np.unique(some)) / len(some),
            one_view=len(views) == 1,
            text=NGRAMS in views,
            clusters=CLUSTERS in views,
            cost=sample.mean(by_clusters != sample.y) - disagreement,
            apart=sample.mean(by_clusters != sample.predicted),
        )

    def features(self) -> dict[str, Any]:
        """Return what the calibration weighs. A few imagined rows steady each ratio."""
        few = 3 / self.n_rows
        agreement = np.maximum(1 - self.rate * self.n_classes / (self.n_classes - 1), 0.1)
        fine = np.clip(self.distinct / 0.8, self.one_view, 1)  # another model's scores may merely be rounded
        explained = self.rate / (self.rate + self.error + few)
        return {
            "constant": 1.0,
            "gain": np.arcsinh(np.maximum(self.gain, 0) / 2),
            # One well calibrated view fits the labels best as it is, however noisy they are.
            "loss": np.arcsinh(np.maximum(-self.gain, 0) / 2) * (1 - self.one_view),
            # Much gain, with as many other labels on the deepest rows as the rate implies.
            "floor": np.arcsinh(np.maximum(self.gain, 0) / 10)
            * np.minimum((self.deep + few) / (self.rate + few), 1.1) ** 2,
            "signal": np.arcsinh(self.signal / 5),
            "clarity": np.log((np.maximum(self.signal, 0) + 3) / (self.disagreement * self.n_rows + 3)),
            "depth": (self.depth + few / 4) / (self.disagreement + few),
            "error": np.log(self.error + few),
            "relative error": np.log((self.error + few) / (1 - self.major + few)),
            "explained": explained,
            # A class that looks noisier than the others may merely overlap them.
            "spread": np.log((self.most + few) / (self.least + few)) * (1 - explained),
            # Mistakes across a clear gap are plain. A few coarse columns make gaps too, but their surest rows are
            # still unsure.
            "gap": (1 - self.overlap) * explained * fine,
            "coarse": 1 - fine,
            "few classes": 1 / self.n_classes,
            "many classes": np.log(np.minimum(self.n_classes, 30)),
            "major": self.major,
            "one view": 1.0 * self.one_view,
            "text": 1.0 * self.text,
            "clusters": 1.0 * self.clusters,
            # Where the two differ, a belief that is simply right wins as often as the noise allows: a lead of 1.
            "lead": np.clip(self.cost / (self.apart + 0.01) / agreement, -0.5, 1.5),
        }


class Levels(NamedTuple):
    """Three quantiles of the share of wrong labels."""

    low: float
    middle: float
    high: float

    @classmethod
    def of(cls, signs: Signs, models: dict[str, dict[str, Weights]]) -> "Levels":
        """Apply the models of one origin. The low end prevails where the quantiles cross."""
        features = signs.features()
        found = [quantile(models[name], signs, features) for name in cls._fields]
        return cls(*np.maximum.accumulate(np.clip(found, 0, 1 - 1 / signs.n_classes)).tolist())

    @property
    def central(self) -> float:
        """The expected share."""
        return float(np.dot(LEVEL_WEIGHTS, self))

    def around(self, rate: float) -> tuple[float, float]:
        """Return the range where all rows give this `rate`, and the sample gave the `central` one."""
        return self.low * min(rate / self.central, 1), min(self.high + max(rate - self.central, 0), 1)


def quantile(model: dict[str, Weights], signs: Signs, features: dict[str, Any]) -> Any:
    """Return ``trust * (rate + slack) + hidden * error``.

    `trust`, from 0 to 1, is how far the fitted flips are real, and the slack allows for their being misjudged.
    `hidden` counts the mistakes that look like hard rows, or that the model has learned. The high end has full
    trust, and the low end hides nothing unless the labels were judged.
    """
    error = signs.error + 1 / signs.n_rows
    sampling = np.sqrt(signs.disagreement * (signs.error + 0.02) / signs.n_rows)
    doubts = {"error": error, "error, clusters": error * signs.clusters, "sampling": sampling}
    slack = combine(
        model["slack"], doubts | {"deep": (signs.deep - signs.rate) * (1 - features["explained"])}
    )
    shown = (expit(combine(model["trust"], features)) if "trust" in model else 1) * (signs.rate + slack)
    if "hidden" not in model:
        return shown
    return shown + np.exp(np.minimum(combine(model["hidden"], features), 5)) * error
