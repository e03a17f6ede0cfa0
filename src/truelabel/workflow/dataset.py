"""A labelled file, with each column in its role."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from truelabel.files.columns import Conventions, read_columns
from truelabel.files.reading import read_table
from truelabel.files.table import Table, counted, listed
from truelabel.workflow.labels import Spellings, check_classes, tidy_labels

# What pandas calls a frame's unnamed index when it saves one to Parquet.
PANDAS_INDEX = "__index_level_"


@dataclass
class Dataset:
    """The columns of a labelled file. All have one entry for each data row, in the file's order.

    Attributes
    ----------
    path : Path
        The file.
    labels : Series
        Text, missing where no label is given.
    features : DataFrame
        Every column that has no other role and is not ignored.
    ids, groups : Series or None
        Text.
    conventions : Conventions
        How the file writes numbers and dates.
    notices : list of str
        What the user should know about how it was read.
    """

    path: Path
    labels: pd.Series
    features: pd.DataFrame
    ids: pd.Series | None
    groups: pd.Series | None
    conventions: Conventions
    notices: list[str]


def load_dataset(
    path: str | Path,
    label: str,
    *,
    id: str | None = None,
    group: str | None = None,
    ignore: Sequence[str] = (),
    sheet: str | None = None,
    day_first: bool | None = None,
    spellings: Spellings | None = None,
    many_classes: bool = False,
    for_training: bool = True,
) -> Dataset:
    """Read a labelled file. See `truelabel.workflow.fit` for the arguments.

    Unless `for_training`, the other columns are only shown: there need be none, and dates stay as written.
    """
    ignore = [ignore] if isinstance(ignore, str) else ignore
    table = read_table(path, [name for name in (label, id, group, *ignore) if name is not None], sheet=sheet)
    label = table.find(label)
    id, group = (None if name is None else table.find(name) for name in (id, group))
    ignored = {table.find(name) for name in ignore}
    if label in (id, group, *ignored):
        raise ValueError(f"Column {label!r} is the label, so it cannot also be --id, --group or --ignore.")

    labels, notices = tidy_labels(table.text(label), spellings)
    check_classes(labels, many_classes=many_classes)
    ids = None if id is None else read_ids(table, id)

    taken = {label, id, group, *ignored}
    others = [name for name in table.names if name not in taken and not name.startswith(PANDAS_INDEX)]
    if nested := [name for name in others if not table.is_plain(name)]:
        notices.append(f"Left out {listed(nested)}: columns of lists, records or bytes cannot be used.")
    kinds = dict.fromkeys(name for name in others if name not in nested)
    columns = read_columns(table, kinds, Conventions(day_first=day_first), dates=for_training)
    features = columns.frame.dropna(axis="columns", how="all")
    if for_training and features.shape[1] == 0:
        raise ValueError(
            f"{table.path.name} has no column to learn from besides the label. Add columns that describe "
            "each row; those named by --id, --group and --ignore do not count."
        )
    return Dataset(
        path=table.path,
        labels=labels,
        features=features,
        ids=ids,
        groups=None if group is None else _read_groups(table, group),
        conventions=columns.conventions,
        notices=table.notices + notices + columns.notices,
    )


def read_ids(table: Table, name: str) -> pd.Series:
    """Return a column as text that names each row, or raise ValueError if it does not."""
    ids = table.text(name).str.strip()
    advice = "An id must name exactly one row: correct it, choose another column, or leave out --id."
    if blank := int(ids.isna().sum()):
        raise ValueError(
            f"Column {name!r} of {table.path.name} is blank in {counted(blank, 'row')}, first in row "
            f"{ids.isna().idxmax()} (counted from 0). {advice}"
        )
    if not ids.is_unique:
        repeated = ids[ids.duplicated()].iloc[0]
        rows = ids.index[ids == repeated]
        raise ValueError(
            f"Column {name!r} of {table.path.name} holds {repeated!r} in rows {rows[0]} and {rows[1]} "
            f"(counted from 0). {advice} Rows that belong together are named with --group."
        )
    return ids


def _read_groups(table: Table, name: str) -> pd.Series:
    """Return the groups as text. A row with none is a group of its own."""
    groups = table.text(name).str.strip()
    blank = groups.index[groups.isna()]
    groups[blank] = [f" row {row}" for row in blank]  # no name from the file starts with a space
    return groups
