"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class SpellingChoice(StrEnum):
    """What to do with common labels that differ only in letter case."""

    merge = "merge"
    keep = "keep"


class OriginChoice(StrEnum):
    """Where the labels come from."""

    unknown = "unknown"
    judged = "judged"
    recorded = "recorded"


class WrongChoice(StrEnum):
    """What `apply` does with the rows whose verdict is "wrong"."""

    keep = "keep"
    relabel = "relabel"
    drop = "drop"


_TABLE = "A .csv, .tsv, .parquet, .jsonl or .xlsx file, or a folder of CSV or Parquet files"
Data = Annotated[Path, Argument(metavar="DATA", help=f"{_TABLE}.")]
DataOrFolder = Annotated[Path, Argument(metavar="DATA", help=f"{_TABLE} or of images.")]
Label = Annotated[str, Option("--label", metavar="COLUMN", help="The column that holds the classes.")]
Folder = Annotated[Path, Option("--out", metavar="DIR", help="The folder for the results.")]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, help="The same seed gives the same result.")]
Id = Annotated[
    str | None, Option("--id", metavar="COLUMN", help="A column that names each row; copied to the results.")
]
Ignore = Annotated[
    list[str] | None, Option("--ignore", metavar="COLUMN", help="A column to leave out. Repeat for more.")
]
Group = Annotated[
    str | None,
    Option(
        "--group", metavar="COLUMN", help="A column whose rows are held out together, such as a customer."
    ),
]
Image = Annotated[
    str | None, Option("--image", metavar="COLUMN", help="The column or array that holds the images.")
]
Text = Annotated[
    list[str] | None,
    Option(
        "--text",
        metavar="COLUMN",
        help="A column of running text, in place of those recognised. Repeat for more.",
    ),
]
Checked = Annotated[
    list[Path] | None,
    Option(
        "--checked", metavar="FILE", help="Rows whose true class is known. Repeat for more; later ones win."
    ),
]
Origin = Annotated[
    OriginChoice | None,
    Option(
        "--origin", help="judged: people, rules or a model chose the labels. recorded: they are outcomes."
    ),
]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The sheet of a workbook.")]
DayFirst = Annotated[
    bool | None,
    Option("--day-first/--month-first", help="How to read dates such as 01/02/2024."),
]
Spellings = Annotated[
    SpellingChoice | None,
    Option("--spellings", help="Whether labels such as a and A are one class."),
]
ManyClasses = Annotated[
    bool,
    Option("--many-classes", help="Accept labels that look like amounts or names."),
]
NoData = Annotated[
    bool, Option("--no-data", help="Write a report of aggregates alone, with nothing of any row.")
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="A Dask cluster to read, encode and score the rows on."),
]
