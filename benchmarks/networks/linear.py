"""The linear baselines of the CIFAR-binary table, on the features of a ResNet-34 pretrained on ImageNet."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.nn import functional as F

from benchmarks.networks.cells import binary_fold, load_binary, load_cell
from benchmarks.networks.grids import Cell
from truelabel import models, nn
from truelabel.nn.networks import settings_of
from truelabel.noise.planting import planted_matrix

WEIGHTS = "timm/resnet34.tv_in1k"
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
ESTIMATORS = {
    "lics": lambda matrix: models.LICSClassifier(noise_matrix=matrix, alpha=0.01, radius=1e-5),
    "musgd": lambda matrix: models.MuSGDClassifier(noise_matrix=matrix),
    "ule": lambda matrix: models.ULEClassifier(noise_matrix=matrix),
}


def pretrained_resnet() -> torch.nn.Module:
    """Return our ResNet-34 with torchvision's ImageNet weights, up to the pooled features."""
    network = nn.build_network("resnet34", (3, 224, 224), 1000)
    counts = settings_of("resnet34")["blocks"]
    blocks = [f"layer{stage + 1}.{block}" for stage, count in enumerate(counts) for block in range(count)]
    parts = {"conv1": "body.0", "bn1": "body.1", "conv2": "body.3", "bn2": "body.4"}
    parts |= {"downsample.0": "shortcut.0", "downsample.1": "shortcut.1"}
    ours = {"conv1": "0", "bn1": "1", "fc": str(len(network) - 1)}
    ours |= {
        f"{block}.{part}": f"{4 + at}.{own}" for at, block in enumerate(blocks) for part, own in parts.items()
    }
    saved = load_file(hf_hub_download(WEIGHTS, "model.safetensors"))
    split = ((*name.rsplit(".", 1), value) for name, value in saved.items())
    network.load_state_dict({f"{ours[layer]}.{kind}": value for layer, kind, value in split})
    return network[:-1].eval()


@torch.no_grad()
def encode(images: np.ndarray) -> np.ndarray:
    """Return 512 features of each image, enlarged to 224 pixels."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = pretrained_resnet().to(device)
    mean, deviation = (torch.tensor(values, device=device)[:, None, None] for values in (MEAN, DEVIATION))
    batches = (batch.to(device).permute(0, 3, 1, 2) / 255 for batch in torch.from_numpy(images).split(100))
    enlarged = (F.interpolate(batch, 224, mode="bilinear") for batch in batches)
    return torch.cat([network((x - mean) / deviation) for x in enlarged]).cpu().numpy()


@cache
def features(folder: str, out: Path) -> np.ndarray:
    """Return the features of the airplanes and automobiles, which are computed once."""
    path = out / "resnet34-features.npy"
    if not path.exists():
        np.save(path, encode(load_binary(folder)[0]))
    return np.load(path)


def linear_baseline(folder: str, cell: Cell, seed: int, out: Path) -> dict[str, float]:
    """Return the test accuracy of a cell, on the same fold and noisy labels as the networks get."""
    X = features(folder, out)
    (_, y), (_, truth) = load_cell(folder, cell, seed)
    held = binary_fold(len(X), seed)
    model = make_pipeline(StandardScaler(), ESTIMATORS[cell.method](planted_matrix(cell.noise, 2)))
    return {"kept": 100 * model.fit(X[~held], y).score(X[held], truth)}
