"""The verdict on every label, from the labels alone and from any answers since."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from truelabel.data.parts import Positions
from truelabel.features.hashing.identity import Identity
from truelabel.inference.estimates import Estimates
from truelabel.review.answers import Answers
from truelabel.review.comparison import Comparison, compare
from truelabel.review.findings import Findings
from truelabel.review.recalibrate import recalibrate

VERDICTS = ("wrong", "doubtful", "ok", "unlabelled")
WRONG, DOUBTFUL, OK, UNLABELLED = range(len(VERDICTS))


@dataclass(frozen=True)
class Judgement:
    """All that an `Audit` knows, by position and class number. The report and the run folder are made from it.

    Attributes
    ----------
    classes, order : ndarray
        As in `Labels`.
    from_labels, estimates : Estimates
        Before the answers, and with them. Each round of answers starts again from the first.
    identity : Identity
    index : Index or None
        That of the user's data.
    label_notices : list of str
        Those that do not concern the answers.
    informative : bool
    answers : Answers or None
    scores : list of ndarray of shape (n_rows, n_classes)
        Out-of-fold scores of the views that were fitted to checked rows.
    """

    classes: np.ndarray
    order: np.ndarray
    from_labels: Estimates
    estimates: Estimates
    identity: Identity
    index: pd.Index | None
    label_notices: list[str]
    informative: bool
    answers: Answers | None = None
    scores: Sequence[Any] = ()

    def with_answers(self, answers: Answers | None) -> "Judgement":
        """Return the judgement in the light of these answers, in place of any earlier ones."""
        if answers is None:
            return replace(self, estimates=self.from_labels, answers=None)
        found = Findings.of(answers, self.from_labels, self.classes)
        estimates = recalibrate(self.from_labels, found.truth, found.drawn, list(self.scores))
        return replace(self, estimates=estimates, answers=answers)

    @property
    def given(self) -> np.ndarray:
        """Each row's label, or -1."""
        return self.estimates.given

    @cached_property
    def findings(self) -> Findings | None:
        """What the answers amount to."""
        return None if self.answers is None else Findings.of(self.answers, self.from_labels, self.classes)

    @cached_property
    def checked(self) -> np.ndarray:
        """Whether each row has been checked."""
        return self.findings.truth >= 0 if self.findings else np.zeros(len(self.given), dtype=bool)

    @cached_property
    def verdict(self) -> np.ndarray:
        """Each row's position in `VERDICTS`."""
        verdict, p_wrong = np.full(len(self.given), OK, dtype=np.int8), self.estimates.p_wrong
        disputed = (self.estimates.predicted != self.given) & (p_wrong > 0)  # not if checked or trusted
        wrong = (p_wrong > self.estimates.threshold) | (self.checked & (p_wrong == 1))
        for code, rows in (
            (DOUBTFUL, disputed | (p_wrong > 0.5)),
            (WRONG, wrong),
            (UNLABELLED, self.given < 0),
        ):
            np.copyto(verdict, code, where=rows)
        return verdict

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of rows with each verdict."""
        return {name: int(np.count_nonzero(self.verdict == code)) for code, name in enumerate(VERDICTS)}

    @cached_property
    def ranking(self) -> np.ndarray:
        """Row positions, the most suspect first and the unlabelled last."""
        return np.argsort(-self.estimates.p_wrong, kind="stable")

    @property
    def noise_rate(self) -> float:
        """The share of wrong labels: as measured, if it has been."""
        return (
            self.findings.noise.value if self.findings and self.findings.noise else self.estimates.noise_rate
        )

    @property
    def noise_rate_range(self) -> tuple[float, float]:
        """The least and the most that the share may well be: the interval of a fair sample, if there is one."""
        if self.findings and self.findings.noise:
            return self.findings.noise.interval
        rate, (low, high) = self.noise_rate, self.estimates.rate_range or (0.0, 1.0)
        if self.findings:
            low, high = np.clip([low, high], *self.findings.certain).tolist()
        return min(low, rate), max(high, rate)

    @property
    def notices(self) -> list[str]:
        """What to know before relying on the result."""
        return self.label_notices + (self.findings.notices() if self.findings else [])

    @cached_property
    def comparison(self) -> Comparison | None:
        """The robust model against a plain one, out of sample."""
        return compare(self.estimates, self.findings.fair_draws if self.findings else [], self.informative)

    def suggested(self, rows: Positions) -> np.ndarray:
        """Return the label of each row that is "ok", and the likeliest other class of the rest."""
        return np.where(self.verdict[rows] == OK, self.given[rows], self.estimates.rival[rows])

    def queued(self) -> np.ndarray:
        """Tell which rows are in the review queue: wrong or doubtful, and not yet checked."""
        return (self.verdict <= DOUBTFUL) & ~self.checked

    def queue(self) -> np.ndarray:
        """Return the positions of the rows in the review queue, the most suspect first."""
        return self.ranking[self.queued()[self.ranking]]

    def lines(self, rows: Positions) -> pd.DataFrame:
        """Return some lines of `Audit.rows`, numbered from 0."""
        labels = pd.Series(self.classes)
        with_gaps = (
            labels.convert_dtypes() if self.counts["unlabelled"] and labels.dtype.kind in "biu" else labels
        )
        columns = {
            "given": with_gaps.array.take(self.given[rows], allow_fill=True),
            "suggested": labels.array.take(self.suggested(rows)),
            "p_wrong": self.estimates.p_wrong[rows].copy(),
            "verdict": pd.Series(VERDICTS).array.take(self.verdict[rows]),
        }
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """Counts and the noise rate for each label, in the order that users see."""
        places, weight = self.given + 1, self.estimates.weight

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(places, values, len(self.classes) + 1)[1:]

        columns = {
            "given": total(None),
            "wrong": total(self.verdict == WRONG).astype(int),
            "doubtful": total(self.verdict == DOUBTFUL).astype(int),
            "noise_rate": total(weight * self.estimates.p_wrong) / np.maximum(total(weight), 1e-300),
            "true": self.estimates.true_counts,
        }
        return pd.DataFrame(columns, index=pd.Index(self.classes, name="class")).take(self.order)

    def to_data(self) -> dict[str, Any]:
        """Return the fields as plain data, without the rows' own values. Pickles hold this, so it is a format."""
        data = _fields(self) | {"identity": _fields(self.identity) | {"values": None}}
        return data | {
            name: data[name] and _fields(data[name]) for name in ("from_labels", "estimates", "answers")
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Judgement":
        """Undo `to_data`."""
        kinds = {"from_labels": Estimates, "estimates": Estimates, "identity": Identity, "answers": Answers}
        return cls(**data | {name: data[name] and kind(**data[name]) for name, kind in kinds.items()})


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}
