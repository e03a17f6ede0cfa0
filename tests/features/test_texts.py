import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.planted import called_wrong, tickets
from truelabel import RobustClassifier
from truelabel.features.encoders import source
from truelabel.workflow import load_model, save_model

SCRIPTS = {
    "Greek": (0x3B1, 24, " "),
    "Hindi": (0x915, 60, " "),
    "Chinese": (0x4E00, 900, ""),
    "Thai": (0xE01, 46, ""),
}


def kinds(frame, **options):
    return RobustClassifier(encoder=None, **options).fit(frame, np.arange(len(frame)) % 2).columns_.kinds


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


def test_a_repeated_wrong_label_does_not_vouch_for_itself():
    texts, y, _ = tickets()
    model = RobustClassifier(encoder=None).fit(
        texts + texts[:1] * 9, [(y[0] + 1) % 3, *y[1:], *[(y[0] + 1) % 3] * 9]
    )
    assert (model.audit_.rows["verdict"].iloc[-9:] != "ok").all()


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
