import base64
import io
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from truelabel import audit_labels, workflow


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@pytest.mark.slow
def test_each_subfolder_is_a_class_and_stray_files_are_ignored(tmp_path, tiny_encoders):
    kept = ["cat/a.JPG", "cat/old/b.png", "dog/c.webp", "loose.png"]
    strays = ["cat/.DS_Store", "cat/._a.JPG", "dog/notes.txt", ".cache/d.png", "__MACOSX/cat/a.jpg"]
    for shade, name in enumerate(kept + strays):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 25 * shade).save(tmp_path / name, "PNG")
    (tmp_path / "dog" / "up").symlink_to(tmp_path)
    run = workflow.fit(tmp_path, encoder=tiny_encoders.image, out=tmp_path / ".run")
    assert run.audit.rows.index.tolist() == kept
    assert run.audit.rows["given"].dropna().tolist() == ["cat", "cat", "dog"]


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no images"):
        workflow.fit(tmp_path, out=tmp_path / ".run")


def as_shown(source, folder):
    """Return the pixels with which the report shows an image."""
    (path := folder / "image.png").write_bytes(source)
    y = np.arange(100) % 2
    audit = audit_labels(y ^ (np.arange(100) < 10), 0.02 + 0.96 * np.eye(2)[y])
    audit.to_html(folder / "report.html", data=pd.DataFrame({"image": [path] * 100}))
    found = re.search(
        r"data:image/jpeg;base64,([\w+/=]+)", (folder / "report.html").read_text(encoding="utf-8")
    )
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(found[1])))).astype(int)


@pytest.mark.parametrize(
    ("source", "colour"),
    [
        (saved(Image.new("RGB", (300, 200), (200, 0, 0)), "JPEG"), (200, 0, 0)),
        (saved(Image.new("CMYK", (9, 9), (0, 255, 255, 0)), "JPEG"), (255, 0, 0)),
        (saved(Image.new("RGB", (3, 40), (0, 0, 200)), "WEBP", lossless=True), (0, 0, 200)),
        (saved(Image.new("L", (8, 8), 90), "PNG"), (90, 90, 90)),
        (saved(Image.new("I;16", (8, 8), 90 * 257), "PNG"), (90, 90, 90)),
        (saved(Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG"), (255, 255, 255)),
        (saved(Image.new("P", (8, 8), 0), "PNG", transparency=0), (255, 255, 255)),
    ],
    ids=["jpeg", "cmyk", "webp", "grey", "16 bits", "alpha", "palette"],
)
def test_any_mode_and_size_gives_the_colour_that_a_viewer_shows(source, colour, tmp_path):
    assert np.abs(as_shown(source, tmp_path) - colour).max() <= 4


def test_exif_rotation_is_applied(tmp_path):
    upright = np.zeros((32, 48, 3), np.uint8)
    upright[:16, :24] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    shown = as_shown(saved(Image.fromarray(upright).rotate(90, expand=True), "PNG", exif=exif), tmp_path)
    assert shown.shape[0] < shown.shape[1]
    assert (shown[[0, 0, -1, -1], [0, -1, 0, -1], 0] > 128).tolist() == [True, False, False, False]


@pytest.mark.slow
def test_a_network_skips_unreadable_images_and_reads_the_rest_alike_when_streamed(tmp_path, shrink):
    pytest.importorskip("torch")
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = np.random.default_rng(0).integers(0, 255, (20, 40, 24, 3), dtype=np.uint8)
    good = [saved(Image.fromarray(image), "JPEG", exif=exif) for image in pixels]
    sources = [good[0][:700], b"", b"not an image", None, *good]
    pd.DataFrame({"image": sources, "label": np.arange(24) % 2}).to_parquet(data := tmp_path / "data.parquet")
    run = workflow.train(
        data, label="label", method="ce", network="fast-small", recipe={"epochs": 1}, out=tmp_path / "run"
    )
    assert list(run.summary["training"]["input_shape"]) == [3, 24, 40]
    held = pd.read_csv(workflow.predict(run.folder, data, out=tmp_path / "p.csv").path)
    assert held["row"].tolist() == list(range(4, 24))
    shrink("held images")
    streamed = pd.read_csv(workflow.predict(run.folder, data, out=tmp_path / "p.csv").path)
    pd.testing.assert_frame_equal(streamed, held, atol=1e-5)
