"""The nodes of a graph, their evaluation, and their form as plain data."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any

# All that a graph can do, with where each is written. An operation takes the values of its inputs, which have a
# row for each row of the data, and its settings as keywords. It changes none of them. One that is a class is made
# once from its settings, and then called. Names and settings belong to the model file: see docs/model-file.md.
OPERATIONS = {
    name: f"truelabel.{module}:{function}"
    for module, functions in {
        "features.numbers": {"scale": "scale", "finite": "finite"},
        "features.levels": {"levels": "Levels"},
        "features.blocks": {"dense": "dense", "tree_columns": "tree_columns", "one_hot": "one_hot"},
        "features.ngrams": {"ngrams": "Ngrams"},
        "graph.arrays": {
            name: name for name in ("field", "together", "take", "concat", "affine", "weighted_sum")
        },
        "graph.elementwise": {name: name for name in ("add", "exp", "log", "mean", "normalise", "softmax")},
        "graph.denoise": {"denoise": "denoise", "denoise_sparse": "denoise_sparse"},
        "graph.learners": {"matern": "Matern", "mlp": "mlp", "student_t": "student_t", "trees": "Trees"},
        "views.estimator": {"estimator": "estimator_scores"},
        "nn.estimator.network": {"network": "Network"},
    }.items()
    for name, function in functions.items()
}


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One of the `OPERATIONS`, applied to the values of other nodes. A node is also the graph that ends in it.

    Examples
    --------
    >>> import numpy as np
    >>> graph = INPUT.then("affine", weights=np.array([[1.0, -1.0]])).then("exp")
    >>> graph(np.zeros((1, 1)))
    array([[1., 1.]])
    """

    operation: str
    inputs: Sequence["Node"] = ()
    settings: dict[str, Any] = field(default_factory=dict)

    def then(self, operation: str, /, *others: "Node", **settings: Any) -> "Node":
        """Return the node that applies an operation to this one, and to any `others`."""
        if operation not in OPERATIONS:
            raise ValueError(f"There is no operation {operation!r}. There are: {', '.join(OPERATIONS)}.")
        return Node(operation, (self, *others), settings)

    def __call__(self, rows: Any) -> Any:
        """Return the value for some rows, which `INPUT` stands for."""
        return self.evaluate({INPUT: rows})

    def evaluate(self, known: dict["Node", Any], shared: frozenset["Node"] | None = None) -> Any:
        """Return the value, given those of some `known` nodes.

        The values of `shared` nodes, by default those that this graph reads twice, are added to `known`. All
        others are freed once they have been read.
        """
        if self in known:
            return known[self]
        shared = self.shared if shared is None else shared
        value = self.function(*[node.evaluate(known, shared) for node in self.inputs])
        if self in shared:
            known[self] = value
        return value

    @cached_property
    def function(self) -> Callable[..., Any]:
        """The operation, with its settings."""
        found = resolve_name(OPERATIONS[self.operation])
        return found(**self.settings) if isinstance(found, type) else partial(found, **self.settings)

    def nodes(self) -> list["Node"]:
        """Return all nodes of the graph, each after its inputs."""
        return list(_visit(self, {}))

    def find(self, operation: str) -> "Node | None":
        """Return the graph's first node with this operation, if there is one."""
        return next((node for node in self.nodes() if node.operation == operation), None)

    @cached_property
    def shared(self) -> frozenset["Node"]:
        """The nodes that the graph reads more than once."""
        reads = Counter(source for node in self.nodes() for source in node.inputs)
        return frozenset(node for node, count in reads.items() if count > 1)

    @cached_property
    def reads_values(self) -> bool:
        """Whether its input is the rows' `Values`, and not the rows as the user gave them."""
        return self.find("field") is not None

    def to_data(self) -> list[dict[str, Any]]:
        """Return an entry for each node, which names its inputs by their positions. The last is the output."""
        position = {node: i for i, node in enumerate(self.nodes())}
        return [
            {
                "operation": node.operation,
                "inputs": [position[n] for n in node.inputs],
                "settings": node.settings,
            }
            for node in position
        ]

    @staticmethod
    def from_data(entries: list[dict[str, Any]]) -> "Node":
        """Undo `to_data`."""
        nodes: list[Node] = []
        for entry in entries:
            node = Node(entry["operation"], [nodes[i] for i in entry["inputs"]], entry["settings"])
            nodes.append(INPUT if node.operation == INPUT.operation else node)
        return nodes[-1]

    def __reduce__(self) -> Any:
        # A worker of a cluster has its own INPUT, and makes its own `function`.
        return "INPUT" if self is INPUT else (Node, (self.operation, self.inputs, self.settings))


INPUT = Node("input")


def _visit(node: Node, seen: dict[Node, None]) -> dict[Node, None]:
    if node not in seen:
        for source in node.inputs:
            _visit(source, seen)
        seen[node] = None
    return seen
