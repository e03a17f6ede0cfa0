from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy import sparse

from truelabel import nn
from truelabel.nn.plan import TrainingPlan
from truelabel.nn.training.training_set import TrainingSet

POSTERIOR = nn.METHODS["auto"].loss  # The loss that `auto` uses on images.
QUICK = nn.Recipe(epochs=6, batch_size=64, optimizer="adam", learning_rate=0.01, weight_decay=1e-4)


def small(input_shape, n_outputs):
    return nn.mlp(int(np.prod(input_shape)), n_outputs, hidden=[16], dropout=0.1)


def stop_after(last):
    def on_epoch(entry):
        if entry["epoch"] == last:
            raise KeyboardInterrupt

    return on_epoch


@pytest.mark.parametrize("method", [name for name in nn.METHODS if name != "cege"])
def test_every_method_learns_the_true_classes(method, blobs):
    trained = nn.train_method(method, blobs.X, blobs.y, network=small, recipe=QUICK)
    assert (trained.predict(blobs.X) == blobs.true).mean() > 0.95


@pytest.mark.parametrize("method", ["cege", "cwd", "squared", "sr", "auto"])
def test_two_classes_are_learned(method, blobs):
    trained = nn.train_method(method, blobs.X, blobs.y == 0, network=small, recipe=QUICK)
    assert (trained.predict(blobs.X) == (blobs.true == 0)).mean() > 0.9


@pytest.mark.parametrize("method", ["cwd", "forward", POSTERIOR])
def test_the_noise_matrix_is_recovered(method, blobs):
    recipe = nn.recipe_for(method, blobs.X, epochs=15, keep="last")
    trained = nn.train_method(method, blobs.X, blobs.y, recipe=recipe)
    np.testing.assert_allclose(trained.transition, blobs.matrix, atol=0.07)


def test_the_seed_decides_the_result_and_the_global_generator_is_untouched(blobs):
    before = torch.get_rng_state()
    runs = [nn.train_method("ce", blobs.X, blobs.y, network=small, recipe=QUICK, seed=s) for s in (1, 1, 2)]
    first, same, other = (run.scores(blobs.X) for run in runs)
    assert np.array_equal(first, same)
    assert not np.allclose(first, other)
    assert torch.equal(before, torch.get_rng_state())


def test_the_best_validation_epoch_is_kept(blobs):
    recipe = replace(QUICK, learning_rate=0.3, milestones=())
    trained = nn.train_method("ce", blobs.X, blobs.y, recipe=recipe, validation=np.arange(300))
    best = max(entry["validation"] for entry in trained.history)
    assert trained.history[-1]["validation"] < best
    assert (trained.predict(blobs.X[:300]) == blobs.y[:300]).mean() == pytest.approx(best)


def test_test_accuracy_is_given_at_the_best_epoch_and_at_the_last(blobs):
    recipe = replace(QUICK, learning_rate=0.3, milestones=())
    runs = {
        keep: nn.train_method(
            "ce", blobs.X, blobs.y, recipe=replace(recipe, keep=keep), test=(blobs.X, blobs.y)
        )
        for keep in ("best", "last")
    }
    assert runs["best"].test == {keep: (run.predict(blobs.X) == blobs.y).mean() for keep, run in runs.items()}


@pytest.mark.parametrize(
    ("optimizer", "momentum"), [("sgd", 0.9), ("sgd", 0.0), ("nesterov", 0.8), ("adam", 0.9)]
)
def test_the_updates_are_those_of_a_plain_loop(optimizer, momentum, blobs):
    X, y = torch.tensor(blobs.X[:50]).float(), torch.tensor(blobs.y[:50])
    network, loss = torch.nn.Linear(5, 3), nn.RobVolMinNetLoss(3)
    recipe = nn.Recipe(
        4, 50, optimizer, 0.1, momentum, 0.01, milestones=(0.5,), loss_learning_rate=0.1, validation=0
    )
    trained = nn.train(deepcopy(network), deepcopy(loss), X, y, recipe, runtime=nn.Runtime("cpu"))

    groups = loss.param_groups(network)
    groups[0] |= {"nesterov": True} if optimizer == "nesterov" else {}
    make = torch.optim.Adam if optimizer == "adam" else partial(torch.optim.SGD, momentum=momentum)
    plain = make(groups, lr=0.1, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.MultiStepLR(plain, [2])
    for _ in range(4):
        plain.zero_grad()
        loss(network(X), y).backward()
        plain.step()
        schedule.step()
    torch.testing.assert_close(trained.network.weight, network.weight)
    torch.testing.assert_close(trained.loss.transition(), loss.transition())


def test_rows_without_a_label_or_a_weight_are_not_trained_on(blobs):
    poisoned = np.where(np.arange(1500) < 1000, (blobs.true + 1) % 3, blobs.true)
    options = {"network": small, "recipe": QUICK}
    unweighted = nn.train_method("ce", blobs.X, poisoned, sample_weight=np.arange(1500) >= 1000, **options)
    unlabelled = nn.train_method("ce", blobs.X, np.where(np.arange(1500) < 1000, -1, poisoned), **options)
    assert (unlabelled.predict(blobs.X) == blobs.true).mean() > 0.95
    np.testing.assert_allclose(unweighted.scores(blobs.X), unlabelled.scores(blobs.X), atol=1e-4)


def test_streamed_rows_give_the_same_network_as_resident_ones(blobs):
    dense, streamed = (
        nn.train_method("ce", X, blobs.y, network=small, recipe=replace(QUICK, epochs=2)).scores(X)
        for X in (blobs.X, sparse.coo_array(blobs.X))
    )
    np.testing.assert_array_equal(dense, streamed)


def test_a_loss_and_network_of_ones_own_are_trained(blobs):
    class Tempered(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = torch.nn.Parameter(torch.ones(()))

        def forward(self, logits, labels):
            return torch.nn.functional.cross_entropy(self.scale * logits, labels)

    loss = Tempered()
    trained = nn.train(torch.nn.Linear(5, 3), loss, blobs.X, blobs.y, replace(QUICK, learning_rate=0.05))
    assert (trained.predict(blobs.X) == blobs.true).mean() > 0.95
    assert loss.scale != 1


@pytest.mark.parametrize("method", ["robvolminnet", POSTERIOR, "truncated-gce", "sr", "cwd", "fdivergence"])
def test_an_interrupted_run_resumes_to_the_same_result(method, blobs, tmp_path):
    recipe = replace(QUICK, average=method is POSTERIOR)
    options = {"X": blobs.X[:300], "y": blobs.y[:300], "network": small, "recipe": recipe}
    runtime, seen = nn.Runtime(checkpoint=tmp_path, checkpoint_seconds=0), []
    with pytest.raises(KeyboardInterrupt):
        nn.train_method(method, **options, runtime=replace(runtime, on_epoch=stop_after(4)))
    resumed = nn.train_method(method, **options, runtime=replace(runtime, on_epoch=seen.append))
    assert seen[0]["epoch"] == 5
    np.testing.assert_array_equal(resumed.scores(blobs.X), nn.train_method(method, **options).scores(blobs.X))


def test_a_run_with_other_labels_or_settings_does_not_resume(blobs, tmp_path):
    seen = []
    options = {
        "recipe": replace(QUICK, epochs=1),
        "runtime": nn.Runtime(checkpoint=tmp_path, on_epoch=seen.append),
    }
    for y, exponent in [(blobs.y, 0.7), (blobs.y, 0.7), (blobs.true, 0.7), (blobs.y, 0.5)]:
        nn.train_method("gce", blobs.X, y, loss_options={"exponent": exponent}, **options)
    assert len(seen) == 3


def test_early_scores_have_not_memorised_what_the_last_epoch_has(blobs):
    X = np.hstack([blobs.X, np.random.default_rng(1).normal(scale=0.4, size=(1500, 60))])
    recipe = nn.recipe_for("ce", X, keep="last", validation=0.3, epochs=25)
    plan = TrainingPlan("ce", lambda shape, n: nn.mlp(shape[0], n, hidden=(256, 128)), recipe)
    trained = plan.run(TrainingSet(X, blobs.y), 0, nn.Runtime(), early_scores=True)
    flipped = np.setdiff1d(np.flatnonzero(blobs.y != blobs.true), trained.validation_rows)
    assert (trained.predict(X) == blobs.y)[flipped].mean() > 0.9
    assert (trained.early_scores.argmax(axis=1) == blobs.y)[flipped].mean() < 0.15


def test_a_diverging_run_says_so(blobs):
    with pytest.raises(ValueError, match="stopped being finite in epoch 1"):
        nn.train_method("squared", blobs.X, blobs.y, recipe=nn.Recipe(learning_rate=100.0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "volmin"}, "no method called 'volmin'"),
        ({"method": "cege"}, "two classes"),
        ({"network": "resnet18"}, "takes images"),
        ({"network": "nowhere:build"}, "could not be loaded"),
        ({"network": lambda shape, n: torch.nn.Linear(5, 2)}, "labels go up to 2"),
        ({"noise_matrix": np.eye(3)}, "cannot use a known noise matrix"),
        ({"method": "gce", "loss_options": {"q": 0.7}}, "unexpected keyword argument 'q'"),
        ({"y": ["a"] * 1500}, "class numbers"),
        ({"y": [0, 1]}, "one label for each of the 1500 rows"),
        ({"X": np.full((1500, 5), np.nan)}, "missing or infinite"),
        ({"X": np.zeros((1500, 3, 8, 8), np.uint8)}, "height, width, channels"),
        ({"runtime": nn.Runtime(device="cuda:99")}, "no GPU"),
    ],
)
def test_a_mistake_is_named(options, message, blobs):
    with pytest.raises(ValueError, match=message):
        nn.train_method(**{"method": "ce", "X": blobs.X, "y": blobs.y} | options)
