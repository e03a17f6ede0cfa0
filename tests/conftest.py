import re
import shutil
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import truelabel


@pytest.fixture
def worked():
    """A problem of eight rows, small enough for its answers to be worked out in exact fractions."""
    P = [[80, 10, 10], [60, 30, 10], [20, 70, 10], [10, 60, 30], [70, 20, 10], [10, 20, 70], [30, 30, 40]]
    return SimpleNamespace(
        P=np.array([*P, [20, 55, 25]]) / 100,
        y=np.array([0, 0, 1, 1, 1, 2, 2, 0]),
        T=np.array([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.2, 0.7]]),
        X=np.array([[1, 2], [2, 0], [-1, 1], [0, -2], [3, 1], [-2, -1], [1, -1], [-1, 3]], dtype=float),
        signs=np.array([1, 1, -1, -1, 1, -1, 1, -1]),
        binary_T=np.array([[0.9, 0.1], [0.3, 0.7]]),
    )


@cache
def home_of(constant):
    source = Path(truelabel.__file__).parent
    defines = re.compile(rf"^(\w+, )*{constant}(, \w+)* = ", re.MULTILINE)
    (file,) = [file for file in source.rglob("*.py") if defines.search(file.read_text("utf-8"))]
    return import_module(".".join(file.relative_to(source.parent).with_suffix("").parts))


@pytest.fixture
def set_bounds(monkeypatch):
    """Changes size bounds by their names, wherever they are defined, so that small data takes the path of large."""

    def change(**bounds):
        for name, value in bounds.items():
            before = getattr(home_of(name), name)
            for module in [module for key, module in sys.modules.items() if key.startswith("truelabel.")]:
                if vars(module).get(name) is before:
                    monkeypatch.setattr(module, name, value)

    return change


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps every test, and every process that it starts, away from the user's cache of embeddings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRUELABEL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tiny_encoders(tmp_path_factory):
    """The folders of a text and an image encoder with random weights, which are quick to run."""
    transformers = pytest.importorskip("transformers")
    folder, letters = tmp_path_factory.mktemp("encoders"), "abcdefghijklmnopqrstuvwxyz"
    size = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    transformers.set_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokens), **size)).save_pretrained(
        folder / "text"
    )
    transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(
        folder / "text"
    )
    config = transformers.ViTConfig(image_size=32, patch_size=8, **size)
    transformers.ViTModel(config, add_pooling_layer=False).save_pretrained(folder / "image")
    (folder / "image" / "preprocessor_config.json").write_text('{"size": 32}')
    return SimpleNamespace(text=folder / "text", image=folder / "image")


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if found is None:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def shrink(monkeypatch):
    """Lowers bounds on size, by the names below, so that small data takes the path of large data."""
    bounds = {
        "parts": {
            "data.read.pieces.MAX_WHOLE_BYTES": 0,
            "data.read.pieces.PART_BYTES": 15_000,
            "data.read.pieces.COLUMN_BYTES": 0,
            "data.read.delimited.BLOCK_BYTES": 8000,
            "data.read.parquet.PIECE_BYTES": 8000,
        },
        "parts of a few rows": {"data.read.pieces.MAX_WHOLE_BYTES": 0, "data.read.pieces.MADE_CELLS": 12},
        "parts of a copy": {
            "data.read.pieces.PART_BYTES": 1000,
            "data.read.delimited.BLOCK_BYTES": 1000,
            "data.read.parquet.PIECE_BYTES": 1000,
            "data.rewrite.parquet.GROUP_BYTES": 1000,
            "data.write.writing.SPELLED_CELLS": 1,
        },
        "tables over 1 MB": {"data.read.pieces.MAX_WHOLE_BYTES": 10**6},
        "held predictions": {"workflow.inputs.streaming.HELD_CELLS": 100},
        "held images": {"workflow.inputs.image_data.MAX_HELD_BYTES": 0},
        "posterior": {"data.large.MAX_HELD_CELLS": 100},
        "training rows": {"views.defaults.MAX_TRAINING_ROWS": 600},
        "screened rows": {"features.screening.screen.MAX_ROWS": 100},
        "encoded rows": {"features.schema.ENCODED_ROWS": 64},
        "classes": {"data.limits.MAX_CLASSES": 20},
        "columns": {"data.limits.MAX_COLUMNS": 3, "data.limits.MAX_MATRIX_COLUMNS": 3},
        "waits": {"data.cluster.WAIT_SECONDS": 1, "workflow.inputs.media.SECONDS_BETWEEN_NEWS": 0},
    }

    def lower(*names):
        for name in names:
            for constant, value in bounds[name].items():
                monkeypatch.setattr(f"truelabel.{constant}", value)

    return lower
