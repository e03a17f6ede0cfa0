"""The mathematics of label noise, on NumPy arrays.

In every noise matrix, entry ``[i, j]`` is P(given label j | true class i), so each row sums to 1.
"""

from truelabel.noise.centroid import (
    cege_correction,
    cege_weight,
    clean_prior,
    cwd_correction,
    exact_correction,
    lics_correction,
)
from truelabel.noise.corrupt import add_instance_noise, add_noise, add_outlier_noise
from truelabel.noise.estimate import (
    confident_joint,
    estimate_by_anchors,
    estimate_by_confident_joint,
    estimate_by_dual_t,
    estimate_by_min_volume,
)
from truelabel.noise.matrix import (
    binary_matrix,
    check_noise_matrix,
    matrix_error,
    pair_matrix,
    symmetric_matrix,
)

__all__ = [
    "add_instance_noise",
    "add_noise",
    "add_outlier_noise",
    "binary_matrix",
    "cege_correction",
    "cege_weight",
    "check_noise_matrix",
    "clean_prior",
    "confident_joint",
    "cwd_correction",
    "estimate_by_anchors",
    "estimate_by_confident_joint",
    "estimate_by_dual_t",
    "estimate_by_min_volume",
    "exact_correction",
    "lics_correction",
    "matrix_error",
    "pair_matrix",
    "symmetric_matrix",
]
