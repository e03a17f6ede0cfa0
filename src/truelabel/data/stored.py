"""What stands in for a DataFrame that is too large to hold."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from truelabel.data.parts import Parted
from truelabel.threads import all_cores


@dataclass
class StoredFrame:
    """Typed columns that stay in their files. It has those few members of a DataFrame that an audit uses.

    Attributes
    ----------
    parts : Parted
        Gives each part as a DataFrame.
    sample : DataFrame
        Rows from all along it, many of them labelled, indexed by their positions.
    hashes : ndarray of shape (n_rows,)
        The number behind each row's fingerprint.
    held : DataFrame
        The columns that are held whole.
    index : Index, optional
    """

    parts: Parted
    sample: pd.DataFrame
    hashes: np.ndarray
    held: pd.DataFrame
    index: pd.Index | None = None
    # The rows last read, and those to read along with the next. They are lists so that `set_axis` shares them.
    _fetched: list[pd.DataFrame] = field(default_factory=list)
    _expected: list[np.ndarray] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.hashes)

    @property
    def columns(self) -> pd.Index:
        """The names of the columns."""
        return self.sample.columns

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self), len(self.columns)

    def __getitem__(self, name: str) -> pd.Series:
        return self.held[name]

    def set_axis(self, index: pd.Index) -> "StoredFrame":
        """Return the same rows with another index."""
        return replace(self, index=index)

    def expect(self, rows: np.ndarray) -> None:
        """Have some rows read along with the next that are taken, which saves a pass over the files."""
        self._expected.append(rows)

    def take(self, rows: np.ndarray) -> pd.DataFrame:
        """Return the rows at some positions."""
        if not len(rows):
            return self.sample[:0]
        if not self._fetched or not np.isin(rows, self._fetched[0].index).all():
            wanted = np.unique(np.concatenate([rows, *self._expected]))
            with all_cores():
                found = self.parts.then(partial(_typed_as, self.sample.dtypes)).at(wanted, pd.concat)
            self._fetched[:] = [found.set_axis(wanted)]
        return self._fetched[0].loc[rows]


def _typed_as(types: pd.Series, part: pd.DataFrame) -> pd.DataFrame:
    """Return the sample's columns of a part, with its categories as text."""
    part = part[types.index]
    return part.astype(types[part.select_dtypes("category").columns].to_dict())
