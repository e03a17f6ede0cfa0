"""A log-determinant that is safe to differentiate, compile and capture in a CUDA graph."""

import math

import torch
from torch import Tensor


def log_abs_det(matrix: Tensor, largest_inverse: float = math.inf, singular: float = -math.inf) -> Tensor:
    """Return ``log|det matrix|``, with no check on the host.

    The gradient is 0, where it would otherwise be huge or NaN, once an entry of the inverse reaches
    `largest_inverse`. A singular matrix gives the value `singular`.
    """
    fixed = matrix.detach()
    factors, pivots, _ = torch.linalg.lu_factor_ex(fixed)
    identity = torch.eye(len(fixed), dtype=fixed.dtype, device=fixed.device)
    inverse = torch.linalg.lu_solve(factors, pivots, identity)
    slope = torch.where(inverse.abs().amax() < largest_inverse, inverse.T, 0)
    value = factors.diagonal().abs().log().sum().nan_to_num(singular, neginf=singular)
    # The second term is 0, and carries the gradient of log|det M|, which is the transposed inverse.
    return value + (slope * (matrix - fixed)).sum()
