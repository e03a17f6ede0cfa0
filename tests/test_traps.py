"""Data that invites a confident wrong answer, through the command."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from truelabel import RobustClassifier, corrected_scorer
from truelabel.cli.commands import app

FLIPPED = np.arange(5, 2000, 20)


def churn(n_rows=2000, gap=5.0):
    """Two classes that lie `gap` standard deviations apart, with right labels."""
    rng = np.random.default_rng(0)
    leaves = rng.random(n_rows) < 0.3
    columns = {"spend": (rng.normal(size=n_rows) + gap * leaves).round(3), "calls": rng.poisson(4, n_rows)}
    return pd.DataFrame(columns | {"plan": np.where(leaves, "leave", "stay").astype(object)})


def with_flips(frame):
    frame.loc[FLIPPED, "plan"] = frame["plan"][FLIPPED].map({"stay": "leave", "leave": "stay"})
    return frame


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def fit(frame, *options):
        frame.to_csv("data.csv", index=False)
        done = CliRunner().invoke(app, ["fit", "data.csv", "--label", "plan", "--out", "run", *options])
        if done.exit_code:
            assert isinstance(done.exception, SystemExit), done.exception
            assert not (tmp_path / "run").exists()
            return SimpleNamespace(said=done.output, rows=None)
        rows = pd.read_csv("run/labels.csv", index_col="row").sort_index()
        summary = json.loads((tmp_path / "run" / "summary.json").read_text())
        wrong = set(rows.index[rows["verdict"] == "wrong"])
        return SimpleNamespace(said=done.output, rows=rows, summary=summary, wrong=wrong)

    return fit


def predict(frame):
    frame.to_csv("new.csv", index=False)
    assert CliRunner().invoke(app, ["predict", "run", "new.csv", "--out", "out.csv"]).exit_code == 0
    return pd.read_csv("out.csv")["predicted"]


def test_stray_spellings_are_merged_and_named(fit):
    frame = churn()
    frame.loc[frame.index[frame["plan"] == "stay"][:3], "plan"] = ["Stay ", "STAY", "STAY"]
    run = fit(frame)
    assert run.summary["classes"] == ["leave", "stay"]
    assert "Merged 'STAY' (2 rows), 'Stay ' (1 row) into the label 'stay'" in run.said


def test_two_common_spellings_stop_the_run_and_each_way_on_works(fit):
    frame = churn(600).replace({"stay": "a", "leave": "A"})
    frame.loc[frame["calls"] > 5, "plan"] = "b"
    assert all(way in fit(frame).said for way in ("--spellings merge", "--spellings keep"))
    assert fit(frame, "--spellings", "keep").summary["classes"] == ["A", "a", "b"]
    assert fit(frame, "--spellings", "merge").summary["classes"] == ["a", "b"]


@pytest.mark.parametrize(("n_typos", "gap"), [(1, 5), (3, 5), (12, 5), (2, 1)])
def test_a_rare_typo_is_flagged_and_never_predicted(fit, n_typos, gap):
    frame = churn(gap=gap)
    typos = frame.index[(frame["plan"] == "stay") & (frame["spend"] < 0)][:n_typos]
    frame.loc[typos, "plan"] = "stya"
    run = fit(frame)
    assert set(run.rows["verdict"][typos]) <= {"wrong", "doubtful"}
    assert set(run.rows["suggested"][typos]) == {"stay"}
    assert f"typing mistakes: 'stya' ({n_typos} row" in run.said
    assert "stya" not in set(predict(frame))


def test_a_typo_is_called_wrong_where_the_other_columns_say_little(fit):
    frame = churn(5000, gap=0.7)
    frame.loc[typos := frame.index[frame["plan"] == "stay"][:2], "plan"] = "stya"
    run = fit(frame)
    assert (run.rows["p_wrong"][typos] > 0.95).all()


def test_a_rare_class_that_only_looks_like_a_typo_is_not_called_wrong(fit):
    frame = churn()
    frame.loc[:3, ["spend", "plan"]] = [[-9 - row / 10, "stray"] for row in range(4)]
    assert not fit(frame).wrong


def test_the_library_flags_a_rare_typo_too():
    frame = churn()
    frame.loc[typo := frame["spend"].idxmin(), "plan"] = "stya"
    audit = RobustClassifier().fit(frame.drop(columns="plan"), frame["plan"]).audit_
    assert audit.rows.loc[typo, ["suggested", "verdict"]].tolist() == ["stay", "wrong"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("label_id", lambda frame: (frame["plan"] == "stay") + 1),
        ("plan_before_truelabel", lambda frame: frame["plan"]),
        ("outcome", lambda frame: frame["plan"].str.upper()),
        ("position", lambda frame: np.arange(len(frame))),
        ("reference", lambda frame: [f"C-{row:05d}" for row in range(len(frame))]),
    ],
)
def test_a_column_that_gives_the_label_away_is_left_out_and_named(fit, name, values):
    frame = with_flips(churn()).sort_values("plan", kind="stable")
    run = fit(frame.assign(**{name: values}))
    assert any(repr(name) in notice and "left out" in notice.lower() for notice in run.summary["notices"])
    assert len(run.wrong & set(np.flatnonzero(frame.index.isin(FLIPPED)))) >= 0.9 * len(FLIPPED)


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda frame: frame.assign(plan=(50 * frame["spend"]).round()), "Group them into a few ranges"),
        (lambda frame: frame.assign(plan="stay"), "Name the column that holds the classes"),
        (lambda frame: frame[["plan"]], "Add columns that describe each row"),
        (lambda frame: frame[["plan"]].assign(id=frame.index), "Add columns that describe each row"),
        (lambda frame: frame.assign(spend=1, calls="x"), "Add columns that describe each row"),
    ],
    ids=["amounts", "one class", "no column", "only an id", "only constants"],
)
def test_data_with_nothing_to_learn_is_refused_with_advice(fit, spoil, advice):
    run = fit(spoil(churn()))
    assert run.rows is None
    assert advice in run.said


def fraud(n_rows=20_000):
    rng, rare = np.random.default_rng(0), np.arange(n_rows) % 500 == 0
    frame = pd.DataFrame(rng.normal(size=(n_rows, 4)) + 3 * rare[:, None]).round(3).add_prefix("x")
    return frame.assign(plan=np.where(rare, "fraud", "fine")), rare


def test_a_clean_minority_of_two_in_a_thousand_is_not_called_wrong(fit):
    frame, rare = fraud()
    assert len(fit(frame).wrong & set(np.flatnonzero(rare))) <= 1


def test_flips_are_found_among_such_a_minority_and_the_model_still_finds_it(fit):
    frame, rare = fraud()
    flipped = {*range(0, 4000, 500), *range(7, 20_000, 1000)}
    frame.loc[list(flipped), "plan"] = np.where(rare[list(flipped)], "fine", "fraud")
    wrong = fit(frame).wrong
    assert len(wrong & flipped) >= max(0.7 * len(flipped), 0.9 * len(wrong))
    assert (predict(frame[rare]) == "fraud").mean() >= 0.8


def test_unrelated_labels_are_not_judged_and_get_no_matrix(fit, tmp_path):
    run = fit(churn(gap=0))
    assert "cannot be judged" in run.said
    assert not run.summary["informative"]
    assert not run.wrong
    first, second = pd.read_csv("run/noise_matrix.csv", index_col=0).to_numpy()
    np.testing.assert_allclose(first, second)  # the true class says nothing about the label
    assert 'id="matrix"' not in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


def test_a_row_of_totals_is_pointed_out_and_changes_no_verdict(fit):
    frame = with_flips(churn())
    without = fit(frame)
    run = fit(pd.concat([frame, frame[["spend", "calls"]].sum().to_frame().T]))
    assert "If it holds totals, delete it" in run.said
    pd.testing.assert_frame_equal(run.rows[:-1], without.rows, atol=1e-6)


def test_no_data_keeps_every_cell_and_name_out_of_the_report(fit, tmp_path):
    frame = with_flips(churn()).rename(columns={"calls": "MARK column"})
    frame["MARK id"] = [f"MARK-{row}" for row in frame.index]
    frame["notes"] = [f"MARK wrote these words {row % 700}" for row in frame.index]
    frame["spend"] = frame["spend"].astype(object).mask(frame.index == 3, "MARK unread")
    frame.loc[7, "plan"] = "MARK label"
    options, report = ["--id", "MARK id", "--encoder", "none"], tmp_path / "run" / "report.html"
    fit(frame, *options)
    assert all(f"MARK{rest}" in report.read_text("utf-8") for rest in (" column", "-", " wrote", " unread"))
    fit(frame, *options, "--no-data")
    page = report.read_text("utf-8")
    assert not any(marker in page for marker in ("MARK", "data.csv", "“plan”"))
    assert 'id="matrix"' in page


def test_the_corrected_scorer_passes_over_blank_labels():
    frame = churn(300)
    X, y = frame.drop(columns="plan"), frame["plan"]
    model = RobustClassifier().fit(X, y)
    scorer, blank = corrected_scorer(model.audit_.noise_matrix), ["", " ", None]
    assert scorer(model, X, [*blank, *y[3:]]) == scorer(model, X[3:], y[3:])
