"""The sentences that the report and the command share."""

CAVEAT = (
    "This is an estimate from labels alone. A mistake that is made consistently looks like a rule and stays "
    "hidden, and classes that overlap can look like mistakes. Check some rows by hand before you rely on it."
)
CANNOT_JUDGE = "These labels cannot be judged from this data."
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


def finding(noise_rate: float, to_review: int) -> str:
    """State the result in one sentence.

    >>> finding(0.082, 1500)
    'An estimated 8.2% of the labels are wrong, and 1,500 rows are worth a review.'
    """
    if noise_rate < 0.001:
        rate = "Fewer than 0.1% of the labels look wrong"
    else:
        rate = f"An estimated {percent(noise_rate)} of the labels are wrong"
    if to_review == 0:
        return f"{rate}. No single row stands out, which does not show that all are right."
    return f"{rate}, and {to_review:,} {'row is' if to_review == 1 else 'rows are'} worth a review."
