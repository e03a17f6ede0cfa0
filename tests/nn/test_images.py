import json
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from truelabel import nn
from truelabel.nn.networks import settings_of

NETWORKS = ["mlp", "wide-mlp", "fast", "fast-small", "resnet18", "resnet32", "resnet34", "resnet50", "vgg19"]
MEAN, DEVIATION = np.array([0.4914, 0.4822, 0.4465]), np.array([0.2023, 0.1994, 0.2010])


def augmented(images, soft=False, **settings):
    """Return the pixels, from 0 to 255, and the targets that one epoch shows to a network. Odd rows are class 1."""
    seen = {}

    class Recording(nn.Loss):
        def targets(self, labels):
            return F.one_hot(labels).float() if soft else labels

        def per_row(self, logits, labels):
            seen["targets"] = labels
            return logits.sum(1)

    network = nn.mlp(images[0].size, 2, hidden=())
    network.register_forward_pre_hook(lambda _, inputs: seen.update(x=inputs[0]))
    recipe = nn.Recipe(epochs=1, batch_size=len(images), validation=0, **settings)
    nn.train(network, Recording(), images, np.arange(len(images)) % 2, recipe, runtime=nn.Runtime("cpu"))
    return 255 * (seen["x"].permute(0, 2, 3, 1).numpy() * DEVIATION + MEAN), seen["targets"].numpy()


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


@pytest.mark.parametrize("name", NETWORKS)
def test_stored_settings_rebuild_the_same_network(name):
    stored = json.loads(json.dumps(settings_of(name)))
    with torch.device("meta"):
        assert repr(nn.build_network(name, (3, 32, 32), 7, **stored)) == repr(
            nn.build_network(name, (3, 32, 32), 7)
        )


def test_a_setting_reaches_the_prediction():
    usual, doubled = (nn.build_network("fast-small", (3, 8, 8), 2, **s) for s in ({}, {"logit_scale": 2 / 9}))
    doubled.load_state_dict(usual.state_dict())
    x = torch.linspace(-1, 1, 384).view(2, 3, 8, 8)
    torch.testing.assert_close(doubled(x), 2 * usual(x))


def shifts(image, mode):
    """Return the 16 x 16 windows of an image that is padded by 2 pixels."""
    padded = np.pad(image, [(2, 2), (2, 2), (0, 0)], mode)
    return np.array([padded[i : i + 16, j : j + 16] for i in range(5) for j in range(5)])


def test_a_crop_is_a_window_of_the_padded_image_or_its_mirror():
    image = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
    seen, _ = augmented(np.stack([image] * 600), augment="crop")
    windows = shifts(image, "constant")
    found = (seen.round()[:, None] == np.concatenate([windows, windows[:, :, ::-1]])).all(axis=(2, 3, 4))
    assert found.any(axis=1).all()
    assert found.any(axis=0).all()


def test_an_image_that_is_not_warped_stays_sharp_and_unmirrored():
    image = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
    seen, _ = augmented(np.stack([image] * 300), augment="strong", flip=False)

    def share_found(windows):  # A cut-out hides up to a quarter of the pixels.
        return ((seen.round()[:, None] == windows).mean(axis=(2, 3, 4)) > 0.7).any(axis=1).mean()

    assert share_found(shifts(image, "symmetric")) > 0.15
    assert share_found(shifts(image[:, ::-1], "symmetric")) == 0


def test_targets_are_mixed_in_the_same_shares_as_the_pixels():
    black_and_white = np.broadcast_to(255 * (np.arange(400) % 2)[:, None, None, None], (400, 16, 16, 3))
    seen, targets = augmented(black_and_white.astype(np.uint8), soft=True, augment="strong")
    mixed = targets.min(axis=1) > 0.01
    whiteness = seen[mixed].mean(axis=(1, 2, 3)) / 255 / targets[mixed, 1]
    assert mixed.mean() > 0.2
    assert np.quantile(whiteness, [0.5, 1]) == pytest.approx(1, abs=1e-3)  # The others were also darkened.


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
def test_the_step_compiles_with_no_graph_break(method, network, pictures, monkeypatch):
    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, fullgraph=True, backend="aot_eager"))
    X, y = pictures.X[:6], pictures.true[:6]
    options = {"network": network, "recipe": nn.recipe_for(method, X, epochs=1, augment="strong")}
    compiled, eager = (
        nn.train_method(method, X, y, **options, runtime=nn.Runtime("cpu", each)) for each in (True, False)
    )
    assert compiled.history[0]["loss"] == pytest.approx(eager.history[0]["loss"], rel=0.02)
