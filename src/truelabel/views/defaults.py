"""Which views `RobustClassifier` fits, and to how many rows.

Unless it says otherwise, each setting of a view was chosen on the benchmarks of docs/benchmarks.md, and those for large
tables and many classes on the generated data of docs/scale.md.
"""

import sys

from truelabel.features.blocks import Features
from truelabel.graph.elementwise import MANY_CLASSES
from truelabel.inference.labels import Targets
from truelabel.views.clusters import ClusterView
from truelabel.views.discriminant import DiscriminantView
from truelabel.views.kernel import EmbeddingKernelView, TableKernelView
from truelabel.views.linear import LinearView
from truelabel.views.mlp import MLPView
from truelabel.views.tree_settings import LARGE_ROWS
from truelabel.views.trees import TreeView
from truelabel.views.view import View

MAX_TREE_CLASSES = 64  # each round grows a tree for every class
MAX_KERNEL_CLASSES = 500  # kernel ridge needs several centres a class

MAX_TRAINING_ROWS, MAX_ROWS_OF_MANY_CLASSES = 350_000, 150_000  # more would gain little for their time
MAX_BYTES = 1_000_000_000
# What training holds, as measured: for each row (mostly its categories, one-hot), column and class.
ROW_BYTES, COLUMN_BYTES, CLASS_BYTES = 1200, 22, 70


def default_stages(features: Features, targets: Targets) -> list[list[View]]:
    """Return linear and kernel views, then trees for tables and clusters for embeddings, which start from those."""
    if targets.n_classes > MANY_CLASSES:
        return _stages_of_many_classes(features, targets)
    first: list[View] = [LinearView(block) for block in features.linear_blocks]
    second: list[View] = []
    if "dense" in features:
        first.append(MLPView() if len(targets.y) > LARGE_ROWS else TableKernelView())
    # On macOS, LightGBM can crash in a process where an encoder has loaded PyTorch.
    beside_torch = sys.platform == "darwin" and "embedding" in features
    if "columns" in features and targets.n_classes <= MAX_TREE_CLASSES and not beside_torch:
        second.append(TreeView())
    if "embedding" in features:
        first.append(EmbeddingKernelView())
        second.append(ClusterView())
    return [first, second] if second else [first]


def _stages_of_many_classes(features: Features, targets: Targets) -> list[list[View]]:
    """Return views that cost no more than rows x classes.

    A wrong label drags its class's centre along, so the discriminants are fitted again, to the posterior.
    """
    kernels: dict[str, View] = {"dense": TableKernelView(), "embedding": EmbeddingKernelView()}
    kernels = kernels if targets.n_classes <= MAX_KERNEL_CLASSES else {}
    ridges = [kernels.get(block, LinearView(block)) for block in features.linear_blocks]
    discriminants = DiscriminantView()
    return [[*ridges, discriminants], [discriminants]]


def training_rows(n_classes: int, n_columns: int) -> int:
    """Return the number of rows to learn from, such that training takes about `MAX_BYTES`.

    `n_columns` is the width of the numbers, categories and embedding that a row is read into.
    Thousands of dense columns take more, since iterative ridge holds a copy of them for each fold.

    Examples
    --------
    >>> training_rows(10, 50), training_rows(10, 5000) < 10_000
    (333333, True)
    """
    row_bytes = ROW_BYTES + COLUMN_BYTES * n_columns
    if n_classes > MANY_CLASSES:  # whose scores are never held together
        return min(MAX_ROWS_OF_MANY_CLASSES, MAX_BYTES // row_bytes)
    return min(MAX_TRAINING_ROWS, MAX_BYTES // (row_bytes + CLASS_BYTES * n_classes))
