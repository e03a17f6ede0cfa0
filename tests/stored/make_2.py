"""Add the stored files of format 2 that are missing: ``python -m tests.stored.make_2``.

Those that exist stand for files in users' hands, so they are never made again. All their data is generated.
"""

import contextlib
import os
import pickle
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from tests.planted import flip
from tests.stored import make, recording, rows
from truelabel import NeuralClassifier, RobustClassifier, workflow

HERE = Path("format_2")
# Between them, their recorded rows have each kind of value.
HASHED = ("table", "quantities", "wide_sparse", "scripts", "text_and_table", "images_and_table")


def fitted(X, y, **parameters):
    return RobustClassifier(**parameters).fit(X, flip(y, 0.15))


def table():
    X, y = rows.shops(1300, 0, 300)
    return fitted(X, y), rows.shops(3000, 1, 300)[0], {}


def notations():
    return fitted(*rows.notations(60, 0)), rows.notations(3000, 1)[0], {}


def texts():
    model = fitted(*rows.messages(60, 0), encoder=None)
    return model, rows.between(rows.messages(120, 0)[0]), {}


def embedding():
    return fitted(*rows.embeddings(90, 0)), rows.between(rows.embeddings(300, 1)[0]), {}


def images():
    """Its encoder is named from this folder on, as in the other stored models."""
    model = fitted(*make.image_files(45, 0), encoder="./encoder")
    object.__setattr__(model.columns_.encoders[0], "name", "encoder")
    return model, *make.encoded_images()


def network():
    def grey(pixels):
        return np.asarray(pixels)[..., :1]

    pixels, y = rows.pictures(100, 0)
    model = NeuralClassifier("ce", network="mlp", epochs=60).fit(grey(pixels), flip(y, 0.15))
    options = {"form": "images", "needs": ["torch"], "far": lambda _: make.as_rows(grey(rows.far_pictures()))}
    return model, make.as_rows(grey(rows.pictures(2000, 1, blended=True)[0])), options


# A fresh model with the operations of these two would take megabytes.
def large_table():
    return workflow.load_model("large_table.truelabel"), rows.customer_rows(6000, 1), {}


def many_classes():
    return workflow.load_model("many_classes.truelabel"), *make.many_classes()


def store_pickle(path):
    """Pickle a model with its audit and answers."""
    X, truth = rows.numbers(80, 0)
    checked = pd.DataFrame({"row": range(40), "label": make.TEAMS[truth[:40]]})
    model = RobustClassifier().fit(X, make.TEAMS[flip(truth, 0.15)], checked=checked)
    path.write_bytes(pickle.dumps(model))
    loaded = pickle.loads(path.read_bytes())
    facts = {
        "audit": recording.audit_facts(loaded.audit_),
        "truth": truth.tolist(),
        "review": recording.review_facts(loaded.audit_, truth),
        "pickled_by": {"pandas": version("pandas")},
    }
    make.record_predictions(f"format_2/{path.stem}", loaded, rows.numbers(3000, 1)[0], facts=facts)


def main():
    HERE.mkdir(exist_ok=True)
    for maker in (table, notations, texts, embedding, images, network, large_table, many_classes):
        if not (path := HERE / f"{maker.__name__}.truelabel").exists():
            model, candidates, options = maker()
            workflow.save_model(model, path)
            make.record_predictions(f"format_2/{path.stem}", model, candidates, **options)
    if not (path := HERE / "with_checked.pickle").exists():
        store_pickle(path)
    if not (path := HERE / "row_hashes.json").exists():
        make.write_json(path, {name: recording.row_hashes(name) for name in HASHED})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(recording.FOLDER):
        os.environ |= {"TRUELABEL_PRECISION": "float32", "TRUELABEL_CACHE": f"{scratch}/cache"}
        main()
