"""The answers that a run folder has gathered, matched to today's data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from truelabel.audit.result import Audit
from truelabel.data.read.header import name_key
from truelabel.data.read.table import counted
from truelabel.data.stored import StoredFrame
from truelabel.features.hashing.identity import Identity
from truelabel.review.answers import NO_ANSWER, NOT_FOUND, class_numbers
from truelabel.review.lines import COLUMNS, as_lines, read_lines
from truelabel.review.locate import GONE, check_ids_last, edited, locate
from truelabel.store.folder import CHECKED, FINGERPRINTS, digest, is_unchanged, read_summary
from truelabel.workflow.inputs.dataset import Dataset, load_dataset
from truelabel.workflow.inputs.streaming import Passes
from truelabel.workflow.progress import silent


@dataclass
class Review:
    """A data set, the folder of its earlier run if there is one, and the answers so far.

    Attributes
    ----------
    lines : DataFrame
        What ``checked.csv`` is to hold, the oldest answer first. ``row`` is empty where none matches today.
    classes : ndarray
        The labels that an answer may name.
    earlier : dict
        The summary of the earlier run, or empty.
    stored : str or None
        The digest of ``checked.csv`` when it was read.
    """

    folder: Path
    dataset: Dataset
    classes: np.ndarray
    earlier: dict[str, Any]
    stored: str | None = None
    lines: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=COLUMNS, dtype=object))
    notices: list[str] = field(default_factory=list)

    @cached_property
    def features(self) -> Any:
        """The features, indexed by any ids."""
        ids = self.dataset.ids
        return self.dataset.features if ids is None else self.dataset.features.set_axis(pd.Index(ids))

    @cached_property
    def identity(self) -> Identity:
        """What tells today's rows apart."""
        return self._identify(self.features)

    @cached_property
    def earlier_identity(self) -> Identity:
        """The same by the columns of the earlier run, from which the fingerprints that it handed out are made."""
        now, then = self.dataset.reading, self.earlier.get("reading")
        if (
            not (now and then)
            or (reading := now | {key: then[key] for key in ("only", "for_training")}) == now
        ):
            return self.identity
        try:
            passes = Passes(silent) if isinstance(self.features, StoredFrame) else None
            return self._identify(
                load_dataset(self.dataset.path, many_classes=True, passes=passes, **reading).features
            )
        except ValueError:  # those columns are gone, or no longer readable
            return self.identity

    def _identify(self, features: Any) -> Identity:
        return Identity.of(len(features), features if features.shape[1] else None, self.features.index)

    @cached_property
    def given(self) -> np.ndarray:
        """Each row's position in `classes`, or -1."""
        codes, labels = pd.factorize(self.dataset.labels)
        return np.append(pd.Index(self.classes).get_indexer(labels), -1).astype(np.int32)[codes]

    @property
    def checked(self) -> pd.DataFrame | None:
        """The answers as the library takes them, or None if none matches a row."""
        return self.lines if (self.lines["row"] != "").any() else None

    @cached_property
    def earlier_hashes(self) -> np.ndarray:
        """The number behind the fingerprint of each row of the earlier run. It is empty if that is not known."""
        known = is_unchanged(self.folder, FINGERPRINTS)
        return np.load(self.folder / FINGERPRINTS, allow_pickle=False) if known else np.empty(0, np.uint64)

    def rows_kept_their_numbers(self) -> bool:
        """Tell whether the rows of the earlier run are where they were, as far as their values show."""
        then, now = self.earlier_hashes, self.earlier_identity
        return not len(then) or now.values is None or np.array_equal(then, now.hashes[: len(then)])

    def edited(self, lines: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        """Tell which lines found their `rows` by id, though those have other values now."""
        return edited(as_lines(lines), rows, self.identity, self.earlier_identity)

    def find(self, lines: pd.DataFrame) -> np.ndarray:
        """Return the row that each line means, or a negative number."""
        texts = as_lines(lines)
        rows = locate(texts, self.identity, self.classes, self.given)
        if self.earlier_identity is not self.identity:
            again = locate(texts, self.earlier_identity, self.classes, self.given)
            rows = np.where(again == GONE, rows, again)
        return rows

    def describe(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return the columns that name some rows today."""
        names = {"row": rows.astype(str), "given": np.append(self.classes, "")[self.given[rows]]}
        if self.identity.ids is not None and self.identity.ids_last:
            names["id"] = self.identity.id_texts.iloc[rows].to_numpy(dtype=object)
        if self.identity.values is not None:
            names["fingerprint"] = self.identity.fingerprints(rows)
        return names

    def add(self, lines: pd.DataFrame, rows: np.ndarray) -> None:
        """Add answered lines, given the rows that `find` gives them."""
        lines, found = lines.astype(object), rows >= 0
        labels = class_numbers(as_lines(lines)["label"], self.classes, rows)
        lines["row"] = ""
        for name, values in (self.describe(rows[found]) | {"label": self.classes[labels[found]]}).items():
            lines.loc[found, name] = values
        named = (lines[["row", "id", "fingerprint"]] != "").any(axis="columns")
        lines = pd.concat([self.lines, lines[named]], ignore_index=True).fillna("")
        # A later answer replaces an earlier one, but lines without a row may be of different copies of one.
        marked = lines.assign(label=lines["label"].where(lines["row"] == "", ""))
        self.lines = lines[~marked.duplicated(["row", "id", "fingerprint", "frozen", "label"], keep="last")]

    def applied_to(self, audit: Audit) -> Audit:
        """Return an audit of this data set that knows its rows, and has taken the answers."""
        audit = Audit(replace(audit.judgement, identity=self.identity), self.features)
        return audit if self.checked is None else audit.with_checked(self.checked)


def load_review(
    folder: Path, dataset: Dataset, files: Sequence[str | Path] | str | Path = (), classes: Sequence[str] = ()
) -> Review:
    """Return the answers in the folder's ``checked.csv``, then those in `files`. Later ones win.

    An answer may name any label of the data, or any of `classes`.
    """
    names = np.array(sorted({*dataset.labels.dropna().unique(), *classes}), dtype=object)
    review = Review(folder, dataset, names, read_summary(folder))
    files = [Path(file) for file in ([files] if isinstance(files, str | Path) else files)]
    if (kept := folder / CHECKED).exists():
        label = review.earlier.get("label")
        if label and name_key(label) != name_key(str(dataset.labels.name)):
            raise ValueError(f"{kept} holds answers about the column {label!r}. Choose another --out.")
        review.stored = digest(kept)
        _add_file(review, kept, required=False)
    for file in files:
        _add_file(review, file, required=True)
    return review


def _add_file(review: Review, path: Path, *, required: bool) -> None:
    ids = review.dataset.ids
    lines = read_lines(path, None if ids is None else str(ids.name), keep_others=not required)
    lines = lines[lines["label"] != ""]
    try:
        if lines.empty and required:
            raise ValueError(NO_ANSWER)
        bare = (lines["fingerprint"] == "") & ((lines["id"] == "") | (review.identity.ids is None))
        if (bare & (lines["row"] != "")).any() and not review.rows_kept_their_numbers():
            raise ValueError(
                f"Its rows are named by number alone, but the rows of {review.dataset.path.name} have moved or "
                f"changed since the run in {review.folder}. Use it with the data of that run first; the answers "
                "then follow their rows. If the numbers are today's, fit without --checked first."
            )
        rows = review.find(lines)
        check_ids_last(changed := review.edited(lines, rows), rows)
        review.add(lines, rows)
        if required and not (rows >= 0).any():
            raise ValueError(NOT_FOUND.format(len(rows)))
    except ValueError as error:
        raise ValueError(f"In {path}: {error}") from None
    if len(rows):
        matched = f"{path.name}: {(rows >= 0).sum():,} of {counted(len(rows), 'answer')} matched a row"
        review.notices.append(
            matched + f", {changed.sum():,} by id though its values have changed" * bool(changed.any()) + "."
        )
