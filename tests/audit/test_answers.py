import io
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.planted import blobs, customers
from truelabel import RobustClassifier
from truelabel.features.hashing.identity import Identity

NAMES = np.array(["stay", "leave", "01"])


@pytest.fixture(scope="module")
def case():
    X, truth, given = customers(600)
    X["spend"] = X["spend"].fillna(0.5)
    return X, NAMES[truth], NAMES[given], RobustClassifier().fit(X, NAMES[given]).audit_


def fingerprints(table):
    return Identity(table.shape[0], table).fingerprints(np.arange(table.shape[0])).tolist()


def test_a_checked_label_is_taken_as_true(case):
    *_, given, audit = case
    suspect, sure = audit.ranking[[0, -1]]
    other = NAMES[given[sure] != NAMES][0]
    found = audit.with_checked({"row": [suspect, sure], "label": [given[suspect], other]})
    assert found.rows.loc[suspect].tolist() == [given[suspect], given[suspect], 0, "ok"]
    assert found.rows.loc[sure].tolist() == [given[sure], other, 1, "wrong"]
    assert found.posterior.loc[sure, other] == 1
    assert not audit.checked.any()


def test_rounds_add_up_and_the_latest_answer_wins(case):
    found = case[-1].with_checked({"row": [1, 2, 2], "label": ["stay", "stay", "01"]})
    found = found.with_checked({"row": [1, 2, 3], "label": ["leave", None, "stay"]})
    assert found.rows["suggested"][found.checked].to_dict() == {1: "leave", 2: "01", 3: "stay"}


def test_answers_may_be_typed_loosely_or_pass_through_a_spreadsheet(case):
    found = case[-1].with_checked({"row": [0.0, "1", 2], "label": [" Stay.", "LEAVE ", 1]})
    assert found.rows["suggested"][:3].tolist() == ["stay", "leave", "01"]


@pytest.mark.parametrize(
    ("checked", "message"),
    [
        ({"row": [4], "label": ["stya"]}, "'stya' for row 4 is not one of the classes.*Did you mean 'stay'"),
        ({"row": [4], "label": ["unsure"]}, "leave it empty to skip the row. For a new class"),
        ({"row": [600], "label": ["stay"]}, "has rows 0 to 599"),
        ({"row": [-1], "label": ["stay"]}, "'-1', which is no row number"),
        ({"row": [1, None], "label": ["stay", "stay"]}, "Line 2 .* no `row` or `id`"),
        ({"row": [1], "label": [""]}, "No checked row has an answer"),
        ({"row": [1], "answer": ["stay"]}, r"columns `row` \(or `id`\) and `label`"),
        ({"id": [1], "label": ["stay"]}, "the data has no ids"),
        ({"fingerprint": ["f00"], "label": ["stay"]}, "None of the 1 checked rows can be found"),
    ],
)
def test_answers_that_cannot_be_used_are_refused(case, checked, message):
    with pytest.raises(ValueError, match=message):
        case[-1].with_checked(pd.DataFrame(checked))


def test_a_fingerprint_does_not_depend_on_order_or_format(case):
    X = case[0]
    expected = fingerprints(X)
    assert len(set(expected)) == len(X)
    assert fingerprints(X.iloc[::-1, ::-1])[::-1] == expected
    assert fingerprints(X.iloc[5:6]) == expected[5:6]
    assert fingerprints(X.astype({"spend": "float32", "visits": float, "plan": "category"})) == expected
    assert fingerprints(X.rename(columns=str.upper)) == expected
    for types in (None, str):
        assert fingerprints(pd.read_csv(io.StringIO(X.to_csv(index=False)), dtype=types)) == expected


def test_stored_fingerprints_stay_valid():
    row = pd.DataFrame({"n": [1.5], "text": ["Zoë"], "day": [pd.Timestamp("2024-02-29")], "flag": [True]})
    assert fingerprints(row) == ["f90e7399dd6e10e32"]


def test_values_that_swap_columns_make_another_fingerprint():
    rows = np.array([[1.0, 2.0], [2.0, 1.0], [0.0, 2.0], [np.nan, 2.0], [2.0**40, 2.0], [2.0**40 + 1, 2.0]])
    for table in (rows, pd.DataFrame(rows), sparse.csr_array(np.delete(rows, 3, axis=0))):
        assert len(set(fingerprints(table))) == table.shape[0]


def test_answers_follow_their_rows_into_a_reordered_and_grown_table(case):
    X, truth, given, audit = case
    sample = audit.sample_to_check(100)
    sample["label"] = truth[sample["row"]]
    more, _, labels = customers(30, seed=1)
    order = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(630), sample["row"][:2]))
    later = pd.concat([X, more]).iloc[order, ::-1].reset_index(drop=True)
    found = RobustClassifier().fit(later, np.append(given, NAMES[labels])[order]).audit_.with_checked(sample)
    assert set(order[found.checked]) == set(sample["row"][2:])
    assert (found.rows["suggested"][found.checked] == truth[order[found.checked]]).all()
    assert "2 answers were not applied" in found.notices[0]
    assert found.noise_rate_interval[0] < (truth != given).mean() < found.noise_rate_interval[1]


def test_an_answer_for_one_of_two_copies_holds_only_while_no_row_moves():
    X, truth, given = blobs(200)
    X[1] = X[0]
    audit = RobustClassifier().fit(X, given).audit_
    sample = audit.sample_to_check(200).query("row in (0, 7)")
    sample["label"] = truth[sample["row"]]
    assert np.flatnonzero(audit.with_checked(sample).checked).tolist() == [0, 7]
    order = np.r_[1, 0, 199:1:-1]
    moved = RobustClassifier().fit(X[order], given[order]).audit_.with_checked(sample)
    assert order[moved.checked].tolist() == [7]
    assert "cannot be told for certain" in moved.notices[0]


def test_an_id_outlasts_an_edit_but_not_a_renumbering(case):
    X, truth, given, _ = case
    X = X.set_axis(pd.Index(np.arange(600) + 1000, name="customer"))
    sample = RobustClassifier().fit(X, given).audit_.sample_to_check(20)
    sample["label"] = truth[sample["row"]]
    visits = X["visits"] + X.index.isin(sample["id"][:3])
    edited = RobustClassifier().fit(X.assign(visits=visits)[::-1], given[::-1]).audit_
    assert "3 answers were applied by id" in edited.with_checked(sample).notices[0]
    for checked in (sample, sample[["id", "label"]]):
        assert set(edited.with_checked(checked).checked.loc[lambda on: on].index) == set(sample["id"])
    renumbered = RobustClassifier().fit(X[::-1].set_axis(X.index), given[::-1]).audit_
    with pytest.raises(ValueError, match="None of the 20"):
        renumbered.with_checked(sample)
    reused = RobustClassifier().fit(X.assign(visits=X["visits"] + 1), given).audit_
    with pytest.raises(ValueError, match="these ids seem to name other rows"):
        reused.with_checked(sample)


def test_row_numbers_are_refused_where_the_given_labels_show_them_stale(case):
    X, truth, given, audit = case
    sample = audit.sample_to_check(100)
    sample = sample.assign(label=truth[sample["row"]]).drop(columns="fingerprint")
    with pytest.raises(ValueError, match="the rows have moved"):
        RobustClassifier().fit(X[::-1], given[::-1]).audit_.with_checked(sample)


def test_a_pickled_audit_holds_no_values_and_still_takes_answers(case):
    _, truth, _, audit = case
    sample = audit.sample_to_check(50)
    sample["label"] = truth[sample["row"]]
    stored = pickle.dumps(audit.with_checked(sample[:5]))
    assert b"basic" not in stored
    assert pickle.loads(stored).with_checked(sample).noise_rate == audit.with_checked(sample).noise_rate


@pytest.mark.parametrize("shift", [1, 2])
def test_row_numbers_that_are_not_counted_from_zero_are_refused(case, shift):
    _, truth, _, audit = case
    rows = np.arange(0, 300, 3)
    with pytest.raises(ValueError, match=f"Subtract {shift} from `row`"):
        audit.with_checked(pd.DataFrame({"row": rows + shift, "label": truth[rows]}))


def test_corrections_inside_runs_of_one_class_are_not_taken_for_a_shift():
    X, truth, given = blobs()
    order = np.argsort(truth)
    rows = np.flatnonzero((given != truth)[order])
    audit = RobustClassifier().fit(X[order], given[order]).audit_
    assert audit.with_checked(pd.DataFrame({"row": rows, "label": truth[order][rows]})).checked.sum() == len(
        rows
    )
