"""A file of another model's probabilities, matched to the rows and classes of the data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from truelabel.data.parse.columns import read_columns
from truelabel.data.read.reading import read_table
from truelabel.data.read.table import Table, counted, listed
from truelabel.data.write.writing import unprotect
from truelabel.features.hashing.identity import spell
from truelabel.workflow.inputs.dataset import Dataset, read_ids
from truelabel.workflow.predicting import PROBABILITY

COMPARED_ROWS = 5000


def read_probabilities(path: Path, dataset: Dataset) -> tuple[np.ndarray, list[str], list[str]]:
    """Return a row of probabilities for each row of the data, the class of each column, and notices."""
    classes = sorted(dataset.labels.dropna().unique())
    if path.suffix.lower() == ".npy":
        return *_map_array(path, classes, dataset), []
    table = read_table(path, classes + [PROBABILITY + name for name in classes])
    columns = _class_columns(table, classes)
    values = _probabilities(table, list(columns.values()))[_row_order(table, dataset, set(columns.values()))]
    return values, list(columns), table.notices


def _map_array(path: Path, classes: list[str], dataset: Dataset) -> tuple[np.ndarray, list[str]]:
    """Map an array into memory. Its columns are the classes as scikit-learn sorts them: numbers by their value."""
    try:
        values = np.lib.format.open_memmap(path, "r")
    except ValueError:
        raise ValueError(
            f"{path.name} is damaged, or is not an array of numbers saved by numpy.save."
        ) from None
    numbers = pd.to_numeric(pd.Series(classes), errors="coerce")
    if numbers.notna().all():
        as_text, classes = classes, [classes[i] for i in numbers.argsort(kind="stable")]
        if values.shape == (len(dataset.labels), len(classes)):  # the model may have had the numbers as text
            classes = max(classes, as_text, key=lambda order: _agreement(values, order, dataset.labels))
        if (
            values.ndim == 2
            and len(classes) < values.shape[1]
            and set(classes) <= set(map(str, range(values.shape[1])))
        ):
            classes = list(map(str, range(values.shape[1])))  # some class numbers are on no row
    if values.shape != (len(dataset.labels), len(classes)):
        raise ValueError(
            f"{path.name} has the shape {values.shape}, not {len(dataset.labels), len(classes)}. {dataset.path.name} "
            f"needs a row for each of its rows, and a column for each of the classes {listed(classes)}, in that order."
        )
    return values, classes


def _agreement(values: np.ndarray, classes: list[str], labels: pd.Series) -> int:
    rows = slice(None, None, len(labels) // COMPARED_ROWS + 1)
    return int((pd.Index(classes).get_indexer(labels.iloc[rows]) == values[rows].argmax(axis=1)).sum())


def _class_columns(table: Table, classes: list[str]) -> dict[str, str]:
    """Return the column of each class, including classes that no row is labelled with."""
    prefixed = table.match([PROBABILITY + name for name in classes])
    bare = table.match(classes)
    found = max(prefixed, bare, key=lambda names: sum(name is not None for name in names))
    if missing := [name for name, column in zip(classes, found, strict=True) if column is None]:
        raise ValueError(
            f"{table.path.name} has no probabilities for {listed(missing, 5)}. Give it a header with a "
            f"column for each class, named like {PROBABILITY + missing[0]!r} or {missing[0]!r}. Its columns "
            f"are {listed(table.names)}."
        )
    columns = {name: str(column) for name, column in zip(classes, found, strict=True)}
    if found is prefixed:
        unused = [name for name in table.names if name.startswith(PROBABILITY) and name not in found]
        columns = {name.removeprefix(PROBABILITY): name for name in unused} | columns
    return dict(sorted(columns.items()))


def _probabilities(table: Table, names: list[str]) -> np.ndarray:
    frame = read_columns(table, dict.fromkeys(names), dates=False).frame
    for name, values in frame.items():
        unread = (
            values.isna() if pd.api.types.is_numeric_dtype(values) else pd.to_numeric(values, "coerce").isna()
        )
        if unread.any():
            raise ValueError(
                f"Column {name!r} of {table.path.name} has no number in row {unread.idxmax()} (counted from "
                "0). Every row needs a probability for every class."
            )
    return frame.to_numpy(dtype=np.float64)


def _row_order(table: Table, dataset: Dataset, class_columns: set[str]) -> np.ndarray:
    """Return, for each row of the data, the position of its probabilities."""
    name, rows = table.path.name, len(dataset.labels)
    if dataset.ids is not None:
        found = [
            column for column in table.match([str(dataset.ids.name), "id"]) if column not in class_columns
        ]
        if column := next(filter(None, found), None):
            ids = read_ids(table, column)
            if not dataset.ids.isin(ids).all():
                ids = pd.Index(unprotect(pa.array(ids)).to_pandas())
            order = pd.Index(ids).get_indexer(dataset.ids)
            if (order < 0).any():
                raise ValueError(f"{name} has no row for the id {listed(list(dataset.ids[order < 0]), 3)}.")
            return order
    if len(table) != rows:
        raise ValueError(
            f"{name} has {counted(len(table), 'row')} but {dataset.path.name} has {rows:,}. It needs a row "
            "of probabilities for each row of the data, unlabelled ones included."
        )
    column = table.match(["row"])[0]
    if column is None or column in class_columns:
        _check_same_order(table, dataset, class_columns)
        return np.arange(rows)
    numbers = pd.to_numeric(table.text(column), errors="coerce").to_numpy(dtype=np.float64)
    order = np.argsort(numbers)
    if not any(np.array_equal(numbers[order], np.arange(rows) + first) for first in (0, 1)):
        raise ValueError(
            f"Column {column!r} of {name} must hold each row number from 0 to {rows - 1:,} once. Correct "
            "it, or remove it if the rows are in the order of the data."
        )
    return order


def _check_same_order(table: Table, dataset: Dataset, class_columns: set[str]) -> None:
    """Refuse to match rows by position where a column of both files names the same rows in another order."""
    features = dataset.sample
    shared = [name for name in table.names if name in features and name not in class_columns]
    theirs = read_columns(table, dict.fromkeys(filter(table.is_plain, shared)), dates=False).frame
    for name, column in theirs.items():
        ours, found = spell(features[name]), spell(column)
        if (
            (ours != found[features.index]).any()
            and len(set(found)) == len(found)
            and set(ours) <= set(found)
        ):
            raise ValueError(
                f"By the column {name!r}, the rows of {table.path.name} are in another order than those of "
                f"{dataset.path.name}. To match them by that column, add --id {name}."
            )
