import numpy as np
import pandas as pd
import pytest

from truelabel import workflow


@pytest.fixture
def fit(tmp_path):
    """Fits a file with so many rows of each label."""

    def fit(counts, **options):
        labels = np.repeat(np.array(list(counts), dtype=object), list(counts.values()))
        pd.DataFrame({"x": np.arange(len(labels)) % 7, "plan": labels}).to_csv(
            tmp_path / "data.csv", index=False
        )
        return workflow.fit(tmp_path / "data.csv", label="plan", out=tmp_path / "run", **options)

    return fit


def sizes(run):
    return run.audit.rows["given"].value_counts().to_dict()


@pytest.mark.parametrize("bounds", [[], ["parts"]], ids=["whole", "in parts"])
def test_rare_spellings_are_merged_and_named(fit, shrink, bounds):
    shrink(*bounds)
    run = fit({"stay": 100, "Stay ": 3, None: 2, "STAY": 1, "leave": 40})
    assert sizes(run) == {"stay": 104, "leave": 40}
    assert run.summary["notices"][0] == "Merged 'Stay ' (3 rows), 'STAY' (1 row) into the label 'stay'."


def test_two_common_spellings_stop_with_both_ways_on(fit):
    counts = {"a": 100, "A": 80, "A ": 30, "b": 20}
    with pytest.raises(
        ValueError, match=r"'A' \(110 rows\) and 'a' \(100 rows\).*--spellings merge.*--spellings keep"
    ):
        fit(counts)
    assert sizes(fit(counts, spellings="merge")) == {"A": 210, "b": 20}
    assert sizes(fit(counts, spellings="keep")) == {"A": 110, "a": 100, "b": 20}


def test_spellings_that_merge_into_one_class_are_refused(fit):
    with pytest.raises(ValueError, match="only one class, 'stay'"):
        fit({"stay": 100, "Stay ": 3})


def test_two_ways_to_write_a_number_stay_two_labels_and_are_pointed_out(fit):
    run = fit({"1": 50, "1.0": 2, "2": 50})
    assert run.summary["classes"] == ["1", "1.0", "2"]
    assert "'1', '1.0' count as separate classes" in run.summary["notices"][0]


def test_numbered_classes_pass_where_amounts_do_not(fit):
    assert len(sizes(fit(dict.fromkeys(range(101), 5)))) == 101
    amounts = dict.fromkeys(2.5 * np.arange(101), 5)
    with pytest.raises(ValueError, match=r"101 different numbers.*--many-classes"):
        fit(amounts)
    assert len(sizes(fit(amounts, many_classes=True))) == 101


def test_a_column_of_names_is_refused(fit):
    with pytest.raises(ValueError, match="names or free text"):
        fit({f"person {number}": 1 for number in range(50)})


def test_a_placeholder_stays_a_class_and_is_named(fit):
    run = fit({"stay": 50, "None": 40, "n/a": 7, "?": 2})
    assert len(sizes(run)) == 4
    assert run.summary["notices"][0] == (
        "Taken as a class, on 9 rows: 'n/a', '?'. If that means no label, leave those cells empty."
    )
