"""Episodes: a data set, a size, a kind of noise and a seed, with the views' out-of-fold scores frozen."""

import pickle
import warnings
import zlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.calibration import mistakes
from benchmarks.calibration.generated import GENERATORS, generate
from benchmarks.calibration.sources import Source, family_of, load_sources
from truelabel import pipeline
from truelabel.features.encoders.embedding import embed_texts
from truelabel.features.encoders.source import DEFAULTS, Encoder
from truelabel.features.media import Media
from truelabel.graph.node import INPUT
from truelabel.inference.scores import Scorer, Scores
from truelabel.inference.task import Task
from truelabel.models.arguments import read_arguments
from truelabel.noise import add_noise, pair_matrix, symmetric_matrix
from truelabel.threads import all_cores
from truelabel.views.defaults import default_stages
from truelabel.views.estimator import EstimatorView

MIN_ROWS, MAX_ROWS = 50, 6000  # sizes are uniform on a logarithmic scale
# For each group of data sets, the number of each set's episodes with each kind of labels.
PLAN = {
    "hard": {"clean": 20, "planted": 9, "weak": 4},
    "table": {"clean": 8, "planted": 30, "weak": 8},
    "apart": {"clean": 8, "planted": 30, "weak": 8},
    "real": {"real": 18, "clean": 8, "planted": 7, "weak": 3},
}
GENERATED_TIMES = {"apart": 4, "many": 1}  # as many episodes as a public set of their group; the others twice
CALIBRATED = "calibrated"  # the name of the episodes whose scores are drawn, and not fitted
OWN_SHARE = (
    0.15  # of the episodes have a plain model's probabilities as their only view, as in `audit_labels`
)


@dataclass(frozen=True)
class Episode:
    """The training rows of one fit, in the class numbers of that fit. A true class that no label shows is -1."""

    source: str
    family: str
    group: str
    kind: str
    y: np.ndarray
    true: np.ndarray
    weight: np.ndarray
    views: dict[str, tuple[str, np.ndarray]]
    plain: str | None

    @property
    def scores(self) -> Scores:
        """The frozen scores, as `infer` takes them."""
        scorers = {name: Scorer(kind, [INPUT], INPUT.then("field")) for name, (kind, _) in self.views.items()}
        return Scores(scorers, {name: scores for name, (_, scores) in self.views.items()}, self.plain)


def plan(folder: Path) -> list[tuple[str, str, int]]:
    """Return the data set, the kind of labels and the number of every episode."""
    groups = {name: (source.group, 1) for name, source in load_sources(folder).items()}
    groups |= {name: (group, GENERATED_TIMES.get(name, 2)) for name, (group, _) in GENERATORS.items()}
    return [(CALIBRATED, kind, number) for kind in ("clean", "planted") for number in range(250)] + [
        (name, kind, number)
        for name, (group, times) in groups.items()
        for kind, count in PLAN[group].items()
        for number in range(times * count)
    ]


def load_episode(folder: Path, store: Path, name: str, kind: str, number: int) -> Episode | None:
    """Return an episode, from the `store` if it has been made. A draw that cannot be fitted gives None."""
    if not (path := store / f"{name}-{kind}-{number}.pickle").exists():
        with warnings.catch_warnings(action="ignore"):
            episode = _make(folder, name, kind, np.random.default_rng(zlib.crc32(path.stem.encode())))
        store.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(pickle.dumps(episode))
        path.with_suffix(".part").replace(path)
    return pickle.loads(path.read_bytes())


def _make(folder: Path, name: str, kind: str, random: np.random.Generator) -> Episode | None:
    n_rows = int(MIN_ROWS * (MAX_ROWS / MIN_ROWS) ** random.random() ** 0.7)
    if name == CALIBRATED:
        return _calibrated(kind, n_rows, random)
    source = generate(name, n_rows, random) if name in GENERATORS else load_sources(folder)[name]
    n_rows = max(n_rows, 8 * (source.true.max() + 1)) if name != "many" else len(source.true)
    rows = random.permutation(len(source.true))[:n_rows]
    X = source.X[rows] if isinstance(source.X, np.ndarray) else source.X.iloc[rows].reset_index(drop=True)
    true, classes = pd.factorize(source.true[rows], sort=True)
    if len(classes) < 2:
        return None
    Z = as_numbers(X, encoded=name not in GENERATORS)
    if kind == "real":
        true, y = source.true[rows], source.labels[random.integers(len(source.labels))][rows]
    else:
        y = true if kind == "clean" else getattr(mistakes, kind)(Z, true, random)
    if np.count_nonzero(np.bincount(y[y >= 0]) > 2) < 2:
        return None

    estimator, encoder = None, None if name in GENERATORS else "auto"
    if random.random() < OWN_SHARE:
        forest = RandomForestClassifier(
            40, min_samples_leaf=int(random.choice([1, 5])), max_samples=min(len(y) // 2, 600)
        )
        wide = Z.shape[1] > 100 or random.random() < 0.5
        X, estimator = (
            Z,
            LogisticRegression(C=10 / Z.shape[1] ** random.uniform(0.5, 1.5), max_iter=50)
            if wide
            else forest,
        )
    elif source.is_text and encoder:  # most with both n-grams and an encoder, and some with either
        X, encoder = [(X, "auto"), (X, None), (Z, None)][random.choice(3, p=[0.6, 0.25, 0.15])]
    return _freeze(source, kind, X, pd.array(np.where(y >= 0, y, None), "Int64"), true, estimator, encoder)


def _calibrated(kind: str, n_rows: int, random: np.random.Generator) -> Episode:
    """Return the scores of a model that has learned the given labels almost perfectly, noise and all."""
    n_classes = min(int(random.choice([2, 2, 2, 3, 4, 6, 10, 30, 200])), n_rows // 12)
    lead, shares = random.uniform(1, 6), random.dirichlet(np.full(n_classes, random.choice([2, 50])))
    true = random.choice(n_classes, n_rows, p=shares)
    true[:n_classes] = np.arange(n_classes)
    p = softmax(
        lead * (random.normal(size=(n_rows, n_classes)) + lead * np.eye(n_classes)[true]) + np.log(shares),
        axis=1,
    )
    rate = random.uniform(0.02, 0.4) * (kind == "planted")
    matrix = (pair_matrix if n_classes > 2 and random.random() < 0.4 else symmetric_matrix)(n_classes, rate)
    blur, temperature = random.uniform(0, 0.4) * random.normal(size=p.shape), random.uniform(0.7, 1.4)
    scores = softmax(np.log(p @ matrix + 1e-12) / temperature + blur, axis=1).astype(np.float32)
    y = add_noise(true, matrix, classes=np.arange(n_classes), random_state=int(random.integers(2**31)))
    views = {"estimator": ("probability", scores)}
    return Episode(CALIBRATED, CALIBRATED, "table", kind, y, true, np.ones(n_rows), views, "estimator")


def as_numbers(X: Any, *, encoded: bool = True) -> np.ndarray:
    """Return features that a plain model takes: texts embedded (or else hashed), and columns standardised."""
    if list(getattr(X, "columns", ())) == ["text"]:
        texts = X["text"].str.strip().tolist()
        X = (
            embed_texts(find_encoder(DEFAULTS["text"]), texts)
            if encoded
            else HashingVectorizer(n_features=512).transform(texts).toarray()
        )
    elif isinstance(X, pd.DataFrame):
        X = pd.get_dummies(X).astype(float)
        return ((X - X.mean()) / X.std()).fillna(0).clip(-6, 6).to_numpy()
    return (X - X.mean(axis=0)) / X.std(axis=0).mean()


find_encoder = cache(Encoder.find)


class _Frozen(Exception):
    """Ends a fit once the views have given their scores."""


@dataclass(frozen=True)
class _Freezing(Task):
    caught: list = field(default_factory=list)

    def infer(self, scores: Scores, labels: Any, folds: Any, *, final: bool) -> Any:
        if not final:
            return super().infer(scores, labels, folds, final=False)
        self.caught.extend([scores, folds])
        raise _Frozen


class _Media(Media):
    """Finds the default encoder once, and not for each episode."""

    def encoders(self, kinds: Any) -> tuple[list[Encoder], list[str]]:
        return [find_encoder(DEFAULTS["text"])] if self.encoder and "text" in kinds else [], []


def _freeze(
    source: Source, kind: str, X: Any, y: Any, true: np.ndarray, estimator: Any, encoder: Any
) -> Episode:
    rows, labels, _ = read_arguments(
        X, y, None, None, _Media(encoder=encoder) if estimator is None else None, 0
    )
    stages = default_stages if estimator is None else lambda *_: [[EstimatorView(estimator, labels, 0)]]
    try:
        with all_cores():
            pipeline.fit(rows, labels, task := _Freezing(), stages, seed=0)
    except _Frozen:
        scores, folds = task.caught
    found = scores.at(slice(None))
    views = {name: (scorer.kind, found[name].astype(np.float32)) for name, scorer in scores.scorers.items()}
    numbers = pd.Index(labels.classes).get_indexer(true[folds.training])
    about = source.name, family_of(source.name), source.group, kind
    return Episode(*about, labels.given[folds.training], numbers, folds.weight, views, scores.plain)
