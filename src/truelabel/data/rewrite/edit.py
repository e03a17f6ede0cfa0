"""What changes in a copy."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.data.write.spelling import as_text

# Yields the named columns of a table, a part at a time, each in one type throughout.
Reader = Callable[[list[str]], Iterator[pa.Table]]

SPELLED_ROWS = 100  # of a class, after which no further part of a table is searched for its usual spelling


def from_memory(cells: pa.Table) -> Reader:
    """Return the reader of a table that is held whole."""
    return lambda names: iter([cells.select(names)])


class UsualCell(NamedTuple):
    """A cell that holds a class as the file usually spells it."""

    row: int
    value: pa.Scalar


@dataclass(frozen=True)
class Edit:
    """New labels for some rows of a table, rows to leave out, and a last column for the labels as they were.

    Attributes
    ----------
    name, old_name : str
        The label column, and the added one.
    classes : list of str
    given : ndarray of shape (n_rows,)
        The position of each row's label in `classes`, or -1 where it has none.
    labels : ndarray of shape (n_rows,)
        The position of each row's new label, or -1 where it keeps the one it has.
    dropped : ndarray of bool, of shape (n_rows,)
    """

    name: str
    old_name: str
    classes: list[str]
    given: np.ndarray
    labels: np.ndarray
    dropped: np.ndarray

    def examples(self, read: Reader) -> dict[int, UsualCell]:
        """Return an example of each new label that the table has already.

        A class is named without its padding, and in one Unicode form. Written so, it would be one more class.
        """
        wanted = np.unique(self.labels[self.labels >= 0])
        sizes = np.bincount(self.given + 1, minlength=len(self.classes) + 1)[1:]
        unseen, start = np.minimum(sizes, SPELLED_ROWS), 0
        counts: Counter[tuple[int, str]] = Counter()
        first: dict[tuple[int, str], UsualCell] = {}
        for cells in read([self.name]) if len(wanted) else ():
            spellings = as_text(cells[0]).fill_null("").dictionary_encode()
            codes, texts = spellings.indices.to_numpy(), spellings.dictionary.to_pylist()
            rows = np.full(len(texts), len(codes))
            np.minimum.at(rows, codes, np.arange(len(codes)))
            for text, row, count in zip(texts, rows.tolist(), np.bincount(codes).tolist(), strict=True):
                if (number := int(self.given[start + row])) >= 0:
                    first.setdefault((number, text), UsualCell(start + row, cells[0][row]))
                    counts[number, text] += count
                    unseen[number] -= count
            start += len(cells)
            if (unseen[wanted] <= 0).all():
                break
        usual = {key[0]: first[key] for key, _ in reversed(counts.most_common())}
        return {number: usual[number] for number in wanted.tolist() if number in usual}

    def applied(self, parts: Iterable[pa.Table], examples: dict[int, UsualCell]) -> Iterator[pa.Table]:
        """Yield the edited parts of a table. Each column keeps its type."""
        stop, new = 0, None
        wanted = np.unique(self.labels[self.labels >= 0])
        for cells in parts:
            rows = slice(stop, stop := stop + len(cells))
            old, field = cells[self.name], cells.field(self.name)
            if new is None:
                new = self._values(wanted.tolist(), examples, field.type)
            if len(changed := np.flatnonzero(self.labels[rows] >= 0)):
                column = _replaced(
                    old, changed, new.take(np.searchsorted(wanted, self.labels[rows][changed]))
                )
                cells = cells.set_column(cells.column_names.index(self.name), field, column)
            cells = cells.append_column(self.old_field(field), old)
            yield cells.filter(~self.dropped[rows]) if self.dropped[rows].any() else cells

    def old_field(self, label: pa.Field) -> pa.Field:
        """Return the field of the added column, which is like that of the `label` but for its name and number."""
        facts = {key: value for key, value in (label.metadata or {}).items() if key != b"PARQUET:field_id"}
        return label.with_name(self.old_name).with_metadata(facts)

    def _values(self, numbers: list[int], examples: dict[int, UsualCell], kind: pa.DataType) -> pa.Array:
        """Return some classes as values of the label column's type."""
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        cells = (examples[n].value if n in examples else pa.scalar(self.classes[n]) for n in numbers)
        try:
            return pa.concat_arrays([pa.nulls(0, kind), *(pa.repeat(cell, 1).cast(kind) for cell in cells)])
        except pa.ArrowException as error:
            raise ValueError(
                f"Column {self.name!r} holds {kind} values, and a new label is none: {error}"
            ) from None


def _replaced(old: pa.ChunkedArray, rows: np.ndarray, values: pa.Array) -> pa.ChunkedArray | pa.Array:
    source = np.arange(len(old))
    source[rows] = len(old) + np.arange(len(rows))
    new = pa.chunked_array([*old.cast(values.type).chunks, values]).take(source)
    if not pa.types.is_dictionary(old.type):
        return new
    levels = pa.concat_arrays([old.combine_chunks().dictionary, values]).unique()  # any new ones come last
    codes = pc.index_in(new.combine_chunks(), levels).cast(old.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=old.type.ordered)
