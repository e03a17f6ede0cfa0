"""A labelled file, with each column in its role."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from truelabel.features.screen import holds_old_labels
from truelabel.files.columns import Conventions, read_columns
from truelabel.files.reading import read_table
from truelabel.files.table import Table, counted, listed
from truelabel.workflow.labels import Spellings, check_classes, tidy_labels
from truelabel.workflow.media import check_class_folders, find_image_columns, read_folder, read_image_column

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
    texts : list of str or None
        The features that were named as text, if any were.
    images : list of str
        The features that hold images, as paths or bytes.
    reading : dict or None
        The arguments with which `load_dataset` reads the same columns of a later export in the same way.
    """

    path: Path
    labels: pd.Series
    features: pd.DataFrame
    ids: pd.Series | None
    groups: pd.Series | None
    conventions: Conventions
    notices: list[str]
    texts: list[str] | None = None
    images: list[str] = field(default_factory=list)
    reading: dict[str, Any] | None = None


def load_dataset(
    path: str | Path,
    label: str | None,
    *,
    id: str | None = None,
    group: str | None = None,
    ignore: Sequence[str] = (),
    text: Sequence[str] = (),
    image: str | None = None,
    sheet: str | None = None,
    day_first: bool | None = None,
    spellings: Spellings | None = None,
    many_classes: bool = False,
    for_training: bool = True,
    only: Sequence[str] | None = None,
    table: Table | None = None,
) -> Dataset:
    """Read a labelled file, or a folder of images. See `truelabel.workflow.fit` for the arguments.

    Unless `for_training`, the other columns are only shown: there need be none, and dates stay as written. With
    `only`, no other column is a feature. A `table` that has been read already saves reading `path`.
    """
    ignore, text = ([names] if isinstance(names, str) else names for names in (ignore, text))
    named = [name for name in (label, id, group, image, *ignore, *text) if name is not None]
    if Path(path).is_dir():
        return _load_folder(Path(path), named, spellings, many_classes)
    table = read_table(path, named, sheet=sheet) if table is None else table
    if label is None:
        raise ValueError(
            f"Name the column of classes with --label. {table.path.name} has {listed(table.names)}."
        )
    label = table.find(label)
    id, group, image = (None if name is None else table.find(name) for name in (id, group, image))
    ignored = {table.find(name) for name in ignore}
    texts = [table.find(name) for name in text]
    if twice := [name for name in (image, *texts) if name and name in (label, group, *ignored)]:
        raise ValueError(
            f"Column {twice[0]!r} is --text or --image, so it cannot also be --label, --group or --ignore."
        )
    if label in (id, group, *ignored):
        raise ValueError(f"Column {label!r} is the label, so it cannot also be --id, --group or --ignore.")

    labels, notices = tidy_labels(table.text(label), spellings)
    check_classes(labels, many_classes=many_classes)
    ids = None if id is None else read_ids(table, id)

    taken = {label, id, group, *ignored} - {image, *texts}
    others = [name for name in table.names if name not in taken and not name.startswith(PANDAS_INDEX)]
    if only is not None:
        others = [name for name in table.match(only) if name is not None and name != label]
    elif old := [name for name in others if holds_old_labels(name)]:
        notices.append(f"Left out {listed(old)}: the labels from before they were corrected.")
        others = [name for name in others if name not in old]
    images = [image] if image else find_image_columns(table, [name for name in others if name not in texts])
    if nested := [name for name in others if not table.is_plain(name) and name not in images]:
        notices.append(f"Left out {listed(nested)}: columns of lists, records or bytes cannot be used.")
    kinds = {name: "text" if name in texts else None for name in others if name not in (*nested, *images)}
    columns = read_columns(table, kinds, Conventions(day_first=day_first), dates=for_training)
    for name in images:
        columns.frame[name], paths = read_image_column(table, name)
        ids = paths if ids is None else ids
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
        texts=[name for name in texts if name in features] if texts else None,
        images=[name for name in images if name in features],
        reading={"label": label, "id": id, "image": image, "sheet": sheet, "spellings": spellings}
        | {"day_first": columns.conventions.day_first, "for_training": for_training, "only": list(features)},
    )


def _load_folder(path: Path, named: list[str], spellings: Spellings | None, many_classes: bool) -> Dataset:
    if named:
        raise ValueError(
            f"{path} is a folder, in which each subfolder is a class. It has no column {named[0]!r}, so leave "
            "out the options that name columns."
        )
    images, ids, labels = read_folder(path)
    check_class_folders(path, labels)
    labels, notices = tidy_labels(labels, spellings)
    check_classes(labels, many_classes=many_classes)
    reading = {"label": None, "sheet": None, "spellings": spellings, "for_training": True, "only": None}
    return Dataset(
        path, labels, images.to_frame(), ids, None, Conventions(), notices, None, [str(images.name)], reading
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
