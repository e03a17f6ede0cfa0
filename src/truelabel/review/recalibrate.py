"""From the checked rows to better estimates for all the others.

The constants were chosen on the benchmark of docs/review.md.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from truelabel.data import large
from truelabel.data.parts import MIN_WIDTH, PART_CELLS, Positions
from truelabel.data.sampling import bounded_sample
from truelabel.graph.elementwise import MAX_LOG_ODDS
from truelabel.inference.calibration.suspicion import shift_to
from truelabel.inference.estimates import Estimates, PartEstimates, dispute, estimate_part, gather
from truelabel.inference.labels import one_hot
from truelabel.review.adjustment import Adjustment, Predictors, fit_adjustment
from truelabel.threads import all_cores, parts, stream

# Labels alone can put the noise rate many times too low. The fit starts from no less than this rate, and the
# further the estimate is below the usual one, the less it is believed.
START_RATE, USUAL_RATE = 0.04, 0.1
POSTERIOR_FLOOR, MODEL_FLOOR = 1e-4, 1e-2  # over all classes: nothing that a model says is taken as certain
MAX_FREE_CLASSES = 200  # with more, no class gets effects of its own
MAX_CELLS = 400_000  # checked rows x classes that are fitted
# A list in which fewer labels than this are confirmed is taken for a list of corrections. It shows what
# wrong labels should be, but not how often labels are wrong.
MIN_CONFIRMED = 0.05
HALFWAY_ANSWERS = 10  # after which the verdicts act halfway between the low end and the central estimate
THRESHOLD_ROWS = 50_000
# Standard deviations of the priors. That of the level of the noise is LEVEL_SCALE + LEVEL_GROWTH * log(USUAL_RATE /
# rate), for rates from LEAST_RATE up.
LEVEL_SCALE, LEVEL_GROWTH, LEAST_RATE = 1.3, 0.6, 0.005
TERM_SCALES = (0.3, 0.2, 1.0)  # of the weights of the log-posterior, log p and p
SCORE_SCALE = 3.0  # of the weight of a view that was fitted to checked rows
CORRECTIONS_SCALE, PICKED_SCALE = 50.0, 2.0  # of how much likelier a picked row is to be wrong
LABEL_SCALE, EFFECT_SCALE = (
    0.8,
    0.5,
)  # typical, of a label's effect on its own class, and of all other effects


@dataclass(frozen=True)
class Recalibration:
    """A map from the estimates by labels alone, and any further scores, to the true class."""

    estimates: Estimates
    lift: float
    adjustment: Adjustment
    n_telling: int = 0  # the answers that tell how often labels are wrong

    @classmethod
    def fit(
        cls,
        estimates: Estimates,
        rows: np.ndarray,
        truth: np.ndarray,
        drawn: np.ndarray,
        scores: list[np.ndarray],
    ) -> "Recalibration":
        """Fit the map to some checked `rows`.

        Their true classes, whether each belongs to a fair draw, and further out-of-sample `scores` of shape
        (n_rows, n_classes) are given for those rows only.
        """
        n_classes, rate = len(estimates.matrix), max(estimates.noise_rate, 1e-9)
        lift = max(float(np.log(START_RATE / rate)), 0.0)
        given = estimates.given[rows]
        possible = (given < 0) | (estimates.matrix[truth, given] > 0)
        use = np.flatnonzero(possible)[np.argsort(~drawn[possible], kind="stable")][: MAX_CELLS // n_classes]
        if not len(use):
            return cls(estimates, 0.0, Adjustment(np.zeros(4 + len(scores)), []))
        predictors = _predictors(estimates, rows[use], lift, [view[use] for view in scores])

        # Rows that a person picked may be wrong more or less often than their like. An extra weight takes that
        # up: all of it for a list of corrections, some beside a fair draw, and none where they are all there is.
        picked = ~drawn[use] & (given[use] >= 0)
        corrections = (truth[use] == given[use])[picked].sum() < MIN_CONFIRMED * picked.sum()
        predictors.terms.append(predictors.terms[0] * picked)
        level = LEVEL_SCALE + LEVEL_GROWTH * np.log(USUAL_RATE / np.clip(rate, LEAST_RATE, USUAL_RATE))
        picking = CORRECTIONS_SCALE if corrections else 1e-3 + PICKED_SCALE * drawn.any()
        scales = [level, *TERM_SCALES, *[SCORE_SCALE] * len(scores), picking]

        own = np.eye(min(n_classes, MAX_FREE_CLASSES), dtype=bool)
        groups = [(0, own, LABEL_SCALE), (0, ~own, EFFECT_SCALE), (1, True, EFFECT_SCALE)]
        groups = groups if predictors.features else []
        found = fit_adjustment(predictors, one_hot(truth[use], n_classes).T.toarray(), scales, groups)
        lift *= not corrections or drawn.any()
        return cls(
            estimates,
            lift,
            replace(found, weights=found.weights[:-1]),
            int((drawn[use] | picked & (not corrections)).sum()),
        )

    def posterior(self, rows: Positions, scores: list[np.ndarray]) -> np.ndarray:
        """Return P(true class | features, given label) for some rows, whose further scores are `scores`."""
        posterior = self.adjustment.probabilities(_predictors(self.estimates, rows, self.lift, scores)).T
        return np.where(_ruled_out(self.estimates, rows).T, 0, posterior)


def recalibrate(
    estimates: Estimates, truth: np.ndarray, drawn: np.ndarray, scores: list[np.ndarray]
) -> Estimates:
    """Return the estimates in the light of each row's checked class (or -1), which is taken as true."""
    rows = np.flatnonzero(truth >= 0)
    fitted = Recalibration.fit(estimates, rows, truth[rows], drawn[rows], [view[rows] for view in scores])

    n_rows, n_classes = estimates.posterior.shape
    keep = not large.is_large(n_rows, n_classes)

    def posterior(rows: Positions) -> np.ndarray:
        found = fitted.posterior(rows, [view[rows] for view in scores])
        checked = np.flatnonzero(truth[rows] >= 0)
        found[checked] = 0
        found[checked, truth[rows][checked]] = 1
        return found

    def believe(rows: slice) -> tuple[slice, PartEstimates]:
        about = estimates.given[rows], estimates.weight[rows], estimates.predicted[rows]
        return rows, estimate_part(dispute(posterior(rows), about[0]), *about, keep=keep)

    with all_cores():
        found = gather(
            stream(believe, parts(n_rows, max(n_classes, MIN_WIDTH), PART_CELLS)), n_rows, estimates.matrix
        )
    if not keep:
        found["posterior"] = large.Recomputed(n_rows, n_classes, posterior)
    if estimates.matrix_is_known:
        del found["matrix"]
    found_all = replace(estimates, **found)
    return replace(found_all, threshold=_threshold(estimates, found_all, truth < 0, fitted.n_telling))


def _threshold(before: Estimates, after: Estimates, unchecked: np.ndarray, n_answers: int) -> float:
    """Return the ``p_wrong`` from which a label is wrong, at a low end that the answers draw toward the estimate."""
    weight = after.weight * unchecked
    if before.rate_range is None or before.threshold == 0.5 or not weight.any():
        return 0.5
    rows, weight = bounded_sample(after.given, weight, THRESHOLD_ROWS)
    p_wrong, weight = after.p_wrong[rows].clip(1e-15, 1 - 1e-15), weight / weight.sum()
    unproved = max(1 - before.rate_range[0] / max(after.noise_rate, 1e-9), 0)
    share = 1 - unproved * HALFWAY_ANSWERS / (HALFWAY_ANSWERS + n_answers)
    return max(float(expit(-shift_to(logit(p_wrong), weight, share * (weight @ p_wrong)))), 0.5)


def _ruled_out(estimates: Estimates, rows: Positions) -> np.ndarray:
    """Tell which true classes never get each row's label, by a trusted label or a known matrix."""
    given = estimates.given[rows]
    return (estimates.matrix[:, given] == 0) & (given >= 0)


def _predictors(estimates: Estimates, rows: Positions, lift: float, scores: list[np.ndarray]) -> Predictors:
    given, posterior = estimates.given[rows], np.array(estimates.posterior[rows].T, np.float64, order="C")
    n_classes, labelled = len(posterior), given >= 0
    own = (np.arange(n_classes)[:, None] == given).astype(np.float64)

    # The model's own probabilities are not kept, for memory's sake. Dividing out the noise brings them back.
    model = (1 - own) * posterior / np.where(labelled, estimates.matrix[:, given] + 1e-30, 1)
    p_given = estimates.p_given[rows] * labelled
    model *= (1 - p_given) / (model.sum(axis=0) + 1e-300)
    model += own * p_given

    posterior *= 1 + own * np.expm1(-lift)
    evidence = np.log(posterior / posterior.sum(axis=0) + POSTERIOR_FLOOR / n_classes)
    return Predictors(
        offset=evidence - MAX_LOG_ODDS * _ruled_out(estimates, rows),
        terms=[own, evidence, np.log(model + MODEL_FLOOR / n_classes), model, *(view.T for view in scores)],
        features=[one_hot(given, n_classes), model.T] if n_classes <= MAX_FREE_CLASSES else [],
    )
