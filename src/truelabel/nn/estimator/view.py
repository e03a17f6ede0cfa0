"""A network as a view: three that are cross-fitted or, for many images, an early epoch of one."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from truelabel.features.blocks import Features
from truelabel.features.rows import Rows
from truelabel.graph.elementwise import MAX_LOG_ODDS
from truelabel.graph.node import Node
from truelabel.inference.belief import Belief
from truelabel.inference.encoding import encode_labels
from truelabel.inference.labels import Labels, Targets
from truelabel.inference.scores import Kind, Scorer, Scores
from truelabel.nn.estimator.inputs import network_input, read_new
from truelabel.nn.methods import recipe_for
from truelabel.nn.networks import settings_of
from truelabel.nn.plan import TrainingPlan, default_network
from truelabel.nn.training.augmentation import DEVIATION, MEAN
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.result import Trained
from truelabel.nn.training.training_set import TrainingSet
from truelabel.noise.centroid import clean_prior

FOLDS = 3
MANY_IMAGES = 5000  # from so many on, enough are held out to tell when a single network memorises
MIN_VALIDATION_ROWS = 20  # with fewer, the best epoch is mere chance, and the last is kept
# These two methods model the given label, which the belief corrects for. The others aim at the true class.
KINDS: dict[Any, Kind] = {"ce": "probability", "squared": "linear"}


class NetworkView:
    """The networks of one fit, with the settings of a `NeuralClassifier`. `known` is the given labels' noise.

    Attributes
    ----------
    data : TrainingSet
        All rows in the user's order, so that images need no copy.
    run : Trained or None
        The run on all rows, if there was one.
    kept : Node or None
        That run's network, if it predicts new rows in place of the early epoch that gives the scores.
    """

    def __init__(
        self, model: Any, rows: Rows, labels: Labels, known: np.ndarray | None, test: Any, seed: int
    ) -> None:
        self.model, self.rows, self.labels, self.test, self.seed = model, rows, labels, test, seed
        self.noise = None if known is None else _remaining_noise(known, labels)
        self.runtime, self.kind = model.runtime or Runtime(), KINDS.get(model.method, "logit")
        self.run: Trained | None = None
        self.kept: Node | None = None

    def cross_fit(
        self, features: Features, targets: Targets, belief: Belief, scores: Scores
    ) -> dict[str, Scorer]:
        """Train the networks in turn, since each uses all cores."""
        self.prepare(features, targets)
        many_images = self.data.rows.images and len(targets.y) >= MANY_IMAGES
        if many_images or self.test is not None:
            self.run = self.train(early_scores=many_images)
        if many_images and self.run is not None:
            self.kept = self._network(self.run.network.state_dict(), self.recipe.mirrors)
            early = self._network(self.run.early_weights, self.recipe.flip)
            node = self._scores(early)
            training = node.evaluate({early: np.asarray(self.run.early_scores)[targets.positions]})
            return {"network": Scorer(self.kind, [node], node, training, baseline=False)}
        folds = [targets.positions[targets.others(held_out)] for held_out in targets.folds(FOLDS)]
        networks = [
            self._network(self.train(rows).network.state_dict(), self.recipe.mirrors) for rows in folds
        ]
        scorer = Scorer(self.kind, list(map(self._scores, networks)), self._scores(Node("mean", networks)))
        X = features["rows"] if self.data.rows.images else self.data.rows.X[targets.positions]
        training = scorer.out_of_fold({self.input: X}, targets.keys)
        return {"network": replace(scorer, training=training, baseline=False)}

    def prepare(self, features: Features, targets: Targets) -> None:
        """Encode the rows and any test data, and settle the recipe and the network."""
        model, labels, test = self.model, self.labels, None
        self.input, X = network_input(self.rows, features, targets)
        if self.test is not None:
            y = _test_labels(self.test[1], labels.classes)
            test = self.input(read_new(self.test[0], None if "rows" in features else self.rows.schema)), y
        self.data = TrainingSet(X, labels.corrected, labels.row_weight, test=test)
        self.keys = np.full(len(self.rows), -1)
        self.keys[targets.positions] = targets.keys
        self.recipe = _recipe(model, self.data)
        self.network = model.network or default_network(model.method, self.data.rows.images)
        self.plan = TrainingPlan(
            model.method, self.network, self.recipe, self.noise, model.loss_options, targets.n_classes
        )

    def train(self, rows: np.ndarray | None = None, early_scores: bool = False) -> Trained:
        """Train one network on some `rows`, or on all and then test it."""
        data = self.data.within(self.data.used if rows is None else np.isin(np.arange(len(self.keys)), rows))
        if rows is not None:
            data.test = None
            if self.plan.name == "auto" and self.noise is None and not data.rows.images:
                data.weight = _with_rare_labels_raised(data)
        data.validation = self._validation(data)
        run = self.plan.run(data, self.seed, self.runtime, early_scores)
        if run.problem is not None and run.problem not in self.rows.notices:
            self.rows.notices.append(run.problem)
        return run

    def _validation(self, data: TrainingSet) -> np.ndarray:
        """Mark the recipe's share of the rows: by fold key, so that copies and groups stay on one side."""
        keys = np.unique(self.keys[data.used])
        held = keys[
            np.linspace(0, len(keys), int(self.recipe.validation * len(keys)) + 1)[1:].astype(int) - 1
        ]
        validation = np.isin(self.keys, held) & data.used
        size = float(validation.sum())
        if data.weight is not None and not data.rows.images:  # early scores cannot do without validation
            weight = data.weight[data.used]
            size *= weight.mean() ** 2 / np.square(weight).mean()  # Kish's effective sample size
        return validation & (size >= MIN_VALIDATION_ROWS)

    def _network(self, state: dict[str, Any], mirror: bool) -> Node:
        """Return the graph of the outputs of a network in this `state`, ready to score."""
        name = self.network if isinstance(self.network, str) else "module:callable"
        node = self.input.then(
            "network",
            name=name,
            input_shape=list(self.data.rows.input_shape),
            n_outputs=self.plan.method.n_outputs(len(self.labels.classes)),
            mirror=mirror,
            weights={key: value.cpu().contiguous().numpy() for key, value in state.items()},
            pixels={"mean": list(MEAN), "deviation": list(DEVIATION)},
            options=settings_of(name),
        )
        network: Any = node.function
        network.runtime = Runtime(self.runtime.device)
        network.build(self.network)
        return node

    def _scores(self, outputs: Node) -> Node:
        """Return the graph that turns outputs into scores of the view's kind."""
        if self.kind == "probability":
            return outputs.then("softmax", max_log_odds=MAX_LOG_ODDS, dtype="float32")
        if self.kind == "linear":  # outputs - mean(outputs) + 1 / K, so that each row sums to 1
            share = np.full(len(self.labels.classes), 1 / len(self.labels.classes), np.float32)
            mean = outputs.then("affine", weights=share[:, None])
            return outputs.then("weighted_sum", mean, weights=[1.0, -1.0], bias=share)
        return outputs


def _remaining_noise(matrix: np.ndarray, labels: Labels) -> np.ndarray:
    """Return the noise matrix of the labels that are trained on: that of the given ones, less the corrected flips."""
    given, corrected = labels.given, (labels.corrected != labels.given) & (labels.given >= 0)
    if not corrected.any():
        return matrix
    counts = np.bincount(given[given >= 0], minlength=len(matrix))
    sizes, truth = counts.sum() * clean_prior(counts, matrix, warn=False), labels.corrected[corrected]
    flips = matrix - np.diag(matrix.diagonal())
    np.subtract.at(flips, (truth, given[corrected]), 1 / sizes[truth])
    flips = flips.clip(0)
    return flips + np.diag(1 - flips.sum(axis=1))


def _with_rare_labels_raised(data: TrainingSet) -> np.ndarray:
    """Return weights under which no label counts for less than the mean label.

    Otherwise a robust loss and weight decay erase a rare class, whose rows then all look wrong. The belief's bias
    gives the class its true share back.
    """
    counts = np.bincount(data.labels[data.used])
    factors = np.maximum(counts.mean() / np.maximum(counts, 1), 1).astype(np.float32)
    return factors[np.where(data.used, data.labels, 0)] * (1 if data.weight is None else data.weight)


def _test_labels(y: Any, classes: np.ndarray) -> np.ndarray:
    found = set(pd.Series(np.asarray(y, dtype=object)).dropna())
    if unknown := sorted(map(str, found - set(classes.tolist()))):
        raise ValueError(f"The test data has classes that the training data lacks: {', '.join(unknown[:5])}.")
    return encode_labels(y, classes)[1]


def _recipe(model: Any, data: TrainingSet) -> Recipe:
    changes = {} if model.epochs is None else {"epochs": model.epochs}
    if isinstance(model.recipe, Recipe):
        return replace(model.recipe, **changes)
    names = [field.name for field in fields(Recipe)]
    if unknown := sorted(set(model.recipe or {}) - set(names)):
        raise ValueError(f"A recipe has no setting {unknown[0]!r}. Its settings are {', '.join(names)}.")
    return recipe_for(model.method, data.rows, **{**(model.recipe or {}), **changes})
