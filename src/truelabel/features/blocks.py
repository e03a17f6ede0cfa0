"""The features of some rows: a matrix for each kind of view, with the graph that makes it from any rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from truelabel.data.parts import Positions, take_rows
from truelabel.features.levels import repeated_levels
from truelabel.features.ngrams import fit_ngrams
from truelabel.features.numbers import BLOCK_CELLS, MAX_SCALED, centre_and_spread, moments, standardise
from truelabel.features.ready_embedding import MAX_SIZE, is_ready_embedding
from truelabel.features.values import Values
from truelabel.graph.node import INPUT, Node
from truelabel.threads import parts

MAX_SCALED_ROWS = 10_000  # that the centre and spread of each number are taken from
MAX_DEVIATIONS = 50.0  # so that one absurd value in a new row cannot overflow a model
# Bounds on the width of the dense block: levels of one column, of all, and training rows x levels.
MAX_DENSE_LEVELS, MAX_DENSE_TOTAL, MAX_DENSE_CELLS = 32, 512, 70_000_000
MAX_TREE_LEVELS = 250  # LightGBM has 255 bins

LINEAR_BLOCKS = ("sparse", "ngrams", "embedding", "dense")
BLOCKS = (*LINEAR_BLOCKS, "columns", "rows")


@dataclass(frozen=True)
class Features:
    """Blocks of features, by name. Only those that have any columns are there.

    ==============  ==========================================================================================
    ``dense``       Standardised numbers, marks for missing ones, and the common categories one-hot
    ``columns``     For trees: the scaled numbers with their gaps, then `n_categories` columns of codes
    ``sparse``      CSR: a wide sparse input, and the categories that have too many levels to be dense
    ``ngrams``      CSR: the TF-IDF of all texts, with rows of unit length
    ``embedding``   Each encoder's output for each column, or an embedding that the user made
    ``rows``        Alone, for an estimator of the user's: the rows as they were given
    ==============  ==========================================================================================

    ``features[name]`` is the matrix, and ``features.nodes[name]`` the graph that makes it from any rows.
    """

    nodes: dict[str, Node]
    matrices: dict[str, Any]
    n_categories: int = 0

    @classmethod
    def fit(cls, values: Any, y: np.ndarray | None = None) -> "Features":
        """Learn the scales, levels and n-grams of the training rows, and encode those rows.

        Only with their labels y can the numbers be recognised as an embedding.
        """
        if not isinstance(values, Values):
            return cls({"rows": INPUT}, {"rows": values})
        known: dict[Node, Any] = {INPUT: values}
        if y is not None and is_ready_embedding(values, y):
            nodes = {"embedding": _field("numbers").then("finite", limit=MAX_SIZE)}
        else:
            nodes = _table_nodes(values, known)
            if (ngrams := fit_ngrams(values.texts)) is not None:
                nodes["ngrams"] = _field("texts").then("ngrams", **ngrams)
            if values.embedding is not None:
                nodes["embedding"] = _field("embedding")
        if not nodes.keys() & set(LINEAR_BLOCKS):
            raise ValueError(
                "There is no usable column: no value occurs twice. Add columns that describe each row."
            )
        return cls(nodes, _evaluate(nodes, known), len(values.categories))

    @classmethod
    def of(cls, nodes: dict[str, Node], values: Any) -> "Features":
        """Encode other rows by the `nodes` of fitted features."""
        return cls(nodes, _evaluate(nodes, {INPUT: values}))

    def __contains__(self, name: str) -> bool:
        return name in self.nodes

    def __getitem__(self, name: str) -> Any:
        return self.matrices[name]

    @property
    def linear_blocks(self) -> list[str]:
        """The names of the blocks that a linear model can read."""
        return [name for name in LINEAR_BLOCKS if name in self]

    def known(self) -> dict[Node, Any]:
        """Return the matrices as `Node.evaluate` takes them."""
        return {self.nodes[name]: matrix for name, matrix in self.matrices.items()}

    def only(self, graph: Node) -> "Features":
        """Return the blocks that a graph reads."""
        read = set(graph.nodes())
        names = [name for name, node in self.nodes.items() if node in read]
        return Features({name: self.nodes[name] for name in names}, {name: self[name] for name in names})

    def take(self, rows: Positions) -> "Features":
        """Return some of the rows."""
        return Features(
            self.nodes, {name: take_rows(X, rows) for name, X in self.matrices.items()}, self.n_categories
        )


def _field(name: str) -> Node:
    return INPUT.then("field", name=name)


def _evaluate(nodes: dict[str, Node], known: dict[Node, Any]) -> dict[str, Any]:
    return dict(zip(nodes, Node("together", list(nodes.values())).evaluate(known), strict=True))


def _table_nodes(values: Values, known: dict[Node, Any]) -> dict[str, Node]:
    """Return the blocks of the numbers and categories. What is worked out on the way is added to `known`."""
    centre, spread = centre_and_spread(values.numbers[:: len(values) // MAX_SCALED_ROWS + 1])
    scaled = _field("numbers").then("scale", centre=centre, spread=spread, limit=MAX_SCALED)
    known[scaled] = scaled.evaluate(known)
    counted = [repeated_levels(*column) for column in values.categories]
    levels, n_dense = [levels for levels, _ in counted], _dense_levels([n for _, n in counted], len(values))
    codes, nodes = _field("categories").then("levels", levels=levels), {}
    if len(centre) or any(n_dense):
        settings = moments(known[scaled]) | {"n_levels": n_dense, "max_deviations": MAX_DEVIATIONS}
        nodes["dense"] = scaled.then("dense", codes, **settings)
    if len(centre) or levels:
        nodes["columns"] = scaled.then("tree_columns", codes, max_code=MAX_TREE_LEVELS)
    widths = [len(own) + 1 if len(own) > n else 0 for own, n in zip(levels, n_dense, strict=True)]
    if values.sparse is not None or any(widths):
        nodes["sparse"] = _field("sparse").then("one_hot", codes, widths=widths)
    return nodes


def _dense_levels(counts: list[np.ndarray], n_rows: int) -> list[int]:
    """Share the one-hot columns out to the commonest levels of all categories, whose `counts` are falling."""
    counts = [column[:MAX_DENSE_LEVELS] for column in counts]
    pooled = np.sort(np.concatenate([[0], *counts]))[::-1]
    too_rare = pooled[min(MAX_DENSE_TOTAL, MAX_DENSE_CELLS // n_rows, len(pooled) - 1)]
    return [int((column > too_rare).sum()) for column in counts]


def dense(
    scaled: np.ndarray,
    codes: list[np.ndarray],
    *,
    mean: np.ndarray,
    deviation: np.ndarray,
    has_gaps: np.ndarray,
    n_levels: list[int],
    max_deviations: float,
) -> np.ndarray:
    """Return the standardised numbers, a mark for each column that `has_gaps`, and the first `n_levels` one-hot."""
    n_rows, n_numbers = scaled.shape
    starts = np.cumsum([n_numbers + has_gaps.sum(), *n_levels])
    block = np.zeros((n_rows, starts[-1]), dtype=np.float32)
    for part in parts(n_rows, n_numbers + len(codes), BLOCK_CELLS):
        rows, gaps = block[part], np.isnan(scaled[part])
        standard = standardise(np.where(gaps, np.float32(0), scaled[part]), mean, deviation)
        standard.clip(-max_deviations, max_deviations, out=rows[:, :n_numbers])
        rows[:, n_numbers : starts[0]] = gaps[:, has_gaps]
        if codes:
            some = np.column_stack([column[part] for column in codes])
            rows.ravel()[
                (some + starts[:-1] + starts[-1] * np.arange(len(rows))[:, None])[some < n_levels]
            ] = 1
    return block


def tree_columns(scaled: np.ndarray, codes: list[np.ndarray], *, max_code: int) -> np.ndarray:
    """Return the numbers, then the codes. The levels from `max_code` on, which are the rarest, share that code."""
    return np.hstack([scaled, np.minimum(codes, max_code).T], dtype=np.float32) if codes else scaled


def one_hot(given: Any, codes: list[np.ndarray], *, widths: list[int]) -> Any:
    """Return any `given` sparse matrix, without its gaps, then each column of codes one-hot, unless its width is 0."""
    blocks = []
    if given is not None:
        data = np.nan_to_num(given.data, posinf=0, neginf=0)
        blocks.append(sparse.csr_array((data, given.indices, given.indptr), given.shape))
    if used := [i for i, width in enumerate(widths) if width]:
        starts = np.cumsum([0, *widths], dtype=np.int32)
        places = np.column_stack([codes[i].clip(0, widths[i] - 1) + starts[i] for i in used])
        ends = np.arange(0, places.size + 1, len(used), dtype=np.int32)
        ones = np.ones(places.size, dtype=np.float32)
        blocks.append(sparse.csr_array((ones, places.ravel(), ends), (len(places), starts[-1])))
    return sparse.hstack(blocks, format="csr") if blocks[1:] else blocks[0]
