"""The rows to predict, read as the model's own were."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truelabel.data.images import SUFFIXES
from truelabel.data.parse.columns import Parsed, TypedColumns, read_columns, tell_unread
from truelabel.data.parse.notation import DAY_FIRST, Conventions, Kind
from truelabel.data.parts import Parted
from truelabel.data.read.members import SAVED_INDEX
from truelabel.data.read.reading import open_table
from truelabel.data.read.table import Table, counted, listed
from truelabel.features.schema import Schema
from truelabel.workflow.inputs.dataset import read_ids
from truelabel.workflow.inputs.drift import check_drift
from truelabel.workflow.inputs.media import find_image_columns, is_image_folder, read_folder
from truelabel.workflow.inputs.streaming import Opened, Passes, in_memory

_NUMBER_AS_NAME = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?( \(\d+\))?")  # a repeated name ends in (2)


@dataclass
class NewRows:
    """What a model is to predict.

    Attributes
    ----------
    parts : Parted
        Gives each part as `Parsed`, in the form that the model takes.
    skipped : list of int
        Rows that are to get no prediction.
    """

    parts: Parted
    ids: pd.Series | None
    notices: list[str] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)


def read_new_rows(
    data: Path,
    model: Any,
    trained: Conventions,
    passes: Passes,
    *,
    id: str | None,
    image: str | None,
    sheet: str | None,
    day_first: bool | None,
) -> NewRows:
    """Read a table or some images, given the conventions of training. See `truelabel.workflow.predict`."""
    if (schema := model.columns_) is None:
        return _read_pixels(data, model, id, image)
    kinds = schema.kinds
    if is_image_folder(data) or (data.suffix.lower() in SUFFIXES and data.is_file()):
        return _read_image_files(data, kinds)
    if day_first is not None:  # the user's word outranks training
        trained = replace(trained, day_first=day_first)
        kinds = {name: "date" if kind in DAY_FIRST else kind for name, kind in kinds.items()}

    plain = [name for name, kind in kinds.items() if kind != "image"]
    found = open_table(data, plain if schema.names else [id] if id else [], sheet=sheet)
    id = id and found.header.find(id)
    notices: list[str] = []
    if schema.names or not plain:
        names = _own_names(found.header, plain)
        images = [name for name, kind in kinds.items() if kind == "image"]
    else:
        (names, notices), images = _by_position(found.header, schema, id), []
        unused = "number" if schema.wide_sparse else "category"
        kinds = {name: kinds.get(name, unused) for name in names.values()}
    opened = Opened(found, [id], passes)
    ids = read_ids(opened.held, id) if id else None

    sample = opened.sample(found.names if images else names)
    names |= _image_columns(sample, images, image)
    typed, parts = opened.read(
        sample, {own: kinds[name] for own, name in names.items()}, trained, width=schema.encoded_width
    )
    if ids is None:
        ids = opened.path_ids(sample, [own for own, name in names.items() if kinds[name] == "image"])
    unread = {names[own] for own, values in typed.unread.items() if values.count}
    notices += opened.held.notices + typed.notices
    notices += check_drift(model, typed.frame.rename(columns=names), data.name, unread)
    return NewRows(parts.then(partial(_renamed, names)), ids, notices)


def read_as(table: Table, kinds: dict[str, Kind], conventions: Conventions) -> TypedColumns:
    """Read each column that a model uses as the kind, and under the name, that it had at fit."""
    names = _own_names(table, list(kinds))
    typed = read_columns(table, {own: kinds[name] for own, name in names.items()}, conventions)
    notices = typed.notices + tell_unread(typed.unread, table.path.name)
    return replace(typed, frame=typed.frame.rename(columns=names), notices=notices)


def _renamed(names: dict[str, str], part: Parsed) -> Parsed:
    return part._replace(frame=part.frame[list(names)].set_axis(list(names.values()), axis="columns"))


def _by_position(table: Table, schema: Schema, id: str | None) -> tuple[dict[str, str], list[str]]:
    """Do as `_own_names` for a model whose columns have no names, with a notice unless the file numbers its own."""
    own = [name for name in table.names if name != id and not name.startswith(SAVED_INDEX)]
    numbers = list(map(str, range(min(schema.n_columns, len(own)))))
    if len(numbers) == schema.n_columns and set(numbers) <= set(own):
        return dict(zip(numbers, numbers, strict=True)), []
    if schema.n_columns != len(own):
        raise ValueError(
            f"The model was fitted to {counted(schema.n_columns, 'column')} without names, which it finds by "
            f"position, but {table.path.name} has {len(own):,}: {listed(own)}. Give it just those columns, in the "
            "order of training, and any --id."
        )
    numbered = all(map(str.isdecimal, own)) and own == sorted(own, key=int)
    if not numbered and all(map(_NUMBER_AS_NAME.fullmatch, own)):
        raise ValueError(
            f"The first row of {table.path.name} holds numbers: {listed(own, 3)}. Put a header above it, with any "
            "names."
        )
    notice = f"The model's columns have no names, so these were taken in their order: {listed(own)}."
    return dict(zip(own, numbers, strict=True)), [notice]


def _own_names(table: Table, names: list[str]) -> dict[str, str]:
    """Return the model's name for each column of the table that it uses."""
    found = table.match(names)
    if missing := [name for name, own in zip(names, found, strict=True) if own is None]:
        raise ValueError(
            f"{table.path.name} lacks {counted(len(missing), 'column')} that the model needs: "
            f"{listed(missing)}. Its columns are {listed(table.names)}."
        )
    return dict(zip(map(str, found), names, strict=True))


def _image_columns(table: Table, images: list[str], named: str | None) -> dict[str, str]:
    """Do as `_own_names` for the model's columns of `images`. A single one may have another name now."""
    if named is not None and len(images) != 1:
        raise ValueError(f"--image is for a model with one column of images, and this one has {len(images)}.")
    if named is not None:
        return {table.find(named): images[0]}
    if len(images) != 1 or table.match(images)[0]:
        return _own_names(table, images)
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
    return NewRows(in_memory(images.to_frame(*kinds), {}), ids)


def _read_pixels(data: Path, model: Any, id: str | None, image: str | None) -> NewRows:
    """Read images for a network."""
    from truelabel.workflow.inputs.image_data import load_images

    channels, height, width = model.graph_.find("network").settings["input_shape"]
    found = load_images(data, labelled=False, image=image, id=id, size=(height, width))
    pixels = found.pixels if channels == 3 else found.pixels[:].mean(axis=3).round().astype(np.uint8)
    return NewRows(in_memory(pixels, {}), found.ids, found.notices(), list(found.unreadable))
