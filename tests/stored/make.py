"""Add the stored files that are missing. Run it with the release that wrote their format, which is 0.1.0:

    git worktree add ../release f77b7c1
    PYTHONPATH=../release/src python -m tests.stored.make

Those that exist stand for files in users' hands, so they are never made again. All their data is generated.
"""

import contextlib
import io
import json
import os
import pickle
import shutil
import string
import tempfile
import zipfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import transformers
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import truelabel
from tests.planted import customers, flip, tickets
from tests.stored import recording, rows
from tests.stored.recording import FOLDER, RECORDS, as_input, innermost, plain, scores
from truelabel import CWDClassifier, NeuralClassifier, RobustClassifier, audit_labels, models, workflow
from truelabel.noise import symmetric_matrix

RELEASE = "0.1.0"
NAMES = np.array(["01", "NA", "Köln"])
TEAMS = np.array(["billing", "cards", "loans"])
AMBIGUOUS_ROWS, CLEAR_ROWS = 48, 12
OWN_NETWORK = "tests.stored.own:network"
LIBRARIES = {"pandas": "pandas", "pyarrow": "pyarrow", "scipy": "scipy", "sklearn": "scikit-learn"}


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, ensure_ascii=False, separators=(",", ":")) + "\n", "utf-8")


# Recording predictions


def steady(model, X):
    """Return the rows whose prediction does not hang on an encoder's last bit.

    Embeddings are rounded to half precision, and another processor may round one near a tie the other way.
    """

    def jitter(module, _, output):
        return output + 1e-6 * torch.randn_like(output) if isinstance(module, torch.nn.LayerNorm) else None

    scratch = Path(os.environ["TRUELABEL_CACHE"]).parent

    def predict():
        os.environ["TRUELABEL_CACHE"] = tempfile.mkdtemp(dir=scratch)
        return scores(model, X)

    torch.manual_seed(0)
    exact = predict()
    with torch.nn.modules.module.register_module_forward_hook(jitter):
        moved = np.max([np.abs(predict() - exact).max(axis=1) for _ in range(12)], axis=0)
    return X[moved < 2e-5]


def record_predictions(name, model, candidates, *, form="frame", far=None, needs=(), facts=None, **more):
    """Record a model's attributes, and its scores for the least certain candidates and for extreme rows."""
    described = recording.model_facts(model)
    for seed in range(8):
        candidates = candidates.drop_duplicates()
        top = scores(model, as_input(candidates, form)).max(axis=1)
        order, unsure = np.argsort(top, kind="stable"), int((top < np.log(0.8)).sum())
        if unsure >= 2 * AMBIGUOUS_ROWS or "coef_" in described or seed == 7:
            break
        candidates = pd.concat([candidates, rows.between(candidates.iloc[order[:100]], seed, 500)])
    chosen = order[np.linspace(0, max(unsure, 2 * AMBIGUOUS_ROWS) - 1, 2 * AMBIGUOUS_ROWS).astype(int)]
    ambiguous = candidates.iloc[np.random.default_rng(0).permutation(chosen)]
    clear = candidates.iloc[order[np.linspace(len(order) // 2, len(order) - 1, CLEAR_ROWS).astype(int)]]
    extreme = rows.far_rows(ambiguous, described.get("kinds", {})) if far is None else far(ambiguous)
    batches = {"ambiguous": ambiguous, "extreme": pd.concat([extreme, clear])}
    batches |= {batch: make(ambiguous) for batch, make in more.items()}
    (RECORDS / name).mkdir(parents=True, exist_ok=True)
    for batch, X in batches.items():
        X = steady(model, X) if "transformers" in needs else X
        X = X[:AMBIGUOUS_ROWS] if batch == "ambiguous" else X
        write_batch(RECORDS / name / f"{batch}.parquet", model, X, form)
    record = {"form": form, "needs": list(needs), "model": described}
    write_json(RECORDS / name / "record.json", record | (facts or {}))


def write_batch(path, model, X, form):
    def write(frame):
        table = pa.Table.from_pandas(frame, preserve_index=False)
        options = {"write_statistics": False, "use_dictionary": False, "store_schema": False}
        pq.write_table(table, path, compression="zstd", compression_level=19, **options)

    write(X)
    X = pd.read_parquet(path)  # as the tests will see it
    found = scores(model, as_input(X, form))
    second, best = np.sort(found, axis=1)[:, -2:].T if found.shape[1] > 1 else (0, np.abs(found[:, 0]))
    decided = best - second > 0.01  # or the prediction would be up to the processor
    X = X.assign(predicted=model.predict(as_input(X, form)), scores=list(found.astype(np.float32)))
    write(X[decided])


def finite(X):
    """Return extreme rows for an estimator that takes no missing or infinite number."""
    far = rows.far_rows(X, {})
    return far[(far.abs() < 1e10).all(axis=1)]


# Model files. Each function returns the rows to choose from, and options of `record_predictions`.


def table():
    def as_text(X):
        return X[:8].assign(
            active=["yes", "No"] * 4,
            visits=["3", "4.0", "1,200", "", "NA", "7", "2", "1e2"],
            joined=["2021-03-04", "2020-08-31T23:00:00-05:00"] * 4,
            price=["1,234", "1.234", "5,5", "6"] * 2,
            due=["01/02/2021", "02/01/2021"] * 4,
        )

    return rows.customer_rows(6000, 1), {"respelled": as_text}


def wide_sparse():
    X = np.random.default_rng(1).random((1000, 300)) < 0.04
    return pd.DataFrame(1.0 * X).add_prefix("x"), {"form": "sparse"}


def texts():
    return rows.between(pd.DataFrame({"text": tickets(120)[0]})), {}


def embedding():
    return rows.between(pd.read_parquet("embedding.parquet").iloc[:, :-2]), {}


def many_classes():
    y = np.arange(130)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(130, 6))).add_prefix("x")
    return rows.between(X.assign(shop=[f"shop {number}" for number in y // 2]), n_rows=500), {}


def image_files(n_rows, seed, blended=False):
    pixels, y = rows.pictures(n_rows, seed, blended)
    return pd.DataFrame({"image": list(map(rows.png, pixels))}), y


def encoded_images():
    return image_files(12_000, 1, blended=True)[0], {"needs": ["transformers"]}


def network():
    return rows.customer_rows(3000, 1).iloc[:, :5], {"needs": ["torch"]}


# These lie in this folder itself. They were fitted in Python with lowered bounds, to bring out the parts of
# large models, by this script as it is in f77b7c1.
FIRST_MODELS = {
    "table": table,
    "checked": table,
    "large_table": table,
    **{
        make.__name__: make for make in (wide_sparse, texts, embedding, many_classes, encoded_images, network)
    },
}


def make_text_encoder():
    """Write an encoder of random weights, with more positions than are read, so that long texts are cut."""
    letters = string.ascii_lowercase
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    size = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.set_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(tokens), max_position_embeddings=640, initializer_range=0.3, **size
    )
    transformers.BertModel(config).save_pretrained("text_encoder")
    transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(
        "text_encoder"
    )


def run_command(command, X, y, *, rate=0.15, answered=0, **options):
    """Run `fit` or `train` on rows with noisy labels, the first so many `answered`, and return the model's path."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    names = TEAMS if y.max() < 3 else np.array([f"class {number}" for number in range(y.max() + 1)])
    data = X.assign(kind=names[flip(y, rate)])
    data.to_parquet(path := folder / "data.parquet", index=False)
    if answered:
        options["checked"] = folder / "answers.csv"
        pd.DataFrame({"row": range(answered), "label": names[y[:answered]]}).to_csv(
            options["checked"], index=False
        )
    if options.pop("tested", False):
        options["test"] = path
    command(path, label="kind", out=folder / "run", many_classes=y.max() > 2, **options)
    return folder / "run" / "model.truelabel"


fit, train = partial(run_command, workflow.fit), partial(run_command, workflow.train)


def quantities():
    """With the notations that a file's reader leaves to the model. The run folders have the others."""
    X, y = rows.notations(120, 0)
    names = ["weight", "took", "paid", "zone", "seen", "balance"]
    options = {"respelled": lambda X: rows.other_notations(X)[names]}
    return fit(X[names], y), rows.notations(1000, 1)[0][names], options


def many_levels():
    return fit(*rows.shops(1250, 0, 290), rate=0.05), rows.shops(3000, 1, 290)[0], {}


def selected_columns():
    return fit(*rows.wide(150, 0), rate=0.05), rows.wide(1000, 1)[0], {}


def trusted():
    X, y = rows.lines(150, 0)
    return fit(X, y * (X.index % 2), rate=0, trust=TEAMS[1]), rows.lines(1000, 1)[0], {}


def full_embedding():
    return fit(*rows.embeddings(150, 1)), rows.between(rows.embeddings(150, 2)[0]), {}


def many_embeddings():
    X, y = rows.embeddings(129 * 4, 1, 129, blur=0.1)
    return fit(X, y, rate=0.1), rows.between(X, n_rows=500), {}


def scripts(**options):
    X, y = rows.messages(120, 0)
    return fit(X, y, **{"encoder": None} | options), rows.between(X), {}


def checked_texts():
    return scripts(answered=60)


def encoded_texts():
    return *scripts(encoder="./text_encoder")[:2], {"needs": ["transformers"]}


def beside_a_table(X, y):
    rng = np.random.default_rng(0)
    plan = np.where(rng.random(len(y)) < 0.5, y, rng.integers(3, size=len(y)))
    return X.assign(size=(y + rng.normal(0, 0.7, len(y))).round(2), plan=np.array(["s", "m", "l"])[plan])


def text_and_table():
    X, y = rows.messages(100, 0)
    X = beside_a_table(X, y).assign(title=[" ".join(text.split()[:3]) for text in X["text"][::-1]])
    return fit(X, y, encoder=None), rows.between(X), {}


def encoded_text_and_table():
    X, y = rows.messages(100, 0)
    X = beside_a_table(X, y)
    return fit(X, y, encoder="./text_encoder"), rows.between(X), {"needs": ["transformers"]}


def images_and_table():
    X, y = image_files(100, 0)
    X = beside_a_table(X, y)
    X.loc[3, "image"], X.loc[5, "image"] = None, b"no image"
    options = {"needs": ["transformers"], "imageless": lambda X: X[:6].assign(image=[None, *X["image"][1:6]])}
    candidates = rows.between(beside_a_table(*image_files(400, 1, blended=True)), n_rows=1000)
    return fit(X, y, image="image", encoder="./encoder"), candidates, options


def topics(n_classes, **options):
    X, y = rows.topics(8 * n_classes, 0, n_classes)
    return fit(X, y, encoder=None, text=["text"], **options), rows.between(X, n_rows=500), {}


def perceptron(method, **options):
    path = train(*rows.numbers(300, 0), method=method, network="mlp", recipe={"epochs": 150}, **options)
    return path, rows.numbers(2000, 1)[0] * 1.5, {"needs": ["torch"]}


def network_with_matrix():
    matrix = pd.DataFrame(symmetric_matrix(3, 0.15), pd.Index(TEAMS, name="true"), TEAMS)
    matrix.to_csv(path := Path(scratch) / "matrix.csv")
    return perceptron("forward", noise_matrix=path, tested=True)


def network_of_many_classes():
    X, y = rows.grid(129 * 10, 0)
    path = train(X, y, method="ce", network="mlp", recipe={"epochs": 100, "learning_rate": 0.03})
    return path, rows.between(X, n_rows=500), {"needs": ["torch"]}


def network_of_many_levels():
    """With more levels than a network reads."""
    X, y = rows.shops(15_000, 0, 5000)
    path = train(X, y, method="gce", network=OWN_NETWORK, recipe={"epochs": 3, "learning_rate": 0.03})
    return path, rows.shops(5000, 1, 5000)[0], {"needs": ["torch"], "facts": {"network": OWN_NETWORK}}


def as_rows(pixels):
    return pd.DataFrame({"pixels": [image.tobytes() for image in pixels]})


def train_on_images(n_rows, **options):
    pixels, y = rows.pictures(n_rows, 0)
    folder = Path(tempfile.mkdtemp(dir=scratch))
    np.savez(folder / "images.npz", x=pixels, y=flip(y, 0.15))
    workflow.train(folder / "images.npz", out=folder / "run", test=folder / "images.npz", **options)
    recorded = {"form": "images", "needs": ["torch"], "far": lambda _: as_rows(rows.far_pictures())}
    return folder / "run" / "model.truelabel", as_rows(rows.pictures(2000, 1, blended=True)[0]), recorded


def image_network():
    return train_on_images(5000, network="fast-small", recipe={"epochs": 2})  # from 5,000 it is one network


def own_image_network():
    path, candidates, options = train_on_images(200, method="ce", network=OWN_NETWORK, recipe={"epochs": 20})
    return path, candidates, options | {"facts": {"network": OWN_NETWORK}}


MODELS = {
    make.__name__: make
    for make in (
        *(quantities, many_levels, selected_columns, trusted),
        *(full_embedding, many_embeddings, scripts, checked_texts, encoded_texts, text_and_table),
        *(encoded_text_and_table, images_and_table, network_with_matrix, network_of_many_classes),
        *(network_of_many_levels, image_network, own_image_network),
    )
} | {
    # Either side of the numbers of classes at which a model takes another form.
    "topics_128": partial(topics, 128),
    "checked_topics_129": partial(topics, 129, answered=300),
    "checked_topics_201": partial(topics, 201, answered=300),
    "network_ce": partial(perceptron, "ce"),
    "network_squared": partial(perceptron, "squared"),
}


def store_model(source, path):
    """Copy a model file, compressed, with its encoders named from this folder on.

    The large arrays of the image network keep four bits of each mantissa, which makes them a third the size.
    """
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(source) as archive, zipfile.ZipFile(path, "w") as copy:
        for name in archive.namelist():
            content = archive.read(name)
            if name == "model.json":
                content = content.replace(f"{FOLDER.resolve()}/".encode(), b"")
            elif path.stem == "image_network" and len(content) > 20_000:
                coarse = np.load(io.BytesIO(content)).view(np.uint32) & np.uint32(0xFFF80000)
                np.save(file := io.BytesIO(), coarse.view(np.float32))
                content = file.getvalue()
            copy.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)


def record_model(path, candidates, options):
    model = workflow.load_model(path)
    if "facts" in options:
        model.use_network(options["facts"]["network"])
    record_predictions(f"models/{path.stem}", model, candidates, **options)


# Pickles. Each function returns the object, the true classes, the rows to choose from, and options as above.


def on_numbers(model, names=TEAMS, *, form="frame", far=None, make=rows.numbers, n_rows=80, **fitting):
    X, y = make(n_rows, 0)
    model.fit(as_input(X, form), np.asarray(names)[flip(y, 0.15)], **fitting)
    return model, y, rows.between(make(n_rows, 1)[0], n_rows=1000), {"form": form, "far": far}


def frame_with_index():
    X, y, given = customers(80)
    X.index = pd.Index([f"customer {80 - row}" for row in range(80)], name="key")
    labels = pd.Series(NAMES[given], X.index).mask(np.arange(80) % 20 == 7)
    truth = np.argsort(np.argsort(NAMES))[y]
    return RobustClassifier().fit(X, labels), truth, rows.customer_rows(3000, 1).iloc[:, :5], {}


def with_checked():
    X, y = rows.numbers(100, 0)
    given = TEAMS[flip(y, 0.15)]
    sample = RobustClassifier().fit(X, given).audit_.sample_to_check(40)
    model = RobustClassifier().fit(X, given, checked=sample.assign(label=TEAMS[y[sample["row"]]]))
    return model, y, rows.numbers(1000, 1)[0], {}


def notations(**forms):
    X, y = rows.notations(80, 0, **forms)
    model = RobustClassifier().fit(X, flip(y, 0.1))
    options = {"open": rows.open_notations, "respelled": rows.other_notations}
    return model, y, rows.notations(1000, 1, **forms)[0], options


def pickled_texts(encoder=None):
    X, y = rows.messages(80, 0)
    model = RobustClassifier(encoder=encoder).fit(X["text"].tolist(), TEAMS[flip(y, 0.15)])
    return model, y, rows.between(X), {"needs": ["transformers"] if encoder else [], "far": far_texts}


def far_texts(X):
    return pd.DataFrame({"text": rows.far_texts(X["text"].tolist())})


def loaded_model():
    return workflow.load_model("models/scripts.truelabel"), None, rows.between(rows.messages(120, 0)[0]), {}


def neural(**options):
    X, y = rows.numbers(120, 0)
    model = NeuralClassifier(network="mlp", epochs=150, **options).fit(X, flip(y, 0.15), test=(X, y))
    return model, y, rows.numbers(1000, 1)[0], {"needs": ["torch"]}


def grey_images():
    def grey(pixels):
        return np.asarray(pixels)[..., :1]

    pixels, y = rows.pictures(100, 0)
    model = NeuralClassifier("ce", network=OWN_NETWORK, epochs=60).fit(grey(pixels), flip(y, 0.15))
    options = {"form": "images", "needs": ["torch"], "far": lambda _: as_rows(grey(rows.far_pictures()))}
    return model, y, as_rows(grey(rows.pictures(2000, 1, blended=True)[0])), options


def audit_alone(answered=False):
    X, y = rows.numbers(150, 0)
    given = pd.Series(TEAMS[flip(y, 0.15)], index=10 * X.index[::-1])
    audit = audit_labels(given, cross_val_predict(GaussianNB(), X, given, method="predict_proba"))
    if answered:
        for handed_out in (audit.sample_to_check(40), audit.queue_to_check(5)):
            audit = audit.with_checked(handed_out.assign(label=TEAMS[y[handed_out["row"]]]))
    return audit, y, None, {}


def batch(seed):
    X, y = rows.numbers(100, seed)
    return X, TEAMS[flip(y, 0.15, seed)]


def in_batches(**options):
    model = CWDClassifier(**options)
    for seed in range(2):
        model.partial_fit(*batch(seed), classes=TEAMS)
    return model, None, rows.numbers(200, 5)[0], {"far": finite}


def linear(name, **options):
    return on_numbers(getattr(models, name)(**options), [-1, 1], far=finite, make=rows.lines, n_rows=200)


def own(estimator, **options):
    return on_numbers(RobustClassifier(estimator), far=finite, n_rows=options.pop("n_rows", 120), **options)


KNOWN = symmetric_matrix(3, 0.15)
PICKLES = {
    "frame_with_index": frame_with_index,
    "array_of_integers": lambda: on_numbers(RobustClassifier(), [-5, 2, 10], form="array"),
    "booleans": lambda: on_numbers(RobustClassifier(trusted=True), [False, True], make=rows.lines),
    "weights_and_matrix": lambda: on_numbers(
        RobustClassifier(noise_matrix=pd.DataFrame(KNOWN, TEAMS, TEAMS)),
        sample_weight=np.arange(80) % 4,
        groups=np.arange(80) // 2,
    ),
    "with_checked": with_checked,
    "embedding": lambda: on_numbers(RobustClassifier(), form="array", make=rows.embeddings, n_rows=90),
    "decimal_commas": notations,
    "month_first_dates": lambda: notations(decimal=".", date="%m/%d/%Y"),
    "texts": pickled_texts,
    "encoded_texts": lambda: pickled_texts("./text_encoder"),
    "loaded_model": loaded_model,
    "own_probabilities": lambda: own(make_pipeline(StandardScaler(), LogisticRegression())),
    "own_decisions": lambda: own(RidgeClassifier(), names=[0, 1], make=rows.lines),
    "own_checked": lambda: own(
        GaussianNB(), checked=pd.DataFrame({"row": range(40), "label": TEAMS[rows.numbers(120, 0)[1][:40]]})
    ),
    "own_many_classes": lambda: own(
        GaussianNB(var_smoothing=0.1), names=range(129), make=rows.grid, n_rows=258
    ),
    "in_pipeline": lambda: on_numbers(make_pipeline(StandardScaler(), RobustClassifier()), far=finite),
    "in_search": lambda: on_numbers(GridSearchCV(RobustClassifier(), {"random_state": [0, 1]}, cv=2)),
    "audit": audit_alone,
    "audit_with_checked": lambda: audit_alone(answered=True),
    "neural": neural,
    "neural_grey_images": grey_images,
    "neural_unused": lambda: neural(method="ce", runtime=truelabel.nn.Runtime(device="cpu")),
    "cwd": lambda: on_numbers(CWDClassifier(correction="exact"), far=finite, n_rows=200),
    "cwd_in_batches": lambda: in_batches(noise_matrix=KNOWN),
    "cwd_in_batches_unused": in_batches,
    "cege": lambda: linear("CEGEClassifier"),
    "lics": lambda: linear("LICSClassifier"),
    "mu_sgd": lambda: linear("MuSGDClassifier"),
    "ule": lambda: linear("ULEClassifier"),
}
# An object keeps some of what it works out when it is used, so these are pickled straight after the fit.
UNUSED = {"array_of_integers", "own_decisions", "audit", "neural_unused", "cwd_in_batches_unused"}


def store_pickle(path, made, truth, candidates, options):
    def audit_of(value):
        return value if candidates is None else getattr(innermost(value), "audit_", None)

    if path.stem not in UNUSED:
        if candidates is not None:
            made.predict(as_input(candidates[:20], options.get("form", "frame")))
        if audit_of(made) is not None:
            recording.audit_facts(audit_of(made))
    data = pickle.dumps(made, 3)
    modules = {module.partition(".")[0] for module, _ in recording.pickled_names(data)}
    if "transformers" in options.get("needs", ()):
        # Protocol 3 has no frames, so the encoder's full path can be swapped for its name in this folder.
        names = (str(FOLDER.resolve() / "text_encoder").encode(), b"text_encoder")
        data = data.replace(*(len(name).to_bytes(4, "little") + name for name in names))
    else:
        data = pickle.dumps(made)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)

    name, loaded = f"pickles/{path.stem}", pickle.loads(data)
    facts = {"pickled_by": {LIBRARIES[m]: version(LIBRARIES[m]) for m in sorted(modules & LIBRARIES.keys())}}
    if (audit := audit_of(loaded)) is not None:
        facts |= {"audit": recording.audit_facts(audit), "truth": plain(truth)}
        facts["review"] = recording.review_facts(audit, truth)
    if isinstance(loaded, CWDClassifier):
        X, y = batch(2)
        continued = pickle.loads(data).partial_fit(X, y)
        facts["next_batch"] = {"X": X.to_dict("list"), "y": plain(y), "coef_": plain(continued.coef_)}
    if candidates is None:
        write_json(RECORDS / name / "record.json", {"needs": []} | facts)
    else:
        record_predictions(name, loaded, candidates, facts=facts, **options)


# Run folders


def store_run(folder, answered, *, id=None, command="fit", whole=False):
    """Write a table, a run on it with so much of its sample answered, and what later commands make of them."""
    X, y = rows.numbers(160, 0)
    X = X.assign(plan=np.array(["s", "m", "l"])[X.index % 3], kind=NAMES[flip(y, 0.15)])
    X = X.assign(key=[f"{3 * row:04}" for row in X.index[::-1]]) if id else X
    options = {"label": "kind", "out": "run", "id": id}
    options |= {"probabilities": "probabilities.csv"} if command == "audit" else {}
    run = partial(getattr(workflow, command), "data.csv", **options)
    folder.mkdir(parents=True)
    with contextlib.chdir(folder):
        X.to_csv("data.csv", index=False)
        if command == "audit":
            found = cross_val_predict(GaussianNB(), X[["a", "b"]], X["kind"], method="predict_proba")
            pd.DataFrame(found.round(6), columns=sorted(NAMES)).to_csv("probabilities.csv", index=False)
        sample = pd.read_csv(run().folder / "sample.csv", dtype=str, keep_default_na=False)
        sample["label"] = NAMES[y[sample["row"].astype(int)]]
        sample[:answered].to_csv("answers.csv", index=False)
        run(checked="answers.csv")
        Path("answers.csv").unlink()
        workflow.apply("run", "data.csv", out="corrected.csv", wrong="relabel")
        if whole:
            workflow.predict("run", "data.csv", out="predicted.csv", id=id)
        else:  # no later command needs them
            for name in ("report.html", "model.truelabel"):
                Path("run", name).unlink(missing_ok=True)
        if answered < len(sample):
            sample[answered:].to_csv("rest.csv", index=False)
    with contextlib.chdir(shutil.copytree(folder, Path(scratch) / folder.name)):
        summary = run(checked="rest.csv" if answered < len(sample) else ()).summary
    measured = ("checked", "noise_rate", "noise_rate_interval", "accuracy", "accuracy_interval")
    record = {"command": command, "options": options, "finished": {key: summary[key] for key in measured}}
    write_json(RECORDS / "runs" / folder.name / "record.json", record)


def store_notations(folder, sep=",", **forms):
    """Write a run that remembers how its file spelled numbers and dates, and new rows that do not show it."""
    X, y = rows.notations(80, 0, **forms)
    folder.mkdir(parents=True)
    with contextlib.chdir(folder):
        X.assign(kind=TEAMS[flip(y, 0.1)]).to_csv("data.csv", sep=sep, index=False)
        workflow.fit("data.csv", label="kind", out="run")
        Path("run/report.html").unlink()
        workflow.apply("run", "data.csv", out="corrected.csv", wrong="relabel")
        rows.open_notations(rows.notations(12, 1, **forms)[0]).to_csv("new.csv", sep=sep, index=False)
        workflow.predict("run", "new.csv", out="predicted.csv")


RUNS = {
    "answered": partial(store_run, answered=100),
    "answered_by_id": partial(store_run, answered=100, id="key"),
    "half_answered": partial(store_run, answered=50),
    "half_answered_by_id": partial(store_run, answered=50, id="key", whole=True),
    "audit_half_answered": partial(store_run, answered=50, command="audit"),
    "decimal_commas": partial(store_notations, sep=";"),
    "month_first_dates": partial(store_notations, decimal=".", date="%m/%d/%Y"),
}
# Most are too large to store. Either side of each size of image at which a network takes another form.
NETWORKS = [
    *((name, [13]) for name in ("mlp", "wide-mlp")),
    *((name, [3, 16, 16]) for name in ("fast", "resnet18", "resnet34", "resnet50", "vgg19")),
    *(("fast-small", shape) for shape in ([1, 8, 8], [3, 49, 49], [3, 50, 50])),
    *(("resnet32", shape) for shape in ([3, 64, 64], [3, 65, 65])),
]


def store_containers():
    """Pickle a run beside its own model, an unfitted model and a scorer, with pickle and with joblib."""
    X, y = rows.numbers(80, 0)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        X.assign(label=TEAMS[flip(y, 0.15)]).to_csv("data.csv", index=False)
        run = workflow.fit("data.csv", label="label", out="run")
    held = {
        "run": run,
        "model": run.model,
        "unfitted": RobustClassifier(trusted="cards"),
        "class": RobustClassifier,
        "comparison": run.audit.comparison,
        "scorer": truelabel.corrected_scorer(run.audit.noise_matrix),
        "probabilities": run.model.predict_proba(X),
        "p_wrong": run.audit.rows["p_wrong"].to_numpy(),
    }
    Path("containers").mkdir()
    Path("containers/dict.pickle").write_bytes(pickle.dumps(held))
    joblib.dump(held, "containers/dict.joblib", compress=3)


def main():
    def missing(kind, makers):
        return [item for item in makers.items() if not (RECORDS / kind / item[0] / "record.json").exists()]

    if not Path("text_encoder").exists():
        make_text_encoder()
    for name, make in missing("models", FIRST_MODELS):
        record_model(Path(f"{name}.truelabel"), *make())
    for name, make in missing("models", MODELS):
        source, candidates, options = make()
        if not (path := Path(f"models/{name}.truelabel")).exists():
            store_model(source, path)
        record_model(path, candidates, options)
    for name, make in PICKLES.items():
        if not (path := Path(f"pickles/{name}.pickle")).exists():
            store_pickle(path, *make())
    for name, store in RUNS.items():
        if not (folder := FOLDER / "runs" / name).exists():
            store(folder)
    if not Path("containers").exists():
        store_containers()
    if not (path := RECORDS / "networks" / "record.json").exists():
        write_json(path, [[name, shape, recording.network_facts(name, shape)] for name, shape in NETWORKS])


if __name__ == "__main__":
    if truelabel.__version__ != RELEASE:
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(FOLDER):
        os.environ |= {"TRUELABEL_PRECISION": "float32", "TRUELABEL_CACHE": f"{scratch}/cache"}
        main()
