"""The estimator."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from truelabel.models.base import HeadClassifier
from truelabel.models.classifier import forget_fit
from truelabel.nn.estimator import heads
from truelabel.nn.estimator.data import Data
from truelabel.nn.estimator.inputs import Encoding
from truelabel.nn.estimator.job import Job, Outcome
from truelabel.nn.estimator.yardstick import ADVICE, shortfall
from truelabel.nn.networks import Builder
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.result import Trained


class NeuralClassifier(HeadClassifier):
    """A network trained from scratch by a method for noisy labels, which also finds the wrong ones.

    The audit needs scores that have not memorised the labels. For a table, or under 5,000 images, three
    networks are cross-fitted, and predict together. For more images one network is trained, and the audit
    uses its best epoch from before it began to memorise.

    Parameters
    ----------
    method : str or callable, default="auto"
    network, noise_matrix, loss_options
        As in `train_method`. A noise matrix follows the order of the sorted labels, unless it is a frame.
    epochs : int, optional
        In place of the recipe's.
    recipe : Recipe or mapping, optional
        A whole recipe, or changes to the method's default one, such as ``{"flip": False}``.
    runtime : Runtime, optional
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_, noise_matrix_, audit_
        As in `RobustClassifier`. The matrix is the head's estimate, never the one that the loss learned.
    recipe_ : Recipe
        The recipe that was used.
    evaluation_ : dict
        Only if `fit` was given test data; see `evaluate`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(n_samples=200, centers=[[-5, 0], [5, 0]], random_state=0)
    >>> y[:5] = 1 - y[:5]
    >>> model = NeuralClassifier("robvolminnet", epochs=5).fit(X, y)
    >>> sorted(model.audit_.ranking[:5].tolist())
    [0, 1, 2, 3, 4]
    """

    def __init__(
        self,
        method: Any = "auto",
        *,
        network: str | Builder | None = None,
        epochs: int | None = None,
        recipe: Recipe | Mapping[str, Any] | None = None,
        noise_matrix: Any = None,
        loss_options: dict[str, Any] | None = None,
        runtime: Runtime | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.network = network
        self.epochs = epochs
        self.recipe = recipe
        self.noise_matrix = noise_matrix
        self.loss_options = loss_options
        self.runtime = runtime
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        checked: Any = None,
        *,
        test: tuple[Any, Any] | None = None,
    ) -> "NeuralClassifier":
        """Train, learn the noise, and judge every label.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Numbers, categories, dates and missing values, or uint8 images of shape (n, height, width[, channels]).
        y, sample_weight, groups
            As in `RobustClassifier.fit`.
        checked : DataFrame, optional
            Rows whose true class is known, as `Audit.with_checked` takes them. The network learns from their
            corrected labels. Pass y as it was, with its wrong labels.
        test : tuple of (X, y), optional
            Data for `evaluation_`. It has no part in training.
        """
        forget_fit(self)
        job = self._job(X, y, sample_weight, groups, checked, test)
        data, outcome = job.data, job.run()
        self._judge(job, outcome)
        self.networks_, self.recipe_ = outcome.networks, job.recipe
        self.columns_, self.encoder_ = data.encoding.columns, data.encoding.encoder
        self.sparse_columns_ = data.encoding.sparse_columns
        if self.columns_ is not None:
            self.n_features_in_ = self.columns_.n_columns
            if self.columns_.names:
                self.feature_names_in_ = np.array(self.columns_.names, dtype=object)
        if outcome.whole is not None and test is not None:
            self.evaluation_ = _figures(outcome.whole)
        return self

    def evaluate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        checked: Any = None,
        *,
        test: tuple[Any, Any],
    ) -> dict[str, Any]:
        """Train one network on all the rows, as the papers do, and return its figures. Nothing is kept.

        The parameters are those of `fit`.

        Returns
        -------
        dict
            The test accuracy at the `best` validation epoch and at the `last`; `best_epoch`; and `seconds`
            of training.
        """
        return _figures(self._job(X, y, sample_weight, groups, checked, test).train())

    def use_network(self, network: str | Builder) -> "NeuralClassifier":
        """Give a model that was loaded from a file the code of its own network, which the file never runs."""
        check_is_fitted(self, "networks_")
        self.networks_.build(network)
        return self

    def _job(self, X: Any, y: Any, sample_weight: Any, groups: Any, checked: Any, test: Any) -> Job:
        state = self.random_state
        seed = int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))
        return Job(self, Data.prepare(X, y, sample_weight, groups, checked, seed), test, seed)

    def _judge(self, job: Job, outcome: Outcome) -> None:
        """Fit the head, and audit the labels."""
        data, kind = job.data, heads.kind_of_scores(self.method)
        scores = heads.as_kind(outcome.scores, kind)
        head = heads.fit_to(data.corrected, data, scores, kind, job.remaining)
        notices, about = data.notices + job.notices, data.for_audit | {"known": job.known}
        judging = head
        if (failure := shortfall(data, head, scores)) is not None:
            judging = heads.undecided(data, scores, kind)
            notices.append(failure)
            about["advice"] = ADVICE
        elif data.answers is not None:
            # The audit explains the labels as they were given, or corrected rows would pass for a lack of noise.
            judging = heads.fit_to(data.given, data, scores, kind, job.known)
        self._conclude(
            data.classes, data.given, heads.weighted(judging, data), scores, notices=notices, **about
        )
        if data.answers is not None:
            p = heads.to_probabilities(heads.weighted(head, data), scores.copy())
            beliefs = replace(self.audit_._from_labels, predicted=p.argmax(axis=1))
            self.audit_ = self.audit_._changed(beliefs=beliefs, answers=data.answers, scores=[p])
            self.noise_matrix_ = self.audit_.noise_matrix.to_numpy(copy=True)
        if (rows := outcome.held_out) is not None:
            head = heads.tempered(head, data, rows, job.score(outcome.networks, rows))
        self.head_ = heads.weighted(head, data)

    def _probabilities(self, X: Any) -> np.ndarray:
        runtime = self.runtime or Runtime()
        matrix = Encoding(self.columns_, self.encoder_, self.sparse_columns_)(X)
        outputs = self.networks_.scores(matrix, runtime.device, runtime.workers)
        return heads.to_probabilities(self.head_, heads.as_kind(outputs, self.head_.kinds[0]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _figures(trained: Trained) -> dict[str, Any]:
    return trained.test | {"best_epoch": trained.best_epoch, "seconds": round(trained.seconds, 2)}
