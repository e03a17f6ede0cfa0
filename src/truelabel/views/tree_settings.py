"""How trees are grown for a table of a given size and noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import entr

from truelabel.inference.labels import Targets
from truelabel.threads import core_count

# Past this many rows a network learns more than a kernel, and two folds more than four could in the same time.
LARGE_ROWS, LARGE_FOLDS = 60_000, 2
FEW_ROWS = 8000
NOISY_RATE = 0.3  # from which trees are as coarse as they get
ROUNDS_A_STEP, MAX_ROUNDS = 3, 300
MIN_GAIN = 5e-5  # nats a row that each further tree must bring; less where one class has nearly all rows

LARGE_CELLS = 200_000  # rows x trees in a round, up to which four folds are quick enough
MAX_LARGE_TREES = 240  # for each fold of a large table, where every row must be scored by all of them
FAIR_LEVELS = 12
# There is no min_gain_to_split: LightGBM would drop a column that fails it from all of that node's descendants,
# and so miss the columns that matter only together.
LARGE_SETTINGS = {
    "learning_rate": 0.35,
    "max_delta_step": 3,  # a larger step can make the model so sure that the loss no longer pulls it back
    "lambda_l2": 15,
    "feature_fraction_bynode": 1,
    "max_cat_to_onehot": 4,
    "max_cat_threshold": 16,
    "bin_construct_sample_cnt": 20_000,
    "force_col_wise": False,
    "force_row_wise": True,
}


@dataclass(frozen=True)
class TreeSettings:
    """The folds, the settings and when to stop."""

    held_out: list[np.ndarray]
    lightgbm: dict[str, Any]
    min_gain: float  # in the loss of all rows, that a round must bring
    max_rounds: int
    patience: int  # rounds without such a gain
    fair_levels: float  # a category with more is handicapped

    @classmethod
    def of(cls, targets: Targets, transition: np.ndarray) -> "TreeSettings":
        """Choose for some rows, given a first guess at their noise matrix."""
        n_rows, n_outputs = len(targets.y), 1 if targets.n_classes == 2 else targets.n_classes
        large = n_rows > LARGE_ROWS and n_rows * n_outputs > LARGE_CELLS
        held_out = targets.folds(LARGE_FOLDS if large else 6 if n_rows < FEW_ROWS else 4)
        settings = _settings(n_rows, n_outputs, transition, len(held_out))
        shares = np.bincount(targets.y, targets.weight) / targets.weight.sum()
        min_gain = MIN_GAIN * n_rows * n_outputs * min(2 * entr(shares).sum(), 1)
        if not large:
            return cls(held_out, settings, min_gain, MAX_ROUNDS, 2 * ROUNDS_A_STEP, np.inf)
        max_rounds = max(MAX_LARGE_TREES // n_outputs, 4 * ROUNDS_A_STEP)
        return cls(held_out, settings | LARGE_SETTINGS, min_gain, max_rounds, ROUNDS_A_STEP, FAIR_LEVELS)

    def category_factors(self, n_levels: np.ndarray) -> np.ndarray:
        """Return what to scale the gain of a category's splits by: among many levels, chance finds a good one."""
        return np.minimum(np.sqrt(self.fair_levels / np.maximum(n_levels, 1)), 1)


def _settings(n_rows: int, n_outputs: int, transition: np.ndarray, n_folds: int) -> dict[str, Any]:
    """Return LightGBM's settings: more rows, and cleaner labels, can support finer trees."""
    cleanness = max(1 - (1 - transition.diagonal().mean()) / NOISY_RATE, 0)
    return {
        "objective": "none",
        "metric": "none",
        "num_class": n_outputs,
        "learning_rate": 0.3,
        "num_leaves": int(np.clip(8 * (1 + 2 * cleanness) * np.sqrt(n_rows / 3000), 4, 48)),
        "min_data_in_leaf": int(np.clip(n_rows // 30, 1, 20)),
        "lambda_l2": 8 - 6 * cleanness,
        "feature_fraction_bynode": 0.5,
        "max_bin": 63 if n_rows < FEW_ROWS else 255,
        "max_cat_to_onehot": 8,
        "feature_pre_filter": False,
        "histogram_pool_size": 100,  # MB, which only thousands of columns reach
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": max(core_count() // n_folds, 1),
        "verbose": -1,
    }
