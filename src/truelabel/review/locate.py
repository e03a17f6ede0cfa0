"""Which row of the data each checked line means, and which class a label names. A doubtful match is none."""

from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from truelabel.features.hashing.identity import Identity, spell
from truelabel.review.lines import NAMING

GONE, AMBIGUOUS = -1, -2
MIN_LEAD = 2.0  # in roots of the answers: about three standard errors of the difference between two counts
MAX_STALE = 0.1  # of the lines that name a row by number and saw another label there, before none is believed


def locate(
    lines: dict[str, np.ndarray], identity: Identity, classes: np.ndarray, given: np.ndarray
) -> np.ndarray:
    """Return the row that each line means: by its id, or else by its fingerprint, or else by its number."""
    has_row, has_id, has_print = (lines[name] != "" for name in NAMING)
    has_print &= identity.values is not None
    rows, numbered = np.full(len(has_row), GONE), _row_numbers(lines["row"])
    if has_id.any() and identity.ids is not None:
        rows[has_id] = _by_id(lines["id"][has_id], identity.id_texts)
    elif (has_id & ~has_row & (lines["fingerprint"] == "")).any():
        raise ValueError(
            "The checked rows are named by `id`, but the data has no ids. Name its id column with --id or, in "
            "Python, make it the index."
        )
    if not (rows >= 0).any():  # these are ids of another kind, or there are none
        has_id &= ~has_print & (identity.ids is not None)
    nameless = ~has_row & (lines["id"] == "") & (lines["fingerprint"] == "") & (lines["label"] != "")
    if nameless.any():
        raise ValueError(
            f"Line {nameless.argmax() + 1} of the checked rows has an answer, but no `row` or `id`. Fill it in."
        )

    by_number = has_row & ~has_id & ~has_print
    if (beyond := by_number & (numbered >= identity.n_rows)).any():
        raise ValueError(
            f"A checked row has the number {numbered[beyond][0]}, but the data has rows 0 to "
            f"{identity.n_rows - 1}. `row` is a row's position, counted from 0; for its index or id, use `id`."
        )
    rows[by_number] = numbered[by_number]
    _check_counted_from_zero(rows[by_number], find_classes(lines["label"][by_number], classes), given)
    stated = np.where(has_id, rows, np.where(numbered < identity.n_rows, numbered, GONE))
    if has_print.any():
        prints, by_id = lines["fingerprint"][has_print], has_id[has_print]
        rows[has_print] = _by_fingerprint(prints, stated[has_print], by_id, identity)

    # A number alone is easily stale. Where the line also says what label it saw, that must still hold.
    if (seen := by_number & (lines["given"] != "")).any():
        before, after = (find_classes(lines[name][seen], classes) for name in ("given", "label"))
        stale = (given[rows[seen]] != before) & (given[rows[seen]] != after)
        if stale.sum() > max(MAX_STALE * len(stale), 1):
            raise ValueError(
                f"{stale.sum():,} of {len(stale):,} checked rows had another given label than the row of that number "
                "has now, so the rows have moved. Put them in their old order, or name them by `id`."
            )
        rows[seen] = np.where(stale, AMBIGUOUS, rows[seen])
    return rows


def _check_counted_from_zero(rows: np.ndarray, answers: np.ndarray, given: np.ndarray) -> None:
    """Refuse answers that agree with the labels of the rows just before theirs, and with no others nearby."""
    rows, answers = rows[answers >= 0], answers[answers >= 0]
    if not len(rows):
        return
    agreeing = {
        shift: np.count_nonzero(given.take(rows - shift, mode="clip") == answers) for shift in range(-1, 4)
    }
    shares = np.bincount(given + 1, minlength=answers.max() + 2)[1:] / len(given)
    if agreeing[0] < shares[answers].sum() / 2 - 1:
        return  # far fewer than by chance: these are corrections
    for shift, start in ((1, "from 1"), (2, "as a spreadsheet's lines are, from the header on")):
        others = max(count for other, count in agreeing.items() if other != shift)
        if agreeing[shift] - others > MIN_LEAD * np.sqrt(len(rows)):
            raise ValueError(
                f"The checked rows seem to be counted {start}: {agreeing[shift]:,} of {len(rows):,} answers agree with "
                f"the label {shift} before theirs, and {agreeing[0]:,} with their own. Subtract {shift} from `row`, "
                "which is counted from 0."
            )


def edited(lines: dict[str, np.ndarray], rows: np.ndarray, *identities: Identity) -> np.ndarray:
    """Tell which lines found their row by its id, though its values are not what they were by any identity."""
    changed = (rows >= 0) & (lines["id"] != "") & (lines["fingerprint"] != "")
    for identity in identities:
        changed &= identity.values is not None
        changed[changed] = identity.fingerprints(rows[changed]) != lines["fingerprint"][changed]
    return changed


def check_ids_last(changed: np.ndarray, rows: np.ndarray) -> None:
    """Refuse ids of which most name a row with other values, as when an export numbers its rows anew."""
    if changed.sum() > (rows >= 0).sum() / 2:
        raise ValueError(
            f"{changed.sum():,} of the {(rows >= 0).sum():,} checked rows that were found by id have other values now, "
            "so these ids seem to name other rows. Start afresh for other data. If they are the same rows, empty the "
            "column `fingerprint` of the checked rows."
        )


def _by_id(wanted: np.ndarray, ids: pd.Series) -> np.ndarray:
    """Return the row of each id. A spreadsheet turns 007 into 7, which will do if no other id has that value."""

    def find(wanted: np.ndarray, ids: pd.Series) -> list[int]:
        rows = np.flatnonzero(ids.isin(wanted.tolist()))
        found = _only(ids.iloc[rows].tolist())
        return [rows[found[text]] if found.get(text, GONE) >= 0 else GONE for text in wanted]

    rows = np.array(find(wanted, ids))
    if changed := [line for line in np.flatnonzero(rows < 0) if wanted[line].isdecimal()]:
        rows[changed] = find(wanted[changed], ids.str.lstrip("0"))
    return rows


def _row_numbers(cells: np.ndarray) -> np.ndarray:
    texts = [cell.removesuffix(".0") for cell in cells]
    if unread := [text for text in texts if text and not (text.isdecimal() and len(text) < 18)]:
        raise ValueError(
            f"The column `row` of the checked rows holds {unread[0]!r}, which is no row number. Rows are counted "
            "from 0. For the values of an id column, name the column `id`."
        )
    return np.array([int(text) if text else GONE for text in texts], dtype=np.int64)


def _by_fingerprint(
    prints: np.ndarray, stated: np.ndarray, by_id: np.ndarray, identity: Identity
) -> np.ndarray:
    """Return the row of each fingerprint. `stated` is where its id or number says that it is."""
    in_place = stated >= 0
    in_place[in_place] = identity.fingerprints(stated[in_place]) == prints[in_place]
    if in_place.all():
        return stated
    first, copies = _look_up(prints, identity.hashes)
    elsewhere = (stated >= 0) & ~in_place & (copies > 0)
    # Only its number tells a row from its copies, and a number holds only while no row has moved.
    numbers_hold = not (elsewhere & ~by_id).any()
    by_values = np.select([copies <= 1, in_place & numbers_hold], [first, stated], AMBIGUOUS)
    if identity.are_images:  # an image that was moved has another path, and is still the same
        stated = np.where((stated < 0) & (copies == 1), first, stated)
    # An id outlasts changes to its row's values, but not their turning up under another id.
    return np.where(by_id, np.where(elsewhere, AMBIGUOUS, stated), by_values)


def _look_up(prints: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row with each fingerprint, or GONE, and how many have it."""
    wanted = np.array([_key(text) for text in prints], dtype=np.uint64)
    rows = np.flatnonzero(pd.Series(hashes, copy=False).isin(wanted))
    keys, first, copies = np.unique(hashes[rows], return_index=True, return_counts=True)
    spot = pd.Index(keys).get_indexer(wanted)
    return np.append(rows[first], GONE)[spot], np.append(copies, 0)[spot]


def _key(fingerprint: str) -> int:
    try:
        return int(fingerprint[1:], 16) % 2**64
    except ValueError:
        return 0


def find_classes(texts: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the class spelled exactly so or, failing that, the only one spelled loosely so, or -1."""
    names = spell(pd.Series(classes)).tolist()
    exact = _only(names)
    if missing := set(texts).difference(exact):
        loose = _only(list(map(loosely, names)))
        exact |= {text: loose.get(loosely(text), -1) for text in missing}
    return np.array([exact[text] for text in texts], dtype=np.intp)


def _only(names: list[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        positions[name] = -1 if name in positions else position
    return positions


def loosely(name: Any) -> str:
    """Drop what typing or a spreadsheet changes: letter case, spacing, a full stop, and how a number is written."""
    text = " ".join(normalize("NFKC", str(name)).casefold().split()).rstrip(".")
    try:
        return repr(float(text.replace(",", ".")))
    except ValueError:
        return text
