"""The time of one MLP epoch on a CPU: the trainer against a plain DataLoader loop, in the same run.

python -m benchmarks.networks.mlp_epoch DATA_FOLDER
"""

import argparse
from itertools import islice
from statistics import median

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.common import markdown
from benchmarks.data import load_images, load_labels, load_uci
from benchmarks.networks.plain_loop import PlainRobVolMinNet, epoch_seconds
from truelabel import nn

ROUNDS = 3  # The two loops take turns, so that a busy moment does not favour either.


def compare(X: np.ndarray, y: np.ndarray, method: str, epochs: int) -> dict[str, float]:
    """Time the papers' perceptron with Adam and batches of 128, leaving out each round's first epoch."""
    X = ((X - X.mean(axis=0)) / (X.std(axis=0) + 0.01 * X.std())).astype(np.float32)
    recipe = nn.Recipe(
        epochs, optimizer="adam", learning_rate=1e-3, weight_decay=1e-4, validation=0, milestones=()
    )
    plain, ours = [], []
    for _ in range(ROUNDS):
        network = nn.build_network("mlp", X.shape[1:], 2)
        optimizers = [torch.optim.Adam(network.parameters(), 1e-3, weight_decay=1e-4)]
        loss = torch.nn.CrossEntropyLoss() if method == "ce" else PlainRobVolMinNet(2)
        optimizers += [] if method == "ce" else [torch.optim.Adam(loss.parameters(), 0.01)]
        loader = DataLoader(TensorDataset(torch.from_numpy(X), torch.from_numpy(y)), 128, shuffle=True)
        plain += islice(epoch_seconds(network, loss, optimizers, loader), 1, epochs)
        trained = nn.train_method(method, X, y, network="mlp", recipe=recipe, runtime=nn.Runtime("cpu"))
        ours += [entry["seconds"] for entry in trained.history[1:]]
    return {
        "plain ms": 1e3 * median(plain),
        "trainer ms": 1e3 * median(ours),
        "ratio": median(ours) / median(plain),
    }


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    digits = load_labels(folder, "mnist")
    pair = np.isin(digits, (5, 8))
    mnist = load_images(folder, "mnist")[pair].reshape(-1, 784) / 255, (digits[pair] == 5).astype(np.int64)
    sets = {
        "german": (load_uci(folder, "german"), 30),
        "eeg": (load_uci(folder, "eeg"), 4),
        "mnist 5 v 8": (mnist, 3),
    }
    rows = [
        {"data": name, "loss": method} | compare(*data, method, epochs)
        for name, (data, epochs) in sets.items()
        for method in ("ce", "robvolminnet")
    ]
    print(f"{torch.get_num_threads()} threads, PyTorch {torch.__version__}")
    print(markdown(pd.DataFrame(rows).set_index("data"), 2))


if __name__ == "__main__":
    main()
