"""All that the answers so far amount to."""

from dataclasses import dataclass

import numpy as np

from truelabel.inference.estimates import Estimates
from truelabel.review.answers import Answers
from truelabel.review.locate import AMBIGUOUS, GONE
from truelabel.review.measure import (
    MOSTLY_ANSWERED,
    Draw,
    Estimate,
    find_draws,
    measure_accuracy,
    measure_noise,
)


@dataclass(frozen=True)
class Findings:
    """The answers, and what the fair draws among them measure."""

    answers: Answers
    truth: np.ndarray  # each row's checked class, or -1
    draws: list[Draw]
    noise: Estimate | None
    accuracy: Estimate | None
    certain: tuple[float, float]  # the shares of wrong labels if every unchecked one is right, and if none is

    @classmethod
    def of(cls, answers: Answers, estimates: Estimates, classes: np.ndarray) -> "Findings":
        """Sum up the answers."""
        truth = answers.truth(len(estimates.given))
        draws = find_draws(answers, estimates, classes)
        fair = [draw for draw in draws if draw.fair]
        weight, checked = estimates.weight / estimates.weight.sum(), truth >= 0
        least = float(weight @ (checked & (truth != estimates.given)))
        most = least + float(weight @ ~checked)
        noise = None
        if fair or least == most:  # whatever a sample suggests, the rows that were checked are what they are
            found = measure_noise(fair, classes) if fair else (least,) * 3
            noise = Estimate(*np.clip(found, least, most).tolist())
        return cls(
            answers, truth, draws, noise, measure_accuracy(fair, classes) if fair else None, (least, most)
        )

    @property
    def fair_draws(self) -> list[Draw]:
        """The draws that stand for the data."""
        return [draw for draw in self.draws if draw.fair]

    @property
    def drawn(self) -> np.ndarray:
        """Whether each row was drawn, in a draw that was then answered without picking and choosing."""
        drawn = np.zeros(len(self.truth), dtype=bool)
        for draw in self.draws:
            drawn[draw.rows[draw.rows >= 0]] |= len(draw.rows) >= MOSTLY_ANSWERED * draw.size
        return drawn

    def notices(self) -> list[str]:
        """Say which answers were not used, and why a review gives no interval."""
        notices = []
        gone, ambiguous = (int((self.answers.rows == reason).sum()) for reason in (GONE, AMBIGUOUS))
        if gone:
            notices.append(f"{_answers(gone)} not applied: no row has that id or those values any more.")
        if ambiguous:
            notices.append(
                f"{_answers(ambiguous)} not applied, since the row cannot be told for certain from another. An "
                "id column that names each row for good avoids this."
            )
        if changed := int(self.answers.edited.sum()):
            notices.append(f"{_answers(changed)} applied by id to a row whose values have changed since.")
        for draw in self.draws if self.noise is None else self.fair_draws:
            answered = f"{len(draw.rows):,} of the {draw.size:,} rows of a drawn sample are answered"
            if draw.outdated:
                change = "Labels have changed" if draw.relabelled else "Many rows have come or gone"
                notices.append(f"{change} since a sample was drawn, so it no longer measures the noise.")
            elif not draw.fair:
                notices.append(
                    f"Only {answered}, which is no fair sample. Answer the rest, also where the given label is "
                    "right, to measure the noise."
                )
            elif len(draw.rows) < draw.size:
                notices.append(f"{answered}. The intervals allow for any answer to the others.")
            elif draw.added:
                notices.append(
                    "Rows have come or gone since the sample was drawn. The intervals allow for them."
                )
        if self.noise is None and not self.draws:
            notices.append(
                "The checked rows are no fair sample, so they give no interval. For one, check a drawn sample "
                "and keep its columns `draw` and `frozen`."
            )
        return list(dict.fromkeys(notices))


def _answers(count: int) -> str:
    return "1 answer was" if count == 1 else f"{count:,} answers were"
