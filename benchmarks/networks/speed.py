"""Images a second of RobVolMinNet's CIFAR-10 recipe: the trainer against a plain loop, in the same run.

python -m benchmarks.networks.speed DATA_FOLDER
"""

import argparse
import os
from itertools import islice
from statistics import median

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader

from benchmarks.common import markdown
from benchmarks.data import load_images, load_labels
from benchmarks.networks.plain_loop import CroppedImages, PlainRobVolMinNet, epoch_seconds
from truelabel import nn


def plain(X: np.ndarray, y: np.ndarray, epochs: int, workers: int) -> float:
    """Return the seconds of an epoch after the first. The peer has cuDNN's tuning, TF32 and pinned memory."""
    cuda = torch.cuda.is_available()
    device = "cuda" if cuda else "cpu"
    network, loss = nn.build_network("resnet18", (3, 32, 32), 10).to(device), PlainRobVolMinNet(10).to(device)
    optimizers = [
        torch.optim.SGD(network.parameters(), 0.01, momentum=0.9, weight_decay=1e-3),
        torch.optim.SGD(loss.parameters(), 0.01, momentum=0.9),
    ]
    loader = DataLoader(
        CroppedImages(X, y), 128, True, num_workers=workers, pin_memory=cuda, persistent_workers=workers > 0
    )
    torch.backends.cudnn.benchmark = True
    return median(islice(epoch_seconds(network, loss, optimizers, loader), 1, epochs))


def ours(X: np.ndarray, y: np.ndarray, epochs: int, compiled: bool) -> tuple[float, float]:
    """Return the seconds of an epoch after the first, and of the set-up."""
    recipe, runtime = nn.Recipe(epochs=epochs, validation=0), nn.Runtime(compile=compiled)
    trained = nn.train_method("robvolminnet", X, y, recipe=recipe, runtime=runtime)
    return median(entry["seconds"] for entry in trained.history[1:]), trained.setup_seconds


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--images", type=int, default=45_000)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=min(8, os.cpu_count() or 1), help="of the plain loop")
    args = parser.parse_args()
    X, y = (load(args.folder, "cifar10")[: args.images] for load in (load_images, load_labels))
    times = {"plain loop": (plain(X, y, args.epochs, args.workers), np.nan)}
    times["trainer, neither compiled nor captured"] = ours(X, y, args.epochs, compiled=False)
    times["trainer"] = ours(X, y, args.epochs, compiled=True)
    table = pd.DataFrame(times, index=["epoch seconds", "set-up seconds"]).T.rename_axis("loop")
    table["images a second"] = (len(X) / table["epoch seconds"]).round().astype(int)
    table["times the plain loop"] = table["epoch seconds"].iloc[0] / table["epoch seconds"]
    print(
        torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU", f"PyTorch {torch.__version__}"
    )
    print(markdown(table, 2))


if __name__ == "__main__":
    main()
