"""The two lists that a run offers for checking: the drawn sample and the queue."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from truelabel.audit.result import Audit
from truelabel.data.parse.columns import whole_if_possible
from truelabel.data.stored import StoredFrame
from truelabel.review.answers import Answers
from truelabel.review.lines import read_lines
from truelabel.review.lists import SAMPLE_SIZE, hand_out
from truelabel.review.measure import MOSTLY_ANSWERED, find_draws
from truelabel.store.folder import is_unchanged
from truelabel.workflow.inputs.dataset import Dataset
from truelabel.workflow.runs.review import Review, load_review

MAX_QUEUE = 5000  # rows; the next round lists the next
MAX_DRIFT = 0.02  # of the rows, that may come or go before a sample without answers is drawn anew


def open_review(
    folder: Path, dataset: Dataset, files: Sequence[str | Path] | str | Path = (), classes: Sequence[str] = ()
) -> Review:
    """Return the answers for a run that is about to be written, as `load_review` does."""
    review = load_review(folder, dataset, files, classes)
    _complete_sample(review)
    return review


def _complete_sample(review: Review) -> None:
    """Count answers toward the earlier run's sample if they finish it, though they came without its columns."""
    if review.checked is None or (sample := _earlier_sample(review)) is None:
        return
    latest = review.lines.drop_duplicates("row", keep="last").set_index("row")["label"]
    sample = sample.assign(label=sample["row"].map(latest))
    begun = review.lines.loc[review.lines["draw"] == sample["draw"].iloc[0], "row"]
    missing = sample[sample["label"].notna() & ~sample["row"].isin(begun)]
    drawn = review.lines.loc[review.lines["draw"] != "", "row"]
    if missing["row"].isin(drawn).sum() > len(missing) / 2:
        return  # a like run drew the same rows, and they must not count twice
    if len(missing) and len(missing) + len(begun) >= MOSTLY_ANSWERED * len({*sample["row"], *begun}):
        review.add(missing, missing["row"].to_numpy().astype(np.intp))


def make_lists(review: Review, audit: Audit, seed: int) -> dict[str, pd.DataFrame]:
    """Return the sample and the queue, with the values of their rows."""
    if isinstance(audit.data, StoredFrame):
        audit.data.expect(np.append(audit.judgement.queue()[:MAX_QUEUE], audit.ranking[:SAMPLE_SIZE]))
    sample = _unfinished_sample(review, audit)
    if sample is None:
        sample = audit.sample_to_check(random_state=seed % 2**32)
    return {"sample": sample, "queue": audit.queue_to_check(MAX_QUEUE)}


def for_spreadsheet(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a list with images as their paths, and without those that have none."""
    columns = {}
    for name, column in rows.reset_index(drop=True).items():
        if column.dtype == object and column.map(lambda value: isinstance(value, bytes)).any():
            continue
        if column.dtype.kind == "M":
            column = column.astype(str).where(column.notna())  # with no time of day where none has one
        if column.dtype == np.float64 and whole_if_possible(column.dropna().to_numpy()).dtype.kind == "i":
            column = column.astype("Int64")  # or a long account number would be written as 4.1e+12
        columns[name] = column.map(_spell_path) if column.dtype == object else column
    return pd.DataFrame(columns)


def _spell_path(value: object) -> object:
    return str(value).encode(errors="backslashreplace").decode() if isinstance(value, Path) else value


def free_name(review: Review, stem: str) -> str:
    """Return the first file name for a list that would not replace one that somebody has written in."""
    names = (f"{stem}.csv" if number == 1 else f"{stem}-{number}.csv" for number in count(1))
    folder = review.folder
    return next(name for name in names if not (folder / name).exists() or is_unchanged(folder, name))


def unused_answers(review: Review) -> list[str]:
    """Return a notice for each list of the earlier run that holds answers, and was not passed in."""
    notices = []
    for name in review.earlier.get("lists", {}).values():
        if (lines := _read(review, name)) is None or is_unchanged(review.folder, name):
            continue
        rows = review.find(lines[lines["label"] != ""])
        if not np.isin(rows[rows >= 0].astype(str), review.lines["row"]).all():
            notices.append(
                f"{review.folder / name} holds answers that were not used. Pass it with --checked."
            )
    return notices


def _read(review: Review, name: str) -> pd.DataFrame | None:
    try:
        lines = read_lines(review.folder / Path(name).name)
        review.find(lines)
    except (OSError, ValueError):  # it is the user's to delete or to spoil
        return None
    return lines


def _earlier_sample(review: Review) -> pd.DataFrame | None:
    """Return the lines of the earlier run's sample whose rows are still there, named as they are today."""
    lines = _read(review, review.earlier["lists"]["sample"]) if "lists" in review.earlier else None
    if lines is None:
        return None
    rows = review.find(lines)
    rows[review.edited(lines, rows)] = -1
    return lines[rows >= 0].assign(**review.describe(rows[rows >= 0])) if (rows >= 0).any() else None


def _unfinished_sample(review: Review, audit: Audit) -> pd.DataFrame | None:
    """Return what is left of the earlier sample, if answering that would still measure the noise.

    Someone may be half way through it, in a browser or a spreadsheet, so a refit does not draw anew.
    """
    if (sample := _earlier_sample(review)) is None:
        return None
    name, judgement, findings = sample["draw"].iloc[0], audit.judgement, audit.judgement.findings
    if findings and name in [draw.name for draw in findings.fair_draws]:
        return None
    sample = sample[~sample["row"].isin(review.lines.loc[review.lines["draw"] == name, "row"])]
    rows = sample["row"].to_numpy().astype(np.intp)
    supposed = Answers(
        rows, np.zeros_like(rows), sample["draw"].to_numpy(), sample["frozen"].to_numpy(), rows < 0
    )
    draws = find_draws(
        findings.answers + supposed if findings else supposed, judgement.estimates, judgement.classes
    )
    begun = findings is not None and name in [draw.name for draw in findings.draws]
    usable = [draw for draw in draws if draw.name == name and draw.fair]
    if not usable or (not begun and usable[0].unanswered + usable[0].added > MAX_DRIFT):
        return None
    listed = hand_out(rows, review.identity, {"given": sample["given"].to_numpy()}, audit.data)
    return listed.assign(
        **{column: sample[column].to_numpy() for column in ("draw", "probability", "frozen")}
    )
