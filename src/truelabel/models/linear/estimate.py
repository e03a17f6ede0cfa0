"""The noise matrix of a linear estimator that was not given one."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state

from truelabel.features.folds import assign_folds
from truelabel.features.hashing.contents import Contents
from truelabel.features.schema import MAX_DENSIFIED
from truelabel.features.values import Values
from truelabel.inference.infer import Inference
from truelabel.inference.labels import Targets
from truelabel.inference.scores import Scores
from truelabel.models.linear.batch import Batch
from truelabel.threads import all_cores
from truelabel.views.linear import fit_ridge

SAMPLE_ROWS = 20_000
# The methods want the matrix of minimum volume. But on few rows of classes that overlap, it must explain the labels
# better than no noise does, by so many nats.
MIN_GAIN, FEW_ROWS, MIN_OVERLAP = 1.5, 1000, 0.5


@dataclass
class Reservoir:
    """A uniform sample of all the rows added so far, in whatever order they come."""

    n_classes: int
    seed: int
    rng: np.random.Generator
    batches: list[Batch]
    lots: np.ndarray  # A random key for each row held. The rows with the lowest keys are the sample.

    @classmethod
    def empty(cls, n_classes: int, random_state: Any) -> Self:
        """Return a reservoir that holds no rows yet."""
        seed = int(check_random_state(random_state).randint(2**31))
        return cls(n_classes, seed, np.random.default_rng(seed), [], np.empty(0))

    def add(self, rows: Batch) -> Self:
        """Take in a batch of rows."""
        self.batches.append(rows)
        self.lots = np.append(self.lots, self.rng.random(len(rows.codes)))
        if len(self.lots) > 2 * SAMPLE_ROWS:
            self._thin()
        return self

    def estimate_matrix(self) -> np.ndarray:
        """Return the noise matrix that `infer` finds in cross-fitted ridge scores."""
        rows = self._thin()
        if len(np.unique(rows.codes)) < 2:
            return np.eye(self.n_classes)
        if sparse.issparse(rows.X) and rows.X.shape[1] > MAX_DENSIFIED:
            X = sparse.csr_array(rows.X, dtype=np.float32)
            values = Values(np.empty((X.shape[0], 0)), [], X)
        else:
            values = Values(rows.X.toarray() if sparse.issparse(rows.X) else rows.X, [])
            X = StandardScaler().fit_transform(values.numbers).astype(np.float32, copy=False)
        folds = assign_folds(Contents.of(values), rows.codes, rows.weight, seed=self.seed, limit=SAMPLE_ROWS)
        X, targets = X[folds.training], Targets.of(rows.codes, self.n_classes, folds)
        with all_cores():
            scores = Scores.given(fit_ridge(X, targets).out_of_fold(X, targets), "linear")
        inference = Inference(scores, targets.y, targets.weight, self.n_classes)
        if inference.noisiest.informative:
            few = inference.n_rows <= FEW_ROWS and inference.overlap > MIN_OVERLAP
            unproved = few and inference.signal - inference.clean[1] < MIN_GAIN
            return (inference.clean[0] if unproved else inference.noisiest).noise.matrix()
        warnings.warn(
            "The noise cannot be estimated: a linear model predicts the labels no better than guessing does. "
            "They are taken as they are, and noise_matrix_ means nothing. Pass noise_matrix if it is known, or "
            "use RobustClassifier, which also fits trees and kernels.",
            stacklevel=3,
        )
        return np.eye(self.n_classes)

    def _thin(self) -> Batch:
        rows = Batch.join(self.batches)
        if len(self.lots) > SAMPLE_ROWS:
            kept = np.sort(self.lots.argpartition(SAMPLE_ROWS)[:SAMPLE_ROWS])
            rows, self.lots = rows.take(kept), self.lots[kept]
        self.batches = [rows]
        return rows
