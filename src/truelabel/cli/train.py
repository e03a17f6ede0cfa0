"""The `train` command, which has options of its own."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from truelabel.cli import options
from truelabel.cli.terminal import execute, explained_failures

METHODS = (
    "auto, robvolminnet, volminnet, cwd, cwd-exact, ce, squared, gce, sce, forward, backward, sr and more"
)
NETWORKS = "wide-mlp, mlp, fast, fast-small, resnet18, resnet32, resnet34, resnet50, vgg19"
MAX_WORKERS = 16
# The options that `workflow.train` takes as part of another.
TRANSLATED = ("seed", "epochs", "settings", "flip", "device", "workers", "compile")

Data = Annotated[
    Path,
    Argument(metavar="DATA", help="A table, a folder with one subfolder of images a class, .npz or Parquet."),
]
Label = Annotated[str | None, Option("--label", metavar="COLUMN", help="The column or array of the classes.")]
Method = Annotated[str, Option("--method", metavar="NAME", help=f"{METHODS}; or your own module:callable.")]
Network = Annotated[str | None, Option("--network", metavar="NAME", help=f"{NETWORKS}; or module:callable.")]
Epochs = Annotated[
    int | None, Option("--epochs", metavar="N", help="In place of the method's own number.", min=1)
]
Recipe = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting, such as batch_size=64.")
]
LossOptions = Annotated[
    list[str] | None,
    Option("--loss-option", metavar="NAME=VALUE", help="An option of the loss, such as beta=0.2."),
]
Matrix = Annotated[
    Path | None, Option("--noise-matrix", metavar="FILE", help="Known noise, like noise_matrix.csv.")
]
Size = Annotated[
    int | None,
    Option("--size", metavar="N", help="Scale to N x N. By default about 64 at most.", min=4, max=2048),
]
Flip = Annotated[
    bool, Option("--flip/--no-flip", help="Whether a mirrored image keeps its class. Digits do not.")
]
Test = Annotated[Path | None, Option("--test", metavar="DATA", help="Clean data to measure the accuracy on.")]
Noise = Annotated[
    str | None,
    Option(
        "--noise",
        metavar="KIND",
        help="Plant symmetric:R, pair:R, instance:R, binary:P,N or outliers:R,SHARE.",
    ),
]
Seeds = Annotated[
    str | None,
    Option("--seeds", metavar="N", help="The number of runs, from --seed on, or a list such as 1,2,3."),
]
Device = Annotated[
    str | None, Option("--device", metavar="NAME", help="cpu or cuda. By default a GPU if there is one.")
]
Workers = Annotated[
    int | None,
    Option("--workers", metavar="N", help="Processes that decode images too many for memory.", min=0),
]
Compile = Annotated[
    bool | None, Option("--compile/--no-compile", help="By default long runs on a GPU are compiled.")
]


def train(
    data: Data,
    out: options.Folder,
    label: Label = None,
    method: Method = "auto",
    network: Network = None,
    seed: options.Seed = 0,
    id: options.Id = None,
    ignore: options.Ignore = None,
    group: options.Group = None,
    epochs: Epochs = None,
    settings: Recipe = None,
    loss_options: LossOptions = None,
    noise_matrix: Matrix = None,
    origin: options.Origin = None,
    image: options.Image = None,
    size: Size = None,
    flip: Flip = True,
    test: Test = None,
    noise: Noise = None,
    seeds: Seeds = None,
    device: Device = None,
    workers: Workers = None,
    compile: Compile = None,
    sheet: options.Sheet = None,
    day_first: options.DayFirst = None,
    spellings: options.Spellings = None,
    checked: options.Checked = None,
    many_classes: options.ManyClasses = False,
    no_data: options.NoData = False,
) -> None:
    """Train a network from scratch on a table or images, by a method for noisy labels."""
    same = {name: value for name, value in locals().items() if name not in TRANSLATED}
    find_own_code(method, network)
    with explained_failures():
        if workers is None:
            table = data.is_file() and label is not None and image is None
            workers = 0 if table else min(os.cpu_count() or 1, MAX_WORKERS)
        recipe = {"flip": flip} | ({} if epochs is None else {"epochs": epochs}) | _pairs(settings)
        parsed = {"recipe": recipe, "loss_options": _pairs(loss_options), "seeds": _seeds(seed, seeds)}
    execute("train", **same | parsed, runtime={"device": device, "workers": workers, "compile": compile})


def find_own_code(*names: str | None) -> None:
    """Let a module:callable that the user typed name a file in the current folder."""
    if any(":" in (name or "") for name in names):
        sys.path.append(str(Path.cwd()))


def _pairs(texts: list[str] | None) -> dict[str, Any]:
    pairs = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise ValueError(f"Write {text!r} as NAME=VALUE.")
        name = name.replace("-", "_")
        pairs[name] = value
        with suppress(ValueError):  # Anything that is not a number, truth value or list stays text.
            pairs[name] = json.loads(value.lower())
    return pairs


def _seeds(first: int, text: str | None) -> list[int]:
    parts = (text or "1").split(",")
    if not all(part.strip().isdecimal() for part in parts) or parts == ["0"]:
        raise ValueError(
            f"--seeds must be a number of runs, such as 5, or a list, such as 1,2,3; not {text!r}."
        )
    return list(map(int, parts)) if len(parts) > 1 else list(range(first, first + int(parts[0])))
