"""The loss of the method `auto`: cross entropy against the posterior of each row's true class."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional as F

from truelabel.nn.losses.base import Loss, as_columns, constant

WARM_UP, LAST_REVISION = 0.15, 0.9  # Shares of the run.
SHORTEST_WARM_UP = 8  # Epochs. Until a network could memorise the labels, they teach it faster than it can.
REVISIONS = 32
ANCHOR_SHARE = 0.2  # This much of each class, the most confident rows, is taken to be predicted rightly.
# A weak network mistakes its own errors for noise, and would then learn only its own guesses. So at least
# this share of the labels is taken to be right (beyond chance) at the first revision, and less at each later one.
TRUST = 0.5
WEIGHT_WIDTH = 0.5  # A row's weight falls off below the mean confidence, over this many standard deviations.
SMOOTHING = 0.1  # Label smoothing: this share of each target is spread evenly over the classes.


class PosteriorLoss(Loss):
    """Cross entropy against soft targets, which the trainer revises from the averaged network's scores.

    A revision calibrates the scores, re-estimates T, and sets each target to the posterior
    ``p_k T[k, y]``. Rows whose posterior is undecided count for little, so that the network does not learn
    its own guess and can still change its mind. No row is ever chosen for having a high loss.

    Parameters
    ----------
    n_classes : int
    noise_matrix : array-like of shape (n_classes, n_classes), optional
        A known T, which is then kept.
    """

    noise_matrix: Tensor
    revisions: Tensor

    def __init__(self, n_classes: int, noise_matrix: ArrayLike | None = None) -> None:
        super().__init__()
        self.known = noise_matrix is not None
        self.register_buffer("revisions", torch.tensor(0))
        self.register_buffer(
            "noise_matrix", torch.eye(n_classes) if noise_matrix is None else constant(noise_matrix)
        )

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of each row. `labels` are soft targets, each scaled by its row's weight."""
        targets = (1 - SMOOTHING) * labels + SMOOTHING * labels.mean(1, keepdim=True)
        return -(targets * as_columns(logits).log_softmax(1)).sum(1)

    def transition(self) -> Tensor:
        """Return T as of the last revision."""
        return self.noise_matrix

    def expected_labels(self, scores: Tensor) -> Tensor:
        """Return the predicted classes."""
        return scores.argmax(1)

    def targets(self, labels: Tensor) -> Tensor:
        """Start from the given labels."""
        return F.one_hot(labels, len(self.noise_matrix)).float()

    def revises(self, epoch: int, epochs: int) -> bool:
        """Revise at even intervals, after a warm-up and until the learning rate is nearly spent."""
        first = max(1, round(WARM_UP * epochs), min(SHORTEST_WARM_UP, 2 * epochs // 3))
        period = max(1, round(epochs * (LAST_REVISION - WARM_UP) / REVISIONS))
        return first <= epoch <= LAST_REVISION * epochs and (epoch - first) % period == 0

    def revise(self, scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return each row's posterior, sharpened and scaled by how decided it is."""
        given = self.targets(labels)
        trust = TRUST * max(0.0, 1 - self.revisions.item() / REVISIONS)
        self.revisions += 1
        transition = self.noise_matrix if self.known else _transition(_anchors(scores).T @ given, trust)
        prior = _prior(given.mean(0), transition)
        p = _calibrated(scores, _accuracy(scores, given, transition), prior)
        posterior = F.normalize(p * transition.T[labels], p=1)
        for _ in range(0 if self.known else 2):
            transition = _transition(posterior.T @ given, trust)
            posterior = F.normalize(p * transition.T[labels], p=1)
        self.noise_matrix.copy_(transition)

        # target = exp(-z^2 / 2) * posterior^2 / sum, with z the row's scaled shortfall in confidence.
        confidence = posterior.amax(1, keepdim=True)
        z = (confidence.mean() - confidence).relu() / (WEIGHT_WIDTH * confidence.std(correction=0) + 0.01)
        targets = (-z.square() / 2).exp() * F.normalize(posterior.square(), p=1)
        # Hard classes have fewer decided rows; without this they would fade from one revision to the next.
        targets *= (prior * targets.sum() / targets.sum(0).clamp_min(1e-6)).clamp(0.5, 3)
        return targets * len(targets) / targets.sum().clamp_min(1), None


def _anchors(scores: Tensor) -> Tensor:
    """Mark, in each class's column, the rows that most surely belong to it."""
    log_p = scores.log_softmax(1)
    predicted = torch.bincount(scores.argmax(1), minlength=scores.shape[1])
    count = (ANCHOR_SHARE * predicted).long().clamp(min(10, len(scores) // scores.shape[1]), len(scores) - 1)
    return (log_p >= log_p.sort(0, descending=True).values.gather(0, count[None])).float()


def _transition(counts: Tensor, trust: float) -> Tensor:
    """Return T from counts of true class by given label, drawn toward one rate shared by all classes.

    It is then moved toward the identity, if need be, until a share `trust` of the labels is right.
    """
    n_classes = len(counts)
    # T = rows of (counts + pseudo-counts * shared), where `shared` is symmetric noise at the overall rate.
    kept = (counts.trace() / counts.sum()).clamp(1 / n_classes, 0.999)
    identity = torch.eye(n_classes, device=counts.device)
    shared = kept * identity + (1 - kept) * (1 - identity) / (n_classes - 1)
    transition = F.normalize(counts + 2 * max(n_classes, 10) * shared, p=1)
    least = trust + (1 - trust) / n_classes
    return transition.lerp(identity, (least - kept).relu() / (1 - kept))


def _prior(shares: Tensor, transition: Tensor) -> Tensor:
    """Return the class shares that best explain the label shares. Unlike solving, EM keeps them positive."""
    prior = shares
    for _ in range(20):
        prior = prior * (transition @ (shares / (prior @ transition).clamp_min(1e-9)))
    return prior


def _accuracy(scores: Tensor, given: Tensor, transition: Tensor) -> Tensor:
    """Estimate the accuracy on the true classes from the agreement with the given labels."""
    predicted = scores.argmax(1)
    # agreed = accuracy * if_right + (1 - accuracy) * if_wrong, solved for the accuracy.
    agreed = given.gather(1, predicted[:, None]).mean()
    if_right = transition.diagonal()[predicted].mean()
    if_wrong = (1 - if_right) / (len(transition) - 1)
    return ((agreed - if_wrong) / (if_right - if_wrong).clamp_min(1e-3)).clamp(1.2 / len(transition), 0.99)


def _calibrated(scores: Tensor, accuracy: Tensor, prior: Tensor) -> Tensor:
    """Return probabilities that are, on average, as confident as they are accurate, and near the prior."""
    low, high = scores.new_tensor(-2.0), scores.new_tensor(4.0)
    for _ in range(10):  # Bisection on the logarithm of the scale.
        middle = (low + high) / 2
        too_sure = (scores * middle.exp()).softmax(1).amax(1).mean() > accuracy
        low, high = torch.where(too_sure, low, middle), torch.where(too_sure, middle, high)
    p = (scores * low.exp()).softmax(1)
    return F.normalize(p * prior / p.mean(0).clamp_min(1e-9), p=1).clamp_min(1e-12)
