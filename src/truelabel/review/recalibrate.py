"""From the checked rows to better beliefs about all the others."""

from dataclasses import dataclass, replace

import numpy as np

from truelabel.audit import large
from truelabel.audit.beliefs import Beliefs, Believed, believed, gather
from truelabel.data.parts import MIN_WIDTH, PART_CELLS, Positions
from truelabel.noise.head_basis import MAX_LOG_ODDS
from truelabel.review.shrunk import Adjustment, Design, fit_adjustment, one_hot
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


@dataclass(frozen=True)
class Recalibration:
    """A map from the beliefs by labels alone, and any further scores, to the true class."""

    beliefs: Beliefs
    lift: float
    adjustment: Adjustment

    @classmethod
    def fit(
        cls,
        beliefs: Beliefs,
        rows: np.ndarray,
        truth: np.ndarray,
        drawn: np.ndarray,
        scores: list[np.ndarray],
    ) -> "Recalibration":
        """Fit the map to some checked `rows`.

        Their true classes, whether each belongs to a fair draw, and further out-of-sample `scores` of shape
        (n_rows, n_classes) are given for those rows only.
        """
        n_classes, rate = len(beliefs.matrix), max(beliefs.noise_rate, 1e-9)
        lift = max(float(np.log(START_RATE / rate)), 0.0)
        given = beliefs.given[rows]
        possible = (given < 0) | (beliefs.matrix[truth, given] > 0)
        use = np.flatnonzero(possible)[np.argsort(~drawn[possible], kind="stable")][: MAX_CELLS // n_classes]
        if not len(use):
            return cls(beliefs, 0.0, Adjustment(np.zeros(4 + len(scores)), []))
        design = _design(beliefs, rows[use], lift, [view[use] for view in scores])

        # Rows that a person picked may be wrong more or less often than their like. An extra weight takes that
        # up: all of it for a list of corrections, some beside a fair draw, and none where they are all there is.
        picked = ~drawn[use] & (given[use] >= 0)
        corrections = (truth[use] == given[use])[picked].sum() < MIN_CONFIRMED * picked.sum()
        design.terms.append(design.terms[0] * picked)
        level = 1.3 + 0.6 * np.log(USUAL_RATE / np.clip(rate, 0.005, USUAL_RATE))
        scales = [
            level,
            0.3,
            0.2,
            1.0,
            *[3.0] * len(scores),
            50.0 if corrections else 1e-3 + 2.0 * drawn.any(),
        ]

        own = np.eye(min(n_classes, MAX_FREE_CLASSES), dtype=bool)
        groups = [(0, own, 0.8), (0, ~own, 0.5), (1, True, 0.5)] if design.features else []
        found = fit_adjustment(design, one_hot(truth[use], n_classes).T.toarray(), scales, groups)
        lift *= not corrections or drawn.any()
        return cls(beliefs, lift, replace(found, weights=found.weights[:-1]))

    def posterior(self, rows: Positions, scores: list[np.ndarray]) -> np.ndarray:
        """Return P(true class | features, given label) for some rows, whose further scores are `scores`."""
        posterior = self.adjustment.probabilities(_design(self.beliefs, rows, self.lift, scores)).T
        return np.where(_ruled_out(self.beliefs, rows).T, 0, posterior)


def recalibrate(beliefs: Beliefs, truth: np.ndarray, drawn: np.ndarray, scores: list[np.ndarray]) -> Beliefs:
    """Return the beliefs in the light of each row's checked class (or -1), which is taken as true."""
    rows = np.flatnonzero(truth >= 0)
    fitted = Recalibration.fit(beliefs, rows, truth[rows], drawn[rows], [view[rows] for view in scores])

    n_rows, n_classes = beliefs.posterior.shape
    keep = not large.is_large(n_rows, n_classes)

    def posterior(rows: Positions) -> np.ndarray:
        found = fitted.posterior(rows, [view[rows] for view in scores])
        checked = np.flatnonzero(truth[rows] >= 0)
        found[checked] = 0
        found[checked, truth[rows][checked]] = 1
        return found

    def believe(rows: slice) -> tuple[slice, Believed]:
        about = beliefs.given[rows], beliefs.weight[rows], beliefs.predicted[rows]
        return rows, believed(posterior(rows), *about, keep=keep)

    with all_cores():
        found = gather(
            stream(believe, parts(n_rows, max(n_classes, MIN_WIDTH), PART_CELLS)), n_rows, beliefs.matrix
        )
    if not keep:
        found["posterior"] = large.Recomputed(n_rows, n_classes, posterior)
    if beliefs.matrix_is_known:
        del found["matrix"]
    return replace(beliefs, **found)


def _ruled_out(beliefs: Beliefs, rows: Positions) -> np.ndarray:
    """Tell which true classes never get each row's label, by a trusted label or a known matrix."""
    given = beliefs.given[rows]
    return (beliefs.matrix[:, given] == 0) & (given >= 0)


def _design(beliefs: Beliefs, rows: Positions, lift: float, scores: list[np.ndarray]) -> Design:
    given, posterior = beliefs.given[rows], np.array(beliefs.posterior[rows].T, np.float64, order="C")
    n_classes, labelled = len(posterior), given >= 0
    own = (np.arange(n_classes)[:, None] == given).astype(np.float64)

    # The model's own probabilities are not kept, for memory's sake. Dividing out the noise brings them back.
    model = (1 - own) * posterior / np.where(labelled, beliefs.matrix[:, given] + 1e-30, 1)
    p_given = beliefs.p_given[rows] * labelled
    model *= (1 - p_given) / (model.sum(axis=0) + 1e-300)
    model += own * p_given

    posterior *= 1 + own * np.expm1(-lift)
    evidence = np.log(posterior / posterior.sum(axis=0) + POSTERIOR_FLOOR / n_classes)
    return Design(
        offset=evidence - MAX_LOG_ODDS * _ruled_out(beliefs, rows),
        terms=[own, evidence, np.log(model + MODEL_FLOOR / n_classes), model, *(view.T for view in scores)],
        features=[one_hot(given, n_classes), model.T] if n_classes <= MAX_FREE_CLASSES else [],
    )
