"""Which columns of a table are features, read the same way in training and after."""

from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from truelabel.data.cluster import check_shared, is_on_cluster
from truelabel.data.images import Source, decode_all
from truelabel.data.parse.notation import DAY_FIRST, DECIMAL_MARK, Kind
from truelabel.data.parse.values import WIDTHS, as_category, as_numbers, is_prose, kind_of
from truelabel.data.parts import PART_CELLS, Parted
from truelabel.features.encoders.embedding import embed_images, embed_texts, image_keys
from truelabel.features.encoders.source import Encoder
from truelabel.features.inputs import Table, column_names
from truelabel.features.media import Media, as_sources, is_file
from truelabel.features.screening.leaks import HIDES, SETTLES, Finding
from truelabel.features.screening.screen import screen, screen_numbered
from truelabel.features.values import Values

MAX_DENSIFIED = 256  # columns of a sparse matrix that the dense views see
MAX_SHOWN = 64  # columns of an array that the report shows
AT_ONCE_CELLS = 10_000_000  # up to which numbers are read as one block, which is quick but takes a copy
ENCODED_ROWS = 256  # that a worker of a cluster encodes at a time
USUAL_EMBEDDING = 512


@dataclass(frozen=True)
class Schema:
    """The columns that a model reads, and how it reads them.

    Attributes
    ----------
    n_columns : int
        Of the training data, in use or not.
    names : list of str or None
        Of all those columns, if they had names.
    positions : list of int
        Of the columns in use. They are sorted by name, if any, so that the order of a frame changes nothing.
    column_kinds : list of Kind
        Of the columns in use.
    wide_sparse : bool
        Whether the data is a sparse matrix, of which `positions` are only the most filled columns.
    encoders : list of Encoder
    decimal : {".", ",", None}
        The decimal mark of the training data, if its texts showed one.
    day_first : bool or None
        Whether its dates had the day before the month, if that is known.
    """

    n_columns: int
    names: list[str] | None
    positions: list[int]
    column_kinds: list[Kind]
    wide_sparse: bool = False
    encoders: list[Encoder] = field(default_factory=list)
    decimal: str | None = None
    day_first: bool | None = None

    @classmethod
    def choose(
        cls,
        table: Table,
        y: np.ndarray,
        *,
        strict: bool = True,
        media: Media | None = None,
        n_rows: int | None = None,
    ) -> tuple["Schema", list[str]]:
        """Return the columns to learn the class numbers `y` from, and a notice for each that is amiss.

        Unless `strict`, columns that look like identifiers are kept where they are text or all there is: the
        user's own estimator may know how to read them. Only with `media` can a column be text or an image.
        With `n_rows`, the table is a sample of one that has so many.
        """
        n_columns, names = table.shape[1], column_names(table)
        positions = list(range(n_columns))
        if sparse.issparse(table) and n_columns > MAX_DENSIFIED:
            if media:
                media.encoders([])  # to refuse one that was named in vain
            filled = np.bincount(table.indices, minlength=n_columns)
            positions = np.sort(np.argsort(-filled, kind="stable")[:MAX_DENSIFIED]).tolist()
            return cls(n_columns, None, positions, ["number"] * MAX_DENSIFIED, wide_sparse=True), []
        kinds: list[Kind] = ["number"] * n_columns
        if isinstance(table, pd.DataFrame):
            kinds = [kind_of(column) for _, column in table.items()]
            kinds = media.kinds(table, kinds) if media else kinds
        findings: dict[Any, Finding] = {}
        if names:
            findings = screen(table, kinds, y, n_rows)
        elif strict:
            findings = screen_numbered(table, kinds, y)
            if sum(finding.leave_out for finding in findings.values()) == n_columns:
                findings = dict.fromkeys(findings, SETTLES)  # as in scikit-learn, any array can be fitted
        faults = {name: finding.text for name, finding in findings.items() if finding.leave_out}
        kept = [i for i, name in enumerate(names or positions) if name not in faults]
        if names and not strict:
            kept = [i for i in positions if i in kept or is_prose(table[names[i]])] or positions
        if not kept:
            reasons = "; ".join(f"{name!r} {fault}" for name, fault in list(faults.items())[:5])
            raise ValueError(f"There is no usable column: {reasons}. Add columns that describe each row.")
        notices = _notices(findings, strict=strict)
        positions = sorted(kept, key=names.__getitem__) if names else kept
        kinds = [kinds[i] for i in positions]
        encoders, lacking = media.encoders(kinds) if media else ([], [])
        shown = _conventions(table, positions, kinds) if isinstance(table, pd.DataFrame) else ()
        return cls(n_columns, names, positions, kinds, False, encoders, *shown), notices + lacking

    @property
    def kinds(self) -> dict[str, Kind]:
        """The kind of each column in use, by name."""
        names = self.names or [str(i) for i in range(self.n_columns)]
        return {names[i]: kind for i, kind in zip(self.positions, self.column_kinds, strict=True)}

    @property
    def embedding_width(self) -> int:
        """About how many numbers the encoders make of a row."""
        return USUAL_EMBEDDING * sum(self.column_kinds.count(encoder.medium) for encoder in self.encoders)

    @property
    def encoded_width(self) -> int:
        """The same, with the n-grams of short texts."""
        return self.embedding_width + USUAL_EMBEDDING * self.column_kinds.count("text")

    def read_whole(self, table: Table, model: str = "the model") -> Values:
        """Do as `read` does, but leave any encoding to the cluster, if there is one."""
        if not (self.encoders and is_on_cluster() and isinstance(table, pd.DataFrame)):
            return self.read(table, model)
        table = table.copy(deep=False)
        for label, kind in zip(self._labels(table, model), self.column_kinds, strict=True):
            if kind == "image":
                table[label] = sources = _absolute(table[label])
                for path in islice((s for s in sources if isinstance(s, Path) and is_file(s)), 1):
                    check_shared(path)
        found = Parted.of(table, len(table)).then(self.read).results(PART_CELLS // ENCODED_ROWS)
        return Values.join([values for _, values in found])

    def read(self, table: Table, model: str = "the model") -> Values:
        """Read a table's columns: by name where both it and the training data have names, else by position."""
        if isinstance(table, pd.DataFrame) and not self.wide_sparse:
            return self._read_frame(table, self._labels(table, model))
        self._check_width(table, model)
        if any(kind != "number" for kind in self.column_kinds):
            return self.read(pd.DataFrame(table.toarray() if sparse.issparse(table) else table))
        whole = sparse.csr_array(table, dtype=np.float32) if self.wide_sparse else None
        table = table if whole is None else whole
        numbers = table if self.positions == list(range(self.n_columns)) else table[:, self.positions]
        return Values(numbers.toarray() if sparse.issparse(numbers) else numbers, [], whole)

    def _labels(self, frame: pd.DataFrame, model: str) -> Any:
        """Return a frame's own label for each column in use."""
        if self.names and column_names(frame):
            if missing := [name for name in self.kinds if name not in frame.columns]:
                raise ValueError(
                    f"The data lacks the column{'s' * (len(missing) > 1)} {', '.join(map(repr, missing[:10]))}, "
                    "which the model was trained on."
                )
            return list(self.kinds)
        if frame.shape[1] == 1 and self.column_kinds in (["text"], ["image"]):
            return frame.columns
        self._check_width(frame, model)
        return frame.columns[self.positions]

    def _check_width(self, table: Table, model: str) -> None:
        if table.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {table.shape[1]} features, but {model} is expecting {self.n_columns} features as input."
            )

    def _read_frame(self, frame: pd.DataFrame, labels: Any) -> Values:
        starts = np.cumsum([0, *(WIDTHS.get(kind, 0) for kind in self.column_kinds)])
        numbers, categories = np.empty((len(frame), starts[-1]), order="F"), []
        plain = self._plain_numbers(frame, labels) if numbers.size <= AT_ONCE_CELLS else {}
        if plain:
            numbers[:, starts[list(plain)]] = frame.take(list(plain.values()), axis=1).to_numpy(np.float64)
        for i, (label, kind) in enumerate(zip(labels, self.column_kinds, strict=True)):
            if kind == "category":
                categories.append(as_category(frame[label]))
            elif kind in WIDTHS and i not in plain:
                numbers[:, starts[i] : starts[i + 1]] = as_numbers(frame[label], kind, self.day_first)
        return self._add_media(Values(numbers, categories), frame, labels)

    def _plain_numbers(self, frame: pd.DataFrame, labels: Any) -> dict[int, int]:
        """Return the frame's position for each column in use that is stored as NumPy numbers, and wanted as such."""
        types = enumerate(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
        stored = {
            label: i for i, (label, found) in types if isinstance(found, np.dtype) and found.kind in "biuf"
        }
        wanted = enumerate(zip(labels, self.column_kinds, strict=True))
        return {i: stored[label] for i, (label, kind) in wanted if kind == "number" and label in stored}

    def _add_media(self, values: Values, frame: pd.DataFrame, labels: Any) -> Values:
        texts, images, blocks, unreadable = [], [], [], {}
        for label, kind in zip(labels, self.column_kinds, strict=True):
            encoders = [encoder for encoder in self.encoders if encoder.medium == kind]
            if kind == "text":
                codes, levels = as_category(frame[label])
                texts.append((codes, levels))
                blocks += [embed_texts(encoder, levels)[codes] for encoder in encoders]
            elif kind == "image":
                sources = as_sources(frame[label])
                keys = image_keys(sources)
                blocks += [embed_images(encoder, sources, keys) for encoder in encoders]
                images.append(np.array([int.from_bytes((key or b"")[:8]) for key in keys], np.uint64))
                failed = (
                    np.flatnonzero(~blocks[-1].any(axis=1)) if encoders else decode_all(sources, (2, 2))[1]
                )
                for row in map(int, failed):
                    # Beside other columns, a row may well have no image.
                    if sources[row] is not None or len(self.positions) == 1:
                        unreadable[row] = str(sources[row]) if isinstance(sources[row], Path) else ""
        embedding = np.hstack(blocks) if blocks else None
        return replace(values, texts=texts, images=images, embedding=embedding, unreadable=unreadable)

    def for_display(self, table: Table) -> pd.DataFrame | None:
        """Return what the report shows beside each suspect: nothing of embeddings and sparse matrices.

        Images become paths or bytes, by which the report knows them.
        """
        if not isinstance(table, pd.DataFrame):
            wide = sparse.issparse(table) or table.shape[1] > MAX_SHOWN
            return None if wide else pd.DataFrame(table, copy=False).add_prefix("x")
        shown = table.copy(deep=False)
        for position, kind in zip(self.positions, self.column_kinds, strict=True):
            if kind == "image":
                shown.isetitem(position, _absolute(table.iloc[:, position]))
        return shown.set_axis(self.column_kinds, axis=1) if list(shown.columns) == [0] else shown


def _conventions(
    frame: pd.DataFrame, positions: list[int], kinds: list[Kind]
) -> tuple[str | None, bool | None]:
    """Return the decimal mark and the order of dates of the first columns of text that were read with one."""
    types = frame.dtypes.tolist()
    of_texts = [kind for i, kind in zip(positions, kinds, strict=True) if types[i].kind in "OU"]
    marks = (DECIMAL_MARK[kind] for kind in of_texts if kind in DECIMAL_MARK)
    orders = (DAY_FIRST[kind] for kind in of_texts if DAY_FIRST.get(kind) is not None)
    return next(marks, None), next(orders, None)


def _notices(findings: dict[Any, Finding], *, strict: bool) -> list[str]:
    """Name the columns that are amiss, the worst first. The user's own estimator gets them all the same."""
    worst = {name: found.text for name, found in findings.items() if found.leave_out}
    if strict:
        notices = [f"The column {name!r} is left out: it {text}." for name, text in worst.items()]
    else:
        hiding = {name: text for name, text in worst.items() if HIDES in text}
        notices = [
            f"Drop the column {name!r}, if your estimator uses it: it {text}."
            for name, text in hiding.items()
        ]
    return notices + [
        f"The column {name!r} {found.text}." for name, found in findings.items() if name not in worst
    ]


def _absolute(images: pd.Series) -> list[Source]:
    return [source.absolute() if isinstance(source, Path) else source for source in as_sources(images)]
