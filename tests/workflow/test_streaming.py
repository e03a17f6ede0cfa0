"""A table that is worked through in parts gives what it gives when it is read whole."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tests.planted import customers, tickets
from truelabel import audit_labels, workflow

CLASSES = np.array(["stay", "leave", "größer"])


@pytest.fixture(scope="module")
def frame():
    X, true, given = customers(1500)
    X = X.assign(key=[f"k{row:04d}" for row in range(1500)], shop=np.arange(1500) // 4 % 300, plan=X["plan"])
    labels = pd.Series(CLASSES[given]).mask(np.arange(1500) % 40 == 0)
    return X.assign(label=labels, truth=CLASSES[true])


@pytest.fixture(autouse=True)
def small_sample(shrink):
    shrink("training rows")


def save(frame, folder, form):
    path = folder / f"data.{form}"
    if form == "csv":
        frame.to_csv(path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    elif form == "parquet":
        frame.to_parquet(path, row_group_size=700)
    else:
        path.mkdir()
        (path / "_SUCCESS").touch()
        for number, start in enumerate(range(0, len(frame), 130)):
            part = frame[start : start + 130].iloc[:, :: -1 if number % 2 else 1]
            if form == "csvs":
                part.to_csv(path / f"part-{number}.csv", index=False)
            else:
                part.to_parquet(path / f"part-{number}.parquet", index=False)
    return path


def fit(data, out, **options):
    return workflow.fit(data, label="label", ignore=["truth"], out=out, **options)


def labels(run):
    return pd.read_csv(run.folder / "labels.csv").sort_values("row", ignore_index=True)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, atol=2e-4, check_dtype=False)


@pytest.mark.parametrize("form", ["csv", "parquet", "csvs", "parquets"])
def test_fit_and_predict_in_parts_give_the_results_of_the_whole(frame, form, tmp_path, shrink):
    whole = fit(save(frame, tmp_path, "parquet"), tmp_path / "whole", id="key", group="shop")
    expected = workflow.predict(whole.folder, tmp_path / "data.parquet", id="key", out=tmp_path / "whole.csv")
    shrink("parts", "posterior")
    data = save(frame, tmp_path, form)
    parted = fit(data, tmp_path / "parted", id="key", group="shop")
    assert not isinstance(parted.audit.data, pd.DataFrame)
    assert_same(labels(parted), labels(whole))
    assert_same(parted.audit.posterior, whole.audit.posterior)
    assert np.array_equal(*(np.load(run.folder / "fingerprints.npy") for run in (parted, whole)))
    queues = [
        pd.read_csv(run.folder / "queue.csv").sort_values("row", ignore_index=True) for run in (parted, whole)
    ]
    assert_same(queues[0][queues[1].columns], queues[1])
    found = workflow.predict(parted.folder, data, id="key", out=tmp_path / "parted.csv")
    assert_same(pd.read_csv(found.path), pd.read_csv(expected.path))
    assert found.counts.equals(expected.counts)


def test_checked_rows_improve_a_fit_in_parts_as_they_do_the_whole(frame, tmp_path, shrink):
    data = save(frame, tmp_path, "parquet")
    sample = pd.read_csv(fit(data, tmp_path / "whole").folder / "sample.csv", dtype=str)
    sample["label"] = frame["truth"].to_numpy()[sample["row"].astype(int)]
    sample.to_csv(tmp_path / "answers.csv", index=False)
    whole = fit(data, tmp_path / "whole", checked=tmp_path / "answers.csv")
    shrink("parts", "posterior")
    fit(data, tmp_path / "parted")
    parted = fit(data, tmp_path / "parted", checked=tmp_path / "answers.csv")
    assert_same(labels(parted), labels(whole))
    assert parted.audit.noise_rate_interval == pytest.approx(whole.audit.noise_rate_interval)
    assert_same(pickle.loads(pickle.dumps(parted.audit)).posterior, whole.audit.posterior)


def test_texts_in_parts_give_the_results_of_the_whole(tmp_path, shrink):
    texts, _, given = tickets(1200)
    data = save(pd.DataFrame({"text": texts, "label": given, "truth": 0}), tmp_path, "parquet")
    whole = fit(data, tmp_path / "whole", encoder=None)
    shrink("parts", "posterior")
    assert_same(labels(fit(data, tmp_path / "parted", encoder=None)), labels(whole))


@pytest.mark.parametrize("copies", [True, False])
def test_copies_and_groups_in_other_parts_never_vouch_for_a_label(copies, tmp_path, shrink):
    """The labels are random, so only a row's copies, or the rest of its group, could predict them."""
    rng = np.random.default_rng(0)
    units = np.tile(np.arange(150), 12)
    X = rng.normal(size=(150, 8))[units] + (0 if copies else rng.normal(0, 0.01, (len(units), 8)))
    table = (
        pd.DataFrame(X).add_prefix("x").assign(label=rng.integers(2, size=150)[units], truth=0, unit=units)
    )
    shrink("parts", "posterior")
    data = save(table.drop(columns="unit") if copies else table, tmp_path, "parquet")
    assert not fit(data, tmp_path / "run", group=None if copies else "unit").audit.informative


def test_values_that_are_no_numbers_are_counted_over_all_parts(frame, tmp_path, shrink):
    spoiled = frame.astype({"spend": object})
    spoiled.loc[[3, 700, 1499], "spend"] = ["soon", "later", "soon"]
    spoiled.to_csv(tmp_path / "data.csv", index=False)
    shrink("parts", "posterior")
    run = fit(tmp_path / "data.csv", tmp_path / "run", id="key")
    notice = "Column 'spend' holds numbers, so 3 other values counted as missing: 'soon', 'later'."
    assert notice in run.summary["notices"]
    assert notice in workflow.predict(run.folder, tmp_path / "data.csv", out=tmp_path / "p.parquet").notices


def test_a_fault_in_a_late_part_is_named_and_leaves_the_earlier_predictions(frame, tmp_path, shrink):
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    run = fit(data, tmp_path / "run", id="key")
    before = workflow.predict(run.folder, data, out=tmp_path / "p.csv").path.read_bytes()
    shrink("parts", "posterior")
    with data.open("a") as file:
        file.write("1,2\n")
    with pytest.raises(ValueError, match="line 1,502"):
        workflow.predict(run.folder, data, out=tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_bytes() == before


def test_a_file_that_changes_between_passes_is_refused(frame, tmp_path, shrink):
    data = save(frame, tmp_path, "csv")
    shrink("parts", "posterior")

    def change(step):
        if step.startswith("Learning") and ":" not in step:
            save(frame[1:], tmp_path, "csv")

    with pytest.raises(ValueError, match="changed while it was being read"):
        fit(data, tmp_path / "run", progress=change)


def test_the_names_of_partition_folders_are_a_column(frame, tmp_path):
    frame.dropna(subset="label").to_parquet(tmp_path / "data", partition_cols=["label"], index=False)
    run = fit(tmp_path / "data", tmp_path / "run", id="key")
    given = frame.set_index("key")["label"].dropna()
    assert labels(run).set_index("id")["given"].to_dict() == given.to_dict()


def test_files_that_store_a_column_as_different_types_are_one_table(frame, tmp_path):
    (folder := tmp_path / "data").mkdir()
    frame[:700].to_parquet(folder / "1.parquet", index=False)
    frame[700:].astype({"visits": float, "plan": "category"}).to_parquet(folder / "2.parquet", index=False)
    expected = fit(save(frame, tmp_path, "parquet"), tmp_path / "whole", id="key")
    assert_same(labels(fit(folder, tmp_path / "run", id="key")), labels(expected))


def test_a_folder_of_unlike_tables_is_refused_and_so_is_writing_into_one(frame, tmp_path):
    folder = save(frame, tmp_path, "csvs")
    with pytest.raises(FileExistsError, match="holds the data"):
        fit(folder, folder)
    frame.drop(columns="visits").to_csv(folder / "test.csv", index=False)
    with pytest.raises(ValueError, match=r"part-0\.csv and test\.csv, only one has 'visits'"):
        fit(folder, tmp_path / "run")


@pytest.fixture
def probabilities(tmp_path):
    rng = np.random.default_rng(0)
    true = rng.integers(12, size=900)
    p = 0.9 * np.eye(12)[true] + 0.1 * rng.dirichlet(np.ones(12), 900)
    np.save(tmp_path / "p.npy", p.astype(np.float32))
    return (
        tmp_path / "p.npy",
        true,
        np.where(np.arange(900) % 10, true, (true + rng.integers(1, 12, 900)) % 12),
    )


def test_audit_maps_an_array_whose_columns_are_numbered_classes(probabilities, tmp_path, shrink):
    path, true, given = probabilities
    pd.DataFrame({"label": given, "note": np.arange(900)}).to_csv(tmp_path / "data.csv", index=False)
    shrink("parts", "posterior")
    run = workflow.audit(tmp_path / "data.csv", label="label", probabilities=path, out=tmp_path / "run")
    assert labels(run)["suggested"].tolist() == true.tolist()
    assert run.summary["verdicts"]["ok"] == 810


def test_a_large_posterior_is_worked_out_again_unless_the_probabilities_have_changed(probabilities, shrink):
    path, _, given = probabilities
    expected = audit_labels(given, np.load(path)).posterior
    shrink("posterior")
    assert_same(audit_labels(given, np.load(path, mmap_mode="r")).posterior, expected)
    audit = audit_labels(given, held := np.load(path))
    held[:] = held[::-1].copy()
    with pytest.raises(ValueError, match="have changed"):
        audit.posterior  # noqa: B018


def test_a_column_that_the_sample_misses_is_kept_and_in_the_fingerprints(frame, tmp_path, shrink):
    rare = pd.Series(None, frame.index, dtype=object).mask(frame.index == 7, "disputed")
    data = save(frame.assign(remark=rare, nothing=None), tmp_path, "csv")
    whole = fit(data, tmp_path / "whole", id="key")
    shrink("parts", "posterior")
    shrink("screened rows")
    parted = fit(data, tmp_path / "parted", id="key")
    assert parted.summary["reading"] == whole.summary["reading"]
    assert np.array_equal(*(np.load(run.folder / "fingerprints.npy") for run in (parted, whole)))


def test_unlabelled_rows_show_the_order_of_dates_too(frame, tmp_path, shrink):
    early = frame["joined"].dt.day <= 12
    shrink("parts", "posterior")
    run = fit(
        save(frame.assign(label=frame["label"].where(early)), tmp_path, "csv"), tmp_path / "run", id="key"
    )
    assert run.summary["conventions"]["day_first"] is True


def test_long_whole_numbers_are_listed_as_they_were_written(frame, tmp_path, shrink):
    shrink("parts", "posterior")
    data = save(frame.assign(account=4_000_123_456_000 + frame["visits"]), tmp_path, "parquet")
    listed = pd.read_csv(fit(data, tmp_path / "run").folder / "queue.csv", dtype=str)
    assert listed["account"].str.fullmatch(r"40001234560\d\d").all()


def test_an_array_may_have_numbered_classes_in_the_order_of_their_text(probabilities, tmp_path):
    path, true, given = probabilities
    np.save(path, np.load(path)[:, sorted(range(12), key=str)])
    pd.DataFrame({"label": given}).to_csv(tmp_path / "data.csv", index=False)
    run = workflow.audit(tmp_path / "data.csv", label="label", probabilities=path, out=tmp_path / "run")
    assert labels(run)["suggested"].tolist() == true.tolist()
