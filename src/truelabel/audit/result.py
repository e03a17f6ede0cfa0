"""The result of an audit."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truelabel.features.inputs import as_table, check_length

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
    noise_matrix : DataFrame
        Entry ``[i, j]`` is P(given label j | true class i).
    posterior : DataFrame
        P(true class | features, given label): soft labels to train any other model on.
    noise_rate : float
        The share of labels that are wrong, estimated from the labels alone. It is no bound: a mistake that is
        made consistently looks like the truth.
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
        *,
        classes: np.ndarray,
        given: np.ndarray,
        predicted: np.ndarray,
        rival: np.ndarray,
        p_wrong: np.ndarray,
        posterior: np.ndarray,
        matrix: np.ndarray,
        weight: np.ndarray,
        index: pd.Index | None,
        data: pd.DataFrame | None,
        notices: Sequence[str],
        informative: bool,
    ) -> None:
        self.classes, self.data, self.notices, self.informative = classes, data, list(notices), informative
        self._given, self._p_wrong, self._posterior, self._weight = given, p_wrong, posterior, weight
        self._index = pd.RangeIndex(len(given)) if index is None else index
        cases = [given < 0, p_wrong > 0.5, predicted != given]
        self._verdict = np.select(cases, [UNLABELLED, WRONG, DOUBTFUL], OK).astype(np.int8)
        self._suggested = np.where(self._verdict <= DOUBTFUL, rival, predicted)
        self.noise_matrix = pd.DataFrame(
            matrix, pd.Index(classes, name="true"), pd.Index(classes, name="given")
        )
        self.noise_rate = float(weight @ np.nan_to_num(p_wrong) / weight.sum())
        self.verdicts = dict(zip(VERDICTS, np.bincount(self._verdict, minlength=4).tolist(), strict=True))

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Each row's given and suggested label, ``p_wrong`` and verdict."""
        labels = pd.Series(self.classes)
        with_gaps = (
            labels.convert_dtypes() if self.verdicts["unlabelled"] and labels.dtype.kind in "biu" else labels
        )
        columns = {
            "given": with_gaps.array.take(self._given, allow_fill=True),
            "suggested": labels.array.take(self._suggested),
            "p_wrong": self._p_wrong,
            "verdict": pd.Series(VERDICTS).array.take(self._verdict),
        }
        return pd.DataFrame(columns, index=self._index)

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """P(true class | features, given label)."""
        return pd.DataFrame(self._posterior, self._index, self.classes, copy=False)

    @cached_property
    def ranking(self) -> np.ndarray:
        """Row positions, the most suspect first and the unlabelled last."""
        return np.argsort(-self._p_wrong, kind="stable")

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """Counts and the noise rate for each label."""
        labelled = self._given >= 0

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(self._given[labelled], values[labelled], len(self.classes))

        columns = {
            "given": total(labelled).astype(int),
            "wrong": total(self._verdict == WRONG).astype(int),
            "doubtful": total(self._verdict == DOUBTFUL).astype(int),
            "noise_rate": total(self._weight * self._p_wrong) / np.maximum(total(self._weight), 1e-300),
            "true": labelled.astype(self._posterior.dtype) @ self._posterior,
        }
        return pd.DataFrame(columns, index=pd.Index(self.classes, name="class"))

    def to_html(self, path: str | PathLike, data: Any = None) -> None:
        """Write the report: one page that works offline.

        Parameters
        ----------
        path : path
        data : DataFrame or array, optional
            Values to show beside each suspect, a row for each label. By default, the data that was fitted.
        """
        from truelabel.audit.report import render

        if data is not None:
            data = pd.DataFrame(as_table(data))
            check_length("data", len(data), len(self._given))
        Path(path).write_text(render(self, self.data if data is None else data), encoding="utf-8")

    def _repr_html_(self) -> str:
        from truelabel.audit.report import render_inline

        return render_inline(self, self.data)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.verdicts.items() if count)
        rate = (
            f"about {self.noise_rate:.1%} wrong, from labels alone"
            if self.informative
            else "cannot be judged"
        )
        return f"<Audit of {len(self._given):,} labels, {rate}: {counts}>"

    def __getstate__(self) -> dict[str, Any]:
        # A pickled model is handed on, and must not carry the training data with it unnoticed.
        derived = ("rows", "posterior", "ranking", "by_class")
        return {name: value for name, value in vars(self).items() if name not in derived} | {"data": None}
