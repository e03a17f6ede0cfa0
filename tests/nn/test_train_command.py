import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from truelabel import workflow
from truelabel.cli.commands import app

NAMES = np.array(["blue", "green", "red"])[::-1]
QUICK = "--method robvolminnet --network wide-mlp --epochs 3 --set batch_size=16 --workers 0"


def truelabel(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    return result.exit_code, result.output


def summary():
    return json.loads(Path("run/summary.json").read_text())


def png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file.getvalue()


@pytest.fixture(autouse=True)
def in_a_folder_with_data(tmp_path, monkeypatch, blobs, pictures):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(blobs.X[:400], columns=list("abcde"))
    frame.assign(kind=NAMES[blobs.y[:400]]).to_csv("noisy.csv", index=False)
    frame.assign(kind=NAMES[blobs.true[:400]]).to_csv("clean.csv", index=False)
    np.savez("images.npz", x=pictures.X, y=NAMES[pictures.y])


@pytest.fixture
def photos(pictures):
    for row, (image, label) in enumerate(zip(pictures.X, NAMES[pictures.y], strict=True)):
        Path("photos", label).mkdir(parents=True, exist_ok=True)
        Path("photos", label, f"{row}.png").write_bytes(png(image))
    Path("photos/red/broken.jpg").write_bytes(b"half an image")


def test_a_table_gives_the_usual_files_and_a_model_that_predicts(blobs):
    assert truelabel("train noisy.csv --label kind --method cwd --epochs 4 --out run")[0] == 0
    assert {path.name for path in Path("run").iterdir()} >= {
        "fingerprints.npy",
        "labels.csv",
        "noise_matrix.csv",
        "report.html",
        "summary.json",
        "model.truelabel",
    }
    wrong = pd.read_csv("run/labels.csv").query("verdict == 'wrong'")["row"]
    assert len(set(wrong) ^ set(np.flatnonzero((blobs.y != blobs.true)[:400]))) < 8
    assert truelabel("predict run clean.csv --out p.csv")[0] == 0
    assert (pd.read_csv("p.csv")["predicted"] == NAMES[blobs.true[:400]]).mean() > 0.97

    told = "train noisy.csv --label kind --method forward --epochs 1 --noise-matrix run/noise_matrix.csv --out told"
    assert truelabel(told)[0] == 0
    pd.testing.assert_frame_equal(
        *(pd.read_csv(f"{run}/noise_matrix.csv") for run in ("run", "told")), atol=1e-3
    )


def test_an_experiment_reports_each_seed_with_its_configuration_and_hash():
    line = (
        "train clean.csv --label kind --test clean.csv --noise outliers:0.3,0.2 --seeds 2 --seed 5 --epochs 4"
    )
    status, output = truelabel(f"{line} --out run")
    facts = summary()
    assert (status, [run["seed"] for run in facts["test"]["runs"]]) == (0, [5, 6])
    assert min(facts["test"]["best"]["mean"], facts["test"]["last"]["mean"]) > 0.95
    assert facts["training"]["recipe"]["epochs"] == 4
    assert facts["training"]["sha256"] == facts["test"]["sha256"]
    assert facts["planted"]["called_wrong"] > 0.9 * facts["planted"]["rows"] > 80
    assert "seed 6: " in output
    assert "were planted" in output


def test_a_copy_of_the_label_does_not_give_planted_noise_away():
    frame = pd.read_csv("clean.csv")
    frame.assign(code=frame["kind"].str[:2]).to_csv("copy.csv", index=False)
    status, output = truelabel(
        "train copy.csv --label kind --test clean.csv --noise pair:0.2 --epochs 2 --out run"
    )
    assert (status, "'code' is left out" in output) == (0, True)
    assert summary()["training"]["input_shape"] == [5]


def test_a_folder_of_images_is_audited_and_predicted_without_its_broken_file(photos, pictures):
    status, output = truelabel(f"train photos --out run {QUICK}")
    assert (status, "red/broken.jpg" in output) == (0, True)
    wrong = pd.read_csv("run/labels.csv").query("verdict == 'wrong'")["id"]
    assert {int(Path(name).stem) for name in wrong} == set(np.flatnonzero(pictures.y != pictures.true))
    status, output = truelabel("apply run photos --wrong relabel --out fixed.csv")
    assert status == 0, output
    assert truelabel("predict run photos --out p.csv")[0] == 0
    found = pd.read_csv("p.csv")
    assert list(found["predicted"]) == [NAMES[pictures.true[int(Path(name).stem)]] for name in found["id"]]


def test_one_image_is_predicted(pictures):
    Path("one.png").write_bytes(png(pictures.X[0]))
    assert truelabel(f"train images.npz --out run {QUICK}")[0] == 0
    assert truelabel("predict run one.png --out p.csv")[0] == 0
    assert pd.read_csv("p.csv")[["id", "predicted"]].values.tolist() == [["one.png", NAMES[pictures.true[0]]]]


def test_a_folder_of_tables_is_one_table_and_no_data_keeps_it_out_of_the_report():
    frame = pd.read_csv("noisy.csv").assign(shop=["MARKER north", "MARKER south"] * 200)
    Path("parts").mkdir()
    frame[:150].to_csv("parts/1.csv", index=False)
    frame[150:].to_csv("parts/2.csv", index=False)
    for option, shown in {"": True, "--no-data": False}.items():
        assert truelabel(f"train parts --label kind --epochs 3 --out run {option}")[0] == 0
        assert ("MARKER" in Path("run/report.html").read_text(encoding="utf-8")) == shown
    assert summary()["rows"] == 400


def test_arrays_and_parquet_give_the_same_audit_however_they_are_laid_out(pictures):
    np.savez("floats.npz", x=pictures.X.transpose(0, 3, 1, 2) / 255, y=NAMES[pictures.y, None].astype("S"))
    records = [{"bytes": png(image), "path": None} for image in pictures.X]
    pd.DataFrame({"image": records, "kind": NAMES[pictures.y]}).to_parquet("images.parquet")
    audits = []
    for data in ("images.npz", "floats.npz", "images.parquet --label kind"):
        assert truelabel(f"train {data} --out run {QUICK} --epochs 1")[0] == 0
        audits.append(Path("run/labels.csv").read_text())
        assert "data:image/jpeg" in Path("run/report.html").read_text(encoding="utf-8")
    assert audits[0] == audits[1] == audits[2]


def test_checked_images_teach_the_network_and_measure_the_noise(pictures):
    true = NAMES[pictures.true]
    np.savez("mixed.npz", x=pictures.X, y=np.where((true == "blue") & (np.arange(240) > 30), "red", true))
    assert truelabel(f"train mixed.npz --out run {QUICK}")[0] == 0
    sample = pd.read_csv("run/sample.csv")
    sample.assign(label=true[sample["row"]]).to_csv("sample.csv", index=False)
    rest = np.setdiff1d(np.flatnonzero(true == "blue"), sample["row"])[:-15]
    pd.DataFrame({"row": rest, "label": "blue"}).to_csv("rest.csv", index=False)
    shares = []
    for more in ("", "--checked sample.csv --checked rest.csv"):
        assert truelabel(f"train mixed.npz --out run {QUICK} {more}")[0] == 0
        assert truelabel("predict run mixed.npz --out p.csv")[0] == 0
        shares.append((pd.read_csv("p.csv")["predicted"] == true).mean())
    assert shares[0] < 0.7 < 0.95 < shares[1]
    low, high = summary()["noise_rate_interval"]
    assert low <= 70 / 240 <= high


def test_what_is_wrong_with_an_archive_is_named(pictures, lower_bound):
    np.savez("objects.npz", x=pictures.X, y=NAMES[pictures.y].astype(object))
    np.savez_compressed("packed.npz", x=pictures.X, y=pictures.y)
    content = Path("packed.npz").read_bytes()
    Path("cut.npz").write_bytes(content[:5000])
    Path("spoiled.npz").write_bytes(content[:100] + bytes(500) + content[600:])
    np.savez("one-hot.npz", x=pictures.X, y=np.eye(3)[pictures.y])
    for name, message in {
        "objects": "astype(str)",
        "one-hot": "argmax",
        "cut": "damaged",
        "spoiled": "damaged",
    }.items():
        status, output = truelabel(f"train {name}.npz --out run")
        assert (status, message in output) == (1, True), output
    lower_bound("unpacked bytes", 1000)
    assert "unpacks to" in truelabel("train packed.npz --out run")[1]


def test_a_table_may_name_the_image_files(photos, pictures):
    paths = [f"photos/{label}/{row}.png" for row, label in enumerate(NAMES[pictures.y])]
    pd.DataFrame({"file": paths, "kind": NAMES[pictures.y]}).to_csv("items.csv", index=False)
    assert truelabel(f"train items.csv --label kind --image file --out run {QUICK}")[0] == 0
    assert truelabel("predict run items.csv --image file --out p.csv")[0] == 0
    found = pd.read_csv("p.csv")
    assert (list(found["id"]), list(found["predicted"])) == (paths, list(NAMES[pictures.true]))


@pytest.mark.slow
def test_images_too_many_for_memory_stream_through_workers(photos, lower_bound):
    lower_bound("held pixels", 0)
    assert truelabel(f"train photos --test images.npz --out run {QUICK} --epochs 2 --workers 2")[0] == 0
    assert summary()["test"]["last"]["mean"] > 0.75


def test_a_network_and_loss_of_ones_own_come_from_the_current_folder(monkeypatch):
    monkeypatch.syspath_prepend("nowhere")  # So that the command's change to the path is undone.
    Path("mine.py").write_text(
        "from torch import nn\nnet = lambda shape, k: nn.Linear(shape[0], k)\nloss = lambda k: nn.MultiMarginLoss()"
    )
    assert (
        truelabel("train noisy.csv --label kind --method mine:loss --network mine:net --epochs 2 --out run")[
            0
        ]
        == 0
    )
    status, output = truelabel("predict run clean.csv --out p.csv")
    assert (status, "--network mine:net" in output) == (1, True)
    assert truelabel("predict run clean.csv --out p.csv --network mine:net")[0] == 0


def test_an_interrupted_command_does_not_train_finished_networks_again(lower_bound):
    epochs = []

    def progress(step):
        if "epoch" in step:
            epochs.append(step)
            if len(epochs) == 5:
                raise KeyboardInterrupt

    lower_bound("seconds between reports", 0)
    options = {"label": "kind", "out": "run", "recipe": {"epochs": 2}, "progress": progress}
    with pytest.raises(KeyboardInterrupt):
        workflow.train("noisy.csv", **options)
    assert list(Path("run").rglob("*.checkpoint"))
    workflow.train("noisy.csv", **options)
    assert len(epochs) == 5 + 2
    assert not list(Path("run").rglob("*checkpoint*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("noisy.csv", "--label"),
        ("missing", "no file or folder"),
        ("images.npz --method volmin", "Choose from auto, robvolminnet"),
        ("images.npz --noise symmetric", "symmetric:RATE"),
        ("images.npz --noise symmetric:40", "0.2"),
        ("images.npz --seeds 3", "need --test"),
        ("images.npz --test clean.csv", "both be tables, or both images"),
        ("images.npz --set speed=3", "no setting 'speed'"),
        ("images.npz --set learning_rate=fast", "must be a number"),
        ("images.npz --method gce --loss-option exponent=high", "exponent"),
        ("images.npz --set clip=no", "clip must be"),
        ("images.npz --device gpu", "no device called"),
        ("images.npz --set flip=perhaps", "true or false"),
        ("noisy.csv --label kind --network resnet18", "takes images"),
    ],
)
def test_a_mistake_gets_one_message(arguments, message):
    status, output = truelabel(f"train {arguments} --out run")
    assert (status, message in output) == (1, True), output
