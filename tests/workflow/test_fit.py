import json
import re

import numpy as np
import pandas as pd
import pytest

from truelabel import RobustClassifier, workflow


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def fit(frame, tmp_path, **options):
    frame.to_csv(tmp_path / "data.csv", index=False)
    return workflow.fit(tmp_path / "data.csv", **{"label": "plan", "out": tmp_path / "run"} | options)


def test_the_planted_mistakes_head_labels_csv_with_their_true_class(run, flipped, truth):
    labels = read(run.folder / "labels.csv")
    assert list(labels) == ["row", "id", "given", "suggested", "p_wrong", "verdict"]
    top = labels.head(len(flipped))
    rows = top["row"].astype(int)
    assert sorted(rows) == list(flipped)
    assert list(top["suggested"]) == list(truth[rows])
    assert list(top["id"]) == [f"{row:04d}" for row in rows]


def test_noise_matrix_csv_runs_from_true_class_to_given_label(run):
    matrix = read(run.folder / "noise_matrix.csv").set_index("true class").astype(float)
    assert list(matrix.index) == list(matrix.columns) == ["01", "1.0", "NA"]
    assert matrix.sum(axis="columns").tolist() == pytest.approx([1, 1, 1])
    assert matrix.loc["01", "1.0"] > 0.05 > matrix.loc["1.0", "01"]


def test_library_files_and_report_give_the_same_counts(run, customers):
    features = customers.drop(columns=["customer", "plan"])
    features["member"] = features["member"].astype(str).str.lower()
    audit = RobustClassifier(random_state=0).fit(features, customers["plan"]).audit_
    summary = json.loads((run.folder / "summary.json").read_text())
    page = (run.folder / "report.html").read_text(encoding="utf-8")

    counts = {verdict: count for verdict, count in audit.verdicts.items() if count}
    assert read(run.folder / "labels.csv")["verdict"].value_counts().to_dict() == counts
    assert summary["verdicts"] == audit.verdicts
    assert (summary["rows"], summary["noise_rate"]) == (300, pytest.approx(audit.noise_rate))
    shown = {verdict: int(count) for verdict, count in re.findall(r'id="count-(\w+)">(\d+)', page)}
    assert {verdict: count for verdict, count in shown.items() if count} == counts


@pytest.mark.parametrize("suffix", [".tsv", ".parquet", ".jsonl", ".xlsx"])
def test_every_format_gives_the_same_result(run, customers, tmp_path, suffix):
    path = tmp_path / f"customers{suffix}"
    if suffix == ".xlsx":
        customers.to_excel(path, index=False)
    elif suffix == ".jsonl":
        customers.to_json(path, orient="records", lines=True, date_format="iso")
    elif suffix == ".parquet":
        customers.set_axis(customers.index**2).to_parquet(path)
    else:
        customers.to_csv(path, sep="\t", index=False)
    other = workflow.fit(path, label="Plan", id="customer", out=tmp_path / "run")
    for name in ("labels.csv", "noise_matrix.csv"):
        assert (other.folder / name).read_bytes() == (run.folder / name).read_bytes()


def test_rows_without_a_label_get_a_suggestion_and_come_last(customers, truth, tmp_path):
    run = fit(customers.assign(plan=customers["plan"].mask(customers.index == 7, " ")), tmp_path)
    last = read(run.folder / "labels.csv").iloc[-1].to_dict()
    assert last == {"row": "7", "given": "", "suggested": truth[7], "p_wrong": "", "verdict": "unlabelled"}


def test_columns_with_another_role_are_neither_learned_from_nor_needed_to_predict(customers, tmp_path):
    frame = customers.assign(
        secret="marker-" + customers["branch"], family=[*np.arange(298) // 2, None, None]
    )
    run = fit(frame, tmp_path, id="customer", ignore=["SECRET"], group="family")
    assert list(run.model.feature_names_in_) == ["spend", "calls", "branch", "joined", "member"]
    assert "marker-" not in (run.folder / "report.html").read_text(encoding="utf-8")


def test_a_formula_in_a_label_or_an_id_stays_text(customers, tmp_path):
    frame = customers.assign(customer="@" + customers["customer"], plan="=" + customers["plan"])
    run = fit(frame, tmp_path, id="customer")
    for name in ("labels.csv", "noise_matrix.csv"):
        text = (run.folder / name).read_text()
        assert "'=NA" in text
        assert not re.search(r'(^|,)"?[=@]', text, re.MULTILINE)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"label": "plans"}, "no column 'plans'. Did you mean 'plan'"),
        ({}, {"ignore": ["spent"]}, "no column 'spent'"),
        ({}, {"id": "plan"}, "is the label"),
        ({}, {"id": "calls"}, "in rows .* An id must name exactly one row"),
        ({}, {"label": "spend"}, "different numbers.*ranges"),
        ({"plan": "basic"}, {}, "only one class, 'basic'"),
        ({"plan": None}, {}, "'plan' is empty"),
        (
            {"spend": None},
            {"ignore": ["customer", "calls", "branch", "joined", "member"]},
            "no column to learn",
        ),
    ],
)
def test_data_that_cannot_be_fitted_is_refused_and_nothing_is_written(
    customers, tmp_path, change, options, message
):
    with pytest.raises(ValueError, match=message):
        fit(customers.assign(**change), tmp_path, **options)
    assert not (tmp_path / "run").exists()


def test_the_demo_finds_most_of_what_it_planted_and_says_that_it_did_plant_them(tmp_path):
    run = workflow.demo(out=tmp_path)
    planted, labels = read(tmp_path / "planted.csv"), read(tmp_path / "labels.csv")
    found = labels["row"][labels["verdict"] == "wrong"].isin(planted["row"]).sum()
    assert run.summary["planted"]["called_wrong"] == found > 0.8 * len(planted)
    assert list(read(tmp_path / "digits.csv")["digit"][planted["row"].astype(int)]) == list(planted["given"])
    assert f"{len(planted)} wrong labels were planted" in (tmp_path / "report.html").read_text(
        encoding="utf-8"
    )
