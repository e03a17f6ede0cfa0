"""The sentences that the report and the command share."""

import math

from truelabel.data.read.table import counted
from truelabel.report.summary import Summary
from truelabel.review.comparison import Comparison
from truelabel.review.lists import SAMPLE_SIZE

CAVEAT = (
    "From labels alone. The low end is what the data proves. The high end allows for mistakes that look like hard "
    "cases, or that are made so consistently that they look like a rule."
)
WIDE = 0.1  # a range that a checked sample would narrow
OFFER = (
    "A drawn sample measures how many labels are really wrong, sharpens the verdict on every other row, and "
    "improves the model."
)
BASES = {
    "labels": "Estimated out of sample from all given labels, through the noise matrix, and no surer than it is.",
    "checked": "Measured out of sample, on the drawn rows.",
}
CANNOT_JUDGE = "These labels cannot be judged."
MEANINGS = {
    "wrong": "more likely wrong than right",
    "doubtful": "the model prefers another label: wrong, or a hard case",
    "ok": "nothing speaks against the label",
    "unlabelled": "no label was given",
}


def percent(share: float) -> str:
    """Spell a share with no more precision than an estimate has, and never as a flat zero.

    >>> percent(0.1234), percent(0.0456), percent(0.0)
    ('12%', '4.6%', 'under 0.1%')
    """
    if share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if share < 0.0995 else f"{share:.0%}"


def finding(rate_range: tuple[float, float], to_review: int, to_check: int = SAMPLE_SIZE) -> str:
    """State the result from labels alone.

    >>> finding((0.071, 0.094), 1500)
    'Between 7.1% and 9.4% of the labels are wrong, and 1,500 rows are worth a review.'
    >>> finding((0.02, 0.3), 1500)
    'Between 2% and 30% of the labels are wrong. Check 100 rows to narrow this.'
    """
    rate = f"Between {span(rate_range, 'and')} of the labels are wrong"
    if rate_range[1] - rate_range[0] > WIDE:
        return f"{rate}. Check {to_check} rows to narrow this."
    if to_review == 0:
        return f"{rate}. No single row stands out, which does not show that all are right."
    return f"{rate}, and {to_review:,} {'row is' if to_review == 1 else 'rows are'} worth a review."


def span(interval: tuple[float, float], link: str = "to") -> str:
    """Spell an interval of shares, rounded outward to no more precision than it has.

    >>> span((0.0, 0.0362)), span((0.148, 0.262))
    ('0% to 3.7%', '14% to 27%')
    """
    steps = 1000 if interval[1] < 0.1 else 100
    low, high = math.floor(interval[0] * steps + 1e-9), math.ceil(interval[1] * steps - 1e-9)
    return f"{100 * low / steps:g}% {link} {100 * high / steps:g}%"


def headline(summary: Summary) -> str:
    """State the result, by a fair sample if one was checked."""
    rate, interval = summary.noise_rate, summary.interval
    if interval is None:
        to_check = min(SAMPLE_SIZE, summary.rows - summary.verdicts["unlabelled"])
        return (
            finding(summary.rate_range, summary.to_review, to_check) if summary.informative else CANNOT_JUDGE
        )
    if summary.checked >= summary.rows - summary.verdicts["unlabelled"] and interval[0] == interval[1]:
        return f"Every label has been checked, and {rate:.1%} of them are wrong."
    if rate == 0:
        return f"The sample found no wrong label (95% interval: {span(interval)})."
    return f"By the sample, {percent(rate)} of the labels are wrong (95% interval: {span(interval)})."


def basis(summary: Summary) -> str:
    """Say what the headline rests on."""
    if not summary.checked:
        return CAVEAT if summary.informative else "A checked sample would still measure how many are wrong."
    found = f"Checked so far: {counted(summary.checked, 'row')}, of which {summary.checked_wrong:,} had a wrong label."
    if summary.interval is None:
        return f"{found} They are no fair sample, so the rate is still only an estimate."
    return f"{found} Only the drawn ones measure the rate, each by the share of the data that it stands for."


def helped(comparison: Comparison) -> str:
    """Say whether the robust model beats a plain one."""
    if comparison.verdict == "too weak":
        return "The model is too weak to judge labels: it predicts them no better than guessing does."
    if comparison.verdict == "unknown":
        return "These labels cannot show whether the robust model beats a plain one. A checked sample would."
    low, high = (f"{100 * end:+.1f}" for end in comparison.interval)
    size = f"{100 * comparison.gain:+.1f} points of accuracy (95% interval: {low} to {high})"
    if comparison.verdict == "no gain":
        same = comparison.interval == (0, 0)
        return (
            "No gain over a plain model: they predict alike."
            if same
            else f"No clear gain over a plain model: {size}."
        )
    return f"The robust model is {'better' if comparison.verdict == 'gain' else 'worse'} than a plain one: {size}."


def accuracy(summary: Summary) -> str:
    """Give the model's accuracy on true labels, where a sample has measured it."""
    if (measured := summary.accuracy) is None:
        return ""
    sentence = (
        f"Before it saw the answers, the model that drew the sample was right on {percent(measured.value)} of the "
        f"rows ({span(measured.interval)})."
    )
    if summary.interval and measured.high < 1 - summary.interval[1]:
        return f"{sentence} The labels are right more often than that, so a doubtful row is most likely just hard."
    return sentence
