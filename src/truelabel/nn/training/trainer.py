"""The training loop: epochs, validation, checkpoints and the choice of weights."""

import math
import time
import warnings
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from truelabel.nn.losses.base import Loss
from truelabel.nn.training.checkpoint import Checkpoint, describe
from truelabel.nn.training.devices import Devices, forked_state
from truelabel.nn.training.engine import Engine
from truelabel.nn.training.inputs import Loader
from truelabel.nn.training.recipe import Recipe, Runtime
from truelabel.nn.training.result import Trained
from truelabel.nn.training.training_set import TrainingSet

PROBE_ROWS = 2000  # Training rows on which memorising is measured.
MEMORISED = 0.1  # The share of its disputed labels that a network may learn before it counts as memorising.

Steps = Generator[None, None, Trained]  # A run that pauses after each step, so that runs can share a GPU.


@dataclass
class Snapshot:
    """The weights of the epoch with the highest merit so far. Of equals, the later wins."""

    epoch: int = 0
    merit: float = -math.inf
    weights: dict[str, Tensor] = field(default_factory=dict)

    def offer(self, epoch: int, merit: float, model: nn.Module) -> None:
        """Keep a copy of the model's weights, on its device, if they are the best so far."""
        if merit >= self.merit:
            self.epoch, self.merit = epoch, merit
            self.weights = {name: value.clone() for name, value in model.state_dict().items()}


def early_merit(seen: float, held_out: float) -> float:
    """Rank an epoch as a source of audit scores, from its agreement with training and validation labels."""
    # memorised = (seen - held_out) / (1 - held_out): of the labels that the network would dispute had it not
    # seen them, the share that it accepts. Epochs under the limit rank first, by their validation agreement.
    memorised = (seen - held_out) / max(1 - held_out, 0.05)
    return held_out if memorised <= MEMORISED else -memorised


class Trainer:
    """One run of one network and loss. `steps` carries it out.

    `first` is the finished first stage, of a method that has two.
    """

    def __init__(
        self,
        network: nn.Module,
        loss: Loss,
        data: TrainingSet,
        recipe: Recipe,
        runtime: Runtime,
        seed: int,
        early_scores: bool = False,
        first: Trained | None = None,
    ) -> None:
        self.created = time.perf_counter()
        self.data, self.recipe, self.runtime, self.first = data, recipe, runtime, first
        self.engine = Engine(network, loss, data, recipe, runtime, seed)
        if early_scores and not len(self.engine.validation):
            raise ValueError("Early scores need validation rows, to tell when memorising starts.")
        self.kept = {"best": Snapshot()} | ({"early": Snapshot()} if early_scores else {})
        self.history: list[dict[str, float]] = []
        self.problem: str | None = None

    def steps(self) -> Steps:
        """Train, pausing after each step, and return the result."""
        engine, recipe = self.engine, self.recipe
        self._check_outputs()
        checkpoint = self._resume()
        step = engine.make_step()
        if engine.devices.cuda or engine.predictor.compiled is not None:
            # Score once now, so that no epoch's time includes tuning or compiling the scoring.
            engine.predictor(engine.loader, engine.training[:1])
        engine.devices.synchronize()
        setup_seconds = time.perf_counter() - self.created
        for epoch in range(len(self.history), recipe.epochs):
            began = time.perf_counter()
            engine.loss.start_epoch(epoch)
            if engine.loss.revises(epoch, recipe.epochs):
                engine.revise()
            step.total.zero_()
            for position, batch in enumerate(engine.batches(epoch)):
                engine.optimizers.set_rate(recipe.rate(epoch + position / engine.n_steps))
                step(batch)
                yield
            mean_loss = engine.devices.mean(step.total).item() / engine.n_steps
            if not math.isfinite(mean_loss):
                self._give_up(epoch + 1)
                break
            engine.prepare_scoring(epoch)
            entry = {"epoch": epoch + 1, "epochs": recipe.epochs, "loss": mean_loss}
            entry |= self._validate(epoch + 1)
            self.history.append(entry | {"seconds": time.perf_counter() - began})
            if checkpoint is not None:
                checkpoint.save(self._state, last=epoch + 1 == recipe.epochs)
            if self.runtime.on_epoch is not None:
                self.runtime.on_epoch(self.history[-1])
        return self._finish(setup_seconds)

    def _check_outputs(self) -> None:
        engine = self.engine
        n_scores, largest = (
            engine.predictor(engine.loader, engine.training[:1]).shape[1],
            self.data.labels.max(),
        )
        if largest >= n_scores:
            raise ValueError(
                f"The network scores {n_scores} classes, numbered from 0, but the labels go up to {largest}."
            )

    def _validate(self, epoch: int) -> dict[str, float]:
        engine = self.engine
        if not len(engine.validation):
            return {}
        figures = {"validation": engine.agreement(engine.validation)}
        self.kept["best"].offer(epoch, figures["validation"], engine.model)
        if "early" in self.kept:
            probe = engine.training[:: math.ceil(len(engine.training) / PROBE_ROWS)]
            figures["seen"] = engine.agreement(probe)
            self.kept["early"].offer(epoch, early_merit(figures["seen"], figures["validation"]), engine.model)
        return figures

    def _give_up(self, epoch: int) -> None:
        problem = f"The loss stopped being finite in epoch {epoch}."
        advice = "Lower the learning rate, or raise the weight decay."
        best = self.kept["best"]
        if not best.weights:
            raise ValueError(f"{problem} {advice}")
        self.problem = f"{problem} Training ended there, with the weights of epoch {best.epoch}. {advice}"
        warnings.warn(self.problem, stacklevel=2)
        self.engine.model.load_state_dict(best.weights)

    def _resume(self) -> Checkpoint | None:
        if self.runtime.checkpoint is None:
            return None
        engine = self.engine
        # All that decides the result, whose hash names the checkpoint.
        run: list[Any] = [self.recipe, self.first and self.first.recipe, engine.seed, list(self.kept)]
        run += [self.data.rows.digest, engine.labels, engine.row_weight, engine.training, engine.validation]
        run += [describe(engine.model), *engine.loss.buffers()]
        checkpoint = Checkpoint(self.runtime.checkpoint, run, self.runtime.checkpoint_seconds, engine.devices)
        checkpoint.load(self._restore)
        return checkpoint

    def _restore(self, state: dict[str, Any]) -> None:
        self.engine.load_state_dict(state["engine"])
        self.history = state["history"]
        self.kept = {name: Snapshot(**fields) for name, fields in state["kept"].items()}

    def _state(self) -> dict[str, Any]:
        kept = {name: vars(each) for name, each in self.kept.items()}
        return {"engine": self.engine.state_dict(), "history": self.history, "kept": kept}

    def _finish(self, setup_seconds: float) -> Trained:
        engine, recipe = self.engine, self.recipe
        last = Snapshot()
        last.offer(len(self.history), 0.0, engine.model)
        chosen = {"best": self.kept["best"] if self.kept["best"].weights else last, "last": last}
        result = Trained(
            engine.predictor.network.requires_grad_(True) if recipe.average else engine.network,
            engine.loss,
            recipe,
            self.data.rows.input_shape,
            history=self.history,
            best_epoch=chosen["best"].epoch,
            validation_rows=engine.validation.numpy(),
            problem=self.problem or (None if self.first is None else self.first.problem),
            setup_seconds=setup_seconds,
            first_stage_seconds=0.0 if self.first is None else self.first.seconds,
        )
        if self.data.test is not None:
            loader = Loader(self.data.test[0], engine.devices.device, self.runtime.workers)
            labels = torch.from_numpy(self.data.test[1])
            for name, kept in chosen.items():
                engine.model.load_state_dict(kept.weights)
                right = engine.predictor(loader, mirror=recipe.mirrors).argmax(1).cpu() == labels
                result.test[name] = right[labels >= 0].double().mean().item()
        if "early" in self.kept:
            engine.model.load_state_dict(self.kept["early"].weights)
            result.early_scores = engine.predictor(engine.loader, mirror=recipe.flip).cpu().numpy()
            state = result.network.state_dict()
            result.early_weights = {name: value.to("cpu", copy=True) for name, value in state.items()}
        engine.model.load_state_dict(chosen[recipe.keep].weights)
        engine.model.eval()
        return result


def finish(run: Steps, device: str | None = None) -> Trained:
    """Carry out one run."""
    with forked_state(Devices(device).device):
        try:
            while True:
                next(run)
        except StopIteration as end:
            return end.value
