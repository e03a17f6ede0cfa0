"""The `train` command, which has options of its own."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from truelabel.cli import options
from truelabel.cli.terminal import say, working

METHODS = (
    "auto, robvolminnet, volminnet, cwd, cwd-exact, ce, squared, gce, sce, forward, backward, sr and more"
)
NETWORKS = "wide-mlp, mlp, fast, fast-small, resnet18, resnet32, resnet34, resnet50, vgg19"
MAX_WORKERS = 16


def _option(name: str, metavar: str | None, help: str, **more: Any) -> Any:
    return Option(name, metavar=metavar, help=help, **more)


Data = Annotated[
    Path,
    Argument(metavar="DATA", help="A table, a folder with one subfolder of images a class, .npz or Parquet."),
]
Label = Annotated[str | None, Option("--label", metavar="COLUMN", help="The column or array of the classes.")]
Method = Annotated[str, Option("--method", metavar="NAME", help=f"{METHODS}; or your own module:callable.")]
Network = Annotated[str | None, Option("--network", metavar="NAME", help=f"{NETWORKS}; or module:callable.")]
Epochs = Annotated[int | None, _option("--epochs", "N", "In place of the method's own number.", min=1)]
Recipe = Annotated[list[str] | None, _option("--set", "NAME=VALUE", "A setting, such as batch_size=64.")]
LossOptions = Annotated[
    list[str] | None, _option("--loss-option", "NAME=VALUE", "An option of the loss, such as beta=0.2.")
]
Matrix = Annotated[Path | None, _option("--noise-matrix", "FILE", "Known noise, like noise_matrix.csv.")]
Size = Annotated[
    int | None, _option("--size", "N", "Scale to N x N. By default about 64 at most.", min=4, max=2048)
]
Flip = Annotated[
    bool, _option("--flip/--no-flip", None, "Whether a mirrored image keeps its class. Digits do not.")
]
Test = Annotated[Path | None, _option("--test", "DATA", "Clean data to measure the accuracy on.")]
Noise = Annotated[
    str | None,
    _option("--noise", "KIND", "Plant symmetric:R, pair:R, instance:R, binary:P,N or outliers:R,SHARE."),
]
Seeds = Annotated[
    str | None, _option("--seeds", "N", "The number of runs, from --seed on, or a list such as 1,2,3.")
]
Device = Annotated[str | None, _option("--device", "NAME", "cpu or cuda. By default a GPU if there is one.")]
Workers = Annotated[
    int | None, _option("--workers", "N", "Processes that decode images too many for memory.", min=0)
]
Compile = Annotated[
    bool | None, _option("--compile/--no-compile", None, "By default long runs on a GPU are compiled.")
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
    with working() as progress:
        from truelabel import workflow
        from truelabel.cli import results

        find_own_code(method, network)
        if workers is None:
            table = data.is_file() and label is not None and image is None
            workers = 0 if table else min(os.cpu_count() or 1, MAX_WORKERS)
        run = workflow.train(
            data,
            out=out,
            method=method,
            network=network,
            recipe={"flip": flip} | ({} if epochs is None else {"epochs": epochs}) | _pairs(settings),
            loss_options=_pairs(loss_options),
            noise_matrix=noise_matrix,
            test=test,
            noise=noise,
            seeds=_seeds(seed, seeds),
            runtime={"device": device, "workers": workers, "compile": compile},
            progress=progress,
            label=label,
            image=image,
            size=size,
            id=id,
            ignore=ignore or (),
            group=group,
            sheet=sheet,
            day_first=day_first,
            spellings=spellings.value if spellings else None,
            checked=checked or (),
            many_classes=many_classes,
            no_data=no_data,
        )
    if run is not None:
        results.show_run(run)
        if "test" in run.summary:
            _show_test(run.summary["test"])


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


def _show_test(test: dict[str, Any]) -> None:
    say()
    say(f"Accuracy on {test['data']}, at the best validation epoch and at the last:", "bold")
    for run in test["runs"]:
        say(f"  seed {run['seed']}: {run['best']:.2%} (epoch {run['best_epoch']}) and {run['last']:.2%}")
    if len(test["runs"]) > 1:
        best, last = (f"{test[k]['mean']:.2%} ±{100 * test[k]['deviation']:.2f}" for k in ("best", "last"))
        say(f"  mean: {best} and {last}")
