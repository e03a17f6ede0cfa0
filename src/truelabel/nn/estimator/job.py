"""The training behind one fit of `NeuralClassifier`."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from truelabel.features.folds import fold_numbers
from truelabel.nn.estimator.data import Data
from truelabel.nn.estimator.saved import Networks, arrays_of
from truelabel.nn.methods import recipe_for
from truelabel.nn.plan import TrainingPlan, default_network
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.result import Trained
from truelabel.nn.training.training_set import TrainingSet
from truelabel.noise.matrix import check_noise_matrix
from truelabel.threads import parts

FOLDS = 3
EARLY_FROM = 5000  # From this many images, enough are held out to tell when a single network memorises.
FEWEST_VALIDATION_ROWS = 20  # With fewer, the best epoch is mere chance, and the last is kept.
SCORED_VALUES = 1 << 26  # Of the rows, at a time.


@dataclass
class Outcome:
    """The networks that predict, and scores for each training row that have not memorised its label."""

    networks: Networks
    scores: np.ndarray
    whole: Trained | None  # The run on all the rows, if there was one.
    held_out: np.ndarray | None = (
        None  # Where the scores come from an early epoch, that run's validation rows.
    )


class Job:
    """An estimator's settings, applied to some data."""

    def __init__(self, model: Any, data: Data, test: tuple[Any, Any] | None, seed: int) -> None:
        self.data, self.task, self.seed = data, data.task(test), seed
        self.runtime = model.runtime or Runtime()
        self.recipe = _recipe(model, self.task)
        self.network = model.network or default_network(model.method, self.task.rows.images)
        self.n_classes = len(data.classes)
        self.known = self.remaining = None  # The noise of the given labels, and of the corrected ones.
        if model.noise_matrix is not None:
            self.known = check_noise_matrix(model.noise_matrix, classes=data.classes)
            self.remaining = data.remaining_noise(self.known)
        self.plan = TrainingPlan(
            model.method, self.network, self.recipe, self.remaining, model.loss_options, self.n_classes
        )
        self.notices: list[str] = []

    def run(self) -> Outcome:
        """Train one network for many images, and otherwise one for each fold."""
        if self.task.rows.images and len(self.data.folds.rows) >= EARLY_FROM:
            run = self.train(early_scores=True)
            return Outcome(self._keep([run]), np.asarray(run.early_scores), run, run.validation_rows)
        whole = None if self.task.test is None else self.train()
        return Outcome(*self._cross_fit(), whole)

    def train(self, used: np.ndarray | None = None, early_scores: bool = False) -> Trained:
        """Train one network on the rows marked in `used`, or on all and then test it."""
        task = self.task.within(self.task.used if used is None else used)
        if used is not None:
            task.test = None
            if self.plan.name == "auto" and self.known is None and not task.rows.images:
                task.weight = _with_rare_labels_raised(task)
        task.validation = self._validation(task)
        run = self.plan.run(task, self.seed, self.runtime, early_scores)
        if run.problem is not None and run.problem not in self.notices:
            self.notices.append(run.problem)
        return run

    def score(self, networks: Networks, rows: np.ndarray, fold: int | None = None) -> np.ndarray:
        """Return the outputs for some training rows. Streamed images are read a part at a time."""
        source, device = self.task.rows, self.runtime.device
        pieces = parts(len(rows), source.width, SCORED_VALUES)
        found = [networks.scores(source.X[rows[part]], device, fold=fold) for part in pieces]
        return found[0] if len(found) == 1 else np.concatenate(found)

    def _validation(self, task: TrainingSet) -> np.ndarray:
        """Mark the recipe's share of the rows: by ticket, so that copies and groups stay on one side."""
        tickets = np.unique(self.data.folds.tickets[task.used])
        wanted = int(self.recipe.validation * len(tickets))
        held = tickets[np.linspace(0, len(tickets), wanted + 1)[1:].astype(int) - 1]
        validation = np.isin(self.data.folds.tickets, held) & task.used
        worth = float(validation.sum())  # Rows of uneven weight are worth fewer.
        if task.weight is not None and not task.rows.images:  # Early scores cannot do without validation.
            weight = task.weight[task.used]
            worth *= weight.mean() ** 2 / np.square(weight).mean()
        return validation & (worth >= FEWEST_VALIDATION_ROWS)

    def _keep(self, runs: list[Trained]) -> Networks:
        """Return the networks of some runs as plain data, ready to score."""
        networks = Networks(
            name=self.network if isinstance(self.network, str) else "module:callable",
            input_shape=list(self.task.rows.input_shape),
            n_outputs=self.plan.method.n_outputs(self.n_classes),
            mirror=self.recipe.mirrors,
            weights=[arrays_of(run.network) for run in runs],
        )
        networks.build(self.network)
        return networks

    def _cross_fit(self) -> tuple[Networks, np.ndarray]:
        """Return a network for each fold, and each row's scores from those that never saw its label."""
        tickets, labelled = self.data.folds.tickets, self.data.corrected >= 0
        count = fold_numbers(tickets[self.data.folds.rows], FOLDS)[1]
        networks = self._keep([self.train(tickets % count != fold) for fold in range(count)])
        scores = np.empty((len(tickets), self.n_classes), np.float32)
        for fold in [*range(count), None]:
            rows = np.flatnonzero(~labelled if fold is None else labelled & (tickets % count == fold))
            if len(rows):
                scores[rows] = self.score(networks, rows, fold)
        return networks, scores


def _with_rare_labels_raised(task: TrainingSet) -> np.ndarray:
    """Return weights under which no label counts for less than the mean label.

    Otherwise a robust loss and weight decay erase a rare class, whose rows then all look wrong. The head gives
    the class its true share back.
    """
    counts = np.bincount(task.labels[task.used])
    factors = np.maximum(counts.mean() / np.maximum(counts, 1), 1).astype(np.float32)
    return factors[np.where(task.used, task.labels, 0)] * (1 if task.weight is None else task.weight)


def _recipe(model: Any, task: TrainingSet) -> Recipe:
    changes = {} if model.epochs is None else {"epochs": model.epochs}
    if isinstance(model.recipe, Recipe):
        return replace(model.recipe, **changes)
    names = [field.name for field in fields(Recipe)]
    if unknown := sorted(set(model.recipe or {}) - set(names)):
        raise ValueError(f"A recipe has no setting {unknown[0]!r}. Its settings are {', '.join(names)}.")
    return recipe_for(model.method, task.rows, **{**(model.recipe or {}), **changes})
