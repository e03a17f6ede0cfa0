"""The run folder: which files are truelabel's, and whether they may be replaced."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from truelabel.data.write.swap import settle

LABELS = "labels.csv"
NOISE_MATRIX = "noise_matrix.csv"
REPORT = "report.html"
SUMMARY = "summary.json"
MODEL = "model.truelabel"
CHECKED = "checked.csv"
FINGERPRINTS = "fingerprints.npy"
# The summary's ``format``. Later runs and `apply` read the summary, the labels, the answers and the fingerprints.
FORMAT = 1
RESULTS = (FINGERPRINTS, LABELS, NOISE_MATRIX, REPORT, SUMMARY)


def check_folder(folder: Path, names: Iterable[str], inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any work is done, a folder in which these files cannot be written without a loss."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. --out needs a folder.")
    check_writable(folder)
    settle(folder)
    for name in names:
        check_not_an_input(folder / name, inputs)
    check_replaceable(folder, names)


def check_replaceable(folder: Path, names: Iterable[str]) -> None:
    """Refuse to replace a file unless it is exactly as truelabel wrote it."""
    summary = read_summary(folder)
    written = summary.get("files", {})
    if MODEL not in names and MODEL in written and (folder / MODEL).exists():
        raise FileExistsError(
            f"{folder} holds a fitted model, which these results would not belong to. Choose another --out."
        )
    for name in names:
        path = folder / name
        if not os.path.lexists(path) or (name == SUMMARY and summary):
            continue
        if name not in written or not path.is_file():
            raise FileExistsError(f"{path} was not written by truelabel. Move it, or choose another --out.")
        if digest(path) != written[name]:
            raise FileExistsError(
                f"{path} has changed since truelabel wrote it. Move or delete it, or choose another --out."
            )


def is_unchanged(folder: Path, name: str) -> bool:
    """Tell whether a file is there, exactly as truelabel wrote it."""
    return (folder / name).is_file() and digest(folder / name) == read_summary(folder).get("files", {}).get(
        name
    )


def check_output_file(
    out: Path, inputs: Iterable[str | Path], own: str, is_own: Callable[[Path], bool]
) -> None:
    """Refuse to write over an input, or over any file but the command's `own`."""
    if out.is_dir():
        raise IsADirectoryError(f"{out} is a folder. --out needs a file name, such as {out / 'result.csv'}.")
    check_writable(out.parent)
    check_not_an_input(out, inputs)
    if out.exists() and out.stat().st_size and not is_own(out):
        raise FileExistsError(f"{out} holds something other than {own}. Move it, or choose another --out.")


def check_not_an_input(path: Path, inputs: Iterable[str | Path]) -> None:
    """Refuse to write over a file that is being read, under whatever name."""
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise FileExistsError(f"{path} is an input of this command. Choose another --out.")


def check_writable(folder: Path) -> None:
    """Refuse a folder that can be neither written to nor made."""
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(
            f"{nearest} is a file, so nothing can be written below it. Choose another --out."
        )
    if not os.access(nearest, os.W_OK):
        raise PermissionError(f"{nearest} cannot be written to. Choose another --out.")


def read_summary(folder: Path) -> dict[str, Any]:
    """Return the summary of the run in a folder, or an empty dict if truelabel wrote none there."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        release, newer = summary["versions"]["truelabel"], summary.get("format", FORMAT) > FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    if newer:
        raise ValueError(
            f"The run in {folder} was written by a newer truelabel ({release}). Upgrade truelabel."
        )
    return summary if isinstance(summary.get("files"), dict) else {}


def digest(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
