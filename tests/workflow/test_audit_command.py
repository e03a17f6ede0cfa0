import numpy as np
import pandas as pd
import pytest

from truelabel import workflow


@pytest.fixture
def probabilities(truth):
    """What a good model would say of each row, with a column for each class."""
    classes = ["NA", "01", "1.0"]
    scores = np.exp(5 * (truth[:, None] == classes) + np.random.default_rng(0).normal(size=(len(truth), 3)))
    return pd.DataFrame(scores / scores.sum(axis=1, keepdims=True), columns=classes)


def audit(data, frame, tmp_path, **options):
    frame.to_csv(tmp_path / "p.csv", index=False)
    return workflow.audit(
        data, label="plan", probabilities=tmp_path / "p.csv", out=tmp_path / "out", **options
    )


LAYOUTS = {
    "bare names": lambda frame: frame,
    "as predict writes": lambda frame: frame.add_prefix("p_").assign(row=frame.index, predicted="NA"),
    "shuffled, with row numbers": lambda frame: frame.assign(row=frame.index).sample(frac=1, random_state=0),
    "shuffled, with ids": lambda frame: frame.assign(id=frame.index.map("{:04d}".format))[::-1],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_probabilities_are_matched_by_name_and_find_the_mistakes(
    data, probabilities, flipped, tmp_path, layout
):
    run = audit(data, LAYOUTS[layout](probabilities), tmp_path, id="customer")
    labels = pd.read_csv(run.folder / "labels.csv")
    assert sorted(labels["row"][labels["verdict"] == "wrong"]) == list(flipped)
    assert not (run.folder / "model.truelabel").exists()


def test_a_class_that_no_row_is_labelled_with_still_counts(data, probabilities, tmp_path):
    run = audit(data, (0.9 * probabilities).assign(new=0.1).add_prefix("p_"), tmp_path)
    assert run.summary["classes"] == ["01", "1.0", "NA", "new"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="01"), "no probabilities for '01'.*'p_01' or '01'"),
        (lambda frame: frame[:-1], "has 299 rows but customers.csv has 300"),
        (
            lambda frame: frame.assign(NA=frame["NA"].mask(frame.index == 4)),
            "'NA' of p.csv has no number in row 4",
        ),
        (lambda frame: frame.assign(row=0), "each row number from 0 to 299 once"),
    ],
)
def test_probabilities_that_do_not_fit_the_data_are_refused(data, probabilities, tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        audit(data, change(probabilities), tmp_path)
