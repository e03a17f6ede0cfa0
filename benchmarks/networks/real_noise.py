"""CWD's table on real noise (Gong et al., 2022, Table 7), from your own copy of either data set.

    python -m benchmarks.networks.real_noise animal10n FOLDER
    torchrun --nproc-per-node 8 -m benchmarks.networks.real_noise clothing1m FOLDER

The paper gives the networks and the losses' settings. It states no schedule, so those here are ours.
"""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import OUT, Store, markdown
from truelabel import nn
from truelabel.data.images import LazyImages, list_images

METHODS = ["cwd", "fdivergence", "dmi", "forward", "gce", "sce", "sr"]
Split = tuple[Any, np.ndarray]


def load_animal10n(folder: Path, size: int) -> tuple[Split, Split]:
    """Read `training/` and `testing/`, whose file names start with the label, as in 3_img_1027.jpg."""

    def read(split: str) -> Split:
        paths = list_images(folder / split).paths
        return LazyImages(paths, (size, size))[:], np.array([int(path.name.split("_")[0]) for path in paths])

    return read("training"), read("testing")


def load_clothing1m(folder: Path, size: int) -> tuple[Split, Split]:
    """Stream the noisy training images and the clean test images. The clean validation set is never read."""

    def read(keys: str, labels: str) -> Split:
        names = (folder / keys).read_text().split()
        given = dict(line.split() for line in (folder / labels).read_text().splitlines() if line.strip())
        return LazyImages([folder / name for name in names], (size, size)), np.array(
            [int(given[n]) for n in names]
        )

    return read("noisy_train_key_list.txt", "noisy_label_kv.txt"), read(
        "clean_test_key_list.txt", "clean_label_kv.txt"
    )


@dataclass(frozen=True)
class Setting:
    """A data set's loader, network and recipe, and the published accuracies in the order of `METHODS`."""

    load: Callable[[Path, int], tuple[Split, Split]]
    size: int
    network: str
    recipe: nn.Recipe
    sce: tuple[float, float]
    sr_strength: float
    published: list[float]

    def loss_options(self, method: str) -> dict[str, float] | None:
        """Return the paper's settings of a loss."""
        sce, sr = (
            {"alpha": self.sce[0], "beta": self.sce[1]},
            {"exponent": 0.01, "strength": self.sr_strength},
        )
        return {"gce": {"exponent": 0.6}, "sce": sce, "sr": sr}.get(method)


SETTINGS = {
    "animal10n": Setting(
        load_animal10n,
        64,
        "vgg19",
        nn.Recipe(),
        (0.5, 0.5),
        3.0,
        [82.52, 77.22, 80.62, 80.08, 79.62, 79.51, 75.32],
    ),
    "clothing1m": Setting(
        load_clothing1m,
        224,
        "resnet50",
        nn.Recipe(epochs=16, batch_size=256, learning_rate=0.02, weight_decay=1e-4, validation=0.02),
        (3.0, 0.1),
        5.0,
        [70.41, 70.65, 70.22, 69.82, 69.19, 69.89, 68.60],
    ),
}


def main(arguments: list[str] | None = None) -> None:
    """Run the missing methods, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", choices=list(SETTINGS))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument(
        "--network", help="in place of the paper's, such as module:callable for pretrained weights"
    )
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--size", type=int)
    parser.add_argument("--workers", type=int, default=min(16, os.cpu_count() or 1))
    parser.add_argument("--out", type=Path, default=OUT / "real_noise")
    args = parser.parse_args(arguments)
    setting, store = SETTINGS[args.data], Store(args.out / "results.jsonl")
    size, epochs = args.size or setting.size, args.epochs or setting.recipe.epochs
    (X, y), test = setting.load(args.folder, size)
    runtime, network = (
        nn.Runtime(workers=args.workers, checkpoint=args.out / "checkpoints"),
        args.network or setting.network,
    )
    first, rows = not int(os.environ.get("RANK", "0")), []
    for method in args.methods:
        key = {"data": args.data, "method": method, "network": network, "size": size, "epochs": epochs}
        if key not in store:
            recipe = replace(setting.recipe, epochs=epochs, clip=nn.recipe_for(method, X).clip)
            options = {"network": network, "recipe": recipe, "loss_options": setting.loss_options(method)}
            trained = nn.train_method(method, X, y, test=test, runtime=runtime, **options)
            if first:
                store.add(key, {name: 100 * accuracy for name, accuracy in trained.test.items()})
        if first:
            rows.append(store.run(key, dict) | {"published": setting.published[METHODS.index(method)]})
    if first:
        print(markdown(pd.DataFrame(rows).set_index("method")[["best", "last", "published"]], 2))


if __name__ == "__main__":
    main()
