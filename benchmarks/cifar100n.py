"""CIFAR-100N through the command: a folder of 50,000 images, each filed under the label that a person gave it.

    python -m benchmarks.cifar100n DATA_FOLDER [--encoder NAME] [--rows N]
    python -m benchmarks.cifar100n DATA_FOLDER --features FOLDER

The first wants a GPU, and leaves the embeddings in `features` beside its results. The second repeats the fit
from those on any machine.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import average_precision_score, f1_score

from benchmarks.common import OUT, markdown, timed
from benchmarks.data import load_classes, load_images, load_labels
from truelabel import RobustClassifier
from truelabel.features.encoders.embedding import embed_images, image_keys
from truelabel.features.encoders.source import Encoder

NAME = "cifar100"
ROWS_A_FILE = 25_000  # of the embeddings


def write_images(images: np.ndarray, folders: list[Path]) -> list[Path]:
    """Write each image to its folder, named by its position, unless an earlier run has."""
    paths = [folder / f"{row:05d}.png" for row, folder in enumerate(folders)]
    for folder in set(folders):
        folder.mkdir(parents=True, exist_ok=True)

    def write(row: int) -> None:
        Image.fromarray(images[row]).save(paths[row], compress_level=0)

    if not all(path.exists() for path in paths):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, range(len(paths))))
    return paths


def through_the_command(
    data: Path, work: Path, given: np.ndarray, n_test: int, encoder: str
) -> tuple[pd.DataFrame, np.ndarray, dict[str, float]]:
    """Return the audit's rows and the test predictions, both in the data's order, and the seconds taken."""

    def command(*arguments: Any) -> float:
        return timed(lambda: subprocess.run([sys.executable, "-m", "truelabel", *arguments], check=True))[1]

    def read(path: Path) -> pd.DataFrame:
        return pd.read_csv(path).sort_values("id", key=lambda ids: ids.str[-9:])

    paths = {
        "train": write_images(load_images(data, NAME, "train"), [work / "train" / name for name in given]),
        "test": write_images(load_images(data, NAME, "test"), [work / "test"] * n_test),
    }
    seconds = {
        "fit, s": command("fit", work / "train", "--encoder", encoder, "--out", work / "run"),
        "predict, s": command("predict", work / "run", work / "test", "--out", work / "predictions.csv"),
    }
    used = Encoder(**json.loads((work / "run" / "summary.json").read_text())["encoders"][0])
    for split, files in paths.items():
        save_features(work / "features", split, embed_images(used, files, image_keys(files)))
    return read(work / "run" / "labels.csv"), read(work / "predictions.csv")["predicted"].to_numpy(), seconds


def from_features(
    folder: Path, given: np.ndarray, n_test: int
) -> tuple[pd.DataFrame, np.ndarray, dict[str, float]]:
    """Do as `through_the_command` in the library, from ready embeddings."""
    X, X_test = load_features(folder, "train")[: len(given)], load_features(folder, "test")[:n_test]
    model, seconds = timed(lambda: RobustClassifier().fit(X, given))
    return model.audit_.rows, model.predict(X_test), {"fit, s": seconds}


def save_features(folder: Path, split: str, X: np.ndarray) -> None:
    """Write embeddings as bytes, with a scale for each column."""
    folder.mkdir(exist_ok=True)
    scale = np.abs(X).max(axis=0) / 127
    for number, start in enumerate(range(0, len(X), ROWS_A_FILE)):
        rounded = np.rint(X[start : start + ROWS_A_FILE] / scale).astype(np.int8)
        np.savez(folder / f"{split}-{number}.npz", rounded=rounded, scale=scale)


def load_features(folder: Path, split: str) -> np.ndarray:
    """Read what `save_features` wrote."""
    files = [np.load(path) for path in sorted(folder.glob(f"{split}-*.npz"))]
    return np.concatenate([file["rounded"] * file["scale"] for file in files])


def main() -> None:
    """Run it, and print the figures."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoder", default="auto")
    parser.add_argument("--features", type=Path, help="ready embeddings, in place of the images")
    parser.add_argument(
        "--rows", type=int, default=50_000, help="training images; a fifth as many are tested"
    )
    parser.add_argument("--out", type=Path, default=OUT / "cifar100n")
    args = parser.parse_args()
    classes = np.array(load_classes(args.folder, NAME), dtype=object)
    given, true = (
        classes[load_labels(args.folder, NAME, "train", c)[: args.rows]] for c in ("human", "gold")
    )
    tested = classes[load_labels(args.folder, NAME, "test")[: args.rows // 5]]
    if args.features:
        rows, predicted, seconds = from_features(args.features, given, len(tested))
    else:
        work = args.out / str(args.rows)
        rows, predicted, seconds = through_the_command(args.folder, work, given, len(tested), args.encoder)
    figures = {
        "test accuracy": 100 * np.mean(predicted == tested),
        "AP of p_wrong": average_precision_score(given != true, rows["p_wrong"]),
        "F1 of wrong": f1_score(given != true, rows["verdict"] == "wrong"),
        "F1 of the queue": f1_score(given != true, rows["verdict"] != "ok"),
        "estimated noise": rows["p_wrong"].mean(),
        "true noise": np.mean(given != true),
    }
    print(markdown(pd.DataFrame(figures | seconds, index=pd.Index([args.rows], name="images"))))


if __name__ == "__main__":
    main()
