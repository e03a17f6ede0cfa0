import shutil

import numpy as np
import pandas as pd
import pytest

from truelabel import workflow


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")


def answer(listed, truth, path, rows=slice(None)):
    lines = read(listed)[rows]
    lines.assign(label=truth[lines["row"].astype(int)]).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def first(data):
    """A run without ids."""
    return workflow.fit(data, label="plan", ignore="customer", out=data.parent / "first").folder


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first, tmp_path / "run")


@pytest.fixture
def refit(data, folder):
    return lambda data=data, **options: workflow.fit(
        data, **{"label": "plan", "ignore": "customer", "out": folder} | options
    )


@pytest.fixture
def later(customers, tmp_path):
    """Next week's export: reordered, grown, with another column, and in another format."""
    more = customers[:10].assign(customer=[f"new{i}" for i in range(10)], spend=lambda t: t["spend"] + 1)
    table = (
        pd.concat([customers, more])
        .sample(frac=1, random_state=0)
        .iloc[:, ::-1]
        .assign(agent=np.arange(310) % 7)
    )
    table.to_parquet(tmp_path / "later.parquet", index=False)
    return tmp_path / "later.parquet", table.index.where(~table["customer"].str.startswith("new"), -1)


def test_a_checked_sample_gives_an_interval_that_later_fits_keep(refit, folder, truth, tmp_path):
    run = refit(checked=answer(folder / "sample.csv", truth, tmp_path / "answers.csv"))
    low, high = run.summary["noise_rate_interval"]
    assert low < 0.1 < high
    assert "answers.csv: 100 of 100 answers matched a row." in run.summary["notices"]
    assert run.summary["comparison"]["basis"] == "checked"
    assert not set(read(folder / "sample.csv")["row"]) & set(read(folder / "checked.csv")["row"])
    again = refit(seed=1)
    assert again.summary["noise_rate_interval"] == [low, high]
    assert (read(folder / "labels.csv")["checked"] == "true").sum() == 100


def test_rounds_add_up_in_the_folder_and_the_latest_answer_wins(refit, folder, tmp_path):
    (tmp_path / "one.csv").write_text("row,label\n1,NA\n2,NA\n")
    (tmp_path / "two.csv").write_text("Row;Label\r\n2;1.0\r\n3;01\r\n4;\r\n")
    refit(checked=tmp_path / "one.csv")
    audit = refit(checked=tmp_path / "two.csv").audit
    assert audit.rows["suggested"][audit.checked].to_dict() == {1: "NA", 2: "1.0", 3: "01"}
    assert read(folder / "checked.csv")["label"].tolist() == ["NA", "1.0", "01"]


@pytest.mark.parametrize("naming", [{}, {"id": "customer", "ignore": ()}], ids=["fingerprint", "id"])
def test_answers_follow_their_rows_into_next_weeks_export(refit, folder, truth, later, naming, tmp_path):
    refit(**naming)
    answers = answer(folder / "sample.csv", truth, tmp_path / "answers.csv")
    path, origin = later
    for run in (refit(path, checked=answers, **naming), refit(path, **naming)):
        checked = run.audit.checked.to_numpy()
        assert set(origin[checked]) == set(read(answers)["row"].astype(int))
        assert (run.audit.rows["suggested"][checked] == truth[origin[checked]]).all()
        assert run.summary["noise_rate_interval"] is not None


def test_an_answer_whose_row_is_away_is_kept_for_its_return(refit, customers, tmp_path):
    (tmp_path / "answers.csv").write_text("row,label\n0,NA\n5,01\n")
    refit(checked=tmp_path / "answers.csv")
    customers[1:].to_csv(tmp_path / "fewer.csv", index=False)
    assert refit(tmp_path / "fewer.csv").summary["checked"]["unmatched"] == 1
    assert np.flatnonzero(refit().audit.checked).tolist() == [0, 5]


def test_bare_row_numbers_are_refused_once_the_rows_have_moved(refit, later, tmp_path):
    (tmp_path / "answers.csv").write_text("row,label\n0,NA\n")
    with pytest.raises(ValueError, match=r"answers\.csv: Its rows are named by number alone"):
        refit(later[0], checked=tmp_path / "answers.csv")


def test_ids_that_a_spreadsheet_took_for_numbers_are_found(refit, tmp_path):
    (tmp_path / "answers.csv").write_text("customer,label\n7,NA\n120,01\n")
    audit = refit(id="customer", ignore=(), checked=tmp_path / "answers.csv").audit
    assert np.flatnonzero(audit.checked).tolist() == [7, 120]


def test_a_sample_filled_in_where_it_lies_is_never_replaced(refit, folder, truth):
    filled = answer(folder / "sample.csv", truth, folder / "sample.csv").read_bytes()
    assert "sample.csv holds answers that were not used" in refit().summary["notices"][-1]
    run = refit(checked=folder / "sample.csv")
    assert run.summary["noise_rate_interval"] is not None
    assert run.summary["lists"]["sample"] == "sample-2.csv"
    assert (folder / "sample.csv").read_bytes() == filled


def test_a_refit_offers_the_rest_of_a_sample_that_was_begun(refit, folder, truth, tmp_path):
    rows = read(folder / "sample.csv")["row"].tolist()
    refit(seed=1)
    run = refit(seed=2, checked=answer(folder / "sample.csv", truth, tmp_path / "begun.csv", slice(40)))
    assert run.summary["noise_rate_interval"] is None
    assert read(folder / "sample.csv")["row"].tolist() == rows[40:]
    run = refit(checked=answer(folder / "sample.csv", truth, tmp_path / "rest.csv"))
    assert run.summary["noise_rate_interval"] is not None


def test_a_whole_sample_is_recognised_without_its_columns(refit, folder, truth, tmp_path):
    for name, fair in (("queue.csv", False), ("sample.csv", True)):
        read(answer(folder / name, truth, tmp_path / name))[["row", "label"]].to_csv(
            tmp_path / name, index=False
        )
        assert (refit(checked=tmp_path / name).summary["noise_rate_interval"] is not None) == fair


def test_a_typo_stops_the_run_before_anything_changes(refit, folder, tmp_path):
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    (tmp_path / "answers.csv").write_text("row,label\n0,NA\n1,NAA\n")
    with pytest.raises(ValueError, match=r"answers\.csv: The answer 'NAA' for row 1 .* Did you mean 'NA'"):
        refit(checked=tmp_path / "answers.csv")
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


def test_answers_about_one_column_are_not_applied_to_another(refit, tmp_path):
    (tmp_path / "answers.csv").write_text("row,label\n0,01\n")
    refit(checked=tmp_path / "answers.csv")
    with pytest.raises(ValueError, match="holds answers about the column 'plan'"):
        refit(label="branch")


def test_a_trusted_label_is_never_called_wrong(refit):
    rows = refit(trust="na").audit.rows
    assert (rows.loc[rows["given"] == "NA", "verdict"] == "ok").all()
    with pytest.raises(ValueError, match="--trust names 'gold'"):
        refit(trust=["gold"])


def test_an_audit_of_ones_own_probabilities_takes_answers(data, truth, tmp_path):
    scores = np.exp(3 * pd.get_dummies(truth) + np.random.default_rng(0).normal(size=(300, 3)))
    scores.div(scores.sum(axis=1), axis=0).to_csv(tmp_path / "p.csv", index=False)
    options = {"label": "plan", "probabilities": tmp_path / "p.csv", "out": tmp_path / "run"}
    workflow.audit(data, **options)
    answers = answer(tmp_path / "run" / "sample.csv", truth, tmp_path / "answers.csv")
    low, high = workflow.audit(data, checked=answers, **options).summary["noise_rate_interval"]
    assert low < 0.1 < high


def test_a_new_column_does_not_hand_an_answer_to_a_copy_of_its_row(refit, customers, tmp_path):
    twins = pd.concat([customers, customers[:1]])
    twins.to_csv(tmp_path / "twins.csv", index=False)
    (tmp_path / "answers.csv").write_text("row,label\n0,NA\n5,01\n")
    refit(tmp_path / "twins.csv", checked=tmp_path / "answers.csv")
    twins.assign(agent=["a", "b"] * 150 + [None])[::-1].to_csv(tmp_path / "later.csv", index=False)
    assert np.flatnonzero(refit(tmp_path / "later.csv").audit.checked).tolist() == [295]


def test_answers_to_the_demo_go_into_a_fit_of_its_data(tmp_path):
    folder = workflow.demo(out=tmp_path / "demo").folder
    truth, planted = read(folder / "digits.csv")["digit"].to_numpy(copy=True), read(folder / "planted.csv")
    truth[planted["row"].astype(int)] = planted["true"]
    answers = answer(folder / "sample.csv", truth, tmp_path / "answers.csv")
    run = workflow.fit(folder / "digits.csv", label="digit", out=folder, checked=answers)
    low, high = run.summary["noise_rate_interval"]
    assert low < len(planted) / len(truth) < high


def test_answers_do_not_go_to_other_rows_that_reuse_the_ids(refit, customers, tmp_path):
    (tmp_path / "answers.csv").write_text("id,label\n0001,NA\n0002,01\n0003,01\n")
    refit(id="customer", ignore=(), checked=tmp_path / "answers.csv")
    customers.assign(calls=customers["calls"] + 1).to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(ValueError, match=r"checked\.csv: 3 of the 3 .* seem to name other rows"):
        refit(tmp_path / "other.csv", id="customer", ignore=())
    customers.assign(calls=customers["calls"] + (customers.index == 2)).to_csv(
        tmp_path / "edited.csv", index=False
    )
    notices = refit(tmp_path / "edited.csv", id="customer", ignore=()).summary["notices"]
    assert "checked.csv: 3 of 3 answers matched a row, 1 by id though its values have changed." in notices


def test_probabilities_in_another_order_than_their_ids_show_are_refused(data, customers, truth, tmp_path):
    pd.get_dummies(truth, dtype=float).assign(customer=customers["customer"])[::-1].to_csv(
        tmp_path / "p.csv", index=False
    )
    with pytest.raises(ValueError, match="add --id customer"):
        workflow.audit(data, label="plan", probabilities=tmp_path / "p.csv", out=tmp_path / "run")
