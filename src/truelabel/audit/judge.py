"""From a fitted head and the rows' scores to an `Audit`, a part of the rows at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from truelabel.audit import large
from truelabel.audit.beliefs import Beliefs, Believed, as_class_numbers, believed, gather, likeliest
from truelabel.audit.result import Audit
from truelabel.data.parts import Parted
from truelabel.features.hashing.identity import Identity
from truelabel.noise.head import Head

NO_NOISE = 0.01  # a head whose rates are all below this is itself a plain model
FEW_ROWS = 10
# However many the classes, a part keeps enough rows to be worth its overhead, and more if each fold's model
# must score its share of them.
MAX_WIDTH, MAX_SCORED_WIDTH = 1250, 256


def judge(
    classes: np.ndarray,
    y: np.ndarray,
    head: Head,
    scores: np.ndarray | Parted,
    *,
    class_order: np.ndarray,
    weight: np.ndarray | None = None,
    known: np.ndarray | None = None,
    index: pd.Index | None = None,
    data: pd.DataFrame | None = None,
    identity: Identity | None = None,
    notices: Sequence[str] = (),
    plain_views: bool = False,
    advice: str = "Add rows, or columns that bear on the label.",
) -> Audit:
    """Judge every label.

    Parameters
    ----------
    classes : ndarray of shape (n_classes,)
    y : ndarray of shape (n_rows,)
        Positions in `classes`, or -1.
    head : Head
    scores : ndarray of shape (n_rows, n_classes), or Parted
        The out-of-sample scores of a single view, or parts that each give a list with those of every view. A
        large array is not copied, and the audit goes on reading it.
    class_order : ndarray of shape (n_classes,)
        The head's number for each of `classes`.
    weight : ndarray of shape (n_rows,), optional
    known : ndarray of shape (n_classes, n_classes), optional
        A noise matrix to report in place of the estimate.
    identity : Identity, optional
        How checked rows are found again. By default, by `data` and `index`.
    plain_views : bool, default=False
        Whether the views took the labels as they are, so that the best is a plain model to compare with.
    advice : str, optional
        What to tell the user if the labels cannot be judged.
    index, data, notices
        As on `Audit`.
    """
    n_rows, n_classes, y = len(y), len(classes), as_class_numbers(y, len(classes))
    weight = np.where(y >= 0, 1.0 if weight is None else weight, 0)
    weight *= np.count_nonzero(weight) / weight.sum()
    recomputed = not isinstance(scores, Parted) and large.is_large(n_rows, n_classes)
    parted = scores if isinstance(scores, Parted) else Parted.of(scores, n_rows).then(_as_only_view)
    juror = _Juror(head, class_order, _plain_view(head) if plain_views else None, keep=not recomputed)

    prior = head.transition[np.ix_(class_order, class_order)] if juror.reorders else head.transition
    width = min(n_classes, MAX_SCORED_WIDTH if parted is scores else MAX_WIDTH)
    found = gather(parted.then(juror, y, weight).results(width), n_rows, prior)
    if recomputed:
        again = partial(juror.posterior_again, scores, y, found["p_given"])
        found["posterior"] = large.Recomputed(n_rows, n_classes, again)
    if known is not None:
        found["matrix"] = known
    found.setdefault("plain", found["predicted"] if plain_views else None)
    beliefs = Beliefs(given=y, weight=weight, matrix_is_known=known is not None, **found)
    return Audit(
        classes,
        beliefs,
        identity or Identity.of(len(y), data, index),
        index=index,
        data=data,
        notices=[*notices, *_cautions(classes, y, head, advice)],
        informative=head.informative,
    )


@dataclass(frozen=True)
class _Juror:
    """Judges a part of the rows. It is sent to wherever the part is scored."""

    head: Head
    class_order: np.ndarray
    plain_view: int | None
    keep: bool  # the posterior

    @cached_property
    def reorders(self) -> bool:
        return bool((np.diff(self.class_order) < 0).any())

    @cached_property
    def _position(self) -> np.ndarray:
        return as_class_numbers(np.argsort(self.class_order), len(self.class_order))

    def __call__(self, scores: list[np.ndarray], y: np.ndarray, weight: np.ndarray) -> Believed:
        by_row, posterior = self._weigh(scores, y)
        found = believed(posterior, y, weight, by_row["predicted"], keep=self.keep)
        return found._replace(by_row=found.by_row | by_row)

    def posterior_again(
        self, scores: Any, y: np.ndarray, p_given: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        by_row, posterior = self._weigh([scores[rows]], y[rows])
        if not np.allclose(by_row["p_given"], p_given[rows], rtol=1e-2, atol=1e-6):
            raise ValueError("The probabilities have changed since they were audited. Audit them again.")
        return posterior

    def _weigh(self, scores: list[np.ndarray], y: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return what the model says of each row without its label, and the posterior."""
        given, p = np.where(y >= 0, self.class_order[y], -1), self.head.probabilities(scores)
        by_row = {
            "predicted": self._position[likeliest(p)],
            "p_given": p[np.arange(len(p)), given].astype("f4"),
        }
        if self.plain_view is not None:
            by_row["plain"] = self._position[scores[self.plain_view].argmax(axis=1)]
        posterior = self.head.update(p, scores, given)
        return by_row, posterior.take(self.class_order, axis=1) if self.reorders else posterior


def _as_only_view(scores: np.ndarray) -> list[np.ndarray]:
    return [scores]


def _plain_view(head: Head) -> int | None:
    """Return the best view that was fitted to the labels as they are, or None if the head is as plain."""
    if len(head.kinds) == 1:
        return 0
    fitted_to_labels = [view for view, kind in enumerate(head.kinds) if kind != "logit"]
    return fitted_to_labels[-1] if fitted_to_labels and head.rates.max() >= NO_NOISE else None


def _cautions(classes: np.ndarray, y: np.ndarray, head: Head, advice: str) -> list[str]:
    notices = []
    if not head.informative:
        notices.append(
            "The labels cannot be judged: the model predicts them no better than guessing does. The noise rate "
            f"and the noise matrix mean nothing here. {advice}"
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
