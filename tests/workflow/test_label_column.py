import numpy as np
import pandas as pd
import pytest

from truelabel.workflow.inputs.labels import check_classes, tidy_labels


def column(counts):
    return pd.Series([label for label, count in counts.items() for _ in range(count)], name="plan")


def test_rare_spellings_are_merged_and_named():
    labels, notices = tidy_labels(column({"stay": 1000, "Stay ": 3, "STAY": 1, "leave": 40}))
    assert labels.value_counts().to_dict() == {"stay": 1004, "leave": 40}
    assert notices == ["Merged 'Stay ' (3 rows), 'STAY' (1 row) into the label 'stay'."]


def test_two_common_spellings_stop_with_both_ways_on():
    texts = column({"a": 100, "A": 80, "A ": 30})
    with pytest.raises(
        ValueError, match=r"'A' \(110 rows\) and 'a' \(100 rows\).*--spellings merge.*--spellings keep"
    ):
        tidy_labels(texts)
    assert tidy_labels(texts, "merge")[0].value_counts().to_dict() == {"A": 210}
    assert tidy_labels(texts, "keep")[0].value_counts().to_dict() == {"A": 110, "a": 100}


def test_two_ways_to_write_a_number_stay_two_labels_and_are_pointed_out():
    labels, notices = tidy_labels(column({"1": 50, "1.0": 2, "2": 50}))
    assert set(labels) == {"1", "1.0", "2"}
    assert "'1', '1.0' count as separate classes" in notices[0]


def test_numbered_classes_pass_where_amounts_do_not():
    numbered = pd.Series(np.repeat(np.arange(500), 10), name="plan")
    check_classes(numbered.astype(str))
    with pytest.raises(ValueError, match=r"500 different numbers.*--many-classes"):
        check_classes((numbered * 2.5).astype(str))
    check_classes((numbered * 2.5).astype(str), many_classes=True)


def test_a_column_of_names_is_refused():
    with pytest.raises(ValueError, match="names or free text"):
        check_classes(column({f"person {number}": 1 for number in range(50)}))


def test_a_categorical_column_stays_one_and_merges_as_text_does():
    texts = column({"stay": 1000, "Stay ": 3, None: 2, "leave": 40})
    labels, notices = tidy_labels(texts.astype(pd.CategoricalDtype(["stay", "unused", "Stay ", "leave"])))
    assert labels.cat.categories.tolist() == ["leave", "stay"]
    assert labels.cat.codes.tolist() == [1] * 1003 + [-1] * 2 + [0] * 40
    assert (labels.name, notices) == ("plan", tidy_labels(texts)[1])
    with pytest.raises(ValueError, match="only one class, 'stay'"):
        check_classes(labels[:10])


def test_a_placeholder_stays_a_class_and_is_named():
    labels, notices = tidy_labels(column({"stay": 50, "None": 40, "n/a": 7, "?": 2}))
    assert labels.nunique() == 4
    assert notices == [
        "Taken as a class, on 9 rows: 'n/a', '?'. If that means no label, leave those cells empty."
    ]
