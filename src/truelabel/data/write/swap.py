"""Replace several files of a folder together, so that it never shows a mix of old and new.

New files are written to a hidden folder. Then the old ones step aside, and only then do the new ones move in.
Whatever stops that half way, `settle` either brings the old files back or brings the rest of the new ones.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from truelabel.data.write.writing import flush

WORK = ".truelabel-writing"
LOCK = ".truelabel.lock"


@contextmanager
def replacing_files(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files then replace their namesakes in `folder`: all of them or none.

    Other writers of the same folder wait their turn.
    """
    folder.mkdir(parents=True, exist_ok=True)
    work = folder / WORK
    new, old = work / "new", work / "old"
    with FileLock(folder / LOCK):
        _settle(folder)
        try:
            old.mkdir(parents=True)
            new.mkdir()
            yield new
            files = sorted(new.iterdir())
            for file in files:
                flush(file)
            for file in files:
                if (folder / file.name).exists():
                    (folder / file.name).replace(old / file.name)
            new.replace(work / "complete")  # from here on, the way out is forward
            _settle(folder)
        except BaseException:
            _settle(folder)  # also finishes the call above, if that is what was interrupted
            raise


def settle(folder: Path) -> None:
    """Leave one whole set of files in a folder whose writer was killed, or wait for a writer at work."""
    if (folder / WORK).exists():
        with FileLock(folder / LOCK):
            _settle(folder)


def _settle(folder: Path) -> None:
    work = folder / WORK
    if not work.exists():
        return
    kept = work / ("complete" if (work / "complete").exists() else "old")
    for file in sorted(kept.glob("*")):
        file.replace(folder / file.name)
    if (work / "old").exists():
        shutil.rmtree(work / "old")  # first: without `complete` beside it, it would be taken for the result
    shutil.rmtree(work)
