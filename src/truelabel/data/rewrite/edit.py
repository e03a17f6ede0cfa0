"""What changes in a copy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.data.read.table import Table


@dataclass(frozen=True)
class Edit:
    """New labels for some rows of a table, rows to leave out, and a last column for the labels as they were.

    Attributes
    ----------
    column : int
        The position of the label column.
    labels : ndarray of shape (n_rows,)
        The position of each row's new label in `classes`, or -1 where it keeps the one it has.
    classes : list of str
    dropped : ndarray of bool, of shape (n_rows,)
    old_name : str
    """

    column: int
    labels: np.ndarray
    classes: list[str]
    dropped: np.ndarray
    old_name: str

    def changes(self) -> Iterator[tuple[int, str]]:
        """Yield each changed row, and its new label."""
        return ((row, self.classes[self.labels[row]]) for row in np.flatnonzero(self.labels >= 0).tolist())

    def part(self, rows: slice) -> "Edit":
        """Return the edit of some consecutive rows."""
        return replace(self, labels=self.labels[rows], dropped=self.dropped[rows])

    def examples(self, table: Table) -> dict[str, int]:
        """Return a row that has each label already, whose cell shows how the file stores it."""
        texts = table.text(table.names[self.column]).str.strip().drop_duplicates()
        return {text: int(row) for row, text in texts.dropna().items()}

    def applied(self, cells: pa.Table) -> pa.Table:
        """Return the edited cells. Each column keeps its type."""
        old, field = cells.column(self.column), cells.field(self.column)
        kind = old.type.value_type if pa.types.is_dictionary(old.type) else old.type
        changed = self.labels >= 0
        used, place = np.unique(self.labels[changed], return_inverse=True)
        try:
            added = pa.array([self.classes[number] for number in used], pa.string()).cast(kind)
        except pa.ArrowException as error:
            raise ValueError(
                f"Column {field.name!r} holds {kind} values, and a new label is none: {error}"
            ) from None
        source = np.arange(len(old))
        source[changed] = len(old) + place
        new = pa.chunked_array([*old.cast(kind).chunks, added]).take(source)
        if pa.types.is_dictionary(old.type):  # its categories keep their order, with any new ones last
            known = old.combine_chunks().dictionary
            levels = pa.concat_arrays([known, added]).unique()
            codes = pc.index_in(new.combine_chunks(), levels).cast(old.type.index_type)
            new = pa.DictionaryArray.from_arrays(codes, levels, ordered=old.type.ordered)
        edited = cells.set_column(self.column, field, new).append_column(self.old_name, old)
        return edited.filter(~self.dropped) if self.dropped.any() else edited
