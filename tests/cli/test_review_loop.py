import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from tests.planted import blobs
from truelabel import audit_labels
from truelabel.cli.commands import app

pytestmark = pytest.mark.slow

NAMES = np.array(["=leave", "<b>stay</b>", 'zu, "spät"'])


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.close()
    assert not errors


def shown_row(page):
    return int(page.inner_text("#review-name").split()[1])


def download(page, path):
    with page.expect_download() as started:
        page.keyboard.press("d")
    started.value.save_as(path)
    return path


def test_fit_review_by_keyboard_download_refit_and_apply(page, tmp_path):
    X, truth, given = blobs(400)
    data, out, key = tmp_path / "data.csv", tmp_path / "run", dict(zip(np.argsort(NAMES), "123", strict=True))
    pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "plan": NAMES[given]}).to_csv(data, index=False)
    fit = ["fit", data, "--label", "plan", "--out", out]
    assert "Next: check 100 drawn rows" in command(*fit)

    def answer(count):
        for _ in range(count):
            row = shown_row(page)
            page.keyboard.press("k" if truth[row] == given[row] else key[truth[row]])

    page.goto((out / "report.html").as_uri())
    page.get_by_role("button", name="Check the sample").press("Enter")
    assert "suggestion" not in page.inner_text("#review")
    first = shown_row(page)
    for keys in ((key[(truth[first] + 1) % 3], "u"), ("s", "u")):
        page.keyboard.press(keys[0])
        assert shown_row(page) != first
        page.keyboard.press(keys[1])
        assert shown_row(page) == first
    answer(30)

    command(*fit, "--seed", 1)
    page.reload()
    assert "30 of 100" in page.inner_text("#next-step")
    assert "30 answers not yet downloaded" in page.inner_text("#next-step")
    page.click("#next-step [data-list=sample]")
    answer(20)
    assert "Only 50 of the 100" in command(*fit, "--checked", download(page, tmp_path / "begun.csv"))

    page.reload()
    assert "50 of 100" in page.inner_text("#next-step")
    page.click("#next-step [data-list=sample]")
    answer(50)
    assert page.inner_text("#review-end-title") == "This list is done."
    page.click("#review [data-list=queue]")
    suspect = shown_row(page)
    page.keyboard.press("a")
    assert "95% interval" in command(*fit, "--checked", download(page, tmp_path / "rest.csv"))
    assert "not yet downloaded" not in page.inner_text("#review")
    summary = json.loads((out / "summary.json").read_text())
    assert summary["checked"]["rows"] == 101
    assert summary["noise_rate_interval"][0] < (truth != given).mean() < summary["noise_rate_interval"][1]
    page.reload()
    assert page.inner_text("h1").startswith("By the sample")

    command("apply", out, data, "--out", tmp_path / "fixed.csv")
    checked, expected = pd.read_csv(out / "checked.csv")["row"], given.copy()
    expected[checked] = truth[checked]
    assert suspect in set(checked)
    assert pd.read_csv(tmp_path / "fixed.csv")["plan"].tolist() == NAMES[expected].tolist()


def test_among_many_classes_one_is_found_by_typing(page, tmp_path):
    rng = np.random.default_rng(0)
    labels = [f"kind {number % 30}" for number in range(300)]
    audit = audit_labels(labels, rng.dirichlet(np.ones(30), 300))
    audit.to_html(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    page.click("#next-step [data-list=sample]")
    row = shown_row(page)
    page.keyboard.type("rKIND 2\n")
    checked = audit.with_checked(download(page, tmp_path / "answers.csv"))
    assert checked.rows["suggested"][checked.checked].to_dict() == {row: "kind 2"}


def test_a_folder_of_images_gets_a_manifest_and_is_not_encoded_twice(tmp_path, monkeypatch):
    from truelabel.features.encoders.image_network import ImageNetwork

    rng = np.random.default_rng(0)
    for number in range(24):
        pixels = rng.integers(60, size=(32, 32, 3), dtype=np.uint8) + np.uint8(190) * (
            np.arange(3) == number % 2
        )
        (folder := tmp_path / "photos" / ("red" if number % 2 == 0 or number == 1 else "green")).mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(pixels).save(folder / f"{number}.png")
    fit = ["fit", tmp_path / "photos", "--out", tmp_path / "run"]
    command(*fit)
    monkeypatch.setattr(ImageNetwork, "run", None)
    (tmp_path / "answers.csv").write_text("id,label\nred/1.png,green\n")
    command(*fit, "--checked", tmp_path / "answers.csv")
    command("apply", tmp_path / "run", tmp_path / "photos", "--out", tmp_path / "manifest.csv")
    manifest = pd.read_csv(tmp_path / "manifest.csv")
    changed = manifest[manifest["label"] != manifest["label_before_truelabel"]]
    assert changed.to_numpy().tolist() == [["photos/red/1.png", "green", "red"]]
    assert "24 rows" in command(
        "fit", tmp_path / "manifest.csv", "--label", "label", "--out", tmp_path / "next"
    )
