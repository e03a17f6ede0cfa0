"""What has been observed of each row's true class, and what the views learn from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from truelabel.data.parts import Positions
from truelabel.features.folds import Folds

# A row's weight in training, as a multiple of its label's median. Without a cap, a few rows would drown the rest.
MAX_WEIGHT = 30
FEW_ROWS = 10  # a label on fewer is too rare to learn from, or to have a noise rate of its own


@dataclass(frozen=True)
class Labels:
    """A column of class numbers for each source of labels, with -1 where it says nothing.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The class that each number stands for. Nothing numbers them again.
    order : ndarray of shape (n_classes,)
        The numbers in the order in which users see the classes.
    given : ndarray of shape (n_rows,)
    weight : ndarray of shape (n_rows,), optional
    checked : ndarray of shape (n_rows,), optional
        The answers of a review, which are taken as true.
    """

    classes: np.ndarray
    order: np.ndarray
    given: np.ndarray
    weight: np.ndarray | None = None
    checked: np.ndarray | None = None

    @classmethod
    def numbered(
        cls, classes: np.ndarray, y: np.ndarray, weight: np.ndarray | None, rank: np.ndarray
    ) -> "Labels":
        """Give the classes numbers as they first occur in rows sorted by `rank`. y holds positions in `classes`.

        Rounding and random draws follow the numbers, which must therefore not depend on the classes' names.
        """
        first = np.full(len(classes) + 1, np.iinfo(rank.dtype).max)
        np.minimum.at(first, y, rank)
        met = np.flatnonzero(rank == first[y])  # in the rows' order, for copies with different labels
        positions = pd.unique(
            np.append(y[met[np.argsort(rank[met], kind="stable")]], np.arange(len(classes)))
        )
        order = np.argsort(positions := positions[positions >= 0])
        return cls(classes[positions], order, small_numbers(np.append(order, -1), len(classes))[y], weight)

    @cached_property
    def corrected(self) -> np.ndarray:
        """Each row's checked class, or else its given label."""
        return self.given if self.checked is None else np.where(self.checked >= 0, self.checked, self.given)

    @cached_property
    def row_weight(self) -> np.ndarray | None:
        """The weights in training, if there are any: each row's, capped, over the mean for its label.

        Weights that go by the label are meant for the true class. Trained on, they would multiply that label's
        mistakes until they passed for the truth, so they go into `class_weight` instead.
        """
        return None if self.weight is None else self._capped / self._means[self.corrected]

    @property
    def class_weight(self) -> np.ndarray:
        """A factor for each class, by which its probability is multiplied."""
        return np.ones(len(self.classes)) if self.weight is None else self._means / self._means.max()

    @cached_property
    def _capped(self) -> np.ndarray:
        weight, y = pd.Series(self.weight), self.corrected
        typical = weight.where((weight > 0) & (y >= 0)).groupby(y).transform("median").fillna(0)
        return np.minimum(weight, MAX_WEIGHT * typical).to_numpy()

    @cached_property
    def _means(self) -> np.ndarray:
        counts = (self._capped > 0) & (self.corrected >= 0)
        means = pd.Series(self._capped[counts]).groupby(self.corrected[counts]).mean()
        return means.reindex(range(len(self.classes))).fillna(means.mean()).to_numpy()


@dataclass(frozen=True)
class Targets:
    """What a view learns: the labels of the training rows, which are in random order.

    Attributes
    ----------
    y : ndarray of shape (n_rows,)
        Class numbers.
    weight : ndarray of shape (n_rows,)
    keys : ndarray of shape (n_rows,)
        Fold keys, from 0 on without gaps.
    positions : ndarray of shape (n_rows,)
        Where each row stands in the user's data.
    n_classes : int
    soft : ndarray of shape (n_rows, n_classes), optional
        What a regression fits in place of the one-hot labels.
    """

    y: np.ndarray
    weight: np.ndarray
    keys: np.ndarray
    positions: np.ndarray
    n_classes: int
    soft: np.ndarray | None = None

    @classmethod
    def of(cls, y: np.ndarray, n_classes: int, folds: Folds) -> "Targets":
        """Take the training rows from the labels y of all rows."""
        rows = folds.training
        return cls(y[rows].astype(np.intp), folds.weight, folds.keys[rows], rows, n_classes)

    def folds(self, n_folds: int) -> list[np.ndarray]:
        """Return the rows that each fold holds out. There are fewer folds only if there are fewer keys."""
        n_folds = min(n_folds, int(self.keys.max()) + 1)
        return [np.flatnonzero(self.keys % n_folds == fold) for fold in range(n_folds)]

    def others(self, held_out: np.ndarray) -> np.ndarray:
        """Return the rows that a fold learns from."""
        return np.delete(np.arange(len(self.y)), held_out)

    def take(self, rows: Positions) -> "Targets":
        """Return some of the rows."""
        soft = None if self.soft is None else self.soft[rows]
        return Targets(
            self.y[rows], self.weight[rows], self.keys[rows], self.positions[rows], self.n_classes, soft
        )

    def matrix(self, rows: Positions = slice(None), classes: slice = slice(None)) -> np.ndarray:
        """Return what a regression fits, for some rows and classes."""
        if self.soft is not None:
            return self.soft[rows, classes].astype(np.float32)
        return (self.y[rows, None] == np.arange(self.n_classes)[classes]).astype(np.float32)

    def squared_error(self, scores: np.ndarray, rows: Positions = slice(None)) -> float:
        """Return the weighted squared error of some rows' scores against the `matrix`, less a constant."""
        if self.soft is None:
            own = scores[np.arange(len(scores)), self.y[rows]]
        else:
            own = np.einsum("ij,ij->i", scores, self.soft[rows])
        return float(self.weight[rows] @ (np.einsum("ij,ij->i", scores, scores) - 2 * own))


def small_numbers(numbers: np.ndarray, n_classes: int) -> np.ndarray:
    """Return class numbers in a type that takes little memory."""
    return numbers.astype(np.int16 if n_classes < 2**14 else np.int32, copy=False)


def one_hot(y: np.ndarray, n_classes: int) -> Any:
    """Return a sparse matrix with a 1 in the column of each row's class, and an empty row for -1."""
    present = y >= 0
    layout = (np.ones(present.sum()), y[present], np.append(0, np.cumsum(present)))
    return sparse.csr_array(layout, (len(y), n_classes))
