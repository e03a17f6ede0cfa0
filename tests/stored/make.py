"""Add the stored files that are missing: ``python -m tests.stored.make``.

Those that exist stand for files in users' hands, so they are never made again. All their data is generated.
"""

import contextlib
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import sparse

from tests.planted import customers, flip, patterns, tickets
from truelabel import RobustClassifier, workflow
from truelabel.store.model_file import save_model

FOLDER = Path(__file__).parent
NAMES = np.array(["01", "NA", "Köln"])
KEPT_ROWS = 8
# Lower bounds than a real fit has, so that the models are small and few rows bring out each kind of part.
SMALL = {
    "kernel.MAX_CENTRES": 16,
    "kernel.PILOT_CENTRES": 16,
    "network.WIDTHS": (16, 8),
    "discriminant_view.MAX_AXES": 16,
    "iterative_ridge.MAX_WEIGHTS": 0,
    "iterative_ridge.MIN_CLASS_WEIGHTS": 8,
}


def table(**options):
    """Numbers, categories and dates, some of them as text, in a pattern that needs trees."""
    X, _, given = customers(300)
    X["price"] = [f"{visits},5 €" for visits in X["visits"]]
    X["due"] = X["joined"].dt.strftime("%d/%m/%Y")
    X["shop"] = [f"shop {row % 7}" for row in X.index]
    return RobustClassifier().fit(X, NAMES[given], **options), X


def checked():
    return table(checked=pd.DataFrame({"row": range(150), "label": NAMES[customers(300)[1][:150]]}))


def large_table():
    with patch("truelabel.models.ensemble.LARGE_ROWS", 0):
        return table()


def wide_sparse():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    X = 1.0 * (rng.random((60, 300)) < 0.02 + 0.2 * (np.arange(300) // 20 == y[:, None]))
    return RobustClassifier().fit(sparse.csr_array(X), y), pd.DataFrame(X).add_prefix("x")


def texts():
    words, _, given = tickets(120)
    X = pd.DataFrame({"text": words})
    return RobustClassifier(encoder=None).fit(X, NAMES[given]), X


def embedding():
    rng, y = np.random.default_rng(0), np.arange(120) % 3
    X = np.hstack([3 * np.eye(3)[y], rng.normal(size=(120, 5))]) @ rng.normal(size=(8, 100))
    X = pd.DataFrame(X / np.linalg.norm(X, axis=1, keepdims=True), dtype="f4").add_prefix("x")
    return RobustClassifier().fit(X, NAMES[flip(y, 0.2)]), X


def many_classes():
    rng, y = np.random.default_rng(0), np.arange(1300) % 130
    X = pd.DataFrame(rng.normal(size=(130, 6))[y] + rng.normal(0, 0.1, (1300, 6))).add_prefix("x")
    X["shop"] = [f"shop {number}" for number in y // 2]
    return RobustClassifier().fit(X, flip(y, 0.1)), X


def image_bytes(n_rows):
    images, y = patterns(n_rows)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{row}.png" for row in range(n_rows)]
        for image, path in zip(images, paths, strict=True):
            image.resize((8, 8)).save(path)
        return pd.DataFrame({"image": [path.read_bytes() for path in paths]}), y


def encoded_images():
    """With an encoder of random weights, which lies beside the models."""
    import transformers

    if not (FOLDER / "encoder").exists():
        transformers.set_seed(0)
        size = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
        config = transformers.ViTConfig(image_size=8, patch_size=4, initializer_range=0.3, **size)
        transformers.ViTModel(config, add_pooling_layer=False).save_pretrained(FOLDER / "encoder")
        (FOLDER / "encoder" / "preprocessor_config.json").write_text('{"size": 8}')
    X, y = image_bytes(60)
    model = RobustClassifier(image="image", encoder="./encoder").fit(X, flip(y, 0.1))
    model.columns_.encoders[:] = [replace(model.columns_.encoders[0], name="encoder")]  # not its full path
    return model, X


def network():
    from truelabel import NeuralClassifier

    X, _, given = customers(200)
    return NeuralClassifier(network="mlp", epochs=30).fit(X, NAMES[given]), X


KINDS = [table, checked, large_table, wide_sparse, texts, embedding, many_classes, encoded_images, network]


def store(make, path):
    """Write a model, compressed, and beside it some rows with their prediction and probabilities."""
    model, X = make()
    X = X[:KEPT_ROWS]
    X.assign(predicted=model.predict(X), probabilities=list(model.predict_proba(X))).to_parquet(
        path.with_suffix(".parquet"), write_statistics=False, use_dictionary=False, store_schema=False
    )
    save_model(model, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)


def store_run():
    """Write a table, a run on it with a part of its sample answered, and the copy that `apply` makes of them."""
    X, truth, given = customers(150)
    X.assign(kind=NAMES[given]).round({"spend": 3}).to_csv("data.csv", index=False)
    sample = pd.read_csv(workflow.fit("data.csv", label="kind", out="run").folder / "sample.csv", dtype=str)[
        :40
    ]
    sample.assign(label=NAMES[truth[sample["row"].astype(int)]]).to_csv("answers.csv", index=False)
    workflow.fit("data.csv", label="kind", out="run", checked="answers.csv")
    workflow.apply("run", "data.csv", out="corrected.csv", wrong="relabel")
    for path in ["answers.csv", "run/report.html", "run/model.truelabel", *Path("run").glob(".*")]:
        Path(path).unlink()


if __name__ == "__main__":
    with contextlib.chdir(FOLDER), contextlib.ExitStack() as bounds:
        for name, value in SMALL.items():
            bounds.enter_context(patch(f"truelabel.models.{name}", value))
        for make in KINDS:
            if not (path := FOLDER / f"{make.__name__}.truelabel").exists():
                store(make, path)
        bounds.close()
        if not Path("run").exists():
            store_run()
