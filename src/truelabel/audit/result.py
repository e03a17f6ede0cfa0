"""The result of an audit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from truelabel.audit.beliefs import Beliefs
from truelabel.audit.comparison import Comparison, compare
from truelabel.features.hashing.identity import Identity
from truelabel.features.inputs import as_table, check_length
from truelabel.review.answers import Answers, read_answers
from truelabel.review.draw import draw_rows
from truelabel.review.findings import Findings
from truelabel.review.lists import SAMPLE_SIZE, hand_out
from truelabel.review.recalibrate import recalibrate

VERDICTS = ("wrong", "doubtful", "ok", "unlabelled")
WRONG, DOUBTFUL, OK, UNLABELLED = range(len(VERDICTS))


class Audit:
    """What the data says about each label. `RobustClassifier.fit` and `audit_labels` make it.

    Attributes
    ----------
    rows : DataFrame
        In input order, with the input's index:

        - ``given``: the label.
        - ``suggested``: the likeliest other label where the verdict is "wrong" or "doubtful", the given one
          where it is "ok", and the prediction where there is none.
        - ``p_wrong``: the chance that the given label is wrong.
        - ``verdict``: "wrong" (``p_wrong`` is above one half), "doubtful" (it is not, but the model prefers
          another label), "ok" or "unlabelled". The first two are the review queue.

        A checked row is "wrong" or "ok" for certain, and ``suggested`` is its answer.
    noise_matrix : DataFrame
        Entry ``[i, j]`` is P(given label j | true class i). Where the labels cannot be judged, every row is just
        the shares of the labels.
    posterior : DataFrame
        P(true class | features, given label): soft labels to train any other model on.
    noise_rate : float
        The share of given labels that are wrong. Until a drawn sample is checked it is no bound: a mistake
        that is made consistently looks like the truth.
    noise_rate_interval : (float, float) or None
        A 95% interval, once a drawn sample is checked.
    accuracy, accuracy_interval : float and (float, float), or None
        How often the model that drew the latest checked sample predicts the true class, out of sample.
    comparison : Comparison or None
        The robust model against a plain one: ``robust``, ``plain``, ``gain``, ``interval`` and ``verdict``.
    checked : Series of bool
        Whether each row has been checked.
    verdicts : dict
        The number of rows with each verdict.
    by_class : DataFrame
        For each label: its rows (``given``), those ``wrong`` and ``doubtful``, the share expected to be wrong
        (``noise_rate``), and the rows expected to be truly of the class (``true``).
    ranking : ndarray
        Row positions, the most suspect first and the unlabelled last.
    classes : ndarray
    notices : list of str
        What to know before relying on the result.
    informative : bool
        False where the data does not predict the labels, so that they cannot be judged.
    data : DataFrame or None
        The rows' own values, for the report. Pickling leaves them out.
    """

    def __init__(
        self,
        classes: np.ndarray,
        beliefs: Beliefs,
        identity: Identity,
        *,
        index: pd.Index | None,
        data: pd.DataFrame | None,
        notices: Sequence[str],
        informative: bool,
        answers: Answers | None = None,
        scores: Sequence[np.ndarray] = (),
    ) -> None:
        # Each round of answers starts again from what the labels alone say, and from any further `scores`.
        self._from_labels, self._label_notices, self._scores = beliefs, list(notices), list(scores)
        self.classes, self.data, self.notices, self.informative = classes, data, list(notices), informative
        self._identity, self._given = identity, beliefs.given
        self._index = pd.RangeIndex(identity.n_rows) if index is None else index
        self._findings = findings = None if answers is None else Findings.of(answers, beliefs, classes)
        self._checked = np.zeros(identity.n_rows, dtype=bool) if findings is None else findings.truth >= 0
        if findings is not None:
            beliefs = recalibrate(beliefs, findings.truth, findings.drawn, self._scores)
            self.notices += findings.notices()
        self._beliefs = beliefs

        disputed = (beliefs.predicted != self._given) & (beliefs.p_wrong > 0)  # not if checked or trusted
        self._verdict = np.full(identity.n_rows, OK, dtype=np.int8)
        for verdict, rows in (
            (DOUBTFUL, disputed),
            (WRONG, beliefs.p_wrong > 0.5),
            (UNLABELLED, self._given < 0),
        ):
            np.copyto(self._verdict, verdict, where=rows)
        self._suggested = np.where(self._verdict == OK, self._given, beliefs.rival)
        self.verdicts = {name: int(np.count_nonzero(self._verdict == i)) for i, name in enumerate(VERDICTS)}
        matrix = beliefs.matrix if informative or findings or beliefs.matrix_is_known else beliefs.unrelated()
        axes = pd.Index(classes, name="true"), pd.Index(classes, name="given")
        self.noise_matrix = pd.DataFrame(matrix.copy(), *axes, copy=False)  # pandas's own copy transposes
        noise, accuracy = (findings.noise, findings.accuracy) if findings else (None, None)
        self.noise_rate = noise.value if noise else beliefs.noise_rate
        self.noise_rate_interval = noise.interval if noise else None
        self.accuracy = accuracy.value if accuracy else None
        self.accuracy_interval = accuracy.interval if accuracy else None

    def sample_to_check(self, n: int = SAMPLE_SIZE, *, random_state: Any = 0) -> pd.DataFrame:
        """Draw a fair sample of the unchecked labels, stratified by rank and class, to measure the noise.

        Returns
        -------
        DataFrame
            In random order, with the input's index: ``row`` (the position), ``given``, an empty ``label`` for
            the true class, and the row's values. Keep the last four columns as they are: ``fingerprint``
            finds the row again, and ``draw``, ``probability`` and ``frozen`` make the sample a fair one.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from truelabel import RobustClassifier
        >>> X, truth = make_blobs(n_samples=1000, centers=[[-5, 0], [5, 0]], random_state=0)
        >>> y = np.where(X[:, 1] > 1, 0, truth)  # a consistent mistake, which labels alone cannot show
        >>> audit = RobustClassifier().fit(X, y).audit_
        >>> sample = audit.sample_to_check(100)
        >>> sample["label"] = truth[sample["row"]]
        >>> low, high = audit.with_checked(sample).noise_rate_interval
        >>> bool(audit.noise_rate < low < (y != truth).mean() < high)
        True
        """
        _check_count(n)
        seed = int(check_random_state(random_state).randint(2**31))
        rows, frozen = draw_rows(self._beliefs, self.classes, self._checked, n, seed)
        shown = {"given": self.classes[self._given[rows]]}
        return hand_out(rows, self._identity, shown, self.data, frozen).set_axis(
            self._index[rows].rename(None)
        )

    def queue_to_check(self, n: int | None = None) -> pd.DataFrame:
        """Return the unchecked rows that are wrong or doubtful, or the first `n`, the most suspect first.

        The columns are those of `sample_to_check`, with ``suggested`` and ``p_wrong``, and without a draw.
        """
        _check_count(1 if n is None else n)
        rows = self._queue()[:n]
        shown = {
            "given": self.classes[self._given[rows]],
            "suggested": self.classes[self._suggested[rows]],
            "p_wrong": self._beliefs.p_wrong[rows],
        }
        return hand_out(rows, self._identity, shown, self.data).set_axis(self._index[rows].rename(None))

    def with_checked(self, checked: Any) -> "Audit":
        """Return a new audit that takes checked labels as true, and learns from them about the other rows.

        Rounds add up, and the latest answer for a row wins. Nothing is refitted; to improve the model too,
        pass the same frame to ``fit(X, y, checked=...)``.

        Parameters
        ----------
        checked : DataFrame or path
            From `sample_to_check` or `queue_to_check`, or any with ``label`` and either ``row`` (a position)
            or ``id`` (a value of the input's index). Lines with an empty label are skipped.
        """
        answers = read_answers(checked, self._identity, self.classes, self._given)
        return self._changed(answers=self._findings.answers + answers if self._findings else answers)

    def _changed(self, **changes: Any) -> "Audit":
        arguments: dict[str, Any] = {
            "beliefs": self._from_labels,
            "identity": self._identity,
            "index": self._index,
            "data": self.data,
            "notices": self._label_notices,
            "informative": self.informative,
            "answers": self._findings.answers if self._findings else None,
            "scores": self._scores,
        }
        return Audit(self.classes, **arguments | changes)

    @cached_property
    def comparison(self) -> Comparison | None:
        """The robust model against a plain one, out of sample."""
        return compare(self._beliefs, self._findings.fair_draws if self._findings else [], self.informative)

    @property
    def checked(self) -> pd.Series:
        """Whether each row has been checked."""
        return pd.Series(self._checked, self._index, name="checked")

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Each row's given and suggested label, ``p_wrong`` and verdict."""
        return self._lines(slice(None))

    def _lines(self, positions: np.ndarray | slice, *, indexed: bool = True) -> pd.DataFrame:
        """Return some of the `rows`, without making them all."""
        labels = pd.Series(self.classes)
        with_gaps = (
            labels.convert_dtypes() if self.verdicts["unlabelled"] and labels.dtype.kind in "biu" else labels
        )
        columns = {
            "given": with_gaps.array.take(self._given[positions], allow_fill=True),
            "suggested": labels.array.take(self._suggested[positions]),
            "p_wrong": self._beliefs.p_wrong[positions].copy(),
            "verdict": pd.Series(VERDICTS).array.take(self._verdict[positions]),
        }
        return pd.DataFrame(columns, index=self._index[positions] if indexed else None, copy=False)

    def _queue(self) -> np.ndarray:
        """Return the positions of the rows in the review queue, the most suspect first."""
        return self.ranking[self._queued()[self.ranking]]

    def _queued(self) -> np.ndarray:
        """Tell which rows are in the review queue: wrong or doubtful, and not yet checked."""
        return (self._verdict <= DOUBTFUL) & ~self._checked

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """P(true class | features, given label)."""
        return pd.DataFrame(self._beliefs.posterior[:], self._index, self.classes, copy=False)

    @cached_property
    def ranking(self) -> np.ndarray:
        """Row positions, the most suspect first and the unlabelled last."""
        return np.argsort(-self._beliefs.p_wrong, kind="stable")

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """Counts and the noise rate for each label."""
        places, weight = self._given + 1, self._beliefs.weight

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(places, values, len(self.classes) + 1)[1:]

        columns = {
            "given": total(None),
            "wrong": total(self._verdict == WRONG).astype(int),
            "doubtful": total(self._verdict == DOUBTFUL).astype(int),
            "noise_rate": total(weight * self._beliefs.p_wrong) / np.maximum(total(weight), 1e-300),
            "true": self._beliefs.true_counts,
        }
        return pd.DataFrame(columns, index=pd.Index(self.classes, name="class"))

    def to_html(self, path: str | PathLike, data: Any = None, *, no_data: bool = False) -> None:
        """Write the report: one page that works offline.

        Parameters
        ----------
        path : path
        data : DataFrame or array, optional
            Values to show beside each suspect, a row for each label. By default, the data that was fitted.
        no_data : bool, default=False
            Show aggregates alone, and nothing of any row.
        """
        from truelabel.report import render

        if data is not None:
            data = pd.DataFrame(as_table(data))
            check_length("data", len(data), len(self._given))
        Path(path).write_text(
            render(self, self.data if data is None else data, no_data=no_data), encoding="utf-8"
        )

    def _repr_html_(self) -> str:
        from truelabel.report import render_inline

        return render_inline(self, self.data)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.verdicts.items() if count)
        if self.noise_rate_interval:
            rate = "{:.1%} wrong ({:.1%} to {:.1%})".format(self.noise_rate, *self.noise_rate_interval)
        elif self.informative:
            basis = "without a fair sample" if self._findings else "from labels alone"
            rate = f"about {self.noise_rate:.1%} wrong, {basis}"
        else:
            rate = "cannot be judged"
        return f"<Audit of {len(self._given):,} labels, {rate}: {counts}>"

    def __getstate__(self) -> dict[str, Any]:
        # A pickled model is handed on, and must not carry the training data with it unnoticed.
        derived = ("rows", "posterior", "ranking", "by_class")
        state = {name: value for name, value in vars(self).items() if name not in derived}
        return state | {"data": None, "_identity": replace(self._identity, values=None)}


def _check_count(n: Any) -> None:
    if not isinstance(n, int | np.integer) or n < 1:
        raise ValueError(f"n must be a number of rows, at least 1, not {n!r}.")
