"""Losses with a corrected centroid: Class-Wise Denoising (Gong et al., 2022) and CEGE (Gong et al., 2020).

Each is a part that never sees the label, plus a part that is linear in it. Noise damages only the second,
where the label y is replaced by row y of a correction matrix.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import softplus

from truelabel.nn.losses.base import as_array, at, constant, through
from truelabel.nn.losses.correction import KnownNoiseLoss
from truelabel.noise import cege_correction, cege_weight, clean_prior, cwd_correction, exact_correction

# The loss of the margin y h, as g(h) and Q in g(h) + Q y h. For the hinge this is an upper bound.
MARGINS: dict[str, tuple[Callable[[Tensor], Tensor], float]] = {
    "squared": (lambda h: h.square() + 1, -2.0),
    "logistic": (lambda h: (softplus(h) + softplus(-h)) / 2, -0.5),
    "perceptron": (lambda h: h.abs() / 2, -0.5),
    "hinge": (lambda h: ((1 - h).relu() + (1 + h).relu() + 1) / 2, -0.5),
}


class CentroidLoss(KnownNoiseLoss):
    """A decomposed loss against row y of `correction`. The outputs are raw scores, not logits."""

    correction: Tensor

    def __init__(self, noise_matrix: ArrayLike, correction: np.ndarray, margin: str) -> None:
        super().__init__(noise_matrix)
        if margin not in MARGINS:
            raise ValueError(f"margin must be one of {', '.join(MARGINS)}, not {margin!r}.")
        if margin != "squared" and len(correction) > 2:
            raise ValueError(f"The {margin} loss takes two classes, not {len(correction)}. Use 'squared'.")
        self.margin = margin
        self.register_buffer("correction", constant(correction))

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of each row."""
        if logits.numel() == len(labels) and len(self.correction) == 2:
            score = logits.reshape(-1)
        elif self.margin != "squared" and logits.shape[1] == 2:
            score = logits[:, 1] - logits[:, 0]
        else:
            logits = logits.reshape(len(labels), -1)
            return 1 + logits.square().sum(1) - 2 * at(through(logits, self.correction.T), labels)
        label_free, slope = MARGINS[self.margin]
        signed = (self.correction[:, 1] - self.correction[:, 0]).to(score)
        return label_free(score) + slope * signed.gather(0, labels.long().reshape(-1)) * score

    def expected_labels(self, scores: Tensor) -> Tensor:
        """Return the predicted classes: raw scores cannot be passed through T."""
        return scores.argmax(1)


class CWDLoss(CentroidLoss):
    """Class-Wise Denoising. With any margin but the squared one it needs weight decay to stay bounded.

    Parameters
    ----------
    noise_matrix : array-like of shape (n_classes, n_classes)
        Entry ``[i, j]`` is P(given label j | true class i).
    labels : array-like of shape (n_samples,)
        The given labels of the whole training set, from which the class priors are worked out once.
    margin : {"squared", "logistic", "perceptron", "hinge"}, default="squared"
        The last three are for two classes.
    exact : bool, default=False
        Use the unbiased correction, the inverse of T, in place of the paper's biased one.

    Examples
    --------
    >>> import torch
    >>> loss = CWDLoss([[0.6, 0.4], [0.4, 0.6]], labels=[0, 1, 0, 1])
    >>> loss(torch.tensor([[0.5]]), torch.tensor([1]))
    tensor(-1.0833)
    """

    def __init__(
        self, noise_matrix: ArrayLike, labels: ArrayLike, *, margin: str = "squared", exact: bool = False
    ) -> None:
        matrix = as_array(noise_matrix)
        correction = exact_correction(matrix) if exact else cwd_correction(matrix, _prior(matrix, labels))
        super().__init__(matrix, correction, margin)


class CEGELoss(CentroidLoss):
    """CEGE, for two classes. It is reconstructed from a short description and may differ from the original.

    Parameters
    ----------
    noise_matrix, labels, margin
        As in `CWDLoss`.
    X : array-like of shape (n_samples, ...)
        The features of the rows in `labels`, which set how its two estimators are mixed.

    Examples
    --------
    >>> import torch
    >>> loss = CEGELoss([[0.6, 0.4], [0.4, 0.6]], labels=[0, 1], X=[[-1.0], [1.0]])
    >>> loss(torch.tensor([[0.5]]), torch.tensor([1]))
    tensor(-3.7500)
    """

    def __init__(
        self, noise_matrix: ArrayLike, labels: ArrayLike, X: Any, *, margin: str = "squared"
    ) -> None:
        matrix = as_array(noise_matrix)
        prior = _prior(matrix, labels)
        weight = cege_weight(as_array(X), as_array(labels), matrix, prior)
        super().__init__(matrix, cege_correction(matrix, prior, weight), margin)


def _prior(matrix: ArrayLike, labels: ArrayLike) -> np.ndarray:
    codes, n_classes = np.asarray(as_array(labels)).ravel(), len(np.asarray(matrix))
    if not codes.size or not np.isin(codes, np.arange(n_classes)).all():
        raise ValueError(
            f"labels must hold each training row's class number, from 0 to {n_classes - 1} for this "
            "noise matrix. Write the labels -1 and +1 as 0 and 1."
        )
    return clean_prior(np.bincount(codes.astype(np.intp), minlength=n_classes), matrix)
