"""`predict` with a model file alone, be it from a run or from a fit in Python."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from typer.testing import CliRunner

from tests.planted import blobs, customers, tickets
from truelabel import RobustClassifier, workflow
from truelabel.cli.commands import app
from truelabel.workflow import save_model


@pytest.fixture
def predict(tmp_path):
    """Saves a model and a table, and gives the probabilities that the command writes, with its notices."""

    def predict(model, table, header=True, sep=",", **options):
        save_model(model, tmp_path / "model.truelabel")
        pd.DataFrame(table).to_csv(tmp_path / "new.csv", index=False, header=header, sep=sep)
        found = workflow.predict(
            tmp_path / "model.truelabel", tmp_path / "new.csv", out=tmp_path / "p.csv", **options
        )
        return pd.read_csv(found.path).filter(like="p_").to_numpy(), found.notices

    return predict


@pytest.fixture(scope="module")
def nameless():
    """Its middle column is a copy of the label, and so is not in use."""
    X, _, given = blobs(300)
    X = np.insert(X, 1, given, axis=1)
    return X, RobustClassifier().fit(X, given)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
@pytest.mark.parametrize("classes", [[3, -1, 10], [True, False, False], [0.0, 1.0, 2.0]], ids=str)
def test_classes_need_not_be_text(classes, suffix, tmp_path):
    X, _, given = customers(200)
    model = RobustClassifier().fit(X, np.array(classes)[given])
    save_model(model, tmp_path / "model.truelabel")
    X.to_csv(tmp_path / "new.csv", index=False)
    arguments = [
        "predict",
        tmp_path / "model.truelabel",
        tmp_path / "new.csv",
        "--out",
        tmp_path / f"p{suffix}",
    ]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    read = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".jsonl": lambda p: pd.read_json(p, lines=True)}
    written = read[suffix](tmp_path / f"p{suffix}")
    assert written["predicted"].tolist() == model.predict(X).tolist()
    assert list(written)[2:] == [f"p_{name}" for name in sorted(set(classes))]


@pytest.mark.parametrize("bounds", [[], ["parts"], ["held predictions"]], ids=str)
def test_columns_without_names_go_by_position(nameless, predict, shrink, bounds):
    shrink(*bounds)
    X, model = nameless
    table = pd.DataFrame(X, columns=["c", "b", "a"])
    table.insert(1, "key", table.index)
    found, notices = predict(model, table, id="key")
    assert found == pytest.approx(model.predict_proba(X), abs=1e-4)
    assert notices == [
        "The model's columns have no names, so these were taken in their order: 'c', 'b', 'a'."
    ]


def test_columns_that_the_file_numbers_may_be_in_any_order_and_among_others(nameless, predict):
    X, model = nameless
    found, notices = predict(model, pd.DataFrame(X).assign(note="x").iloc[:, ::-1])
    assert (found, notices) == (pytest.approx(model.predict_proba(X), abs=1e-4), [])


def test_a_file_that_cannot_be_matched_by_position_is_refused(nameless, predict):
    X, model = nameless
    with pytest.raises(ValueError, match=r"3 columns without names.*new\.csv has 2: 'x0', 'x1'"):
        predict(model, pd.DataFrame(X[:, :2]).add_prefix("x"))
    with pytest.raises(ValueError, match=r"first row of new\.csv holds numbers.*header"):
        predict(model, X, header=False)


@pytest.mark.parametrize("named", [False, True])
def test_a_model_of_texts_takes_a_file_of_one_column_with_a_few_semicolons(predict, named):
    texts, _, given = tickets(150)
    table = pd.DataFrame({"body": [text.replace(" ", "; ", row % 10 == 3) for row, text in enumerate(texts)]})
    model = RobustClassifier(encoder=None).fit(table if named else table["body"].tolist(), given)
    assert predict(model, table)[0] == pytest.approx(model.predict_proba(table), abs=1e-4)


def test_a_model_of_a_wide_sparse_matrix_takes_all_its_columns(predict):
    X = sparse.random_array((120, 300), density=0.05, format="csr", random_state=0)
    model = RobustClassifier().fit(X, X[:, :150].sum(axis=1) > X[:, 150:].sum(axis=1))
    assert predict(model, X.toarray())[0] == pytest.approx(model.predict_proba(X), abs=1e-4)


DAYS = pd.Series(pd.date_range("2024-01-01", periods=120, freq="3D"))
SEASON = DAYS.dt.month.to_numpy() > 6


@pytest.mark.parametrize(
    ("texts", "text", "meant"),
    [
        (DAYS.dt.strftime("%d/%m/%Y"), "10/02/2024", pd.Timestamp("2024-02-10")),
        (DAYS.dt.strftime("%m/%d/%Y"), "10/02/2024", pd.Timestamp("2024-10-02")),
        ([f"1.{8 * i:03},5" for i in range(120)], "1.900", 1900),
        ([f"1,{8 * i:03}.5" for i in range(120)], "1,900", 1900),
    ],
    ids=["day first", "month first", "decimal comma", "decimal point"],
)
def test_the_command_settles_a_value_as_the_library_does(predict, texts, text, meant):
    model = RobustClassifier().fit(pd.DataFrame({"x": texts}), SEASON)
    expected = pytest.approx(model.predict_proba(pd.DataFrame({"x": [meant]})), abs=1e-4)
    assert model.predict_proba(pd.DataFrame({"x": [text]})) == expected
    assert predict(model, {"x": [text], "note": "a"}, sep=";")[0] == expected


def test_the_model_file_of_a_run_holds_how_dates_were_written(tmp_path):
    table = pd.DataFrame({"x": DAYS, "late": SEASON})
    table.to_csv(tmp_path / "data.csv", index=False, date_format="%m/%d/%Y")
    run = workflow.fit(tmp_path / "data.csv", label="late", out=tmp_path / "run")
    alone, new = shutil.copy(run.folder / "model.truelabel", tmp_path), pd.DataFrame({"x": ["10/02/2024"]})
    new.to_csv(tmp_path / "new.csv", index=False)
    assert workflow.predict(alone, tmp_path / "new.csv", out=tmp_path / "p.csv").counts.idxmax() == "True"
    assert workflow.load_model(alone).predict(new).tolist() == ["True"]
