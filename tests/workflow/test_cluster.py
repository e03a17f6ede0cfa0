"""On a real cluster of two worker processes, the results are those of one process."""

import socket

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.planted import blobs, customers, patterns, tickets
from tests.workflow.test_streaming import assert_same, labels, save
from truelabel import RobustClassifier, on_cluster, workflow
from truelabel.cli.commands import app

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(**options) as local,
        distributed.Client(local, set_as_default=False) as found,
    ):
        yield found


def tasks_done(client):
    return np.array(list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()))


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_the_command_gives_the_same_files_on_a_cluster(client, form, tmp_path, shrink):
    X, _, given = customers(2000)
    data = save(X.assign(label=given), tmp_path, form)
    shrink("parts", "posterior")
    shrink("training rows")
    before = tasks_done(client)
    for name, options in (("here", []), ("there", ["--scheduler", client.scheduler.address])):
        for arguments in (
            ["fit", data, "--label", "label", "--out", tmp_path / name],
            ["predict", tmp_path / name, data, "--out", tmp_path / name / "predictions.csv"],
        ):
            result = CliRunner().invoke(app, [*map(str, arguments), *options])
            assert result.exit_code == 0, result.output
    for file in ("labels.csv", "predictions.csv"):
        here, there = (pd.read_csv(tmp_path / name / file).set_index("row") for name in ("here", "there"))
        assert_same(there.sort_index(), here.sort_index())
    assert (tasks_done(client) > before).all()


def test_the_estimator_gives_the_same_audit_and_predictions_on_a_cluster(client, shrink):
    shrink("training rows")
    X, true, given = blobs(40_000)
    checked = pd.DataFrame({"row": np.arange(60), "label": true[:60]})
    here = RobustClassifier().fit(X, given, checked=checked)
    before = tasks_done(client).sum()
    with on_cluster(client):
        there = RobustClassifier().fit(X, given, checked=checked)
        probabilities = there.predict_proba(X)
    assert_same(there.audit_.rows, here.audit_.rows)
    assert probabilities == pytest.approx(here.predict_proba(X), abs=1e-5)
    assert tasks_done(client).sum() > before


@pytest.mark.parametrize("medium", ["text", "image", "image bytes"])
def test_the_workers_do_the_encoding(client, medium, tiny_encoders, tmp_path, monkeypatch, shrink):
    if medium == "text":
        values, _, given = tickets(150)
    else:
        images, given = patterns(150)
        values = [f"{row}.png" for row in range(150)]
        for image, name in zip(images, values, strict=True):
            image.save(tmp_path / name)
        (tmp_path / "7.png").write_text("broken")
    if medium == "image bytes":
        values = [(tmp_path / name).read_bytes() for name in values]
        shrink("parts", "posterior")
    save(pd.DataFrame({"content": values, "label": given}), tmp_path, "parquet")
    monkeypatch.chdir(tmp_path)  # which is not the workers' folder
    shrink("encoded rows")
    monkeypatch.setenv("TRUELABEL_CACHE", str(tmp_path / "cache"))
    options = {"label": "label", "encoder": getattr(tiny_encoders, medium.split()[0])}
    there = workflow.fit("data.parquet", out="there", scheduler=client.scheduler.address, **options)
    assert not (tmp_path / "cache").exists()
    here = workflow.fit("data.parquet", out="here", **options)
    assert there.summary["skipped"] == here.summary["skipped"]
    assert labels(there)["verdict"].equals(labels(here)["verdict"])
    assert labels(there)["p_wrong"].to_numpy() == pytest.approx(labels(here)["p_wrong"].to_numpy(), abs=0.02)


def test_an_address_at_which_nothing_listens_is_named(shrink):
    shrink("waits")
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
        with pytest.raises(ConnectionError, match="No Dask scheduler answers"), on_cluster(address):
            pass


def test_a_cluster_without_workers_is_refused(shrink):
    shrink("waits")
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty,
        pytest.raises(ConnectionError, match="no workers"),
        on_cluster(empty.scheduler_address),
    ):
        pass
