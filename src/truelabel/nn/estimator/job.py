"""The training behind one fit of `NeuralClassifier`."""

from dataclasses import fields, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.utils import check_random_state

from truelabel.features.folds import fold_numbers
from truelabel.nn.entry import Plan, default_network
from truelabel.nn.estimator.inputs import Inputs, encode, encode_test_labels
from truelabel.nn.estimator.saved import Networks, arrays_of
from truelabel.nn.methods import recipe_for
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.result import Trained, mirrors
from truelabel.nn.training.task import Task
from truelabel.nn.training.together import finish
from truelabel.noise.head import Head
from truelabel.noise.matrix import check_noise_matrix

FOLDS = 3
FEWEST_VALIDATION_ROWS = 20  # With fewer, the best epoch is mere chance, and the last is kept.


class Job:
    """An estimator's settings, applied to some data."""

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any, groups: Any, test: Any) -> None:
        state = model.random_state
        self.seed = int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))
        self.runtime = model.runtime or Runtime()
        self.inputs = inputs = Inputs.prepare(X, y, sample_weight, groups, self.seed)
        if test is not None:
            test = (
                encode(test[0], inputs.columns, inputs.encoder),
                encode_test_labels(test[1], inputs.classes),
            )
        self.task = Task(
            inputs.matrix, inputs.codes, None if sample_weight is None else inputs.weight, test=test
        )
        self.recipe = _recipe(model, self.task)
        self.network = model.network or default_network(model.method, self.task.rows.images)
        known = model.noise_matrix
        self.known = None if known is None else check_noise_matrix(known, classes=inputs.classes)
        self.n_classes = len(inputs.classes)
        self.plan = Plan(
            model.method, self.network, self.recipe, self.known, model.loss_options, self.n_classes
        )

    def train(self, used: np.ndarray | None = None, early_scores: bool = False) -> Trained:
        """Train one network on the rows marked in `used`, or on all and then test it.

        Rows are held out for validation by their ticket, so copies and groups stay on one side.
        """
        chosen = self.task.used if used is None else self.task.used & used
        tickets = np.unique(self.inputs.folds.tickets[chosen])
        wanted = int(self.recipe.validation * len(tickets))
        held = tickets[np.linspace(0, len(tickets), wanted + 1)[1:].astype(int) - 1]
        validation = np.isin(self.inputs.folds.tickets, held) & chosen
        task = self.task.within(chosen, validation & (validation.sum() >= FEWEST_VALIDATION_ROWS))
        task.test = task.test if used is None else None
        return finish(self.plan.steps(task, self.seed, self.runtime, early_scores), self.runtime.device)

    def keep(self, runs: list[Trained]) -> Networks:
        """Return the networks of some runs as plain data, ready to score."""
        name = self.network if isinstance(self.network, str) else "module:callable"
        n_outputs, weights = (
            self.plan.method.n_outputs(self.n_classes),
            [arrays_of(run.network) for run in runs],
        )
        networks = Networks(name, list(self.task.rows.input_shape), n_outputs, mirrors(self.recipe), weights)
        networks.build(self.network)
        return networks

    def cross_fit(self) -> tuple[Networks, np.ndarray]:
        """Return a network for each fold, and each row's scores from those that never saw its label."""
        tickets, labelled = self.inputs.folds.tickets, self.inputs.codes >= 0
        count = fold_numbers(tickets[self.inputs.folds.rows], FOLDS)[1]
        networks = self.keep([self.train(tickets % count != fold) for fold in range(count)])
        scores = np.empty((len(tickets), self.n_classes), np.float32)
        for fold in [*range(count), None]:
            rows = np.flatnonzero(~labelled if fold is None else labelled & (tickets % count == fold))
            if len(rows):
                scores[rows] = self._score(networks, rows, fold)
        return networks, scores

    def tempered(self, head: Head, networks: Networks, rows: np.ndarray) -> Head:
        """Return a head that only scales the network's scores, to fit the given labels of held-out `rows`."""
        scores, likelihood = self._score(networks, rows), head.transition[:, self.inputs.codes[rows]].T

        def misfit(log_scale: float) -> float:
            q = (softmax(np.exp(log_scale) * scores, axis=1) * likelihood).sum(axis=1)
            return -float(self.inputs.weight[rows] @ np.log(q + 1e-12))

        scale = np.exp([minimize_scalar(misfit, bounds=(-4, 4), method="bounded").x])
        return replace(head, kinds=["logit"], weights=scale, bias=np.zeros(self.n_classes), correction=None)

    def _score(self, networks: Networks, rows: np.ndarray, fold: int | None = None) -> np.ndarray:
        return networks.scores(self.task.rows.X[rows], self.runtime.device, fold=fold)


def _recipe(model: Any, task: Task) -> Recipe:
    changes = {} if model.epochs is None else {"epochs": model.epochs}
    if isinstance(model.recipe, Recipe):
        return replace(model.recipe, **changes)
    names = [field.name for field in fields(Recipe)]
    if unknown := sorted(set(model.recipe or {}) - set(names)):
        raise ValueError(f"A recipe has no setting {unknown[0]!r}. Its settings are {', '.join(names)}.")
    return recipe_for(model.method, task.rows, **{**(model.recipe or {}), **changes})
