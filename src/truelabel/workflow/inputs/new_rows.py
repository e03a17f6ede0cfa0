"""The rows to predict, read as the model's own were."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truelabel.data.images import SUFFIXES
from truelabel.data.parse.columns import TypedColumns, Unread, read_columns, tell_unread
from truelabel.data.parse.notation import Conventions
from truelabel.data.read.reading import open_table
from truelabel.data.read.table import Table, counted, listed
from truelabel.workflow.inputs.dataset import read_ids
from truelabel.workflow.inputs.drift import check_drift
from truelabel.workflow.inputs.media import (
    find_image_columns,
    image_home,
    is_image_folder,
    read_folder,
    read_images,
)
from truelabel.workflow.inputs.streaming import Opened, PartReader, Passes


@dataclass
class NewRows:
    """What a model is to predict.

    Attributes
    ----------
    name : str
        Of the file or folder.
    X
        What the model takes or, with a `reader`, the files of a large table.
    skipped : list of int
        Rows that are to get no prediction.
    names : dict
        The model's name for each column that the `reader` gives.
    """

    name: str
    X: Any
    ids: pd.Series | None
    notices: list[str] = field(default_factory=list)
    unread: dict[str, Unread] = field(default_factory=dict)
    skipped: list[int] = field(default_factory=list)
    reader: PartReader | None = None
    names: dict[str, str] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        """The number of rows, the skipped ones included."""
        return len(self.X)


def read_new_rows(
    data: Path,
    model: Any,
    conventions: Conventions,
    passes: Passes,
    *,
    id: str | None,
    image: str | None,
    sheet: str | None,
) -> NewRows:
    """Read a table or some images. See `truelabel.workflow.predict` for the arguments."""
    if model.columns_ is None:
        return _read_pixels(data, model, id, image)
    kinds = model.columns_.kinds
    if is_image_folder(data) or (data.suffix.lower() in SUFFIXES and data.is_file()):
        return _read_image_files(data, kinds)
    plain = {name: kind for name, kind in kinds.items() if kind != "image"}
    found = open_table(data, list(plain), sheet=sheet)
    id, names = id and found.header.find(id), _own_names(found.header, plain)
    opened = Opened(found, [id], passes)
    ids = read_ids(opened.held, id) if id else None

    sample = opened.sample(names if len(plain) == len(kinds) else found.names)[0]
    typed = _read_typed(sample, names, plain, conventions)
    images = _image_columns(sample, [name for name in kinds if name not in plain], image)
    ids = opened.path_ids(sample, images) if ids is None else ids
    names, notices = names | images, opened.held.notices + typed.notices
    unread = {names[own] for own, found in typed.unread.items() if found.count}
    notices += check_drift(model, typed.frame.rename(columns=names), data.name, unread)
    if opened.files is not None:
        reader = PartReader.like(sample, typed, images)
        return NewRows(data.name, opened.files.only(reader.names), ids, notices, reader=reader, names=names)
    for own in images:
        typed.frame[own] = read_images(sample, own, image_home(sample, own))
    return NewRows(data.name, typed.frame.rename(columns=names), ids, notices, typed.unread)


def read_as(table: Table, kinds: dict[str, Any], conventions: Conventions) -> TypedColumns:
    """Read each column that a model uses as the kind, and under the name, that it had at fit."""
    typed = _read_typed(table, names := _own_names(table, kinds), kinds, conventions)
    notices = typed.notices + tell_unread(typed.unread, table.path.name)
    return replace(typed, frame=typed.frame.rename(columns=names), notices=notices)


def _read_typed(
    table: Table, names: dict[str, str], kinds: dict[str, Any], fallback: Conventions
) -> TypedColumns:
    # A kind may start with a convention, as "day-first date" does. The file's own counts instead.
    return read_columns(table, {own: kinds[name].split()[-1] for own, name in names.items()}, fallback)


def _own_names(table: Table, kinds: dict[str, Any]) -> dict[str, str]:
    """Return the model's name for each column of the table that it uses."""
    found = table.match(list(kinds))
    if missing := [name for name, own in zip(kinds, found, strict=True) if own is None]:
        raise ValueError(
            f"{table.path.name} lacks {counted(len(missing), 'column')} that the model needs: "
            f"{listed(missing)}. Its columns are {listed(table.names)}."
        )
    return dict(zip(map(str, found), kinds, strict=True))


def _image_columns(table: Table, images: list[str], named: str | None) -> dict[str, str]:
    """Do as `_own_names` for the model's columns of `images`. A single one may have another name now."""
    if named is not None and len(images) != 1:
        raise ValueError(f"--image is for a model with one column of images, and this one has {len(images)}.")
    if named is not None:
        return {table.find(named): images[0]}
    if len(images) != 1 or table.match(images)[0]:
        return _own_names(table, dict.fromkeys(images))
    if len(choices := find_image_columns(table, table.names)) != 1:
        raise ValueError(
            f"Name the column of images with --image. {table.path.name} has {listed(table.names)}."
        )
    return {choices[0]: images[0]}


def _read_image_files(data: Path, kinds: dict[str, Any]) -> NewRows:
    if list(kinds.values()) != ["image"]:
        found = "a folder with no table in it" if data.is_dir() else "an image"
        raise ValueError(
            f"{data} is {found}, but this model needs a file with the columns {listed(list(kinds))}."
        )
    images, ids = read_folder(data)[:2] if data.is_dir() else (pd.Series([data]), pd.Series([data.name]))
    return NewRows(data.name, images.to_frame(*kinds), ids)


def _read_pixels(data: Path, model: Any, id: str | None, image: str | None) -> NewRows:
    """Read images for a network."""
    from truelabel.workflow.inputs.image_data import load_images

    channels, height, width = model.graph_.find("network").settings["input_shape"]
    found = load_images(data, labelled=False, image=image, id=id, size=(height, width))
    pixels = found.pixels if channels == 3 else found.pixels[:].mean(axis=3).round().astype(np.uint8)
    return NewRows(data.name, pixels, found.ids, found.notices(), skipped=list(found.unreadable))
