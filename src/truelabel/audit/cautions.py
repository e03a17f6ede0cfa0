"""What to know of the classes before relying on an audit."""

import numpy as np

from truelabel.inference.belief import Belief
from truelabel.inference.estimates import Estimates
from truelabel.inference.labels import FEW_ROWS, Labels

MAX_NAMED = 5
MIN_LIFT = 2.0  # of a label's probability on its own rows, over its share of all rows


def cautions(belief: Belief, labels: Labels, estimates: Estimates) -> list[str]:
    """Return a notice for each reason to doubt the result, or a class's part in it."""
    notices = []
    if not belief.informative:
        notices.append(
            "The labels cannot be judged: the model predicts them no better than guessing does. The noise rate "
            f"and the noise matrix mean nothing here. {belief.advice}"
        )
    spelled: dict[str, str] = {}
    for label in labels.classes[labels.order].tolist():
        if isinstance(label, str) and (first := spelled.setdefault(label.strip().casefold(), label)) != label:
            notices.append(
                f"The labels {first!r} and {label!r} are taken as two classes. If they are one, merge them."
            )
            break

    sizes = np.bincount(labels.given[labels.given >= 0], minlength=len(labels.classes))
    unlearned = np.zeros(len(sizes), dtype=bool) if belief.unlearned is None else belief.unlearned
    if named := _named(labels, (sizes > 0) & (sizes < FEW_ROWS)):
        notices.append(
            f"Fewer than {FEW_ROWS} rows have {named}, too few to learn from. "
            "Check those rows yourself: a rare class and a typing mistake look alike."
        )
    if named := _named(labels, unlearned):
        notices.append(
            f"The rows with {named} were not judged: no model that scored them knew that class. This happens where "
            "all its rows are in one group, or where its probability is always zero."
        )
    if belief.informative and (named := _named(labels, _unrecognised(estimates, sizes) & ~unlearned)):
        notices.append(
            f"No row looks like {named}, so what is said of those rows, and their part of the noise matrix, is a "
            "guess. Such a label may be a mistake, a catch-all, or a class that the data does not show."
        )
    return notices


def _unrecognised(estimates: Estimates, sizes: np.ndarray) -> np.ndarray:
    """Tell which labels are never predicted for their many rows, and are hardly likelier there than elsewhere."""
    given, shares = estimates.given, sizes / sizes.sum()
    found = sizes >= FEW_ROWS
    found[given[given == estimates.predicted]] = False
    if not found.any():
        return found
    return found & (np.bincount(given + 1, estimates.p_given, len(sizes) + 1)[1:] < MIN_LIFT * shares * sizes)


def _named(labels: Labels, chosen: np.ndarray) -> str:
    names = labels.classes[labels.order][chosen[labels.order]].tolist()
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return (
        f"the label{'s' * (len(names) > 1)} {', '.join(map(repr, names[:MAX_NAMED]))}{more}" if names else ""
    )
