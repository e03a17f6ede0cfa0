"""From a fitted head and the rows' scores to an `Audit`, a part of the rows at a time."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from truelabel.audit.beliefs import Beliefs, gather
from truelabel.audit.result import Audit
from truelabel.audit.review.identity import Identity
from truelabel.noise.head import Head

NO_NOISE = 0.01  # a head whose rates are all below this is itself a plain model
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
    identity: Identity | None = None,
    notices: Sequence[str] = (),
    plain_views: bool = False,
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
    identity : Identity, optional
        How checked rows are found again. By default, by `data` and `index`.
    plain_views : bool, default=False
        Whether the views took the labels as they are, so that the best is a plain model to compare with.
    index, data, notices
        As on `Audit`.
    """
    weight = np.where(y >= 0, 1.0 if weight is None else weight, 0)
    weight *= np.count_nonzero(weight) / weight.sum()
    predicted, p_given = np.empty(len(y), dtype=np.int32), np.empty(len(y), dtype=np.float32)
    plain_view = _plain_view(head) if plain_views else None
    plain = predicted if plain_view is None else np.empty_like(predicted)
    position = np.argsort(class_order)

    def believe(part: slice) -> np.ndarray:
        given, views = np.where(y[part] >= 0, class_order[y[part]], -1), scores(part)
        p = head.probabilities(views)
        predicted[part], p_given[part] = position[p.argmax(axis=1)], p[np.arange(len(p)), given]
        if plain_view is not None:
            plain[part] = position[views[plain_view].argmax(axis=1)]
        return head.update(p, views, given)[:, class_order]

    found = gather(y, weight, believe, head.transition[np.ix_(class_order, class_order)])
    beliefs = Beliefs(
        given=y,
        weight=weight,
        predicted=predicted,
        p_given=p_given,
        plain=plain if plain_views else None,
        matrix_is_known=known is not None,
        **found | ({} if known is None else {"matrix": known}),
    )
    return Audit(
        classes,
        beliefs,
        identity or Identity.of(len(y), data, index),
        index=index,
        data=data,
        notices=[*notices, *_cautions(classes, y, head)],
        informative=head.informative,
    )


def _plain_view(head: Head) -> int | None:
    """Return the best view that was fitted to the labels as they are, or None if the head is as plain."""
    if len(head.kinds) == 1:
        return 0
    fitted_to_labels = [view for view, kind in enumerate(head.kinds) if kind != "logit"]
    return fitted_to_labels[-1] if fitted_to_labels and head.rates.max() >= NO_NOISE else None


def _cautions(classes: np.ndarray, y: np.ndarray, head: Head) -> list[str]:
    notices = []
    if not head.informative:
        notices.append(
            "The labels cannot be judged: the data predicts them no better than guessing does. The noise rate "
            "and the noise matrix mean nothing here. Add rows, or columns that bear on the label."
        )
    spelled: dict[str, str] = {}
    for label in classes.tolist():
        if isinstance(label, str) and (first := spelled.setdefault(label.strip().casefold(), label)) != label:
            notices.append(
                f"The labels {first!r} and {label!r} are taken as two classes. If they are one, merge them."
            )
            break
    sizes = np.bincount(y[y >= 0], minlength=len(classes))
    if few := classes[(sizes > 0) & (sizes < FEW_ROWS)].tolist():
        named = ", ".join(map(repr, few[:5])) + (f" and {len(few) - 5} more" if len(few) > 5 else "")
        notices.append(
            f"Fewer than {FEW_ROWS} rows have the label{'s' * (len(few) > 1)} {named}, too few to learn from. "
            "Check those rows yourself: a rare class and a typing mistake look alike."
        )
    return notices
