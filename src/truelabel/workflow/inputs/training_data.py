"""What `train` reads: training and test data of one kind, and a known noise matrix."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truelabel.data.images import LazyImages, list_images
from truelabel.data.parse.notation import Conventions
from truelabel.data.read.members import files_in
from truelabel.data.read.reading import read_table
from truelabel.features.schema import Schema
from truelabel.inference.encoding import encode_labels
from truelabel.nn.estimator.inputs import table_matrix
from truelabel.noise import check_noise_matrix
from truelabel.noise.planting import plant_noise, planted_matrix
from truelabel.store.folder import digest
from truelabel.workflow.inputs.dataset import Dataset, load_dataset
from truelabel.workflow.inputs.image_data import holds_images, load_images
from truelabel.workflow.inputs.labels import Spellings, check_classes, tidy_labels
from truelabel.workflow.inputs.media import check_class_folders, is_image_folder
from truelabel.workflow.inputs.new_rows import read_as


@dataclass
class TrainingData:
    """A data set, what the network reads of it, and any test data as (X, labels)."""

    dataset: Dataset
    X: Any
    test: Any
    digests: list[str]

    @property
    def classes(self) -> np.ndarray:
        """The classes, sorted."""
        return encode_labels(self.dataset.labels)[0]

    def planted(self, noise: str | None, seed: int) -> pd.Series:
        """Return the labels, with the described noise planted among those that are given."""
        labels = self.dataset.labels.copy()
        if noise is None:
            return labels
        classes, codes = encode_labels(labels)
        rows, X = np.flatnonzero(codes >= 0), None
        if planted_matrix(noise, len(classes)) is None:
            if isinstance(self.X, LazyImages):
                raise ValueError(f"The noise {noise} needs all the images in memory. Use a smaller --size.")
            table = isinstance(self.X, pd.DataFrame)
            X = (table_matrix(self.X, labels) if table else self.X)[rows]
        labels.iloc[rows] = classes[plant_noise(noise, X, codes[rows], len(classes), seed)]
        return labels


def load_training_data(
    path: Path,
    test: Path | None,
    *,
    planting: bool,
    label: str | None = None,
    image: str | None = None,
    size: int | None = None,
    **reading: Any,
) -> TrainingData:
    """Read the data of `train`, which describes the arguments. `planting` says that noise will be added."""
    images = holds_images(path, image)
    if test is not None and holds_images(test, image if test.is_file() else None) != images:
        raise ValueError(f"{path.name} and the test data {test.name} must both be tables, or both images.")
    if images:
        dataset, X, held = _images(path, test, label, image, size, **reading)
    elif label is None or size is not None:
        raise ValueError(
            f"{path.name} is a table, so name its column of classes with --label, and leave out --size."
        )
    else:
        dataset = load_dataset(path, label, **reading)
        X, held = dataset.features, None
        if planting or test is not None:
            columns, notices = Schema.choose(X, encode_labels(dataset.labels)[1])
            held = None if test is None else _test_table(test, dataset, columns.kinds, reading)
            if planting:  # A copy of the label would no longer look like one, and would give the truth away.
                X = X[list(columns.kinds)]
                dataset.notices += notices
    return TrainingData(dataset, X, held, [_digest(each) for each in (path, test) if each is not None])


def _images(
    path: Path,
    test: Path | None,
    label: str | None,
    image: str | None,
    size: int | None,
    *,
    id: str | None = None,
    group: str | None = None,
    spellings: Spellings | None = None,
    many_classes: bool = False,
    **_: Any,  # The options that concern a table's other columns, none of which is learned from here.
) -> tuple[Dataset, Any, Any]:
    side = None if size is None else (size, size)
    found = load_images(path, label=label, image=image, id=id, group=group, size=side)
    if path.is_dir():
        check_class_folders(path, found.labels)
    labels, notices = tidy_labels(found.labels, spellings)
    check_classes(labels, many_classes=many_classes)
    notices, held = found.notices() + notices, None
    if test is not None:
        names: dict[str, Any] = {} if test.is_dir() else {"label": label, "image": image}
        tested = load_images(test, size=found.pixels.shape[1:3], **names)
        held, notices = (tested.pixels, tidy_labels(tested.labels, spellings)[0]), notices + tested.notices()
    dataset = Dataset(path, labels, found.shown(), found.ids, found.groups, Conventions(), notices)
    return dataset, found.pixels, held


def _test_table(
    path: Path, dataset: Dataset, kinds: dict[str, Any], reading: dict[str, Any]
) -> tuple[pd.DataFrame, pd.Series]:
    label = dataset.labels.name
    table = read_table(path, [label, *kinds], sheet=reading.get("sheet"))
    labels = tidy_labels(table.text(table.find(label)), reading.get("spellings"))[0]
    return read_as(table, kinds, dataset.conventions).frame, labels


def _digest(path: Path) -> str:
    """Return the SHA-256 of a file, or of the names and digests of a folder's images or tables."""
    if not path.is_dir():
        return digest(path)
    total = hashlib.sha256()
    for file in list_images(path).paths if is_image_folder(path) else files_in(path):
        line = f"{digest(file) if file.is_file() else ''}  {file.relative_to(path).as_posix()}\n"
        total.update(line.encode(errors="surrogateescape"))
    return total.hexdigest()


def read_noise_matrix(path: str | Path, classes: np.ndarray) -> np.ndarray:
    """Read a table with the true class in its first column, and a further column for each given label."""
    table = read_table(path)
    cells = {name: table.text(name).str.replace(",", ".").to_numpy() for name in table.names[1:]}
    return check_noise_matrix(pd.DataFrame(cells, index=table.text(table.names[0])), classes=classes)
