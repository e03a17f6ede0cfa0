"""Format 1, which release 0.1.0 wrote, as the data of format 2.

Format 1 is a dump of that release's classes, and leaves out the constants that they predicted by. They stand here
as literals, and nothing of truelabel is imported, so that no later change can alter what an old model predicts.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

_FAST = {"largest_side": 48, "logit_scale": 1 / 9, "bias_gain": 8, "whitening_eps": 5e-4, "eps": 1e-5}
_RESNET = {"widths": [64, 128, 256, 512], "bottleneck": False, "small_side": 64, "eps": 1e-5}
_VGG = {
    "widths": [64, 128, 256, 512, 512],
    "convolutions": [2, 2, 4, 4, 4],
    "hidden": [4096, 4096],
    "eps": 1e-5,
}
NETWORK_OPTIONS: dict[str, dict[str, Any]] = {
    "mlp": {"hidden": None, "dropout": 0.0},
    "wide-mlp": {"hidden": [128, 128], "dropout": 0.3},
    "fast": _FAST | {"widths": [128, 384, 512], "residual": True},
    "fast-small": _FAST | {"widths": [32, 64, 128], "residual": False},
    "resnet18": _RESNET | {"blocks": [2, 2, 2, 2]},
    "resnet32": _RESNET | {"blocks": [5, 5, 5], "widths": [16, 32, 64]},
    "resnet34": _RESNET | {"blocks": [3, 4, 6, 3]},
    "resnet50": _RESNET | {"blocks": [3, 4, 6, 3], "bottleneck": True},
    "vgg19": _VGG,
}
_RECORDS = (
    "Adjustment ClusterFit ClusterView Columns Correction Destinations Discriminant DiscriminantView EmbeddingView "
    "Encoder Ensemble Head Kernel KernelFit KernelView LinearView Network NetworkView Networks NeuralClassifier "
    "PrunedRidge Recipe Ridge RobustClassifier Space TableEncoder TreeView Vocabulary"
)
_MANY_CLASSES, _MAX_LOG_ODDS = 128, 60.0


class Record:
    """The fields of an object of 0.1.0. The name of its class is that of a subclass, which `record` makes."""

    def __init__(self, /, **fields: Any) -> None:
        vars(self).update(fields)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def record(name: str) -> type[Record]:
    """Return a class that stands in for one of 0.1.0."""
    return type(name, (Record,), {})


def upgrade_1(content: dict[str, Any], array: Callable[[str], np.ndarray]) -> dict[str, Any]:
    """Return the values of format 2, given the JSON of format 1 and the `array` of each name."""
    classes = {name: record(name) for name in _RECORDS.split()}

    def unpack(value: Any) -> Any:
        if isinstance(value, list):
            return [unpack(item) if isinstance(item, list | dict) else item for item in value]
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return array(value["array"])
        if "texts" in value:
            return np.array(value["texts"], dtype=object)
        if "dict" in value:
            return {key: unpack(item) for key, item in value["dict"].items()}
        fields = unpack({"dict": value["fields"]})
        return fields if value["record"] == "Recipe" else classes[value["record"]](**fields)

    return upgrade_estimator(unpack(content["model"]))


def upgrade_estimator(old: Record) -> dict[str, Any]:
    """Return the values of format 2 for a fitted RobustClassifier or NeuralClassifier."""
    name, graph, schema = type(old).__name__, _Graph(), old.columns_ and vars(old.columns_)
    {"RobustClassifier": graph.robust, "NeuralClassifier": graph.neural}[name](old)
    if schema:
        limits = {"max_tokens": 512, "characters_a_token": 20}
        encoders = [vars(encoder) | limits for encoder in schema["encoders"]]
        schema = schema | {"encoders": encoders, "decimal": None, "day_first": None}
    return {
        "estimator": name,
        "parameters": {key: value for key, value in vars(old).items() if key.strip("_") == key},
        "classes": old.classes_,
        "noise_matrix": old.noise_matrix_,
        "schema": schema,
        "graph": graph.nodes,
        "row_hashes": None,
    } | {key: vars(old)[f"{key}_"] for key in ("skipped", "recipe", "evaluation") if f"{key}_" in vars(old)}


class _Graph:
    """Writes down what 0.1.0 computed. Each method adds nodes, and returns the position of its result."""

    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.blocks: dict[str, int] = {"rows": self.add("input")}

    def add(self, operation: str, /, *inputs: int, **settings: Any) -> int:
        self.nodes.append({"operation": operation, "inputs": list(inputs), "settings": settings})
        return len(self.nodes) - 1

    def mean(self, folds: list[int]) -> int:
        return folds[0] if len(folds) == 1 else self.add("mean", *folds)

    def softmax(self, logits: int, dtype: str) -> int:
        return self.add("softmax", logits, max_log_odds=_MAX_LOG_ODDS, dtype=dtype)

    def robust(self, model: Record) -> int:
        views = model.views_
        if type(views).__name__ == "OwnView":  # only in a pickle
            settings = {"method": views.method, "classes": views.classes}
            scores = [
                self.mean([self.add("estimator", 0, estimator=e, **settings) for e in views.estimators])
            ]
        else:
            self.features(views.encoder, model.columns_, ready_embedding=views.ready_embedding)
            scores = self.views(views.views)
        p = self.add("take", self.head(model.head_, scores), columns=model.class_order_)
        return p if model.correction_ is None else self.correction(model.correction_, p, len(model.classes_))

    def neural(self, model: Record) -> int:
        networks, X, n_classes = model.networks_, self.blocks["rows"], len(model.classes_)
        if model.columns_ is not None:
            self.features(model.encoder_, model.columns_, ready_embedding=False)
            X, wide = self.blocks["dense"], self.blocks.get("sparse")
            if wide is not None:
                kept = model.sparse_columns_
                X = self.add("concat", X, wide if kept is None else self.add("take", wide, columns=kept))
        settings = {key: vars(networks)[key] for key in ("name", "input_shape", "n_outputs", "mirror")}
        settings["pixels"] = {"mean": [0.4914, 0.4822, 0.4465], "deviation": [0.2023, 0.1994, 0.2010]}
        settings["options"] = NETWORK_OPTIONS.get(networks.name, {})
        scores = self.mean([self.add("network", X, weights=own, **settings) for own in networks.weights])
        if model.head_.kinds == ["probability"]:
            scores = self.softmax(scores, "float32")
        elif model.head_.kinds == ["linear"]:  # scores + (1 - sum(scores)) / n_classes
            total = self.add("affine", scores, weights=np.ones((n_classes, 1), np.float32))
            even = np.full(n_classes, 1 / n_classes)
            scores = self.add("weighted_sum", scores, total, weights=[1, -1 / n_classes], bias=even)
        return self.head(model.head_, [scores])

    def features(self, table: Record, columns: Record, *, ready_embedding: bool) -> None:
        """Add every block of features. Those that no view reads are no part of the model."""
        names = ("numbers", "categories", "sparse", "texts", "embedding")
        numbers, categories, given, texts, embedding = (self.add("field", 0, name=name) for name in names)
        self.blocks["embedding"] = self.add("finite", numbers, limit=1e6) if ready_embedding else embedding
        scaled = self.add("scale", numbers, centre=table.centre, spread=table.spread, limit=1e15)
        codes = self.add("levels", categories, levels=table.levels)
        moments = {"mean": table.mean, "deviation": table.deviation, "has_gaps": table.has_gaps}
        self.blocks["dense"] = self.add(
            "dense", scaled, codes, **moments, n_levels=table.n_dense, max_deviations=50.0
        )
        self.blocks["columns"] = self.add("tree_columns", scaled, codes, max_code=250)
        counts = zip(map(len, table.levels), table.n_dense, strict=True)
        widths = [n_levels + 1 if n_levels > n_dense else 0 for n_levels, n_dense in counts]
        self.sparse_width = sum(widths) + columns.wide_sparse * columns.n_columns
        if self.sparse_width:
            self.blocks["sparse"] = self.add("one_hot", given, codes, widths=widths)
        keys = ("words", "word_weight", "characters", "character_weight")
        vocabularies = [{key: vars(own)[key] for key in keys} for own in table.vocabularies]
        self.blocks["ngrams"] = self.add(
            "ngrams", texts, vocabularies=vocabularies, max_characters=5000, lengths=[3, 4]
        )

    def views(self, views: list[Record]) -> list[int]:
        scorers = {
            "LinearView": self.linear,
            "KernelView": self.kernel,
            "EmbeddingView": self.embedding,
            "NetworkView": self.mlp,
            "TreeView": self.trees,
            "ClusterView": self.clusters,
            "DiscriminantView": self.discriminant,
        }
        scores = []
        for view in views:
            scores.append(scorers[type(view).__name__](view))
            if vars(view).get("block") == "sparse" and self.sparse_width > 250:  # the trees read these scores
                self.blocks["columns"] = self.add("concat", scores[-1], self.blocks["columns"])
        return scores

    def linear(self, view: Record) -> int:
        return self.add("affine", self.blocks[view.block], **_ridge(view.ridge))

    def kernel(self, view: Record) -> int:
        X = self.blocks["dense"]
        return self.mean([self.matern(X, f.kernel, weights=f.coef, bias=f.intercept) for f in view.fits])

    def embedding(self, view: Record) -> int:
        return self.matern(self.blocks["embedding"], view.kernel, **_ridge(view.ridge))

    def matern(self, X: int, kernel: Record, **ridge: np.ndarray) -> int:
        return self.add("matern", X, metric=kernel.metric, centres=kernel.centres, **ridge)

    def mlp(self, view: Record) -> int:
        folds = []
        for network in view.networks:
            p = self.softmax(self.add("mlp", self.blocks["dense"], layers=network.layers), "float32")
            folds.append(self.add("affine", p, weights=network.transition))
        return self.mean(folds)

    def trees(self, view: Record) -> int:
        X = self.add("take", self.blocks["columns"], columns=view.columns)
        return self.mean([self.add("trees", X, model=text) for text in view.models])

    def clusters(self, view: Record) -> int:
        points = self.project(self.blocks["embedding"], view.mean, view.axes)
        leading = self.add("take", points, columns=np.arange(min(96, view.axes.shape[1])))
        cosines = self.add("affine", self.add("normalise", leading, order=2), weights=view.cells.T / 0.05)
        nearness, folds = self.add("exp", cosines), []
        for fit in view.fits:
            votes = self.add("normalise", self.add("affine", nearness, weights=fit.cell_classes), order=1)
            linear = self.add("affine", points, weights=fit.coef, bias=fit.intercept)
            folds.append(
                self.add("weighted_sum", self.add("log", votes, floor=0.01), linear, weights=[1, 0.4])
            )
        return self.mean(folds)

    def discriminant(self, view: Record) -> int:
        space, fit, X = view.space, view.whole, self.blocks[view.space.block]
        X = X if space.columns is None else self.add("take", X, columns=space.columns)
        X = X if space.kernel is None else self.matern(X, space.kernel)
        X = X if space.axes is None else self.add("affine", X, weights=space.axes)
        X = self.project(self.add("add", X, value=-view.mean), fit.origin, fit.axes)
        return self.add(
            "student_t", X, precisions=fit.precisions, weights=fit.coef, bias=fit.intercept, degrees=10.0
        )

    def project(self, X: int, origin: np.ndarray, axes: np.ndarray) -> int:
        return self.add("affine", self.add("add", X, value=-origin), weights=axes)

    def head(self, head: Record, scores: list[int]) -> int:
        many, terms = len(head.bias) > _MANY_CLASSES, []
        operation, settings = _denoising(head.destinations, head.assumed_rates)
        for number, (view, kind) in enumerate(zip(scores, head.kinds, strict=True)):
            if kind == "logit":
                terms.append(view)
                continue
            balanced = kind == "probability" and head.balance is not None
            p = self.add(operation, view, **settings, **{"balance": head.balance[number]} if balanced else {})
            floors = [0.01] if kind == "linear" else [0.01, 1e-5] if balanced else [1e-12]
            terms += [p, *(self.add("log", p, floor=floor) for floor in floors)]
        logits = self.add("weighted_sum", *terms, weights=head.weights.tolist(), bias=head.bias)
        return self.softmax(logits, "float32" if many else "float64")

    def correction(self, correction: Record, p: int, n_classes: int) -> int:
        (offset, *weights), effects = correction.adjustment.weights.tolist(), correction.adjustment.effects
        terms = [self.add("log", p, floor=1e-3 / n_classes), p, *map(self.linear, correction.views)]
        terms += [self.add("affine", p, weights=matrix) for matrix in effects]
        logits = self.add("weighted_sum", *terms, weights=[1 + offset, *weights, *[1] * len(effects)])
        return self.softmax(logits, "float64")


def checked_csr(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: Any) -> Any:
    """Return a CSR matrix, or raise ValueError. SciPy follows the positions that it is given, into any memory."""
    matrix = sparse.csr_array((data, indices, indptr), tuple(shape))
    matrix.check_format(full_check=True)
    if (np.diff(matrix.indptr) < 0).any():  # which SciPy lets pass in a matrix without entries
        raise ValueError("The rows of a sparse matrix overlap.")
    return matrix


def _ridge(ridge: Record) -> dict[str, Any]:
    """Return the mean of the folds' linear models."""
    if type(ridge).__name__ == "Ridge":
        folds = ridge.coef
    else:
        shape = len(ridge.starts[0]) - 1, ridge.intercept.shape[1]
        folds = [
            checked_csr(*csr, shape) for csr in zip(ridge.weights, ridge.classes, ridge.starts, strict=True)
        ]
    weights = folds[0] if len(folds) == 1 else sum(folds[1:], folds[0]) / len(folds)
    return {"weights": weights, "bias": ridge.intercept.mean(axis=0)}


def _denoising(to: Record, rates: np.ndarray) -> tuple[str, dict[str, Any]]:
    """Return the operation and the settings that undo a noise matrix, which was first shrunk toward the identity."""
    shrink, excess, n_classes = 0.03, 1.3, len(rates)
    if n_classes <= _MANY_CLASSES:
        matrix = np.outer(rates * to.spread, to.pull)
        matrix[to.sources, to.labels] += rates[to.sources] * to.shares
        np.fill_diagonal(matrix, 1 - rates)
        inverse = np.linalg.inv((1 - shrink) * matrix + shrink * np.eye(n_classes))
        return "denoise", {"inverse": inverse.astype(np.float32)}
    gain = 1 / (1 - (1 - shrink) * rates).astype(np.float32)
    shares = (excess * rates * gain)[to.sources] * to.shares
    return "denoise_sparse", {
        "spread": (excess * rates * to.spread).astype(np.float32),
        "pull": to.pull.astype(np.float32),
        "pairs": sparse.csr_array((shares, (to.sources, to.labels)), (n_classes,) * 2, dtype=np.float32),
        "gain": gain,
        "min_score": 0.02,
    }
