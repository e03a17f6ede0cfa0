"""Files that an earlier release wrote still open, and mean what they meant."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.planted import customers
from truelabel import workflow
from truelabel.store.model_file import RECORDS

FOLDER = Path(__file__).parent
MODELS = sorted(FOLDER.glob("*.truelabel"))
EXTRAS = {"network": "torch", "encoded_images": "transformers"}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_stored_model_predicts_as_it_did(path, monkeypatch):
    if path.stem in EXTRAS:
        pytest.importorskip(EXTRAS[path.stem])
    monkeypatch.chdir(FOLDER)
    model, rows = workflow.load_model(path), pd.read_parquet(path.with_suffix(".parquet"))
    predicted, probabilities = rows.pop("predicted"), np.stack(rows.pop("probabilities"))
    assert model.predict(rows).tolist() == predicted.tolist()
    # An encoder runs in the precision that suits the machine.
    np.testing.assert_allclose(
        model.predict_proba(rows), probabilities, atol=0.05 if path.stem == "encoded_images" else 1e-4
    )


def test_every_record_is_in_a_stored_model():
    found = set()
    for path in MODELS:
        with zipfile.ZipFile(path) as archive:
            found.update(re.findall(r'"record": "(\w+)"', archive.read("model.json").decode()))
    assert found == set(RECORDS)


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(FOLDER / "run", tmp_path / "run")


def test_a_stored_run_corrects_its_rows_in_any_order(run, tmp_path):
    def reversed_lines(path):
        header, *lines = path.read_text("utf-8").splitlines()
        return [header, *lines[::-1]]

    (data := tmp_path / "data.csv").write_text("\n".join(reversed_lines(FOLDER / "data.csv")), "utf-8")
    applied = workflow.apply(run, data, out=tmp_path / "copy.csv", wrong="relabel")
    assert applied.path.read_text("utf-8").splitlines() == reversed_lines(FOLDER / "corrected.csv")
    assert min(applied.counts["corrected"], applied.counts["relabelled"]) > 0


def test_a_sample_that_was_begun_in_a_stored_run_can_be_finished(run, tmp_path):
    _, truth, given = customers(150)
    rest = pd.read_csv(run / "sample.csv", dtype=str, keep_default_na=False)
    rest["label"] = np.array(["01", "NA", "Köln"])[truth[rest["row"].astype(int)]]
    rest.to_csv(answers := tmp_path / "answers.csv", index=False)
    summary = workflow.fit(FOLDER / "data.csv", label="kind", out=run, checked=answers).summary
    low, high = summary["noise_rate_interval"]
    assert (len(rest), summary["checked"]["rows"]) == (60, 100)
    assert low < (given != truth).mean() < high


def test_a_newer_run_asks_for_an_upgrade(run):
    summary = json.loads((run / "summary.json").read_text())
    (run / "summary.json").write_text(json.dumps(summary | {"format": summary["format"] + 1}))
    with pytest.raises(ValueError, match="written by a newer truelabel"):
        workflow.fit(FOLDER / "data.csv", label="kind", out=run)
