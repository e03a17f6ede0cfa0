"""The result of an audit."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truelabel.features.inputs import as_table, check_length
from truelabel.pickling import numbered, unnumbered
from truelabel.review.answers import read_answers
from truelabel.review.comparison import Comparison
from truelabel.review.judgement import Judgement
from truelabel.review.lists import SAMPLE_SIZE, list_queue, list_sample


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
        - ``verdict``: "wrong" (more likely wrong than right, even at the low end of `noise_rate_range`),
          "doubtful" (not so sure, but ``p_wrong`` is above one half or the model prefers another label), "ok" or
          "unlabelled". The first two are the review queue. With ``origin="judged"``, every label whose
          ``p_wrong`` is above one half is "wrong".

        A checked row is "wrong" or "ok" for certain, and ``suggested`` is its answer.
    noise_matrix : DataFrame
        Entry ``[i, j]`` is P(given label j | true class i). Where the labels cannot be judged, every row is just
        the shares of the labels.
    posterior : DataFrame
        P(true class | features, given label): soft labels to train any other model on.
    noise_rate : float
        The central estimate of the share of given labels that are wrong.
    noise_rate_range : (float, float)
        From the share that the data proves, to the share that it leaves open. Once a drawn sample is checked, it
        is the `noise_rate_interval`.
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

    def __init__(self, judgement: Judgement, data: Any = None) -> None:
        self.judgement, self.data = judgement, data
        self.classes, self.informative = judgement.classes[judgement.order], judgement.informative
        self.notices, self.verdicts, self.noise_rate = (
            judgement.notices,
            dict(judgement.counts),
            judgement.noise_rate,
        )
        self.noise_rate_range = judgement.noise_rate_range
        self._index = pd.RangeIndex(len(judgement.given)) if judgement.index is None else judgement.index

        estimates, findings = judgement.estimates, judgement.findings
        matrix = (
            estimates.matrix
            if self.informative or findings or estimates.matrix_is_known
            else estimates.unrelated()
        )
        axes = pd.Index(self.classes, name="true"), pd.Index(self.classes, name="given")
        self.noise_matrix = pd.DataFrame(matrix[np.ix_(judgement.order, judgement.order)], *axes, copy=False)
        noise, accuracy = (findings.noise, findings.accuracy) if findings else (None, None)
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
        return self._with_index(list_sample(self.judgement, self.data, n, random_state))

    def queue_to_check(self, n: int | None = None) -> pd.DataFrame:
        """Return the unchecked rows that are wrong or doubtful, or the first `n`, the most suspect first.

        The columns are those of `sample_to_check`, with ``suggested`` and ``p_wrong``, and without a draw.
        """
        _check_count(1 if n is None else n)
        return self._with_index(list_queue(self.judgement, self.data, n))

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
        judgement, earlier = self.judgement, self.judgement.answers
        answers = read_answers(checked, judgement.identity, judgement.classes, judgement.given)
        return Audit(judgement.with_answers(earlier + answers if earlier else answers), self.data)

    def _with_index(self, listed: pd.DataFrame) -> pd.DataFrame:
        return listed.set_axis(self._index[listed["row"].to_numpy()].rename(None))

    @property
    def comparison(self) -> Comparison | None:
        """The robust model against a plain one, out of sample."""
        return self.judgement.comparison

    @property
    def checked(self) -> pd.Series:
        """Whether each row has been checked."""
        return pd.Series(self.judgement.checked, self._index, name="checked")

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Each row's given and suggested label, ``p_wrong`` and verdict."""
        lines = self.judgement.lines(slice(None))
        lines.index = self._index
        return lines

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """P(true class | features, given label)."""
        posterior, order = self.judgement.estimates.posterior[:], self.judgement.order
        in_order = posterior.take(order, axis=1) if (np.diff(order) < 0).any() else posterior
        return pd.DataFrame(in_order, self._index, self.classes, copy=False)

    @property
    def ranking(self) -> np.ndarray:
        """Row positions, the most suspect first and the unlabelled last."""
        return self.judgement.ranking

    @property
    def by_class(self) -> pd.DataFrame:
        """Counts and the noise rate for each label."""
        return self.judgement.by_class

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
            check_length("data", len(data), len(self._index))
        Path(path).write_text(
            render(self.judgement, self.data if data is None else data, no_data=no_data), encoding="utf-8"
        )

    def _repr_html_(self) -> str:
        from truelabel.report import render_inline

        return render_inline(self.judgement, self.data)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.verdicts.items() if count)
        if self.noise_rate_interval:
            rate = "{:.1%} wrong ({:.1%} to {:.1%})".format(self.noise_rate, *self.noise_rate_interval)
        elif self.informative:
            basis = "without a fair sample" if self.judgement.answers else "from labels alone"
            rate = "{:.1%} to {:.1%} wrong, ".format(*self.noise_rate_range) + basis
        else:
            rate = "cannot be judged"
        return f"<Audit of {len(self._index):,} labels, {rate}: {counts}>"

    def __getstate__(self) -> dict[str, Any]:
        # A pickled model is handed on, and must not carry the training data with it unnoticed.
        return numbered({"judgement": self.judgement.to_data()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        Audit.__init__(self, Judgement.from_data(unnumbered(state)["judgement"]))


def _check_count(n: Any) -> None:
    if not isinstance(n, int | np.integer) or n < 1:
        raise ValueError(f"n must be a number of rows, at least 1, not {n!r}.")
