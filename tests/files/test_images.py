import io

import numpy as np
import pytest
from PIL import Image

from truelabel.data.images import LazyImages, decode_all, list_images, usual_size


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def test_each_subfolder_is_a_class_and_stray_files_are_ignored(tmp_path):
    kept = ["cat/a.JPG", "cat/old/b.png", "dog/c.webp", "loose.png"]
    for name in [
        *kept,
        "cat/.DS_Store",
        "cat/._a.JPG",
        "dog/notes.txt",
        ".cache/d.png",
        "__MACOSX/cat/a.jpg",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "dog" / "up").symlink_to(tmp_path)
    found = list_images(tmp_path)
    assert (found.names, found.labels) == (kept, ["cat", "cat", "dog", None])


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no images"):
        list_images(tmp_path)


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
def test_any_mode_and_size_gives_the_colour_that_a_viewer_shows(source, colour):
    images, unreadable = decode_all([source], (8, 8))
    assert not unreadable
    np.testing.assert_allclose(images[0], np.broadcast_to(colour, (8, 8, 3)), atol=3)


def test_exif_rotation_is_applied():
    upright = np.random.default_rng(0).integers(0, 255, (4, 6, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    source = saved(Image.fromarray(upright).rotate(90, expand=True), "PNG", exif=exif)
    assert usual_size([source]) == (4, 6)
    np.testing.assert_array_equal(decode_all([source], (4, 6))[0][0], upright)


def test_unreadable_images_are_listed_and_the_rest_decode_alike_when_streamed(tmp_path):
    good = saved(
        Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40, 3), dtype=np.uint8)), "JPEG"
    )
    sources = [good[:700], good, b"", b"not an image", None, tmp_path / "gone.png"]
    images, unreadable = decode_all(sources, (8, 8))
    assert unreadable == [0, 2, 3, 4, 5]
    np.testing.assert_array_equal(LazyImages(sources, (8, 8))[np.array([1, 4])], images[[1, 4]])
