import io
import json
import pickle
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from truelabel import NeuralClassifier, nn
from truelabel.inference.cells import read_cells
from truelabel.inference.objective import Likelihood
from truelabel.inference.prior import Parameters
from truelabel.inference.scores import Scores
from truelabel.noise import add_noise
from truelabel.store.model_file import load_model, save_model


def f1_of_wrong(model, data):
    called, wrong = model.audit_.rows["verdict"].to_numpy() == "wrong", data.y != data.true
    return 2 * (called & wrong).sum() / (called.sum() + wrong.sum())


@pytest.mark.parametrize("method", ["auto", "robvolminnet", "cwd", "ce", "squared", "sr"])
def test_the_flips_and_their_matrix_are_found_without_the_bias_of_the_loss(method, blobs):
    model = NeuralClassifier(method, epochs=4).fit(blobs.X, blobs.y)
    assert f1_of_wrong(model, blobs) > 0.97
    assert model.score(blobs.X, blobs.true) > 0.98
    np.testing.assert_allclose(model.noise_matrix_, blobs.matrix, atol=0.05)


def test_a_network_that_memorises_still_finds_a_duplicated_wrong_row():
    rng = np.random.default_rng(0)
    true = np.arange(300) % 2
    X, y = np.hstack([4 * true[:, None] + rng.normal(size=(300, 8)), rng.normal(size=(300, 20))]), true.copy()
    X[:6], y[:6] = X[0], 1
    model = NeuralClassifier("ce", recipe={"keep": "last"}, epochs=20).fit(X, y)
    assert (model.audit_.rows["verdict"][:6] == "wrong").all()


def test_a_frame_is_taken_as_it_is_and_rows_without_a_label_are_predicted(blobs):
    frame = pd.DataFrame(blobs.X[:, 1:], columns=list("abcd"), index=range(5, 1505))
    frame["kind"] = np.where(blobs.true == 0, "first", "other")
    frame.iloc[::7, 3] = np.nan
    names = np.array(["x", "y", "z"], dtype=object)
    labels = np.where(np.arange(1500) < 100, None, names[blobs.y])
    model = NeuralClassifier("volminnet", epochs=3).fit(frame, labels)
    rows = model.audit_.rows.loc[:104]
    assert (rows["verdict"] == "unlabelled").all()
    assert (rows["suggested"] == names[blobs.true[:100]]).mean() > 0.95
    assert (model.predict(frame.iloc[:, ::-1]) == names[blobs.true]).mean() > 0.95


def test_a_wide_sparse_matrix_is_learned(blobs):
    X = sparse.hstack([sparse.random(1500, 300, 0.01, random_state=0), 3 * blobs.X], format="csr")
    assert NeuralClassifier("gce", epochs=2).fit(X, blobs.y).score(X, blobs.true) > 0.85


class Streamed:
    """Images that are read on demand, which notes the most that were read at once."""

    def __init__(self, X):
        self.X, self.shape, self.dtype, self.most = X, X.shape, X.dtype, 0

    def __getitem__(self, rows):
        self.most = max(self.most, len(found := self.X[rows]))
        return found


def linear(shape, n_outputs):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(int(np.prod(shape)), n_outputs))


@pytest.fixture(scope="module")
def many(pictures):
    """The pictures, with new speckles, as 5,040."""
    X = np.tile(pictures.X, (21, 1, 1, 1)) + np.random.default_rng(0).integers(5, size=(5040, 12, 12, 3))
    true = np.tile(pictures.true, 21)
    return SimpleNamespace(
        X=X.astype(np.uint8), true=true, y=add_noise(true, pictures.matrix, random_state=0)
    )


def test_many_images_are_audited_from_an_early_epoch_of_the_network_that_is_tested(many):
    epochs, y = [], np.where(np.arange(5040) < 30, None, many.y)
    model = NeuralClassifier(
        "robvolminnet", network=linear, epochs=3, runtime=nn.Runtime(on_epoch=epochs.append)
    )
    model.fit(many.X, y, test=(many.X, many.y))
    assert len(epochs) == 3
    assert f1_of_wrong(model, many) > 0.95
    assert (model.audit_.rows["suggested"][:30] == many.true[:30]).all()
    assert model.score(many.X, many.y) == pytest.approx(model.evaluation_["best"], abs=0.01)
    assert model.evaluate(many.X, y, test=(many.X, many.y))["best"] == model.evaluation_["best"]
    assert model.audit_.comparison is None
    assert not hasattr(model, "n_features_in_")
    with pytest.raises(ValueError, match="trained on images"):
        model.predict(np.zeros((2, 432)))


@pytest.mark.parametrize("n_rows", [4000, 5040])
def test_streamed_images_are_never_read_whole_even_with_checked_rows(n_rows, many):
    X, checked = Streamed(many.X[:n_rows]), pd.DataFrame({"row": range(100), "label": many.true[:100]})
    y = np.where(np.arange(n_rows) < n_rows - 20, many.y[:n_rows], None)
    model = NeuralClassifier("ce", network=linear, epochs=1).fit(X, y, checked=checked)
    assert model.score(X, many.true[:n_rows]) > 0.98
    assert X.most < 0.7 * n_rows


def test_a_loss_sees_the_classes_by_their_sorted_numbers(blobs):
    def all_but_the_first(n_classes):
        return torch.nn.CrossEntropyLoss(weight=torch.tensor([0.0, 1.0, 1.0]))

    y = np.array(["z", "a", "m"])[blobs.true]
    model = NeuralClassifier(all_but_the_first, epochs=4)
    for name, accuracy in {"a": 0, "m": 1, "z": 1}.items():
        found = model.evaluate(blobs.X, y, test=(blobs.X[y == name], y[y == name]))
        assert found["last"] == pytest.approx(accuracy, abs=0.02)


def test_blas_keeps_its_threads_while_a_network_trains(blobs):
    seen = set()

    def note(_):
        seen.update(found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas")

    with threadpool_limits(2, user_api="blas"):
        note(None)
        before = set(seen)
        NeuralClassifier(epochs=1, runtime=nn.Runtime(on_epoch=note)).fit(blobs.X, blobs.y)
    assert seen == before


def test_the_runtime_decides_where_a_fitted_model_predicts(blobs):
    model = NeuralClassifier(epochs=1).fit(blobs.X, blobs.y).set_params(runtime=nn.Runtime(device="gpu"))
    with pytest.raises(ValueError, match="no device called"):
        model.predict(blobs.X)


@pytest.mark.parametrize("network", ["wide-mlp", linear, f"{__name__}:linear"])
def test_a_pickle_predicts_and_names_no_inner_class(network, blobs):
    model = NeuralClassifier("ce", network=network, epochs=1).fit(blobs.X, blobs.y)
    named = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            named.update([name] * module.startswith("truelabel"))
            return super().find_class(module, name)

    copy = Noting(io.BytesIO(pickle.dumps(model))).load()
    np.testing.assert_array_equal(copy.predict_proba(blobs.X), model.predict_proba(blobs.X))
    assert copy.recipe_ == model.recipe_
    assert named == {"NeuralClassifier", "Audit"}


def test_saving_and_pickling_change_no_prediction(blobs, tmp_path):
    model = NeuralClassifier("cwd", epochs=2, noise_matrix=[[0.7, 0.3], [0.15, 0.85]]).fit(
        blobs.X, blobs.y > 0
    )
    save_model(model, tmp_path / "model")
    for copy in (load_model(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(blobs.X), model.predict_proba(blobs.X))


def test_a_model_file_never_imports_the_network_that_it_names(blobs, tmp_path, monkeypatch):
    (tmp_path / "my_net.py").write_text(
        "import torch\ndef make(shape, n): return torch.nn.Linear(shape[0], n)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    model = NeuralClassifier("ce", network="my_net:make", epochs=1).fit(blobs.X, blobs.y)
    save_model(model, tmp_path / "model")
    assert "my_net:make" in json.dumps(json.loads(zipfile.ZipFile(tmp_path / "model").read("model.json")))
    del sys.modules["my_net"]
    loaded = load_model(tmp_path / "model")
    with pytest.raises(ValueError, match="--network my_net:make"):
        loaded.predict(blobs.X)
    assert "my_net" not in sys.modules
    with pytest.raises(ValueError, match="do not fit"):
        loaded.use_network("mlp")
    np.testing.assert_array_equal(loaded.use_network("my_net:make").predict(blobs.X), model.predict(blobs.X))


def test_the_audits_likelihood_and_gradient_agree_with_volminnet():
    rng = np.random.default_rng(0)
    y, weight = rng.integers(4, size=50), rng.uniform(0.5, 2, 50)
    loss = nn.VolMinNetLoss(4, volume=0).double()
    loss.layer.weight.data += torch.tensor(rng.normal(size=(4, 4)))
    transition = loss.transition().numpy()
    rates = 1 - transition.diagonal()
    destinations = (transition - np.diag(1 - rates)) / rates[:, None]
    scores = Scores.given(rng.normal(size=(50, 4)), "logit")
    cells = read_cells(scores, np.arange(50), y, weight, 4)
    likelihood = Likelihood(cells, rng.normal(size=(2, 4, 50)).astype("f4"), destinations[:, y], None)
    weights, bias = (torch.tensor(rng.normal(size=size), requires_grad=True) for size in (2, 4))
    value, gradient = likelihood(Parameters(weights.detach().numpy(), bias.detach().numpy(), rates, 0.0))

    logits = (weights @ torch.tensor(likelihood.terms).double()).reshape(4, 50).T + bias
    total = 50 * loss(logits, torch.tensor(y), torch.tensor(weight))
    total.backward()
    # Raising the log-odds of a class's rate by 1 raises the log of each of its sigmoids by 1.
    by_odds = (loss.layer.weight.grad / (1 - loss.layer.weight.detach().sigmoid())).sum(1)
    assert value == pytest.approx(total.item(), rel=1e-5)
    for ours, theirs in zip(gradient, (weights.grad, bias.grad, by_odds), strict=False):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


NOT_BY_DESIGN = {
    "check_sample_weight_equivalence_on_dense_data": "copies of a row change the batches",
    "check_sample_weight_equivalence_on_sparse_data": "copies of a row change the batches",
}


@parametrize_with_checks(
    [NeuralClassifier("ce", network="mlp", epochs=3, recipe={"learning_rate": 0.1})],
    expected_failed_checks=lambda _: NOT_BY_DESIGN,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
