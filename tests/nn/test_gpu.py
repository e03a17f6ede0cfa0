from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.networks.streams import finish_together
from truelabel import nn
from truelabel.nn.plan import TrainingPlan
from truelabel.nn.training.training_set import TrainingSet

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SHORT = nn.Recipe(epochs=4, batch_size=32, optimizer="adam", learning_rate=0.01)


def steps_of(method, pictures, seed=0):
    recipe = (
        nn.recipe_for(method, pictures.X, epochs=4, batch_size=32, augment="strong")
        if method == "auto"
        else SHORT
    )
    return TrainingPlan(method, "fast-small", recipe).steps(
        TrainingSet(pictures.X, pictures.y), seed, nn.Runtime()
    )


@pytest.mark.parametrize("method", [name for name in nn.METHODS if name not in ("cege", "auto")])
def test_a_captured_step_trains_as_the_cpu_does(method, blobs):
    recipe = replace(SHORT, epochs=2, batch_size=256, optimizer="sgd", clip=5.0, milestones=(0.5,))
    cpu, gpu = (
        nn.train_method(
            method, blobs.X, blobs.y, network="mlp", recipe=recipe, runtime=nn.Runtime(device)
        ).scores(blobs.X)
        for device in ("cpu", "cuda")
    )
    assert np.isfinite(gpu).all()
    # The two devices shuffle alike, because the order is drawn on the CPU.
    np.testing.assert_allclose(gpu, cpu, atol=2e-3)


@pytest.mark.parametrize("method", ["robvolminnet", "auto"])
def test_nothing_waits_for_the_device_inside_an_epoch(method, pictures):
    steps = steps_of(method, pictures)
    next(steps)
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert [next(steps) for _ in range(6)] == [None] * 6  # The rest of the first epoch.
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_runs_that_share_the_gpu_each_learn(pictures):
    runs = ((method, steps_of(method, pictures)) for method in ("robvolminnet", "ce", "auto", "cwd"))
    accuracies = {
        key: (run.predict(pictures.X) == pictures.true).mean() for key, run in finish_together(runs, 3)
    }
    assert len(accuracies) == 4
    assert min(accuracies.values()) > 0.9


def test_a_captured_run_on_streamed_images_resumes(pictures, tmp_path):
    np.save(tmp_path / "images.npy", pictures.X)

    class Streamed:
        images = np.load(tmp_path / "images.npy", mmap_mode="r")
        shape, dtype, __getitem__ = images.shape, images.dtype, images.__getitem__

    def stop(entry):
        if entry["epoch"] == 2:
            raise KeyboardInterrupt

    options = {
        "X": Streamed(),
        "y": pictures.y,
        "network": "mlp",
        "recipe": replace(SHORT, learning_rate=1e-3),
    }
    runtime = nn.Runtime(workers=2, checkpoint=tmp_path, checkpoint_seconds=0)
    with pytest.raises(KeyboardInterrupt):
        nn.train_method("robvolminnet", **options, runtime=replace(runtime, on_epoch=stop))
    resumed, whole = (nn.train_method("robvolminnet", **options, runtime=each) for each in (runtime, None))
    np.testing.assert_allclose(resumed.scores(pictures.X), whole.scores(pictures.X), atol=1e-4)


def test_a_classifier_fitted_on_the_gpu_predicts_alike_on_the_cpu(pictures):
    model = nn.NeuralClassifier(network="fast-small", epochs=4).fit(pictures.X, pictures.y)
    on_gpu = model.predict_proba(pictures.X)
    assert (on_gpu.argmax(axis=1) == pictures.true).mean() > 0.9
    on_cpu = model.set_params(runtime=nn.Runtime("cpu")).predict_proba(pictures.X)
    np.testing.assert_allclose(on_cpu, on_gpu, atol=0.01)
