"""Data whose true labels are known."""

import re
import zipfile

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import make_blobs

from truelabel import workflow


def flip(y, rate, seed=0):
    """Give a share `rate` of the class numbers another class."""
    rng, n_classes = np.random.default_rng([seed, 1]), y.max() + 1
    return np.where(rng.random(len(y)) < rate, (y + rng.integers(1, n_classes, len(y))) % n_classes, y)


def blobs(n_rows=600, rate=0.15, seed=0):
    """Three classes far apart: features, true labels and given labels."""
    X, y = make_blobs(n_rows, centers=[[0, 0], [8, 0], [4, 7]], random_state=seed)
    return X, y, flip(y, rate, seed)


def customers(n_rows=900, rate=0.15, seed=0):
    """A frame whose class depends on a number, a category and a date, each with gaps."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "spend": rng.normal(size=n_rows) + rng.choice([-3, 3], n_rows),
            "plan": rng.choice(["basic", "plus", "team"], n_rows),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1400, n_rows), "D"),
            "active": rng.random(n_rows) < 0.5,
            "visits": rng.poisson(5, n_rows),
        }
    )
    y = np.where(frame["plan"] == "team", 2, (frame["spend"] > 0) & (frame["joined"] > "2020-09-01"))
    frame = frame.assign(
        **{name: frame[name].mask(rng.random(n_rows) < 0.01) for name in ("spend", "plan", "joined")}
    )
    return frame, y, flip(y, rate, seed)


def called_wrong(audit):
    return (audit.rows["verdict"] == "wrong").to_numpy()


def operations(model, folder):
    """Return the operations that the model's file lists."""
    workflow.save_model(model, folder / "listed.truelabel")
    with zipfile.ZipFile(folder / "listed.truelabel") as archive:
        return set(re.findall(r'"operation": ?"(\w+)"', archive.read("model.json").decode()))


def tickets(n_rows=300, rate=0.15, seed=0, letters="abcdefghijklmnopqrstuvwxyz", space=" "):
    """Texts in a made-up language, with ten words for each of three classes and thirty that all share."""
    rng = np.random.default_rng(seed)
    words = np.array(["".join(rng.choice(list(letters), rng.integers(3, 7))) for _ in range(60)])
    y = rng.integers(3, size=n_rows)
    chosen = np.hstack(
        [10 * y[:, None] + rng.integers(10, size=(n_rows, 4)), rng.integers(30, 60, (n_rows, 4))]
    )
    return [space.join(words[row]) for row in rng.permuted(chosen, axis=1)], y, flip(y, rate, seed)


def patterns(n_rows, seed=0):
    """Images of many sizes, with red stripes (class 0) or a blue disc (class 1)."""
    rng, images = np.random.default_rng(seed), []
    for row in range(n_rows):
        down, across = np.indices(rng.integers(40, 70, 2))
        disc = np.hypot(down - 20, across - 20) < rng.integers(12, 18)
        marked = disc if row % 2 else across // rng.integers(3, 6) % 2 == 0
        pixels = np.where(marked[..., None], (30, 30, 220) if row % 2 else (220, 30, 30), 235)
        images.append(Image.fromarray((pixels + rng.integers(-9, 9, pixels.shape)).astype(np.uint8)))
    return images, np.arange(n_rows) % 2
