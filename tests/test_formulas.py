"""Formulas whose errors the public results would only blur."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import expit, logsumexp, softmax

from tests.inference.test_many_classes import MATRICES, N_CLASSES, drawn
from tests.models.test_many_classes import classes, counts
from tests.planted import tickets
from truelabel import noise
from truelabel.data.sampling import bounded_sample
from truelabel.features.blocks import Features
from truelabel.features.folds import assign_folds
from truelabel.features.media import Media
from truelabel.features.ngrams import Ngrams, fit_ngrams
from truelabel.features.rows import Rows
from truelabel.features.values import Values
from truelabel.graph.node import INPUT
from truelabel.inference.cells import read_cells
from truelabel.inference.infer import Inference
from truelabel.inference.labels import Targets
from truelabel.inference.objective import Likelihood
from truelabel.inference.prior import Parameters, Prior
from truelabel.inference.scores import Scorer, Scores
from truelabel.views.iterative_ridge import fit_iteratively
from truelabel.views.mlp import MLPView
from truelabel.views.tree_columns import choose_columns


def cells_of(y, weight, **views):
    scores = Scores({name: Scorer("logit", [INPUT]) for name in views}, views)
    return read_cells(scores, np.arange(len(y)), y, weight, next(iter(views.values())).shape[1])


def targets_of(y, n_classes):
    return Targets(y, np.ones(len(y)), np.arange(len(y)), np.arange(len(y)), n_classes)


@pytest.mark.parametrize("n_classes", [3, 140])
def test_the_gradient_matches_the_loss(n_classes):
    rng = np.random.default_rng(0)
    y, (a, b) = rng.integers(n_classes, size=40), rng.normal(size=(2, 40, n_classes))
    cells = cells_of(y, rng.random(40), a=a, b=b)
    terms = np.stack(list(cells.views.values()))
    likelihood = Likelihood(cells, terms, *rng.random((2, *cells.blend.shape)).astype("f4"))
    prior = Prior.of(np.bincount(y, minlength=n_classes), np.ones(n_classes, bool), 0.7, n_classes > 3)

    def total(x):
        at = Parameters(x[:2], x[2 : 2 + n_classes], expit(x[2 + n_classes : -1]), x[-1])
        (loss, by_data), (penalty, by_prior) = likelihood(at, 0.1), prior(at)
        return loss + penalty, np.hstack(by_data) + np.hstack(by_prior)

    x = np.hstack([0.7, 1.3, rng.normal(0, 0.3, n_classes), rng.normal(-1, 1, n_classes), 0.4])
    slope = sum(approx_fprime(x, lambda x: total(x)[0], step) for step in (1e-3, -1e-3)) / 2
    np.testing.assert_allclose(total(x)[1], slope, atol=0.01)


@pytest.mark.parametrize(
    "matrix", [noise.symmetric_matrix(4, 0.3), noise.pair_matrix(4, 0.3), noise.binary_matrix(0.3, 0.1)]
)
def test_the_matrix_and_the_true_probabilities_are_recovered_from_a_regression(matrix):
    rng = np.random.default_rng(0)
    logits = 4 * rng.normal(size=(6000, len(matrix)))
    y = noise.add_noise((logits + rng.gumbel(size=logits.shape)).argmax(axis=1), matrix, random_state=0)
    p = softmax(logits, axis=1)
    scores = Scores.given(p @ matrix + np.random.default_rng(1).normal(0, 0.01, p.shape), "linear")
    belief = Inference(scores, y, np.ones(len(y)), len(matrix)).noisiest
    np.testing.assert_allclose(belief.noise.matrix(), matrix, atol=0.04)
    assert np.abs(belief.predict(scores.held) - p).mean() < 0.04


def test_a_shortlist_stands_for_all_classes():
    logits, _, y = drawn(np.eye(N_CLASSES), lead=1.0)
    cells = cells_of(y, np.ones(len(y)), only=logits / 4)
    estimate = logsumexp(cells.views["only"] + cells.offset(np.zeros(N_CLASSES)), axis=0)
    assert len(cells.blend) < 25
    assert np.abs(estimate - logsumexp(logits / 4, axis=1)).mean() < 0.03


def test_scores_are_corrected_alike_in_a_shortlist_and_in_full():
    logits, _, y = drawn(MATRICES["pair"])
    q = (softmax(logits, axis=1) @ MATRICES["pair"]).astype("f4")
    denoised = Inference(Scores.given(q, "probability"), y, np.ones(len(y)), N_CLASSES).noisiest.terms[0]
    cells = cells_of(y, np.ones(len(y)), only=q)
    in_full = np.take_along_axis(denoised(q).T, cells.classes, axis=0)
    np.testing.assert_allclose(cells.denoised(cells.views["only"], **denoised.settings), in_full, atol=0.02)


def test_a_bounded_sample_keeps_a_rare_class_and_the_class_shares():
    y = np.repeat([0, 1, -1], [50_000, 100, 500])
    rows, weight = bounded_sample(y, np.ones(len(y)), 2000)
    assert len(rows) < 2300
    assert np.bincount(y[rows])[1] == 100
    assert weight[y[rows] == 1].sum() / weight.sum() == pytest.approx(0.002, rel=0.1)


def test_the_mlp_gives_the_chance_of_each_label_under_one_sided_noise():
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 2)).astype(np.float32)
    given = ((X[:, 0] > 0) & (random.random(len(X)) > 0.35)).astype(int)
    graph = MLPView().fit_fold(X, targets_of(given, 2), INPUT, fold=0)
    np.testing.assert_allclose(graph(np.array([[-1, 0], [1, 0]], "f4"))[:, 1], [0, 0.65], atol=0.05)


def test_held_out_labels_do_not_choose_the_columns_that_score_them():
    random = np.random.default_rng(0)
    X, gradient = random.normal(size=(200, 600)).astype(np.float32), random.normal(size=(200, 1))
    folds = np.array_split(np.arange(200), 4)
    before = choose_columns(X, 0, gradient, folds)
    gradient[folds[0]] *= -1
    assert (before == choose_columns(X, 0, gradient, folds)).all(axis=1).tolist() == [
        True,
        False,
        False,
        False,
    ]


def test_ridge_in_pruned_blocks_scores_like_ridge_in_one(set_bounds):
    y = classes(1500, 1)
    X, targets = counts(y, 1).astype("f4"), targets_of(y, y.max() + 1)
    set_bounds(MAX_WEIGHTS=0)
    pruned = fit_iteratively(X, targets)
    set_bounds(MANY_CLASSES=targets.n_classes)
    whole = fit_iteratively(X, targets)
    assert sparse.issparse(pruned.folds[0][0])
    assert pruned.folds[0][0].nnz < whole.folds[0][0].size / 3
    assert np.abs(pruned.out_of_fold(X, targets) - whole.out_of_fold(X, targets)).mean() < 0.005


def fold_keys(frame, y):
    return assign_folds(Rows.of(frame, y, Media(encoder=None)).hashes, y, None).keys


def test_copies_of_a_text_are_held_out_together_whatever_else_their_rows_hold():
    texts, y, _ = tickets(100)
    frame = pd.DataFrame({"text": texts + [f" {t.upper()}" for t in texts], "day": np.arange(200) / 7})
    keys = fold_keys(frame, np.tile(y, 2))
    assert (keys[:100] == keys[100:]).all()
    assert len(set(keys)) == 100


def test_blank_and_stock_texts_do_not_tie_their_rows_together():
    texts, y, _ = tickets(200)
    frame = pd.DataFrame({"text": texts[:140] + [None] * 30 + ["n/a"] * 30, "day": np.arange(200) / 7})
    assert len(set(fold_keys(frame, y))) == 200


def ngrams(texts, new=None):
    columns = [(np.arange(len(each)), np.array(each, dtype=object)) for each in (texts, new or texts)]
    return Ngrams(**fit_ngrams(columns[:1]))(columns[1:])


def test_ngrams_have_unit_rows_and_ignore_case_width_and_spacing():
    X = ngrams(["the cat sat", "the cat ran"], ["the cat", "THE \t \uff43at", "", "zzz", "\ud800"]).toarray()
    assert X.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(X, axis=1), [1, 1, 0, 0, 0], atol=1e-6)
    np.testing.assert_array_equal(X[0], X[1])


def test_ngrams_see_word_order_and_parts_of_words():
    known = ["dog bites man", "dog bites man!", "man bites dog", "man bites dog!"]
    X = ngrams(known, ["dog bites man", "man bites dog", "biting"])
    similar = (X @ X.T).toarray()
    assert similar[0, 1] < 0.95
    assert similar[0, 2] > 0.1


def test_the_vocabulary_is_bounded(set_bounds):
    set_bounds(MAX_NGRAMS=50)
    assert ngrams(tickets()[0]).shape[1] == 100


def test_texts_give_ngrams_of_unit_length_and_no_other_block():
    texts, y, _ = tickets(60)
    columns = [pd.factorize(np.array(column, dtype=object)) for column in (texts, texts[::-1])]
    features = Features.fit(Values(np.empty((60, 0)), [], texts=columns), y)
    assert list(features.nodes) == ["ngrams"]
    np.testing.assert_allclose((features["ngrams"] ** 2).sum(axis=1), 1, atol=1e-5)
