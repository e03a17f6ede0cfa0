import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from truelabel.features.table import TableEncoder

from tests.planted import called_wrong, tickets
from truelabel import RobustClassifier
from truelabel.features import ngrams
from truelabel.features.encoders import source
from truelabel.features.folds import assign_folds
from truelabel.features.media import Media
from truelabel.features.schema import Schema
from truelabel.store.model_file import load_model, save_model

SCRIPTS = {
    "Greek": (0x3B1, 24, " "),
    "Hindi": (0x915, 60, " "),
    "Chinese": (0x4E00, 900, ""),
    "Thai": (0xE01, 46, ""),
}


def kinds(frame, **options):
    return Schema.choose(frame, np.arange(len(frame)) % 2, media=Media(encoder=None, **options))[0].kinds


def values_of(frame, y):
    return Schema.choose(frame, y, media=Media(encoder=None))[0].read(frame)


def matrix(texts, new=None):
    texts, new = (np.array(each, dtype=object) for each in (texts, texts if new is None else new))
    vocabulary = ngrams.Vocabulary.fit(np.arange(len(texts)), texts)
    return ngrams.ngram_matrix([vocabulary], [(np.arange(len(new)), new)])


@pytest.mark.parametrize("script", SCRIPTS)
def test_wrong_labels_are_found_in_any_script_beside_other_columns(script):
    first, letters, space = SCRIPTS[script]
    texts, y, given = tickets(letters=[chr(first + i) for i in range(letters)], space=space)
    X = pd.DataFrame({"note": texts, "age": np.arange(len(y)) % 7})
    model = RobustClassifier(encoder=None).fit(X, given)
    assert model.columns_.kinds["note"] == "text"
    assert np.mean(called_wrong(model.audit_) == (given != y)) > 0.97


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, lambda texts: pd.DataFrame({"t": texts})])
def test_texts_give_the_same_model_in_any_container(form):
    texts, _, given = tickets(120)
    expected = RobustClassifier(encoder=None).fit(texts, given).predict_proba(texts[:5])
    model = RobustClassifier(encoder=None).fit(form(texts), given)
    np.testing.assert_allclose(model.predict_proba(texts[:5]), expected)


def test_only_running_text_is_taken_for_text():
    n, texts = 200, tickets(200)[0]
    frame = pd.DataFrame(
        {
            "body": texts,
            "mostly stock": [text if i % 3 == 0 else "no comment was left" for i, text in enumerate(texts)],
            "payment": np.resize(
                ["Bank transfer (automatic)", "Credit card (automatic)", "Cash on the day"], n
            ),
            "code": [f"AB-{i}-X" for i in range(n)],
        }
    )
    assert kinds(frame) == {"body": "text", "mostly stock": "text", "payment": "category"}
    assert kinds(frame, text="code") == {"code": "text", "mostly stock": "category", "payment": "category"}
    assert "text" not in kinds(frame, text=[]).values()
    with pytest.raises(ValueError, match="text names the column 'bdy'"):
        kinds(frame, text="bdy")


def test_single_words_are_text_where_there_is_nothing_else():
    words = [text.replace(" ", "") for text in tickets(100)[0]]
    assert kinds(pd.DataFrame({"surname": words})) == {"surname": "text"}


def test_copies_of_a_text_are_held_out_together_whatever_else_their_rows_hold():
    texts, y, _ = tickets(100)
    frame = pd.DataFrame({"text": texts + [f" {t.upper()}" for t in texts], "day": np.arange(200) / 7})
    y = np.tile(y, 2)
    dealt = assign_folds(values_of(frame, y), y, np.ones(200), limit=200).tickets
    assert (dealt[:100] == dealt[100:]).all()
    assert len(set(dealt)) == 100


def test_blank_and_stock_texts_do_not_tie_their_rows_together():
    texts, y, _ = tickets(200)
    frame = pd.DataFrame({"text": texts[:140] + [None] * 30 + ["n/a"] * 30, "day": np.arange(200) / 7})
    assert len(set(assign_folds(values_of(frame, y), y, np.ones(200), limit=200).tickets)) == 200


def test_a_repeated_wrong_label_does_not_vouch_for_itself():
    texts, y, _ = tickets()
    model = RobustClassifier(encoder=None).fit(
        texts + texts[:1] * 9, [(y[0] + 1) % 3, *y[1:], *[(y[0] + 1) % 3] * 9]
    )
    assert (model.audit_.rows["verdict"].iloc[-9:] != "ok").all()


def test_ngrams_have_unit_rows_and_ignore_case_width_and_spacing():
    X = matrix(["the cat sat", "the cat ran"], ["the cat", "THE \t \uff43at", "", "zzz", "\ud800"]).toarray()
    assert X.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(X, axis=1), [1, 1, 0, 0, 0], atol=1e-6)
    np.testing.assert_array_equal(X[0], X[1])


def test_ngrams_see_word_order_and_parts_of_words():
    X = matrix(
        ["dog bites man", "dog bites man!", "man bites dog", "man bites dog!"],
        ["dog bites man", "man bites dog", "biting"],
    )
    similar = (X @ X.T).toarray()
    assert similar[0, 1] < 0.95
    assert similar[0, 2] > 0.1


def test_the_vocabulary_is_bounded(monkeypatch):
    monkeypatch.setattr(ngrams, "MAX_NGRAMS", 50)
    assert matrix(tickets()[0]).shape[1] == 100


def test_text_adds_nothing_to_the_dense_features():
    texts, y, _ = tickets(60)
    values = values_of(pd.DataFrame({"a": texts, "b": texts[::-1]}), y)
    features = TableEncoder.fit(values).transform(values)
    assert features.dense.shape == features.columns.shape == (60, 0)
    np.testing.assert_allclose((features.ngrams**2).sum(axis=1), 1, atol=1e-5)


def test_a_saved_model_predicts_the_same_even_for_blank_texts(tmp_path):
    texts, _, given = tickets(120)
    model = RobustClassifier(encoder=None).fit(texts, given)
    save_model(model, tmp_path / "model")
    for new in (texts[:9], ["", None]):
        np.testing.assert_array_equal(
            load_model(tmp_path / "model").predict_proba(new), model.predict_proba(new)
        )


def test_without_the_extra_texts_work_and_the_rest_says_what_to_install(monkeypatch):
    monkeypatch.setattr(source, "installed", lambda: False)
    texts, y, given = tickets(120)
    assert RobustClassifier().fit(texts, given).score(texts, y) > 0.9
    with pytest.raises(ImportError, match=r"pip install '.\[encoders\]'"):
        RobustClassifier(encoder="some/encoder").fit(texts, given)
    with pytest.raises(ImportError, match=r"images needs PyTorch.*\[encoders\]"):
        RobustClassifier().fit([f"{i}.jpg" for i in range(120)], given)


@pytest.mark.slow
def test_a_text_run_imports_neither_lightgbm_nor_torch():
    code = """
import sys, truelabel
from tests.planted import tickets
texts, _, given = tickets()
truelabel.RobustClassifier(encoder=None).fit(texts, given)
assert not {"lightgbm", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
