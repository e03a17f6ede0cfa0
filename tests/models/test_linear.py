import io
import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from truelabel import CWDClassifier, noise
from truelabel.models import CEGEClassifier, LICSClassifier, MuSGDClassifier, ULEClassifier

MODELS = [CWDClassifier(), ULEClassifier(), MuSGDClassifier(max_iter=200), LICSClassifier(), CEGEClassifier()]
UNEVEN = noise.binary_matrix(0.45, 0.05)


def problem(matrix, n_rows=4000, n_features=5, gap=3.0):
    """Return Gaussian classes, their true labels and their noisy labels."""
    rng = np.random.default_rng(0)
    y = rng.integers(len(matrix), size=n_rows)
    X = rng.normal(size=(n_rows, n_features)) + gap * np.eye(len(matrix), n_features)[y]
    return X, y, noise.add_noise(y, matrix, random_state=rng)


def faulty_checks(model):
    if not sklearn.__version__.startswith("1.6.") or model.__sklearn_tags__().classifier_tags.multi_class:
        return {}
    reason = "for two classes, this version's check gives its two fits different labels"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore:The noise cannot be estimated")
@parametrize_with_checks(MODELS, expected_failed_checks=faulty_checks)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("model", [CWDClassifier(correction="exact"), ULEClassifier(), MuSGDClassifier()])
def test_the_exact_correction_undoes_uneven_noise(model, known):
    X, y, noisy = problem(UNEVEN)
    model = clone(model).set_params(noise_matrix=UNEVEN if known else None).fit(X, noisy)
    assert model.score(X, y) > 0.97
    assert RidgeClassifier().fit(X, noisy).score(X, y) < 0.85
    assert_allclose(model.noise_matrix_, UNEVEN, atol=0.04)


@pytest.mark.parametrize("model", [*MODELS, CWDClassifier(loss="hinge"), CWDClassifier(loss="perceptron")])
def test_every_method_learns_through_even_noise_from_offset_features(model):
    X, y, noisy = problem(noise.binary_matrix(0.3, 0.3))
    assert clone(model).fit(X + 100, noisy).score(X + 100, y) > 0.96


@pytest.mark.parametrize("model", [CWDClassifier(correction="exact"), ULEClassifier()])
def test_several_classes_with_an_estimated_matrix(model):
    X, y, noisy = problem(noise.pair_matrix(4, 0.4), gap=4)
    assert model.fit(X, noisy).score(X, y) > 0.97
    assert_allclose(model.noise_matrix_, noise.pair_matrix(4, 0.4), atol=0.05)


def test_binary_cwd_predicts_like_plain_ridge():
    X, _, noisy = problem(UNEVEN)
    model = CWDClassifier(noise_matrix=UNEVEN, alpha=0.1).fit(X, noisy)
    assert_array_equal(model.predict(X), RidgeClassifier(0.1 * len(X)).fit(X, noisy).predict(X))


def test_clean_labels_get_no_correction():
    X, y, _ = problem(np.eye(3))
    assert_allclose(CWDClassifier().fit(X, y).noise_matrix_, np.eye(3), atol=0.02)


@pytest.mark.parametrize("shape", [(500, 8), (60, 1500)], ids=["tall", "wide"])
@pytest.mark.parametrize("model", MODELS)
def test_sparse_input_gives_the_dense_result(model, shape):
    X, _, noisy = problem(UNEVEN, *shape)
    X[X < 1] = 0
    model = clone(model).set_params(noise_matrix=UNEVEN)
    expected = model.fit(X, noisy).decision_function(X)
    found = model.fit(sparse.csc_array(X), noisy).decision_function(X)
    assert_allclose(found, expected, atol=0.01 * expected.std())


@pytest.mark.parametrize("model", MODELS)
def test_the_default_penalty_follows_the_scale_of_the_features(model):
    X, _, noisy = problem(UNEVEN, 500)
    model = clone(model).set_params(noise_matrix=UNEVEN)
    assert np.mean(model.fit(X, noisy).predict(X) == model.fit(X / 1000, noisy).predict(X / 1000)) > 0.99


@pytest.mark.parametrize("model", MODELS)
def test_weights_that_sum_to_one_are_not_taken_for_one_row(model):
    X, _, noisy = problem(UNEVEN, 500)
    model = clone(model).set_params(noise_matrix=UNEVEN)
    assert model.fit(X, noisy, np.full(500, 1 / 500)).alpha_ == pytest.approx(model.fit(X, noisy).alpha_)


@pytest.mark.parametrize("model", MODELS)
def test_constant_features_predict_the_larger_class(model):
    model = clone(model).set_params(noise_matrix=np.eye(2)).fit(np.ones((20, 2)), np.arange(20) % 3 > 0)
    assert model.predict([[1, 1]]).tolist() == [True]


def test_the_score_skips_rows_without_a_label():
    X, y, noisy = problem(UNEVEN)
    names = np.array(["a", "b"], dtype=object)
    model = ULEClassifier(noise_matrix=UNEVEN).fit(X, names[noisy])
    gappy = np.concatenate([[None, np.nan, "", " "] * 250, names[y[1000:]]])
    assert model.score(X, gappy) == model.score(X[1000:], names[y[1000:]]) > 0.97


def test_columns_are_found_by_name_and_a_missing_one_is_named():
    X, _, noisy = problem(UNEVEN)
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = CWDClassifier(noise_matrix=UNEVEN).fit(frame, noisy)
    other = frame.iloc[:, ::-1].assign(remark="none")
    assert_allclose(model.decision_function(other), model.decision_function(frame))
    with pytest.raises(ValueError, match="missing:\n- c"):
        model.predict(frame.drop(columns="c"))


def test_labels_unrelated_to_the_features_get_a_warning_in_place_of_a_matrix():
    X, _, noisy = problem(UNEVEN, gap=0)
    with pytest.warns(UserWarning, match="noise cannot be estimated"):
        assert_array_equal(CWDClassifier().fit(X, noisy).noise_matrix_, np.eye(2))


def test_outputs_solved_in_groups_are_those_solved_together():
    matrix = noise.pair_matrix(5, 0.3)
    X, _, noisy = problem(matrix, 100, 1100)
    padded = sparse.hstack([sparse.csr_array(X), sparse.csr_array((100, 120_000))])  # Too wide for one group.
    together, grouped = (
        CWDClassifier(noise_matrix=matrix).fit(x, noisy).decision_function(x) for x in (X, padded)
    )
    assert_allclose(grouped, together, atol=1e-3)


@pytest.mark.parametrize("model", [CWDClassifier(), ULEClassifier()])
def test_many_classes_take_no_array_of_rows_by_classes(model):
    matrix = noise.symmetric_matrix(400, 0.2)
    y = np.arange(60_000) % 400
    X = np.random.default_rng(0).normal(size=(400, 8))[y]
    model = clone(model).set_params(noise_matrix=matrix, max_iter=1)
    tracemalloc.start()
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(y) * 400 / 2


def test_a_column_of_categories_is_named():
    with pytest.raises(ValueError, match="column 'plan'"):
        CWDClassifier().fit(pd.DataFrame({"age": [1, 2], "plan": pd.Categorical(["a", "b"])}), [0, 1])


def test_named_labels_a_named_matrix_and_rows_without_a_label():
    X, y, noisy = problem(UNEVEN)
    names = np.array(["spam", "ham"], dtype=object)
    given = pd.Series(names[noisy]).mask(np.arange(len(y)) % 10 == 0)
    model = ULEClassifier(noise_matrix=pd.DataFrame(UNEVEN, names, names)).fit(pd.DataFrame(X), given)
    assert_allclose(model.noise_matrix_, UNEVEN[::-1, ::-1])
    assert np.mean(model.predict(X) == names[y]) > 0.97


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("shape", [(600, 8), (90, 1200), (1300, 1010)], ids=["tall", "wide", "growing"])
def test_batches_sorted_by_label_give_the_result_of_one_fit(shape, container):
    matrix = noise.pair_matrix(3, 0.3)
    X, _, noisy = problem(matrix, *shape)
    X[X < 1] = 0
    weight = 1.0 + np.arange(len(X)) % 3
    model = CWDClassifier(noise_matrix=matrix)
    for batch in np.array_split(np.argsort(noisy), 7):
        model.partial_fit(container(X[batch]), noisy[batch], [2, 0, 1], weight[batch])
    expected = clone(model).fit(X, noisy, weight).decision_function(X)
    assert_allclose(pickle.loads(pickle.dumps(model)).decision_function(X), expected, atol=1e-3)


def test_a_stream_estimates_the_matrix_from_a_bounded_sample_of_all_its_batches():
    X, y, noisy = problem(UNEVEN, 150_000)
    model, buffer = CWDClassifier(correction="exact"), np.empty((5000, 5))
    for batch in np.split(np.argsort(noisy, kind="stable"), 30):
        buffer[:] = X[batch]
        model.partial_fit(buffer, noisy[batch], classes=[0, 1])
    assert_allclose(model.noise_matrix_, UNEVEN, atol=0.05)
    assert model.score(X, y) > 0.97
    assert len(pickle.dumps(model)) < X.nbytes / 2


@pytest.mark.filterwarnings("ignore:The noise cannot be estimated")
@pytest.mark.parametrize("shape", [(600, 8), (90, 1200)], ids=["sums", "rows"])
def test_a_pickled_stream_names_no_inner_class_and_continues(shape):
    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            assert name == "CWDClassifier" or not module.startswith("truelabel")
            return super().find_class(module, name)

    X, _, noisy = problem(UNEVEN, *shape)
    model = CWDClassifier().partial_fit(X[:50], noisy[:50], classes=[0, 1])
    copy = Strict(io.BytesIO(pickle.dumps(model))).load()
    assert_array_equal(*(each.partial_fit(X[50:], noisy[50:]).coef_ for each in (model, copy)))


@pytest.mark.parametrize("matrix", [None, UNEVEN])
def test_a_stream_can_predict_after_a_first_batch_of_one_class(matrix):
    X, y, noisy = problem(UNEVEN)
    model = CWDClassifier(noise_matrix=matrix, correction="exact").partial_fit(
        X[:3], [0, 0, 0], classes=[0, 1]
    )
    assert model.predict(X[:3]).tolist() == [0, 0, 0]
    assert model.partial_fit(X, noisy).score(X, y) > 0.97


def test_partial_fit_continues_a_fit_and_fit_starts_afresh():
    X, _, noisy = problem(UNEVEN)
    model = CWDClassifier(noise_matrix=UNEVEN)
    whole = clone(model).fit(X, noisy).coef_
    assert_allclose(model.fit(X[:100], noisy[:100]).partial_fit(X[100:], noisy[100:]).coef_, whole)
    assert_allclose(model.fit(X, noisy).coef_, whole)


def test_a_fit_on_wide_data_keeps_none_of_the_rows():
    X, _, noisy = problem(UNEVEN, 100, 2000)
    model = CWDClassifier(noise_matrix=UNEVEN).fit(X, noisy)
    assert len(pickle.dumps(model)) < X.nbytes / 50
    with pytest.raises(ValueError, match="partial_fit for every batch"):
        model.partial_fit(X, noisy)


def test_partial_fit_needs_every_class_up_front():
    with pytest.raises(ValueError, match="needs classes"):
        CWDClassifier().partial_fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="'c'"):
        CWDClassifier().partial_fit([[0], [1]], ["a", "b"], ["a", "b"]).partial_fit([[2]], ["c"])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CWDClassifier(noise_matrix=noise.pair_matrix(3, 0.2) * [[0.5], [1], [1.5]]), "impossible rate"),
        (CWDClassifier(noise_matrix=UNEVEN), r"3 classes need \(3, 3\)"),
        (CWDClassifier(loss="hinge"), "Only binary"),
        (LICSClassifier(), "Only binary"),
        (CWDClassifier(loss="log"), "loss must be one of"),
        (CWDClassifier(correction="lics"), "correction must be"),
        (ULEClassifier(alpha=0), "alpha must be above 0"),
        (LICSClassifier(radius=-1), "radius"),
        (MuSGDClassifier(batch_size=0), "batch_size"),
    ],
)
def test_bad_settings_name_their_cause(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(6), [0, 1, 2] * 2)
