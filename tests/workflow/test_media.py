import base64
import io
import re
import shutil

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from tests.planted import patterns, tickets
from truelabel import workflow
from truelabel.cli.commands import app

CLASSES = ["stripes", "disc"]
MISFILED = {"disc/00.jpg", "disc/02.webp", "stripes/01.png"}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop") / "photos"
    for name in CLASSES:
        (folder / name).mkdir(parents=True)
    for row, (image, true) in enumerate(zip(*patterns(60), strict=True)):
        image.save(folder / CLASSES[true ^ (row < 3)] / f"{row:02d}.{['jpg', 'png', 'webp'][row % 3]}")
    (folder / "disc" / "broken.jpg").write_text("not an image")
    (folder / "disc" / ".DS_Store").write_text("")
    return folder


@pytest.fixture(scope="module")
def items(photos):
    paths = sorted(photos.glob("*/[!.]*"))
    table = {
        "file": [f"photos/{p.parent.name}/{p.name}" for p in paths],
        "kind": [p.parent.name for p in paths],
    }
    pd.DataFrame(table).to_csv(photos.parent / "items.csv", index=False)
    return photos.parent / "items.csv"


@pytest.fixture(scope="module")
def fitted(photos, tiny_encoders):
    return workflow.fit(photos, encoder=tiny_encoders.image, out=photos.parent / "run")


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_a_file_of_texts_is_fitted_shown_and_predicted(tmp_path):
    texts, y, given = tickets()
    texts = [f"<i>{text}" for text in texts]
    pd.DataFrame({"body": texts, "team": given}).to_csv(data := tmp_path / "tickets.csv", index=False)
    result = command("fit", data, "--label", "team", "--encoder", "none", "--out", tmp_path / "run")
    assert "Read as text: 'body', by n-grams." in result.output
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    shown = re.findall(r'dir="auto">&lt;i&gt;(.*?)<', page)
    assert len(shown) >= 12
    assert all(given[row] != y[row] for row in (texts.index(f"<i>{text}") for text in shown))
    predicted = pd.read_csv(workflow.predict(tmp_path / "run", data, out=tmp_path / "p.csv").path)[
        "predicted"
    ]
    assert (predicted.astype(int) == y).mean() > 0.97


def test_a_column_named_as_text_stays_text(tmp_path):
    frame = pd.DataFrame({"part": [f"{100 + row % 2}{row:03d}" for row in range(100)], "kind": [0, 1] * 50})
    frame.to_csv(tmp_path / "parts.csv", index=False)
    run = workflow.fit(tmp_path / "parts.csv", label="kind", text="PART", encoder=None, out=tmp_path / "run")
    assert run.summary["text"] == ["part"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name the column of classes with --label"),
        (["--label", "kind", "--image", "kind"], "cannot also be --label"),
        (["--label", "kind", "--encoder", "none"], "Images cannot be read without an encoder"),
    ],
)
def test_options_that_cannot_work_are_refused(items, tmp_path, arguments, message):
    result = command("fit", items, "--out", tmp_path, *arguments)
    assert result.exit_code == 1
    assert message in result.output


def test_paths_that_lead_nowhere_are_refused(items, tmp_path):
    with pytest.raises(FileNotFoundError, match="Paths start at that file's folder"):
        workflow.fit(shutil.copy(items, tmp_path), label="kind", image="file", out=tmp_path / "run")


@pytest.mark.slow
def test_misfiled_images_rank_first_and_a_broken_one_is_listed_and_skipped(fitted):
    labels = pd.read_csv(fitted.folder / "labels.csv")
    assert set(labels["id"][:3]) == MISFILED
    assert len(labels) == fitted.summary["rows"] == sum(fitted.summary["verdicts"].values()) == 60
    assert fitted.summary["skipped"] == ["disc/broken.jpg"]
    assert "broken.jpg" in fitted.summary["notices"][0]


@pytest.mark.slow
def test_the_gallery_shows_each_suspect_by_its_own_image(fitted):
    page = (fitted.folder / "report.html").read_text(encoding="utf-8")
    shown = {
        name: data for data, name in re.findall(r'<img src="data:image/jpeg;base64,(.*?)" alt="(.*?)"', page)
    }
    assert set(shown) == MISFILED
    for name, data in shown.items():
        red, _, blue = Image.open(io.BytesIO(base64.b64decode(data))).resize((1, 1)).getpixel((0, 0))
        assert (red > blue) == name.startswith("disc")


@pytest.mark.slow
def test_a_table_of_paths_gives_the_folder_s_result_and_encodes_nothing_again(
    fitted, items, tiny_encoders, tmp_path
):
    steps = []
    run = workflow.fit(items, label="kind", encoder=tiny_encoders.image, out=tmp_path, progress=steps.append)
    assert not any("Encoding" in step for step in steps)
    ours, theirs = (pd.read_csv(each.folder / "labels.csv") for each in (run, fitted))
    assert ours["id"].tolist() == ("photos/" + theirs["id"]).tolist()
    assert ours["p_wrong"].tolist() == theirs["p_wrong"].tolist()


@pytest.mark.slow
def test_a_folder_or_a_table_of_paths_is_predicted_without_its_broken_image(fitted, photos, items, tmp_path):
    for data in (photos, items):
        found = workflow.predict(fitted.folder, data, out=tmp_path / "p.csv")
        numbers = pd.read_csv(found.path)["id"].str.extract(r"(\d+)")[0].astype(int)
        assert pd.read_csv(found.path)["predicted"].tolist() == [CLASSES[number % 2] for number in numbers]
        assert len(numbers) == 60
        assert "broken.jpg" in found.notices[0]


@pytest.mark.slow
def test_predict_takes_the_same_encoder_from_another_place_and_no_other(
    fitted, photos, tiny_encoders, tmp_path
):
    moved = shutil.copytree(tiny_encoders.image, tmp_path / "moved")
    assert workflow.predict(fitted.folder, photos, encoder=[moved], out=tmp_path / "p.csv").counts.sum() == 60
    with pytest.raises(ValueError, match="does not hold the files of the encoder"):
        workflow.predict(fitted.folder, photos, encoder=[tiny_encoders.text], out=tmp_path / "p.csv")


@pytest.mark.slow
def test_encoding_tells_the_time_left(photos, tiny_encoders, tmp_path, monkeypatch, shrink):
    monkeypatch.setenv("TRUELABEL_CACHE", str(tmp_path / "cache"))
    shrink("waits")
    steps = []
    workflow.fit(photos, encoder=tiny_encoders.image, out=tmp_path / "run", progress=steps.append)
    assert any(re.fullmatch(r"Encoding images: \d+ of 61, about \d+ \w+ left", step) for step in steps)


def test_a_folder_that_is_split_for_training_is_refused(photos, tmp_path):
    for split in ("train", "val"):
        shutil.copytree(photos, tmp_path / "split" / split)
    with pytest.raises(ValueError, match="name the training folder"):
        workflow.fit(tmp_path / "split", out=tmp_path / "run")


@pytest.mark.slow
def test_an_answer_follows_its_image_to_another_folder(photos, tiny_encoders, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    options = {"encoder": tiny_encoders.image, "out": tmp_path / "run"}
    (tmp_path / "answers.csv").write_text("id,label\ndisc/00.jpg,stripes\ndisc/03.jpg,disc\n")
    workflow.fit(folder, checked=tmp_path / "answers.csv", **options)
    (folder / "disc" / "00.jpg").rename(folder / "stripes" / "00.jpg")
    checked = workflow.fit(folder, **options).audit.checked
    assert set(checked.index[checked]) == {"stripes/00.jpg", "disc/03.jpg"}
