"""From a fitted head and the rows' scores to an `Audit`, a part of the rows at a time."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from truelabel.audit.result import Audit
from truelabel.noise.head import Head
from truelabel.threads import core_count, each, parts

PART_CELLS = 1 << 18
MAX_DOUBLE_CELLS = 10_000_000  # a larger posterior is kept in single precision
FEW_ROWS = 10


def judge(
    classes: np.ndarray,
    y: np.ndarray,
    head: Head,
    scores: Callable[[slice], list[np.ndarray]],
    *,
    class_order: np.ndarray,
    weight: np.ndarray | None = None,
    known: np.ndarray | None = None,
    index: pd.Index | None = None,
    data: pd.DataFrame | None = None,
    notices: Sequence[str] = (),
) -> Audit:
    """Judge every label.

    Parameters
    ----------
    classes : ndarray of shape (n_classes,)
    y : ndarray of shape (n_rows,)
        Positions in `classes`, or -1.
    head : Head
    scores : callable
        Gives each view's out-of-sample scores for a slice of the rows.
    class_order : ndarray of shape (n_classes,)
        The head's number for each of `classes`.
    weight : ndarray of shape (n_rows,), optional
    known : ndarray of shape (n_classes, n_classes), optional
        A noise matrix to report in place of the estimate.
    index, data, notices
        As on `Audit`.
    """
    n_rows, n_classes = len(y), len(classes)
    weight = np.where(y >= 0, 1.0 if weight is None else weight, 0)
    weight *= np.count_nonzero(weight) / weight.sum()
    posterior = np.empty((n_rows, n_classes), "f8" if n_rows * n_classes <= MAX_DOUBLE_CELLS else "f4")
    p_wrong, (predicted, rival) = np.empty(n_rows), np.empty((2, n_rows), dtype=np.int32)

    def judge_part(part: slice) -> tuple[np.ndarray, np.ndarray]:
        given, views = y[part], scores(part)
        p = head.probabilities(views)
        belief = head.update(p, views, np.where(given >= 0, class_order[given], -1))[:, class_order]
        predicted[part], posterior[part] = p[:, class_order].argmax(axis=1), belief
        labels, position = np.unique(given, return_inverse=True)
        counts = sparse.csc_array((weight[part], position, np.arange(len(given) + 1))) @ belief
        belief[np.arange(len(given)), given] = 0
        p_wrong[part], rival[part] = np.minimum(belief.sum(axis=1), 1), belief.argmax(axis=1)
        return labels, counts

    # Half a row of the head's own matrix stands in where a class has no rows.
    joint = 0.5 * head.transition[np.ix_(class_order, class_order)]
    pieces = parts(n_rows, max(n_classes, 16), PART_CELLS)
    for start in range(0, len(pieces), 8 * core_count()):
        for labels, counts in each(judge_part, pieces[start : start + 8 * core_count()]):
            joint.T[labels[labels >= 0]] += counts[labels >= 0]
    p_wrong[y < 0] = np.nan
    return Audit(
        classes=classes,
        given=y,
        predicted=predicted,
        rival=rival,
        p_wrong=p_wrong,
        posterior=posterior,
        matrix=joint / joint.sum(axis=1, keepdims=True) if known is None else known,
        weight=weight,
        index=index,
        data=data,
        notices=[*notices, *_cautions(classes, y, head)],
        informative=head.informative,
    )


def _cautions(classes: np.ndarray, y: np.ndarray, head: Head) -> list[str]:
    notices = []
    if not head.informative:
        notices.append(
            "The labels cannot be judged: the data predicts them no better than guessing does. The noise rate "
            "and the noise matrix mean nothing here. Add rows, or columns that bear on the label."
        )
    sizes = np.bincount(y[y >= 0], minlength=len(classes))
    if few := classes[(sizes > 0) & (sizes < FEW_ROWS)].tolist():
        named = ", ".join(map(repr, few[:5])) + (f" and {len(few) - 5} more" if len(few) > 5 else "")
        notices.append(
            f"Fewer than {FEW_ROWS} rows have the label{'s' * (len(few) > 1)} {named}, too few to learn from. "
            "Check those rows yourself: a rare class and a typing mistake look alike."
        )
    return notices
