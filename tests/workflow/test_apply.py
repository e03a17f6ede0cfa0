import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.planted import blobs
from truelabel import RobustClassifier, workflow

NAMES = np.array(["=SUM(A1)", "-x", "stay"])
NOTES = ["=1+1", "'quoted", "007", "1.50", "NA", 'a "b", c', "two\nlines", " Köln ", "@home", ""]
OLD = "plan_before_truelabel"


def read(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


@pytest.fixture(scope="module")
def case():
    """Rows 0 to 19 are wrong, and row 20 has no label."""
    X, truth, _ = blobs(200)
    given = NAMES[(truth + (np.arange(200) < 20)) % 3].astype(object)
    given[20] = None
    table = pd.DataFrame({"x": X[:, 0].round(3), "plan": given, "y": X[:, 1].round(3), "note": NOTES * 20})
    return table, NAMES[truth]


def fitted(path, truth):
    """Fit, and check one wrong and one right row."""
    answers = path.with_name("answers.csv")
    pd.DataFrame({"row": [0, 50], "label": truth[[0, 50]]}).to_csv(answers, index=False)
    return workflow.fit(path, label="plan", ignore="note", out=path.with_name("run"), checked=answers).folder


@pytest.fixture(scope="module")
def plain(case, tmp_path_factory):
    path = tmp_path_factory.mktemp("apply") / "data.csv"
    case[0].to_csv(path, index=False)
    return fitted(path, case[1]), path


def test_by_default_only_checked_labels_change(case, plain, tmp_path):
    applied = workflow.apply(*plain, out=tmp_path / "fixed.csv")
    expected = read(plain[1]).assign(**{OLD: lambda table: table["plan"]})
    expected.loc[0, "plan"] = case[1][0]
    pd.testing.assert_frame_equal(read(applied.path), expected)
    assert applied.counts == {
        "rows": 200,
        "corrected": 1,
        "confirmed": 1,
        "relabelled": 0,
        "dropped": 0,
        "filled": 0,
    }


def test_on_request_wrong_rows_are_relabelled_or_dropped_and_blanks_filled(case, plain, tmp_path):
    out, truth = tmp_path / "fixed.csv", case[1]
    assert read(workflow.apply(*plain, out=out, wrong="relabel", fill_blank=True).path)[
        "plan"
    ].tolist() == list(truth)
    assert read(workflow.apply(*plain, out=out, wrong="drop").path)["plan"].tolist() == [
        truth[0],
        "",
        *truth[21:],
    ]


def test_a_check_overrules_the_verdict_and_comes_back_through_a_list(case, plain, tmp_path):
    queue = read(plain[0] / "queue.csv", encoding="utf-8-sig")
    assert "'=SUM(A1)" in set(queue["given"])
    queue.assign(label=queue["given"]).to_csv(tmp_path / "kept.csv", index=False)
    applied = workflow.apply(*plain, out=tmp_path / "fixed.csv", wrong="drop", checked=tmp_path / "kept.csv")
    assert read(applied.path)["plan"][1:].tolist() == read(plain[1])["plan"][1:].tolist()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_a_csv_file_keeps_its_very_spelling(case, encoding, tmp_path):
    text = (
        case[0]
        .assign(note=[note.replace("\n", " ") for note in NOTES] * 20)
        .to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n", header=["x", "Plan ", "", "note"])
    )
    lines = ["Export;;;", *text.split("\r\n")[:-1]]
    lines.insert(30, ";;;")
    (path := tmp_path / "data.csv").write_text("\r\n".join(lines), encoding=encoding, newline="")
    copy = workflow.apply(fitted(path, case[1]), path, out=tmp_path / "fixed.csv").path
    written = copy.read_bytes().decode(encoding).split("\r\n")
    assert [i for i, line in enumerate(lines) if not written[i].startswith(line)] == [2]
    assert written[1] == "x;Plan ;;note;Plan_before_truelabel"
    assert written[2].split(";")[1] == case[1][0]
    assert copy.read_bytes()[:3] == path.read_bytes()[:3]


@pytest.mark.parametrize("kind", ["Int16", "category"])
def test_a_parquet_file_keeps_its_types(case, kind, tmp_path):
    codes = {name: code for code, name in enumerate(NAMES)}
    table = case[0].assign(
        plan=case[0]["plan"].map(codes if kind == "Int16" else str, na_action="ignore").astype(kind)
    )
    table = table.assign(x=table["x"].astype("float32"), tags=[[1, 2]] * 200).set_axis(
        np.arange(200)[::-1] ** 2
    )
    table.to_parquet(path := tmp_path / "data.parquet")
    truth = pd.Series(case[1]).map(codes).to_numpy() if kind == "Int16" else case[1]
    copy = workflow.apply(
        fitted(path, truth), path, out=tmp_path / "f.parquet", wrong="relabel", fill_blank=True
    ).path
    before, after = pq.read_table(path), pq.read_table(copy)
    assert after.drop_columns(["plan", OLD]).equals(before.drop_columns("plan"))
    assert after[OLD].equals(before["plan"])
    assert pd.read_parquet(copy)["plan"].dtype == table["plan"].dtype
    assert after["plan"].to_pylist() == list(truth)


def test_a_json_lines_file_keeps_its_numbers_as_written(case, tmp_path):
    codes = {name: code for code, name in enumerate(NAMES)}
    labels = [f'"plan" : {codes[name]},' if name in codes else "" for name in case[0]["plan"]]
    lines = [
        f'{{"note": {{"plan": "}}"}},"x":{x:.4f}, {label}"y":{y}}}'
        for x, label, y in zip(case[0]["x"], labels, case[0]["y"], strict=True)
    ]
    (path := tmp_path / "data.jsonl").write_text("\n".join(lines) + "\n")
    truth = pd.Series(case[1]).map(codes).to_numpy()
    copy = workflow.apply(
        fitted(path, truth), path, out=tmp_path / "f.jsonl", wrong="relabel", fill_blank=True
    ).path
    written = copy.read_text().splitlines()
    assert all(new.startswith(old[:-1]) for old, new in zip(lines[20:], written[20:], strict=True))
    for old, new, label in zip(map(json.loads, lines), map(json.loads, written), truth, strict=True):
        assert new == old | {"plan": label, OLD: old.get("plan")}


def test_a_workbook_keeps_its_other_sheets_and_its_text_stays_text(case, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "About"
    sheet = book.create_sheet("Rows")
    rows = [
        ["Title"],
        [],
        list(case[0]),
        *case[0].astype(object).where(case[0].notna(), None).to_numpy().tolist(),
    ]
    rows.insert(10, [])
    for line, values in enumerate(rows, start=2):
        for column, value in enumerate(values, start=3):
            sheet.cell(line, column, value).data_type = "s" if isinstance(value, str) else "n"
    sheet["C100"].number_format = "0.0%"
    book.save(path := tmp_path / "data.xlsx")
    copy = workflow.apply(fitted(path, case[1]), path, out=tmp_path / "fixed.xlsx", wrong="drop").path
    assert openpyxl.load_workbook(copy)["Sheet"]["A1"].value == "About"
    assert openpyxl.load_workbook(copy)["Rows"]["C81"].number_format == "0.0%"
    before, after = (
        pd.read_excel(file, "Rows", engine="openpyxl", header=3, dtype=object, keep_default_na=False).query(
            "x != ''"
        )
        for file in (path, copy)
    )
    expected = before.assign(**{OLD: before["plan"]}).iloc[[0, *range(20, 200)]]
    expected.loc[0, "plan"] = case[1][0]
    assert after.to_numpy().tolist() == expected.to_numpy().tolist()


@pytest.mark.parametrize("name", ["fixed.tsv", "fixed.parquet", "fixed.jsonl"])
def test_another_format_holds_the_same_text(plain, name, tmp_path):
    copy = workflow.apply(*plain, out=tmp_path / name).path
    readers = {".tsv": lambda: read(copy, sep="\t"), ".parquet": lambda: pd.read_parquet(copy)}
    table = readers.get(copy.suffix, lambda: pd.read_json(copy, lines=True, dtype=False))()
    assert table["note"].tolist() == NOTES * 20


def test_a_label_that_the_encoding_cannot_hold_is_refused(tmp_path):
    labels = ["Köln", "Zürich", "Łódź"] * 20
    pd.DataFrame({"n": range(60), "y": labels}).to_csv(data := tmp_path / "data.csv", index=False)
    (0.1 + 0.7 * pd.get_dummies(labels[1:7] + labels[6:])).to_csv(
        probabilities := tmp_path / "p.csv", index=False
    )
    run = workflow.audit(data, label="y", probabilities=probabilities, out=tmp_path / "run").folder
    data.write_text(data.read_text("utf-8").replace("Łódź", "Köln"), "cp1252")
    (answers := tmp_path / "answers.csv").write_text("row,label\n2,Łódź\n", "utf-8")
    with pytest.raises(ValueError, match=r"'Ł'.*Save the data as UTF-8"):
        workflow.apply(run, data, out=tmp_path / "fixed.csv", checked=answers)


def test_the_old_labels_are_no_feature_and_answers_outlast_the_copy(case, plain, tmp_path):
    copy = workflow.apply(*plain, out=tmp_path / "fixed.csv").path
    run = workflow.fit(
        copy, label="plan", ignore="note", out=tmp_path / "run", checked=plain[0] / "checked.csv"
    )
    assert list(run.model.columns_.kinds) == ["x", "y"]
    assert run.summary["checked"] == {"rows": 2, "wrong": 0, "unmatched": 0}
    assert workflow.apply(run.folder, copy, out=tmp_path / "again.csv").old_column == f"{OLD}_2"
    table = pd.read_csv(copy)
    assert OLD not in RobustClassifier().fit(table[["x", "y", OLD]], table["plan"]).columns_.kinds


def test_answers_and_verdicts_follow_rows_that_moved_but_not_rows_that_changed(case, plain, tmp_path):
    table = case[0].copy()
    table.loc[1, "x"] += 1
    table[::-1].to_csv(moved := tmp_path / "moved.csv", index=False)
    applied = workflow.apply(plain[0], moved, out=tmp_path / "fixed.csv", wrong="relabel")
    copy = read(applied.path)
    assert copy.index[copy["plan"] != copy[OLD]].tolist() == [*range(180, 198), 199]
    assert "1 of the 21 rows" in applied.notices[-1]


def test_verdicts_do_not_go_to_other_rows_that_reuse_the_ids(run, customers, tmp_path):
    customers.assign(spend=customers["spend"] + 1).to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(ValueError, match=r"are not in other\.csv as they were"):
        workflow.apply(run.folder, tmp_path / "other.csv", out=tmp_path / "fixed.csv", wrong="relabel")


def test_with_ids_verdicts_follow_their_rows(run, customers, truth, tmp_path):
    customers[::-1].to_csv(tmp_path / "moved.csv", index=False)
    copy = workflow.apply(
        run.folder, tmp_path / "moved.csv", out=tmp_path / "fixed.csv", wrong="relabel"
    ).path
    wrong = (run.audit.rows["verdict"] == "wrong").to_numpy()
    assert wrong.sum() >= 28
    assert read(copy)["plan"].tolist() == customers["plan"].mask(wrong, truth)[::-1].tolist()


def test_no_input_and_no_other_file_is_written_over(plain, run, data, tmp_path):
    (tmp_path / "link.csv").symlink_to(plain[1])
    mine = workflow.apply(*plain, out=tmp_path / "mine.csv").path
    mine.write_text(mine.read_text().replace("007", "my note"))
    for out, message in (("link.csv", "is an input"), ("mine.csv", "something other than an unedited copy")):
        with pytest.raises(FileExistsError, match=message):
            workflow.apply(*plain, out=tmp_path / out)
    with pytest.raises(ValueError, match="nothing to apply"):
        workflow.apply(run.folder, data, out=tmp_path / "fixed.csv")


@pytest.mark.parametrize("source", ["data.csv", "data.parquet", "parts"])
@pytest.mark.parametrize("out", ["fixed.csv", "fixed.parquet"])
def test_a_large_table_is_copied_in_parts_to_the_same_result(case, plain, source, out, tmp_path, shrink):
    table, data = case[0], tmp_path / source
    if source == "parts":
        data.mkdir()
        table[:90].assign(late=None, code=7).to_parquet(data / "0.parquet", index=False)
        table[90:].assign(late=1.5, code="X9").to_parquet(data / "1.parquet", index=False)
    else:
        (table.to_csv if source == "data.csv" else table.to_parquet)(data, index=False)

    def copied():
        path = workflow.apply(plain[0], data, out=tmp_path / out, wrong="drop", fill_blank=True).path
        return read(path) if out == "fixed.csv" else pd.read_parquet(path)

    whole = copied()
    shrink("parts", "parts of a copy")
    pd.testing.assert_frame_equal(copied(), whole)
    assert whole["plan"].tolist() == [case[1][0], *case[1][20:]]
    assert whole["note"].tolist() == [NOTES[0], *table["note"][20:]]


def test_verdicts_apply_to_a_file_that_holds_only_labels(case, tmp_path):
    table, truth = case
    table[["plan"]].fillna("stay").to_csv(data := tmp_path / "data.csv", index=False)
    (0.01 + 0.97 * pd.get_dummies(truth)).to_csv(probabilities := tmp_path / "p.csv", index=False)
    run = workflow.audit(data, label="plan", probabilities=probabilities, out=tmp_path / "run").folder
    copy = workflow.apply(run, data, out=tmp_path / "fixed.csv", wrong="relabel").path
    assert read(copy)["plan"].tolist() == truth.tolist()
