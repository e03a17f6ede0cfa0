"""Encoding on a CPU, against the plain float32 transformers loop: speed, and what it costs in accuracy.

    python -m benchmarks.encoding DATA_FOLDER [--parts speed accuracy] [--sets NAME ...]

The plain loop takes the rows in their order, 32 at a time, as the models' cards show. Both are timed with
their model loaded, and ours with an empty cache, which it fills.
"""

import argparse
import io
import os
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import normalize
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

from benchmarks.common import OUT, Store, markdown, timed
from benchmarks.data import load_cifar10_embeddings, load_images, load_labels
from truelabel.features.encoders.embedding import embed_images, embed_texts, image_keys
from truelabel.features.encoders.hardware import Hardware
from truelabel.features.encoders.source import DEFAULTS, Encoder

TEXTS = ("wrench_youtube", "wrench_trec", "hausa", "clean_banking77", "noisyag_med")
IMAGES = "cifar10"
BATCH = 32
ROUNDS = 2  # of timing, of which the faster counts


def ours(items: list[Any], precision: str = "") -> np.ndarray:
    """Embed texts or image files as `fit` does, by default in the precision that it chooses."""
    os.environ["TRUELABEL_PRECISION"] = precision
    if isinstance(items[0], str):
        return embed_texts(_encoder("text"), items)
    return embed_images(_encoder("image"), items, image_keys(items))


@torch.inference_mode()
def plain(items: list[Any]) -> np.ndarray:
    """Embed texts or image files with transformers alone."""
    model, prepare = _plain_model("text" if isinstance(items[0], str) else "image")
    found = []
    for start in range(0, len(items), BATCH):
        inputs = prepare(items[start : start + BATCH], return_tensors="pt")
        output = model(**inputs)
        mask = inputs.get("attention_mask")
        found.append(output.pooler_output if mask is None else (output[0] * mask[..., None]).sum(dim=1))
    return normalize(torch.cat(found).numpy())


@cache
def _encoder(medium: Any) -> Encoder:
    return Encoder.find(DEFAULTS[medium])


@cache
def _plain_model(medium: Any) -> tuple[Any, Callable]:
    model = AutoModel.from_pretrained(DEFAULTS[medium], dtype=torch.float32)
    if medium == "text":
        tokenizer = AutoTokenizer.from_pretrained(DEFAULTS[medium])
        return model, partial(tokenizer, padding=True, truncation=True, max_length=256)
    # Without the margin that it would cut off, so that both see the same pixels.
    processor = AutoImageProcessor.from_pretrained(
        DEFAULTS[medium], size={"shortest_edge": 224}, backend="pil"
    )
    return model, lambda files, **options: processor([Image.open(io.BytesIO(f)) for f in files], **options)


def load(folder: Path, name: str, images: int) -> tuple[list[Any], np.ndarray]:
    """Return all texts of a set, or the first test images as PNG files, with their true labels."""
    if name != IMAGES:
        table = pd.read_parquet(folder / "text" / f"{name}.parquet")
        return table["text"].str.strip().tolist(), table["gold"].to_numpy(str)
    files = []
    for pixels in load_images(folder, name, "test")[:images]:
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        files.append(file.getvalue())
    return files, load_labels(folder, name, "test")[:images]


def speed(items: list[Any], rows: int) -> dict[str, float]:
    """Time both on distinct rows in a random order, in which a file with mixed classes has them."""
    distinct = list(dict.fromkeys(items))
    first, *sample = (distinct[i] for i in np.random.default_rng(0).permutation(len(distinct))[: rows + 1])
    kept, theirs, own = os.environ.get("TRUELABEL_CACHE", ""), np.inf, np.inf
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as os.environ["TRUELABEL_CACHE"]:
            plain([first]), ours([first])
            (exact, slow), (fast, quick) = timed(lambda: plain(sample)), timed(lambda: ours(sample))
        theirs, own = min(theirs, slow), min(own, quick)
    os.environ["TRUELABEL_CACHE"] = kept
    return {
        "plain, rows/s": len(sample) / theirs,
        "ours, rows/s": len(sample) / own,
        "ratio": theirs / own,
        "mean cosine": float((exact * fast).sum(axis=1).mean()),
    }


def accuracy(folder: Path, name: str, items: list[Any], y: np.ndarray) -> dict[str, float]:
    """Compare a linear model's accuracy on fast embeddings with that on float32 ones.

    For texts it is cross-validated over all rows. For images, which are too slow for that, it is trained on
    the ready features of the training images.
    """
    embeddings = [ours(items, precision) for precision in ("float32", "")]
    if name == IMAGES:
        known = normalize(load_cifar10_embeddings(folder)[:10_000]), load_labels(folder, name)[:10_000]
        predict = LogisticRegression(C=10, max_iter=300).fit(*known).predict
    else:
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        predict = partial(cross_val_predict, RidgeClassifier(), y=y, cv=folds)
    exact, fast = (100.0 * (predict(X) == y) for X in embeddings)
    return {
        "float32": exact.mean(),
        "ours": fast.mean(),
        "difference": (fast - exact).mean(),
        "its standard error": (fast - exact).std() / len(y) ** 0.5,
    }


def main() -> None:
    """Run the cells that are not stored yet, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", default=["speed", "accuracy"], choices=["speed", "accuracy"])
    parser.add_argument("--sets", nargs="+", default=[*TEXTS, IMAGES], choices=[*TEXTS, IMAGES])
    parser.add_argument("--texts", type=int, default=512, help="of each set that are timed")
    parser.add_argument("--images", type=int, default=500, help="for accuracy; 32 of them are timed")
    parser.add_argument("--out", type=Path, default=OUT / "encoding.jsonl")
    args = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    store, machine = Store(args.out), {"precision": Hardware.find().precision}
    for part in args.parts:
        cells = []
        for name in args.sets:
            items, y = load(args.folder, name, args.images)
            if part == "speed":
                rows = 32 if name == IMAGES else args.texts
                key, measure = {"rows": rows, "threads": torch.get_num_threads()}, partial(speed, items, rows)
            else:
                key, measure = {"rows": len(y)}, partial(accuracy, args.folder, name, items, y)
            cells.append(store.run({"part": part, "set": name, **key, **machine}, measure))
        print(markdown(pd.DataFrame(cells).drop(columns="part").set_index("set")), end="\n\n")


if __name__ == "__main__":
    main()
