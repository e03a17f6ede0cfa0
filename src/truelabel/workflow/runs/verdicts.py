"""The verdicts in a run folder, matched to today's rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truelabel.data.read.delimited import DelimitedFile
from truelabel.data.read.table import Table, counted
from truelabel.data.write.writing import unprotect
from truelabel.features.hashing.identity import as_fingerprints
from truelabel.store.folder import FINGERPRINTS, LABELS, is_unchanged
from truelabel.workflow.runs.review import Review


def suggestions(review: Review) -> np.ndarray:
    """Return the suggested class of each wrong or unlabelled row that is still as it was judged, and else -1."""
    if not review.earlier["informative"]:
        raise ValueError(
            f"The run in {review.folder} could not judge the labels, so only checked ones can be applied."
        )
    lines, classes = _read_lines(review), pa.array(review.classes, pa.string())
    given, suggested = (
        pc.index_in(lines[name], classes).fill_null(-1).to_numpy() for name in ("given", "suggested")
    )
    rows = _rows_today(review, lines)
    same = (rows >= 0) & (review.given[rows] == given)
    lost = f"{(~same).sum():,} of the {counted(len(same), 'row')} that the run called wrong or unlabelled"
    if same.sum() < len(same) / 2:
        raise ValueError(
            f"{lost} are not in {review.dataset.path.name} as they were. Fit this data first, or apply only the "
            "checked labels."
        )
    if not same.all():
        review.notices.append(
            f"{lost} have changed, gone or cannot be told from a copy. No verdict applies to them."
        )
    found = np.full_like(review.given, -1)
    found[rows[same]] = suggested[same]
    return found


def _read_lines(review: Review) -> pa.Table:
    """Return the lines of ``labels.csv`` whose verdict is "wrong" or "unlabelled", as text."""
    wanted = ["row", "given", "suggested", "verdict", *(["id"] if review.earlier["id"] is not None else [])]
    file = DelimitedFile(review.folder / LABELS, wanted)
    header = Table.empty(file.path, file.names)
    pieces = (piece.cells.rename_columns(wanted) for piece in file.pieces(list(map(header.find, wanted))))
    kept = (cells.filter(pc.field("verdict").isin(["wrong", "unlabelled"])) for cells in pieces)
    lines = pa.concat_tables([Table.empty(file.path, wanted).cells, *kept])
    return pa.table({name: unprotect(lines[name]) for name in wanted})


def _rows_today(review: Review, lines: pa.Table) -> np.ndarray:
    """Return the row that each line means, or a negative number where it has changed or cannot be found."""
    rows, hashes, ids = lines["row"].cast(pa.int64()).to_numpy(), review.earlier_hashes, review.dataset.ids
    if not len(hashes) and not is_unchanged(
        review.folder, FINGERPRINTS
    ):  # it is empty for data without values
        raise FileNotFoundError(f"{review.folder / FINGERPRINTS} is missing or damaged. Fit the data again.")
    # Mostly it is the very data of the run. Then millions of rows need not be looked up by their text.
    if len(hashes) == len(review.given) and review.earlier_identity.values is not None:
        named_alike = (
            ids is None or "id" not in lines.column_names or _equal(ids.array.take(rows), lines["id"])
        )
        if named_alike and review.rows_kept_their_numbers():
            return rows
    frame = lines.to_pandas().assign(label="")
    if len(hashes):
        frame["fingerprint"] = as_fingerprints(hashes[rows])
    rows = review.find(frame)
    return np.where(review.edited(frame, rows), -1, rows)


def _equal(ids: object, others: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.equal(pa.array(ids, pa.large_string()), others), min_count=0).as_py())
