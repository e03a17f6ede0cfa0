import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.planted import patterns, tickets
from truelabel import RobustClassifier
from truelabel.features.encoders.cache import Cache
from truelabel.features.encoders.embedding import embed_images, embed_texts, image_keys, watched
from truelabel.features.encoders.source import DEFAULTS, Encoder
from truelabel.workflow import load_model, save_model

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

SENTENCES = ["My card has not arrived.", "I am still waiting for my new card", "The match ended in a draw."]
TEXTS = tickets(60)[0]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUELABEL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(tiny_encoders, tmp_path):
    """A text encoder that a test may change."""
    return shutil.copytree(tiny_encoders.text, tmp_path / "encoder")


def encoded(encoder, texts):
    """Return the embeddings, and how many had to be worked out."""
    totals = [0]
    with watched(lambda medium, done, total: totals.append(total)):
        return embed_texts(encoder, texts), totals[-1]


def as_file(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def embed_files(encoder, files):
    return embed_images(encoder, files, image_keys(files))


def test_the_default_text_encoder_agrees_with_transformers_and_prints_nothing(capfd):
    found = embed_texts(Encoder.find(DEFAULTS["text"]), SENTENCES)
    assert capfd.readouterr() == ("", "")
    inputs = transformers.AutoTokenizer.from_pretrained(DEFAULTS["text"])(
        SENTENCES, padding=True, return_tensors="pt"
    )
    tokens = transformers.AutoModel.from_pretrained(DEFAULTS["text"])(**inputs)[0].detach()
    expected = torch.nn.functional.normalize(
        (tokens * inputs["attention_mask"][..., None]).sum(dim=1)
    ).numpy()
    assert ((found * expected).sum(axis=1) > 0.995).all()
    assert found[0] @ found[1] > found[0] @ found[2] + 0.3


def test_the_default_image_encoder_agrees_with_transformers():
    images = [image.resize((224, 224)) for image in patterns(2)[0]]
    found = embed_files(Encoder.find(DEFAULTS["image"]), [as_file(image) for image in images])
    processor = transformers.AutoImageProcessor.from_pretrained(DEFAULTS["image"], do_resize=False)
    output = transformers.AutoModel.from_pretrained(DEFAULTS["image"])(
        **processor(images, return_tensors="pt")
    )
    assert (
        (found * torch.nn.functional.normalize(output.pooler_output.detach()).numpy()).sum(axis=1) > 0.98
    ).all()


def test_an_embedding_does_not_depend_on_its_batch(folder, cache):
    together = embed_texts(Encoder.find(folder), TEXTS)
    shutil.rmtree(cache)
    alone = np.concatenate([embed_texts(Encoder.find(folder), [text]) for text in TEXTS[:5]])
    np.testing.assert_allclose(alone, together[:5], atol=2e-3)


def test_pooling_and_length_follow_the_sentence_transformers_settings(folder, monkeypatch):
    monkeypatch.setenv("TRUELABEL_PRECISION", "float32")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text('{"pooling_mode_cls_token": true}')
    (folder / "modules.json").write_text(
        '[{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]'
    )
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 5}')
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(["a b c"], return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(folder)(**inputs)[0][0, 0].detach().numpy()
    found = embed_texts(Encoder.find(folder), ["a b c d e f"])[0]
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-3)


def test_a_second_run_encodes_only_what_is_new(folder):
    first, count = encoded(Encoder.find(folder), TEXTS[:40] * 2)
    second, more = encoded(Encoder.find(folder), TEXTS)
    assert (count, more) == (40, 20)
    np.testing.assert_array_equal(first[:40], second[:40])


def test_an_interrupted_run_keeps_what_it_finished(folder):
    finished = []

    def interrupt(medium, done, total):
        if done >= 20:
            finished.append(done)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), watched(interrupt):
        embed_texts(Encoder.find(folder), TEXTS)
    assert encoded(Encoder.find(folder), TEXTS)[1] == 60 - finished[0]


def test_another_encoder_shares_nothing_in_the_cache(folder):
    embed_texts(Encoder.find(folder), TEXTS)
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 9}')
    assert encoded(Encoder.find(folder), TEXTS)[1] == 60


def test_writers_that_overlap_lose_nothing():
    def write(start):
        for key in range(start, start + 30):
            with closing(Cache("shared")) as cache:
                cache.add({bytes([key]): np.full(4, key)})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, [0, 10, 20, 30]))
    found = Cache("shared").get([bytes([key]) for key in range(60)])
    assert [found[bytes([key])][0] for key in range(60)] == list(range(60))


def test_a_damaged_cache_costs_only_time(folder, cache):
    expected = embed_texts(Encoder.find(folder), TEXTS)
    next(cache.rglob("*.sqlite")).write_text("not a database" * 100)
    with pytest.warns(RuntimeWarning, match="embeddings are not kept"):
        np.testing.assert_array_equal(embed_texts(Encoder.find(folder), TEXTS), expected)


def test_code_that_comes_with_an_encoder_is_never_run(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(own))
    with pytest.raises(ValueError, match="code of its own, which is never run"):
        embed_texts(Encoder.find(folder), TEXTS)
    assert not (folder / "ran").exists()


def test_a_saved_model_says_when_its_encoder_is_changed_or_gone(folder, tmp_path):
    texts, _, given = tickets(60)
    save_model(RobustClassifier(encoder=folder).fit(texts, given), tmp_path / "model")
    (encoder,) = load_model(tmp_path / "model").columns_.encoders
    assert encoder.folder() == folder
    (folder / "sentence_bert_config.json").write_text("{}")
    with pytest.raises(ValueError, match="has changed since the model was fitted"):
        encoder.folder()
    shutil.rmtree(folder)
    with pytest.raises(FileNotFoundError, match="no such folder"):
        encoder.folder()


def test_an_encoder_of_the_wrong_medium_is_refused(tiny_encoders):
    with pytest.raises(ValueError, match="reads images, and no column holds any"):
        RobustClassifier(encoder=tiny_encoders.image).fit(TEXTS, np.arange(60) % 2)


def test_an_image_is_the_same_however_it_was_saved(tiny_encoders):
    (image, other), _ = patterns(2)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    turned = as_file(image.transpose(Image.Transpose.ROTATE_90), exif=exif)
    forms = [image, image.convert("RGBA"), other]
    files = [turned, as_file(image, "WEBP", lossless=True), *map(as_file, forms), b"broken"]
    found = embed_files(Encoder.find(tiny_encoders.image), files)
    np.testing.assert_allclose(found[:4], found[[2] * 4], atol=2e-3)
    assert np.abs(found[4] - found[2]).max() > 0.02
    assert not found[5].any()


def test_the_library_skips_an_unreadable_image_and_never_predicts_one(tiny_encoders, tmp_path):
    images, y = patterns(40)
    paths = [str(tmp_path / f"{row}.png") for row in range(40)]
    for image, path in zip(images[1:], paths[1:], strict=True):
        image.save(path)
    model = RobustClassifier(encoder=tiny_encoders.image).fit(paths, y)
    assert model.skipped_.tolist() == [0]
    assert "0.png" in model.audit_.notices[0]
    assert model.score(paths[1:], y[1:]) == 1
    with pytest.raises(ValueError, match=r"1 image that cannot be read: .*0\.png"):
        model.predict(paths)
