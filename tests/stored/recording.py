"""What is recorded of a stored model, audit or run, through public names, and how a record is compared."""

import hashlib
import json
import pickletools
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packaging.version import Version
from scipy import sparse

from truelabel import RobustClassifier, workflow

FOLDER = Path(__file__).parent
RECORDS = FOLDER / "records"
MODELS = sorted([*FOLDER.glob("*.truelabel"), *FOLDER.glob("models/*.truelabel")])
PICKLES = sorted(FOLDER.glob("pickles/*.pickle"))
# Single precision moves a log-probability by up to half of this between processors.
LOG_TOLERANCE = {"atol": 2e-3, "rtol": 5e-4}
# It holds batches and no noise matrix yet. That is estimated on first use, by today's inference.
UNFINISHED = "pickles/cwd_in_batches_unused"
ATTRIBUTES = (
    "classes_",
    "noise_matrix_",
    "skipped_",
    "n_features_in_",
    "feature_names_in_",
    "evaluation_",
    "coef_",
    "intercept_",
    "alpha_",
    "best_params_",
)
AUDIT_ATTRIBUTES = (
    "classes",
    "rows",
    "noise_matrix",
    "noise_rate",
    "noise_rate_interval",
    "accuracy",
    "accuracy_interval",
    "verdicts",
    "by_class",
    "ranking",
    "notices",
    "informative",
    "checked",
)
MAX_CELLS = 1500  # of a matrix, of which every so many rows are recorded


def plain(value):
    """Return a value as JSON holds it, with None for whatever is missing."""
    if isinstance(value, pd.DataFrame):
        some = value[:: value.size // MAX_CELLS + 1] if value.shape[1] > 20 else value
        return {"index": plain(some.index), **{str(name): plain(column) for name, column in some.items()}}
    if isinstance(value, np.ndarray) and value.ndim == 2:
        value = value[:: value.size // MAX_CELLS + 1]
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if pd.isna(value):
        return None
    return float(f"{value:.8g}") if isinstance(value, float) else value


def assert_same(found, recorded, tolerance=1e-6, where="record"):
    """Compare plain values: fractions to within the tolerance, and all else exactly, its type included."""
    if isinstance(recorded, dict):
        assert recorded.keys() <= found.keys(), where
        for key, item in recorded.items():
            assert_same(found[key], item, tolerance, f"{where}[{key!r}]")
    elif isinstance(recorded, list):
        assert isinstance(found, list) and len(found) == len(recorded), where
        for position, item in enumerate(recorded):
            assert_same(found[position], item, tolerance, f"{where}[{position}]")
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, rel=tolerance, abs=tolerance), where
    else:
        assert (found, type(found)) == (recorded, type(recorded)), where


def read_record(name):
    return json.loads((RECORDS / name / "record.json").read_text("utf-8"))


def innermost(model):
    """Return truelabel's estimator, where it is inside a search or a pipeline."""
    model = getattr(model, "best_estimator_", model)
    return model[-1] if hasattr(model, "steps") else model


def model_facts(model):
    facts = {name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}
    inner = innermost(model)
    if getattr(inner, "columns_", None) is not None:
        facts["kinds"] = inner.columns_.kinds
    if hasattr(inner, "recipe_"):
        facts["epochs"] = inner.recipe_.epochs
    simple = str | int | float | None
    parameters = {name: value for name, value in inner.get_params().items() if isinstance(value, simple)}
    return plain(facts | {"type": type(inner).__name__, "parameters": parameters})


def audit_facts(audit):
    facts = {name: getattr(audit, name) for name in (*AUDIT_ATTRIBUTES, "posterior")}
    fields = ("basis", "robust", "plain", "gain", "interval", "verdict")
    facts["comparison"] = audit.comparison and {name: getattr(audit.comparison, name) for name in fields}
    return plain(facts | {"queue": audit.queue_to_check(10)})


def review_facts(audit, truth):
    """Draw a sample, answer it from the position of each row's true class, and return what follows."""
    sample = audit.sample_to_check(30, random_state=1)
    after = audit.with_checked(sample.assign(label=audit.classes[np.array(truth)[sample["row"]]]))
    facts = audit_facts(after)
    for name in ("ranking", "queue"):  # rows that are all but tied may swap places
        del facts[name]
    return {"sample": plain(sample), "after": facts}


def as_input(rows, form):
    """Return recorded rows in the form that their model takes."""
    if form == "images":
        return np.stack([np.frombuffer(pixels, np.uint8).reshape(8, 8, -1) for pixels in rows["pixels"]])
    if form == "array":
        return rows.to_numpy()
    return sparse.csr_array(rows.to_numpy()) if form == "sparse" else rows


def scores(model, X):
    """Return the log-probabilities or, of a linear estimator, the decision function."""
    if not hasattr(innermost(model), "coef_"):
        with np.errstate(divide="ignore"):
            return np.log(model.predict_proba(X))
    return model.decision_function(X).reshape(X.shape[0], -1)


def batches(name):
    """Yield the name of each batch of recorded rows, the rows, their predictions and their scores."""
    for path in sorted((RECORDS / name).glob("*.parquet")):
        rows = pd.read_parquet(path)
        predicted, recorded = rows.pop("predicted").tolist(), np.stack(rows.pop("scores"))
        yield path.stem, rows, predicted, recorded


def assert_predicts_as_recorded(model, name):
    record, compared = read_record(name), 0
    for batch, rows, predicted, recorded in batches(name):
        X = as_input(rows, record["form"])
        found = scores(model, X)
        np.testing.assert_allclose(found, recorded, **LOG_TOLERANCE, err_msg=batch)
        if "coef_" in record["model"]:
            np.testing.assert_allclose(found, recorded, atol=1e-6, rtol=1e-6, err_msg=batch)
        else:
            np.testing.assert_allclose(np.exp(found), np.exp(recorded), atol=1e-4, rtol=0, err_msg=batch)
        assert_same(plain(model.predict(X)), predicted, where=batch)
        compared += len(rows)
    assert compared > 50


def require(name):
    """Skip without the extras that a stored file needs, or with a library older than its pickled objects."""
    record = read_record(name)
    for module in record["needs"]:
        pytest.importorskip(module)
    for library, written in record.get("pickled_by", {}).items():
        if Version(version(library)).release[:2] < Version(written).release[:2]:
            pytest.skip(f"holds objects of {library} {written}")


def pickled_names(data):
    """Return the module and the name of each class and function that a pickle of protocol 3 names."""
    return {tuple(name.split()) for code, name, _ in pickletools.genops(data) if code.name == "GLOBAL"}


def network_facts(name, shape):
    """Return a built-in network's arrays by shape, and its outputs with weights that follow from their names."""
    import torch

    from truelabel.nn import build_network

    def numbers(key, shape):
        period = np.frombuffer(hashlib.shake_128(key.encode()).digest(10_007), np.uint8) / 127.5 - 1
        return torch.from_numpy(np.resize(period.astype(np.float32), shape))

    network, listing = build_network(name, tuple(shape), 3).eval(), []
    for key, value in sorted(network.state_dict().items()):
        listing.append(f"{key} {list(value.shape)}")
        if value.ndim > 1:
            value.copy_(numbers(key, value.shape) * (4 / value[0].numel()) ** 0.5)
        elif value.ndim:
            value.copy_(0.1 * numbers(key, value.shape) + key.endswith(("weight", "running_var")))
    with torch.no_grad():
        outputs = network(numbers("input", (2, *shape))).numpy()
    return {"arrays": hashlib.sha256("\n".join(listing).encode()).hexdigest(), "outputs": plain(outputs)}


def row_hashes(name):
    """Return the hashes that a fit gives the ambiguous rows of a stored model."""
    require(name := f"models/{name}")
    record, rows = read_record(name), next(batches(name))[1]
    kinds = record["model"]["kinds"]
    media = {medium: [name for name in kinds if kinds[name] == medium] for medium in ("text", "image")}
    model = RobustClassifier(**media, encoder="./encoder" if media["image"] else None)
    model.fit(as_input(rows, record["form"]), np.arange(len(rows)) % 2)
    return model.row_hashes_.tolist()


def open_model(path):
    """Return the model in a stored file, or in a copy of the same name, ready to predict."""
    require(name := f"models/{path.stem}")
    model, own = workflow.load_model(path), read_record(name).get("network")
    return model.use_network(own) if own else model


def assert_as_recorded(loaded, name):
    """Check a model or an audit against all that was recorded of it."""
    record = read_record(name)
    if name == UNFINISHED:
        np.testing.assert_allclose(loaded.noise_matrix_, record["model"]["noise_matrix_"], atol=1e-3)
        np.testing.assert_allclose(loaded.coef_, record["model"]["coef_"], atol=1e-3)
    elif "model" in record:
        assert_same(model_facts(loaded), record["model"], where="model")
        assert_predicts_as_recorded(loaded, name)
    if "audit" in record:
        audit = innermost(loaded).audit_ if "model" in record else loaded
        assert_same(audit_facts(audit), record["audit"], 1e-4, "audit")
        # Answers are fitted by an optimiser, which may stop a little elsewhere.
        assert_same(review_facts(audit, record["truth"]), record["review"], 2e-3, "review")
