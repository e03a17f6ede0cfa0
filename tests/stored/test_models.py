"""Model files that an earlier release wrote still open, and predict as they did."""

import numpy as np
import pandas as pd
import pytest

from tests.stored.recording import (
    FOLDER,
    MODELS,
    PICKLES,
    RECORDS,
    as_input,
    assert_as_recorded,
    batches,
    network_facts,
    open_model,
    read_record,
)
from truelabel import workflow

each_model = pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)


@each_model
def test_a_stored_model_has_its_attributes_and_predicts_as_it_did(path):
    assert_as_recorded(open_model(path), f"models/{path.stem}")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.truelabel")), ids=lambda path: path.stem)
def test_a_stored_model_predicts_as_it_did_before_it_was_written(path):
    model, rows = open_model(path), pd.read_parquet(path.with_suffix(".parquet"))
    predicted, probabilities = rows.pop("predicted"), np.stack(rows.pop("probabilities"))
    assert model.predict(rows).tolist() == predicted.tolist()
    # That encoder ran in the precision that suited its machine.
    np.testing.assert_allclose(
        model.predict_proba(rows), probabilities, atol=0.05 if path.stem == "encoded_images" else 1e-4
    )


@pytest.mark.parametrize(
    "path", [path for path in MODELS if path.stem != "wide_sparse"], ids=lambda path: path.stem
)  # no command reads a sparse matrix
def test_the_command_predicts_with_a_stored_model_as_the_library_did(path, tmp_path):
    classes, record = open_model(path).classes_, read_record(name := f"models/{path.stem}")
    _, rows, predicted, recorded = next(batches(name))
    if record["form"] == "images":
        np.savez(data := tmp_path / "new.npz", x=as_input(rows, "images"))
    else:
        rows.to_parquet(data := tmp_path / "new.parquet")
    out = workflow.predict(path, data, out=tmp_path / "out.parquet", network=record.get("network")).path
    found = pd.read_parquet(out)
    assert found["predicted"].astype(str).tolist() == list(map(str, predicted))
    np.testing.assert_allclose(
        found[[f"p_{label}" for label in classes]], np.exp(recorded), atol=1e-4, rtol=0
    )


def test_every_record_has_its_file():
    files = {("models", path.stem) for path in MODELS} | {("pickles", path.stem) for path in PICKLES}
    assert {(path.parent.name, path.name) for path in RECORDS.glob("[mp]*/*")} == files


@each_model
def test_dozens_of_the_recorded_rows_are_ambiguous(path):
    """Where one class has nearly all the probability, a changed formula does not show."""
    batch, _, _, recorded = next(batches(f"models/{path.stem}"))
    assert batch == "ambiguous"
    assert (recorded.max(axis=1) < np.log(0.8)).sum() >= 36


@pytest.mark.parametrize(
    ("name", "shape", "recorded"),
    [pytest.param(*line, id=f"{line[0]}-{line[1][-1]}") for line in read_record("networks")],
)
def test_a_built_in_network_takes_the_same_weights_to_the_same_outputs(name, shape, recorded):
    """A model file holds only a network's name and weights."""
    pytest.importorskip("torch")
    found = network_facts(name, shape)
    assert found["arrays"] == recorded["arrays"]
    np.testing.assert_allclose(
        found["outputs"], recorded["outputs"], atol=1e-4 * np.abs(recorded["outputs"]).max()
    )
