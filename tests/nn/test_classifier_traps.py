import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from tests.planted import called_wrong, customers, tickets
from truelabel import NeuralClassifier, nn
from truelabel.noise import add_noise, binary_matrix


def test_heavy_weights_on_one_label_do_not_hide_its_mistakes(blobs):
    weight = np.where(blobs.y == 1, 20, 1)
    model = NeuralClassifier("ce", epochs=4).fit(blobs.X, blobs.y, sample_weight=weight)
    assert called_wrong(model.audit_)[(blobs.y == 1) & (blobs.true != 1)].mean() > 0.9
    assert model.score(blobs.X, blobs.true) > 0.97


def test_weights_by_label_shift_the_predictions_toward_that_class():
    X, y = make_blobs([900, 100], centers=[[0, 0], [2, 0]], random_state=0)
    plain, weighted = (
        NeuralClassifier(epochs=4).fit(X, y, sample_weight=w).predict(X)[y == 1].mean()
        for w in (None, 1 + 8 * y)
    )
    assert weighted > plain + 0.2


def test_the_network_learns_checked_labels_that_undo_a_consistent_mistake():
    X, true = make_blobs(900, centers=[[0, 0], [8, 0], [4, 7]], random_state=0)
    corner, truth = true == 2, true > 0
    given = truth & ~corner
    answered = np.flatnonzero(corner)[:200]
    checked = pd.DataFrame({"row": answered, "label": truth[answered]})
    assert NeuralClassifier(epochs=4).fit(X, given).predict(X[corner]).mean() < 0.1
    model = NeuralClassifier(epochs=4).fit(X, given, checked=checked)
    assert model.score(X, truth) > 0.95
    assert model.audit_.checked.sum() == 200
    assert (model.audit_.rows["given"] == given).all()


def test_a_known_matrix_loses_the_flips_that_were_corrected(monkeypatch):
    matrices, make = [], nn.ForwardLoss.__init__

    def note(loss, noise_matrix):
        matrices.append(noise_matrix)
        make(loss, noise_matrix)

    monkeypatch.setattr(nn.ForwardLoss, "__init__", note)
    true, matrix = np.arange(4000) % 2, binary_matrix(0.4, 0.1)
    given = add_noise(true, matrix, random_state=0)
    half = np.flatnonzero((true == 1) & (given == 0))[::2]
    model = NeuralClassifier("forward", epochs=1, noise_matrix=matrix)
    model.fit(np.arange(4000.0)[:, None], given, checked=pd.DataFrame({"row": half, "label": 1}))
    np.testing.assert_allclose(matrices, [binary_matrix(0.2, 0.1)] * 3, atol=0.02)


@pytest.mark.parametrize("rate", [1.0, 1e-7])
def test_a_network_that_failed_to_train_is_not_blamed_on_the_data(rate, blobs):
    audit = NeuralClassifier(epochs=3, recipe={"learning_rate": rate}).fit(blobs.X, blobs.y).audit_
    assert (audit.informative, audit.verdicts["wrong"]) == (False, 0)
    assert "trained badly" in audit.notices[0]
    assert "Lower the learning rate" in audit.notices[1]


def test_a_run_that_ended_early_is_among_the_notices(blobs):
    class Failing(nn.CELoss):
        def start_epoch(self, epoch):
            self.factor = np.nan if epoch == 2 else 1.0

        def per_row(self, logits, labels):
            return self.factor * super().per_row(logits, labels)

    with pytest.warns(UserWarning, match="stopped being finite"):
        model = NeuralClassifier(lambda n_classes: Failing(), epochs=4).fit(blobs.X, blobs.y)
    assert "stopped being finite in epoch 3" in " ".join(model.audit_.notices)


@pytest.mark.parametrize("n_flips", [0, 10])
def test_a_rare_class_is_found_and_not_called_wrong(n_flips):
    true = (np.arange(10_000) % 500 == 499).astype(int)
    X = np.random.default_rng(0).normal(size=(10_000, 6)) + 3 * true[:, None]
    given = np.where(np.arange(10_000) < n_flips, 1, true)
    model = NeuralClassifier(epochs=6).fit(X, given)
    assert (called_wrong(model.audit_) != (given != true)).sum() <= 2
    assert model.predict(X)[true == 1].mean() > 0.85


def test_unrelated_labels_cannot_be_judged_and_the_network_is_not_blamed(blobs):
    audit = NeuralClassifier(epochs=3).fit(blobs.X, np.random.default_rng(0).permutation(blobs.y)).audit_
    assert not audit.informative
    assert audit.verdicts["wrong"] == 0
    assert "trained badly" not in " ".join(audit.notices)


def test_a_copy_of_the_label_and_an_identifier_are_left_out_and_new_columns_go_by_name():
    frame, true, given = customers()
    model = NeuralClassifier(epochs=8).fit(frame.assign(label_id=given + 10, id=np.arange(len(given))), given)
    assert all(f"{name!r} is left out" in " ".join(model.audit_.notices) for name in ("label_id", "id"))
    assert called_wrong(model.audit_)[given != true].mean() > 0.8
    other = frame.iloc[:, ::-1].assign(remark="none")
    np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(frame))
    with pytest.raises(ValueError, match="lacks the column 'plan'"):
        model.predict(frame.drop(columns="plan"))


def test_running_text_is_referred_to_fit():
    texts, _, given = tickets()
    with pytest.raises(ValueError, match="running text alone"):
        NeuralClassifier().fit(pd.DataFrame({"text": texts}), given)


def test_of_very_many_categories_the_commonest_are_read():
    widths = []

    def network(shape, n_outputs):
        widths.append(shape[0])
        return nn.build_network("mlp", shape, n_outputs, hidden=[8])

    shop = np.concatenate([np.arange(4800) % 48, 100 + np.arange(9000) // 2])
    frame, y = pd.DataFrame({"shop": [f"s{n}" for n in shop]}), shop % 2 ^ (np.arange(13_800) % 7 == 0)
    model = NeuralClassifier("ce", network=network, epochs=1).fit(frame, y)
    assert set(widths) == {4096 + 32}  # with the commonest 32, which are dense columns too
    assert "commonest 4,096 of 4,549" in " ".join(model.audit_.notices)
    assert model.score(frame[:4800], shop[:4800] % 2) == 1


def test_an_embedding_is_learned_whatever_its_scale(blobs):
    rng = np.random.default_rng(0)
    X = np.hstack([5 * blobs.X, rng.normal(size=(1500, 60))]) @ rng.normal(size=(65, 128))
    assert NeuralClassifier(epochs=4).fit(X / 1e4, blobs.y).score(X / 1e4, blobs.true) > 0.95
