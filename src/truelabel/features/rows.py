"""The rows of one fit, as the pipeline takes them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import indexable

from truelabel.data.parts import Parted, same
from truelabel.data.stored import StoredFrame
from truelabel.features.hashing.contents import Contents
from truelabel.features.hashing.identity import Identity
from truelabel.features.inputs import as_any_table, as_table, check_length, row_index
from truelabel.features.media import Media
from truelabel.features.schema import Schema
from truelabel.features.values import Values
from truelabel.threads import all_cores


@dataclass(frozen=True)
class Rows:
    """Rows in memory or in files, and how each is read.

    Attributes
    ----------
    parts : Parted
        All rows, a part at a time.
    read : callable
        Turns a part into what the views take: its `Values` or, for an estimator of the user's, the rows as given.
    schema : Schema
    hashes : Contents
        What tells copies of a row from other rows.
    identity : Identity
        What finds a checked row again.
    shown : DataFrame, StoredFrame or None
        What the report shows of each row.
    """

    parts: Parted
    read: Callable[[Any], Any]
    schema: Schema
    hashes: Contents
    identity: Identity
    shown: Any
    index: pd.Index | None
    notices: list[str]

    @classmethod
    def of(cls, X: Any, y: np.ndarray, media: Media | None, index: pd.Index | None = None) -> "Rows":
        """Read X, less the columns that give the class numbers `y` away.

        Without `media`, X is for an estimator of the user's. `index` names the rows if X itself does not.
        """
        table = X if isinstance(X, StoredFrame) else as_table(X) if media else as_any_table(X)
        check_length("X", table.shape[0], len(y))
        read: Callable[[Any], Any]
        shown: Any
        if isinstance(X, StoredFrame):  # a sample decides the schema, and each pass reads the parts again
            schema, notices = Schema.choose(X.sample, y[X.sample.index], media=media, n_rows=len(X))
            parts, read = replace(X.parts, width=schema.encoded_width + int(y.max()) + 1), schema.read
            values, shown, index = parts.then(replace(schema, encoders=[]).read), X, X.index
        else:  # the rows are read once, and kept
            schema, notices = Schema.choose(table, y, strict=media is not None, media=media)
            whole = schema.read_whole(table)
            parts, read = Parted.of(whole if media else indexable(X)[0], len(y)), same
            values, shown = Parted.of(whole, len(y)), schema.for_display(table)
            index = index if row_index(X) is None else row_index(X)
        with all_cores():
            hashes = Contents.of(values)
        identity = Identity.of(len(y), table if shown is None else shown, index)
        return cls(parts, read, schema, hashes, identity, shown, index, notices)

    def __len__(self) -> int:
        return len(self.parts)

    def take(self, positions: np.ndarray) -> Any:
        """Return what the views take of some rows."""
        return self.parts.then(self.read).at(positions, Values.join)
