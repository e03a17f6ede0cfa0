import pandas as pd
import pytest

from truelabel import workflow


def predict(run, frame, tmp_path, **options):
    frame.to_csv(tmp_path / "new.csv", index=False)
    return workflow.predict(run.folder, tmp_path / "new.csv", out=tmp_path / "predictions.csv", **options)


def lines(predictions):
    return pd.read_csv(predictions.path, dtype={"id": str, "predicted": str}, keep_default_na=False)


def test_predictions_are_the_true_classes_with_a_probability_for_each(run, customers, truth, tmp_path):
    written = pd.read_csv(
        predict(run, customers, tmp_path).path, dtype={"predicted": str}, keep_default_na=False
    )
    assert list(written) == ["row", "predicted", "p_01", "p_1.0", "p_NA"]
    assert (written["predicted"] == truth).mean() > 0.98
    assert written.filter(like="p_").sum(axis="columns").tolist() == pytest.approx([1] * len(truth))


def test_columns_may_be_reordered_extra_in_capitals_or_look_like_another_kind(run, customers, tmp_path):
    expected = lines(predict(run, customers, tmp_path)).drop(columns="row")
    digits_only = customers["branch"] != "Köln"
    new = (
        customers[digits_only].iloc[:, ::-1].drop(columns="plan").assign(extra="x").rename(columns=str.upper)
    )
    found = lines(predict(run, new, tmp_path)).drop(columns="row")
    pd.testing.assert_frame_equal(found, expected[digits_only].reset_index(drop=True))


def test_one_row_with_an_unseen_category_and_blanks_is_predicted(run, customers, truth, tmp_path):
    rows = lines(predict(run, customers[1:2].assign(branch="Oslo", joined=None), tmp_path, id="customer"))
    assert rows.loc[0, ["row", "id", "predicted"]].tolist() == [0, "0001", truth[1]]


def test_a_date_that_reads_two_ways_is_read_as_at_fit(customers, tmp_path):
    early = customers["joined"].dt.month <= 3
    frame = customers[["joined"]].assign(
        season=early.map({True: "early", False: "late"}), x=customers["calls"]
    )
    frame.to_csv(tmp_path / "data.csv", index=False, date_format="%d/%m/%Y")
    run = workflow.fit(tmp_path / "data.csv", label="season", out=tmp_path / "run")
    new = pd.DataFrame({"joined": ["10/02/2023"], "x": [3]})
    assert lines(predict(run, new, tmp_path))["predicted"][0] == "early"
    assert lines(predict(run, new, tmp_path, day_first=False))["predicted"][0] == "late"


def test_a_missing_column_is_named(run, customers, tmp_path):
    with pytest.raises(ValueError, match="lacks 1 column that the model needs: 'spend'"):
        predict(run, customers.drop(columns="spend"), tmp_path)


def test_only_earlier_predictions_are_written_over(run, data, customers, tmp_path):
    out = predict(run, customers, tmp_path).path
    assert len(lines(predict(run, customers[:5], tmp_path))) == len(pd.read_csv(out)) == 5

    pd.read_csv(out).assign(note="call back").to_csv(out, index=False)
    for target, message in ((out, "other than predictions"), (data, "is an input")):
        before = target.read_bytes()
        with pytest.raises(FileExistsError, match=message):
            workflow.predict(run.folder, data, out=target)
        assert target.read_bytes() == before
