"""What changes in a copy."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.files.table import Table


@dataclass(frozen=True)
class Edit:
    """New labels for some rows of a table, rows to leave out, and a last column for the labels as they were.

    Attributes
    ----------
    column : int
        The position of the label column.
    labels : dict of int to str
        The new label of each changed row, as text.
    dropped : ndarray of bool, of shape (n_rows,)
    old_name : str
    """

    column: int
    labels: dict[int, str]
    dropped: np.ndarray
    old_name: str

    def examples(self, table: Table) -> dict[str, int]:
        """Return a row that has each new label already, whose cell shows how the file stores it."""
        texts = table.text(table.names[self.column]).str.strip().drop_duplicates()
        return {text: int(row) for row, text in texts[texts.isin(set(self.labels.values()))].items()}

    def applied(self, cells: pa.Table) -> pa.Table:
        """Return the edited cells. Each column keeps its type."""
        old, field = cells.column(self.column), cells.field(self.column)
        kind = old.type.value_type if pa.types.is_dictionary(old.type) else old.type
        try:
            added = pa.array(list(self.labels.values()), pa.string()).cast(kind)
        except pa.ArrowException as error:
            raise ValueError(
                f"Column {field.name!r} holds {kind} values, and a new label is none: {error}"
            ) from None
        source = np.arange(len(old))
        source[list(self.labels)] = len(old) + np.arange(len(added))
        new = pa.chunked_array([*old.cast(kind).chunks, added]).take(source)
        if pa.types.is_dictionary(old.type):  # its categories keep their order, with any new ones last
            known = old.combine_chunks().dictionary
            levels = pa.concat_arrays([known, added]).unique()
            codes = pc.index_in(new.combine_chunks(), levels).cast(old.type.index_type)
            new = pa.DictionaryArray.from_arrays(codes, levels, ordered=old.type.ordered)
        edited = cells.set_column(self.column, field, new).append_column(self.old_name, old)
        return edited.filter(~self.dropped) if self.dropped.any() else edited
