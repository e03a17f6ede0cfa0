"""The commands. Each hands its arguments, by name, to its namesake in `truelabel.workflow`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer, echo

import truelabel
from truelabel.cli import options
from truelabel.cli.terminal import execute
from truelabel.cli.train import find_own_code, train

app = Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts in half the time
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        echo(f"truelabel {truelabel.__version__}")
        raise Exit


@app.callback()
def overview(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the wrong labels in a data set, and train a model in spite of them. Start with: truelabel demo."""
    # Dask logs a traceback of each failure, which the command goes on to report in one line.
    logging.getLogger("distributed.client").disabled = True


@app.command()
def demo(out: options.Folder = Path("truelabel-demo"), seed: options.Seed = 0) -> None:
    """Try it on handwritten digits with planted mistakes."""
    execute("demo", **locals())


@app.command()
def fit(
    data: options.DataOrFolder,
    out: options.Folder,
    label: Annotated[
        str | None,
        Option(
            "--label", metavar="COLUMN", help="The column that holds the classes. In a folder, subfolders do."
        ),
    ] = None,
    seed: options.Seed = 0,
    id: options.Id = None,
    ignore: options.Ignore = None,
    checked: options.Checked = None,
    origin: options.Origin = None,
    trust: Annotated[
        list[str] | None,
        Option(
            "--trust", metavar="LABEL", help="A label that is always right, such as a confirmed positive."
        ),
    ] = None,
    group: options.Group = None,
    text: options.Text = None,
    image: options.Image = None,
    encoder: Annotated[
        list[str] | None,
        Option(
            "--encoder",
            metavar="NAME",
            help="A pretrained encoder: a name on Hugging Face, a folder, or none. Repeat for more.",
        ),
    ] = None,
    sheet: options.Sheet = None,
    day_first: options.DayFirst = None,
    spellings: options.Spellings = None,
    many_classes: options.ManyClasses = False,
    no_data: options.NoData = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Train a model, rank the suspect labels and write a report."""
    execute("fit", **locals())


@app.command()
def predict(
    run: Annotated[Path, Argument(metavar="DIR", help="The folder that fit or train wrote.")],
    data: options.DataOrFolder,
    out: Annotated[Path, Option("--out", metavar="FILE", help="A .csv, .tsv, .parquet or .jsonl file.")],
    id: options.Id = None,
    sheet: options.Sheet = None,
    day_first: options.DayFirst = None,
    image: options.Image = None,
    encoder: Annotated[
        list[str] | None,
        Option("--encoder", metavar="FOLDER", help="Where the model's encoder is, if it has moved."),
    ] = None,
    network: Annotated[
        str | None,
        Option("--network", metavar="MODULE:CALLABLE", help="Your own network, if train used one."),
    ] = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Predict the true class of new rows."""
    find_own_code(network)
    execute("predict", **locals())


@app.command()
def audit(
    data: options.Data,
    label: options.Label,
    probabilities: Annotated[
        Path,
        Option(
            "--probabilities",
            metavar="FILE",
            help="Out-of-sample probabilities for each row of DATA: a table with columns p_CLASS, or a .npy array.",
        ),
    ],
    out: options.Folder,
    id: options.Id = None,
    ignore: options.Ignore = None,
    checked: options.Checked = None,
    origin: options.Origin = None,
    sheet: options.Sheet = None,
    spellings: options.Spellings = None,
    no_data: options.NoData = False,
) -> None:
    """Rank the suspect labels from your own model's probabilities."""
    execute("audit", **locals())


@app.command()
def apply(
    run: Annotated[Path, Argument(metavar="DIR", help="The folder that fit, audit or train wrote.")],
    data: Annotated[Path, Argument(metavar="DATA", help="The file or the folder of images to correct.")],
    out: Annotated[
        Path, Option("--out", metavar="FILE", help="The new copy or, for a folder of images, a manifest.")
    ],
    checked: options.Checked = None,
    wrong: Annotated[
        options.WrongChoice, Option("--wrong", help="What to do with unchecked rows that are called wrong.")
    ] = options.WrongChoice.keep,
    fill_blank: Annotated[
        bool, Option("--fill-blank", help="Give unlabelled rows the predicted label.")
    ] = False,
) -> None:
    """Write a copy of the data with its labels corrected."""
    execute("apply", **locals())


app.command()(train)
