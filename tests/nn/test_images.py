import numpy as np
import pytest
import torch
from torch.nn import functional as F

from truelabel import nn
from truelabel.nn.networks import NETWORKS
from truelabel.nn.training import augmentation
from truelabel.nn.training.engine import Engine
from truelabel.nn.training.training_set import TrainingSet


def draws(n, columns):
    return torch.rand(n, columns, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    ("name", "shape", "n_outputs", "parameters"),
    [
        ("resnet18", (3, 32, 32), 10, 11_173_962),
        ("resnet32", (3, 32, 32), 10, 466_906),
        ("resnet34", (3, 32, 32), 10, 21_282_122),
        ("resnet50", (3, 224, 224), 1000, 25_557_032),
        ("mlp", (13,), 1, 13 * 9 + 9 + 9 + 1),
    ],
)
def test_networks_have_their_usual_size(name, shape, n_outputs, parameters):
    with torch.device("meta"):
        assert sum(p.numel() for p in nn.build_network(name, shape, n_outputs).parameters()) == parameters


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 100, 130)])
def test_networks_take_any_image_size(name, shape):
    with torch.device("meta"):
        assert nn.build_network(name, shape, 7)(torch.empty(2, *shape)).shape == (2, 7)


def test_a_crop_is_a_window_of_the_padded_image():
    images = (255 * draws(2, 32 * 32 * 3)).byte().view(2, 32, 32, 3)
    cropped = augmentation.crop(images, torch.tensor([[0.0, 0.99, 0.9], [0.5, 0.5, 0.1]]), flip=True)
    assert torch.equal(cropped[0], F.pad(images[0], (0, 0, 4, 4, 4, 4))[:32, 8:])
    assert torch.equal(cropped[1], images[1].flip(1))


def test_an_image_that_is_not_warped_stays_sharp_and_unmirrored():
    x = draws(1, 8 * 12 * 3).view(1, 8, 12, 3)
    torch.testing.assert_close(
        augmentation.warp(x, torch.tensor([[0.5, 0.5, 0, 0.99, 0, 0, 0, 0]]), flip=False), x
    )


def test_targets_are_mixed_in_the_same_shares_as_the_pixels():
    targets = torch.eye(2)[torch.arange(200) % 2]
    x, mixed = augmentation.mix(targets[:, None, None].expand(200, 16, 16, 2), targets, draws(200, 5))
    assert (mixed != targets).any(1).float().mean() > 0.3
    torch.testing.assert_close(F.normalize(x.mean((1, 2)), p=1), mixed)


@pytest.mark.parametrize("method", ["auto", "robvolminnet"])
def test_images_are_learned(method, pictures):
    recipe = nn.recipe_for(method, pictures.X, epochs=5, batch_size=32, learning_rate=0.1, augment="strong")
    trained = nn.train_method(method, pictures.X, pictures.y, network="fast-small", recipe=recipe)
    assert (trained.predict(pictures.X) == pictures.true).mean() > 0.95


def test_grey_images_need_no_channel_axis(pictures):
    trained = nn.train_method(
        "ce", pictures.X[..., 0], pictures.y == 0, network="mlp", recipe=nn.Recipe(3, 32)
    )
    assert np.array_equal(trained.scores(pictures.X[..., 0]), trained.scores(pictures.X[..., :1]))


@pytest.mark.slow
@pytest.mark.parametrize(("method", "network"), [("robvolminnet", "resnet18"), ("auto", "fast")])
def test_the_step_compiles_with_no_graph_break(method, network, pictures):
    torch.compiler.reset()
    recipe = nn.recipe_for(method, pictures.X, batch_size=2)
    parts = nn.build_network(network, (3, 12, 12), 3), nn.METHODS[method].loss(3)
    engine = Engine(*parts, TrainingSet(pictures.X, pictures.y), recipe, nn.Runtime("cpu"), seed=0)
    objective, batch = engine.make_step().objective, next(engine.start(0))
    whole = torch.compile(objective, fullgraph=True, backend="aot_eager")(*batch)
    whole.backward()
    torch.testing.assert_close(whole, objective(*batch), rtol=0.02, atol=0)
    assert all(parameter.grad is not None for parameter in objective.parameters() if parameter.requires_grad)
