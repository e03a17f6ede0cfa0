"""The cells of the CIFAR tables, with their published accuracies, most telling first."""

from dataclasses import dataclass, field
from typing import Any

from truelabel.nn import Recipe
from truelabel.nn.methods import CWD_RECIPE

OUTLIERS = ["outliers:0.3,0.1", "outliers:0.3,0.2", "outliers:0.5,0.1", "outliers:0.5,0.2"]
HARDEST = OUTLIERS[-1]
RECIPES = {"wolnick": Recipe(), "gong": CWD_RECIPE}


@dataclass(frozen=True)
class Cell:
    """One method in one setting. `noise` is a description to plant, or a column of human labels."""

    data: str
    noise: str
    method: str
    network: str
    recipe: str


@dataclass(frozen=True)
class Grid:
    """A table: methods by noise settings. Each method has its published figures, or None."""

    data: str
    network: str
    recipe: str
    noises: list[str]
    published: dict[str, list[float] | None]
    options: dict[str, dict[str, Any]] = field(default_factory=dict)

    def cell(self, method: str, noise: str) -> Cell:
        """Return a cell. `auto` brings its own recipe, and outside the reduced table its own network."""
        network = "fast" if method == "auto" and self.recipe != "cycle" else self.network
        return Cell(self.data, noise, method, network, "auto" if method == "auto" else self.recipe)


# Wolnick et al. (2023), Tables II and I; Gong et al. (2022), Tables 6 and 8.
GRIDS = {
    "auto-cifar10": Grid("cifar10", "fast", "auto", ["worst", HARDEST], {"auto": None}),
    "auto-cifar100": Grid("cifar100", "fast", "auto", [HARDEST], {"auto": None}),
    "robvolminnet-cifar10": Grid(
        "cifar10",
        "resnet18",
        "wolnick",
        OUTLIERS,
        {
            "robvolminnet": [87.85, 86.74, 82.80, 81.49],
            "volminnet": [87.70, 86.01, 80.75, 79.32],
            "ce": [85.22, 83.04, 76.93, 75.46],
            "truncated-gce": [87.53, 86.63, 79.78, 77.37],
            # The paper's row for lambda = 0 is one of these two.
            "robvolminnet-no-volume": [87.93, 86.16, 80.45, 79.55],
            "robvolminnet-no-matrix": [87.93, 86.16, 80.45, 79.55],
        },
    ),
    "robvolminnet-cifar100": Grid(
        "cifar100",
        "resnet32",
        "wolnick",
        OUTLIERS,
        {
            "robvolminnet": [63.84, 64.34, 56.41, 56.61],
            "volminnet": [62.31, 62.56, 53.97, 53.57],
            "ce": [56.12, 56.18, 44.52, 44.88],
            "truncated-gce": [59.20, 59.36, 51.78, 51.83],
            "robvolminnet-no-volume": [60.77, 60.92, 51.09, 51.81],
            "robvolminnet-no-matrix": [60.77, 60.92, 51.09, 51.81],
        },
    ),
    "meeting": Grid(
        "cifar10",
        "resnet18",
        "wolnick",
        [HARDEST],
        {"robvolminnet": [81.49], "cwd": None, "cwd-exact": None, "squared": None},
    ),
    "cwd-binary": Grid(
        "cifar-binary",
        "resnet34",
        "gong",
        ["binary:0,0", "binary:0.2,0.2", "binary:0.3,0.1", "binary:0.4,0.4"],
        {
            "cwd": [98.9, 97.4, 96.6, 77.6],
            "fdivergence": [98.3, 95.3, 95.6, 76.7],
            "sr": [96.4, 96.1, 95.7, 74.2],
            "cege": [96.5, 96.2, 96.3, 65.5],
            "gce": [97.8, 87.1, 86.2, 71.5],
            "sce": [98.6, 86.5, 85.7, 71.3],
            "dmi": [98.8, 83.9, 81.2, 62.7],
            "forward": [64.1, 66.9, 65.3, 55.5],
            "lics": [88.0, 84.6, 68.4, 55.6],
            "musgd": [98.4, 94.7, 75.1, 65.1],
            "ule": [98.1, 71.3, 69.0, 56.3],
        },
        {"sr": {"strength": 1.0}},
    ),
    "cwd-cifar100": Grid(
        "cifar100",
        "resnet34",
        "wolnick",  # The paper states no schedule for this table.
        ["none", "symmetric:0.2", "pair:0.2", "pair:0.4", "symmetric:0.4"],
        {
            "cwd": [72.9, 65.8, 62.8, 46.5, 53.3],
            "squared": None,
            "fdivergence": [66.6, 65.2, 53.0, 38.4, 64.2],
            "sr": [71.4, 63.7, 61.6, 45.6, 48.7],
            "gce": [64.1, 62.6, 59.2, 43.4, 56.7],
            "dmi": [68.4, 57.6, 57.6, 44.1, 46.3],
            "forward": [70.3, 56.7, 58.7, 41.4, 46.3],
            "sce": [65.7, 56.2, 58.2, 42.3, 51.4],
        },
        {
            "gce": {"exponent": 0.6},
            "sce": {"alpha": 6.0, "beta": 0.1},
            "sr": {"exponent": 0.01, "strength": 10.0, "growth": 1.02},
        },
    ),
    "reduced": Grid(
        "cifar10-small",
        "fast-small",
        "cycle",
        [HARDEST],
        dict.fromkeys(["auto", "robvolminnet", "volminnet", "ce"]),
    ),
}
FULL_SIZE = [name for name in GRIDS if name != "reduced"]


def in_order(names: list[str]) -> list[tuple[Grid, Cell]]:
    """Return the cells of some grids, each once: the hardest noise's first three methods, then first rows."""
    ranked = {}
    for grid in (GRIDS[name] for name in names):
        for row, method in enumerate(grid.published):
            for noise in reversed(grid.noises):
                headline = noise == HARDEST and row < 3 and grid is not GRIDS["meeting"]
                rank = (
                    0
                    if headline or method == "auto"
                    else 1
                    if row == 0
                    else 2
                    if noise == grid.noises[-1]
                    else 3
                )
                ranked.setdefault(grid.cell(method, noise), (rank, grid))
    return [(grid, cell) for cell, (_, grid) in sorted(ranked.items(), key=lambda item: item[1][0])]
