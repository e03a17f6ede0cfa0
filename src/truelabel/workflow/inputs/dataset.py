"""A labelled file, with each column in its role."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from truelabel.data.parse.columns import tell_unread
from truelabel.data.parse.notation import Conventions, Kind
from truelabel.data.read.members import SAVED_INDEX
from truelabel.data.read.reading import open_table, read_table
from truelabel.data.read.table import Table, counted, listed
from truelabel.features.screening.screen import holds_old_labels
from truelabel.workflow.inputs.labels import Spellings, check_classes, tidy_labels
from truelabel.workflow.inputs.media import (
    check_class_folders,
    find_image_columns,
    is_image_folder,
    read_folder,
)
from truelabel.workflow.inputs.streaming import Opened, Passes


@dataclass
class Dataset:
    """The columns of a labelled file. All have one entry for each data row, in the file's order.

    Attributes
    ----------
    path : Path
        The file.
    labels : Series
        Categorical text, missing where no label is given.
    features : DataFrame or StoredFrame
        Every column that has no other role and is not ignored.
    ids, groups : Series or None
        Text. A row with no group is a group of its own.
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
    sample : DataFrame or None
        Rows of a table's features that are in memory, indexed by their positions: all, unless it is large.
    """

    path: Path
    labels: pd.Series
    features: Any
    ids: pd.Series | None
    groups: pd.Series | None
    conventions: Conventions
    notices: list[str]
    texts: list[str] | None = None
    images: list[str] = field(default_factory=list)
    reading: dict[str, Any] | None = None
    sample: Any = None

    def keep_conventions_in(self, model: Any) -> None:
        """Tell a model that was fitted to the typed features how the file wrote them."""
        if model.columns_ is not None:
            model.columns_ = replace(model.columns_, **asdict(self.conventions))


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
    passes: Passes | None = None,
) -> Dataset:
    """Read a labelled file, or a folder of images. See `truelabel.workflow.fit` for the arguments.

    Unless `for_training`, the other columns are only shown: there need be none, and dates stay as written. With
    `only`, no other column is a feature. A `table` that has been read already saves reading `path`. With
    `passes`, the features of a large table stay in its files.
    """
    ignore, text = ([names] if isinstance(names, str) else names for names in (ignore, text))
    named = [name for name in (label, id, group, image, *ignore, *text) if name is not None]
    if table is None and is_image_folder(Path(path)):
        return _load_folder(Path(path), named, spellings, many_classes)
    found = (open_table if passes else read_table)(path, named, sheet=sheet) if table is None else table
    if label is None:
        raise ValueError(
            f"Name the column of classes with --label. {found.path.name} has {listed(found.names)}."
        )
    roles = _Roles(label, id, group, image, ignore, text).found_in(found.header)
    names, left_out = roles.features(found.header, only)

    opened = Opened(found, [roles.label, roles.id, roles.group], passes)
    held = opened.held
    labels, merged = tidy_labels(held.categories(roles.label), spellings)
    check_classes(labels, many_classes=many_classes)
    ids = None if roles.id is None else read_ids(held, roles.id)

    sample = opened.sample(names or [roles.label], labels.notna().to_numpy())
    kinds, nested = roles.kinds(sample, names)
    typed, parts = opened.read(sample, kinds, Conventions(day_first=day_first), dates=for_training)
    features, unread = opened.drop_empty_columns(typed, parts)
    notices = held.notices + merged + left_out + typed.notices + nested + tell_unread(unread, held.path.name)
    if for_training and features.shape[1] == 0:
        raise ValueError(
            f"{held.path.name} has no column to learn from besides the label. Add columns that describe "
            "each row; those named by --id, --group and --ignore do not count."
        )
    images = [name for name in features.columns if kinds[name] == "image"]
    reading = {
        "label": roles.label,
        "id": roles.id,
        "image": roles.image,
        "sheet": sheet,
        "spellings": spellings,
        "day_first": typed.conventions.day_first,
        "for_training": for_training,
        "only": list(features.columns),
    }
    return Dataset(
        path=held.path,
        labels=labels,
        features=features,
        ids=opened.path_ids(sample, images) if ids is None else ids,
        groups=None if roles.group is None else held.text(roles.group).str.strip(),
        conventions=typed.conventions,
        notices=notices,
        texts=[name for name in roles.texts if name in features.columns] if roles.texts else None,
        images=images,
        reading=reading,
        sample=typed.frame,
    )


@dataclass(frozen=True)
class _Roles:
    """The columns that the user named."""

    label: str
    id: str | None
    group: str | None
    image: str | None
    ignored: Sequence[str]
    texts: Sequence[str]

    def found_in(self, header: Table) -> "_Roles":
        """Return them as the file spells them, or refuse one that is missing or has two roles."""
        label = header.find(self.label)
        id, group, image = (n if n is None else header.find(n) for n in (self.id, self.group, self.image))
        ignored, texts = list(map(header.find, self.ignored)), list(map(header.find, self.texts))
        if twice := [name for name in (image, *texts) if name and name in (label, group, *ignored)]:
            raise ValueError(
                f"Column {twice[0]!r} is --text or --image, so it cannot also be --label, --group or --ignore."
            )
        if label in (id, group, *ignored):
            raise ValueError(
                f"Column {label!r} is the label, so it cannot also be --id, --group or --ignore."
            )
        return _Roles(label, id, group, image, ignored, texts)

    def features(self, header: Table, only: Sequence[str] | None) -> tuple[list[str], list[str]]:
        """Return the columns that may be features, and a notice of any that is left out."""
        if only is not None:
            return [name for name in header.match(only) if name is not None and name != self.label], []
        taken = {self.label, self.id, self.group, *self.ignored} - {self.image, *self.texts}
        others = [name for name in header.names if name not in taken and not name.startswith(SAVED_INDEX)]
        old = [name for name in others if holds_old_labels(name)]
        notices = [f"Left out {listed(old)}: the labels from before they were corrected."] if old else []
        return [name for name in others if name not in old], notices

    def kinds(self, sample: Table, names: list[str]) -> tuple[dict[str, Kind | None], list[str]]:
        """Return those of the features that can be used, with their kinds where known, and a notice of the others."""
        unnamed = [name for name in names if name not in self.texts]
        images = [self.image] if self.image else find_image_columns(sample, unnamed)
        nested = [name for name in names if not sample.is_plain(name) and name not in images]
        kinds: dict[str, Kind | None] = {
            name: "text" if name in self.texts else None for name in names if name not in (*nested, *images)
        }
        notice = f"Left out {listed(nested)}: columns of lists, records or bytes cannot be used."
        return kinds | dict.fromkeys(images, "image"), [notice] if nested else []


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
    if ids.nunique() < len(ids):
        repeated = ids[ids.duplicated()].iloc[0]
        rows = ids.index[ids == repeated]
        raise ValueError(
            f"Column {name!r} of {table.path.name} holds {repeated!r} in rows {rows[0]} and {rows[1]} "
            f"(counted from 0). {advice} Rows that belong together are named with --group."
        )
    return ids
