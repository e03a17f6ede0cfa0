"""Text, progress and failures on the terminal."""

import errno
import gc
import re
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from typer import Exit

# Where progress goes to a log, only steps that last this long are worth a line.
LONG_STEP_SECONDS = 3.0
SECONDS_BETWEEN_LINES = 30.0  # About the same step.
PROSE_WIDTH = 100
INTERRUPTED = 130
# Every command needs these. Loading them bottom up keeps the call stack shallow, which is faster: CPython maps and
# unmaps memory whenever a call crosses a 16 kB boundary of the stack, and SciPy's imports make many calls.
FIRST_IMPORTS = (
    "numpy",
    "scipy.sparse",
    "scipy.special",
    "scipy.optimize",
    "scipy.stats",
    "pandas",
    "sklearn",
)

# Control characters, and the marks that reverse the direction of what follows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""Spell out what a terminal would obey, so that text from the data stays text.

    >>> print(printable("\x1b[31mred"))
    \x1b[31mred
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "", style: str = "", *, error: bool = False, wrap: bool = True) -> None:
    """Print a line that is never read as markup. It is wrapped for a terminal, and left whole for a log."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=error)
    text = printable(text).encode(console.encoding, "backslashreplace").decode(console.encoding)
    wrapped = wrap and console.is_terminal
    console.print(Text(text, style), soft_wrap=not wrapped, width=min(console.width, PROSE_WIDTH))


def execute(command: str, **options: Any) -> None:
    """Call a function of `truelabel.workflow` with the options that were given, and show its result."""
    given = {
        name: each.value if isinstance(each, Enum) else each
        for name, each in options.items()
        if each is not None
    }
    quiet = warnings.catch_warnings(
        action="ignore", category=UserWarning
    )  # They are among the result's notices.
    with explained_failures(), quiet, _spinner() if sys.stderr.isatty() else _log() as progress:
        for name in FIRST_IMPORTS:
            import_module(name)
        from truelabel import workflow
        from truelabel.cli import results

        result = getattr(workflow, command)(**given, progress=partial(_tell, progress))
    results.show(result)


def _tell(progress: Callable[[str], None], step: str) -> None:
    if not gc.isenabled():  # By the first step, the command has imported what it needs.
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()
    progress(step)


@contextmanager
def explained_failures() -> Iterator[None]:
    """End any expected failure with one message and a non-zero exit."""
    try:
        yield
    except KeyboardInterrupt:
        _fail("Interrupted. Nothing was left half written.", INTERRUPTED)
    except MemoryError:
        _fail("Error: There is not enough memory for this data. Use fewer rows, or --ignore some columns.")
    except OSError as error:
        _fail(f"Error: {_describe(error)}")
    except (ValueError, ImportError) as error:
        _fail(f"Error: {' '.join(str(error).splitlines())}")


def _describe(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space, or choose another --out. Any earlier result is unchanged."
    if error.errno == errno.EFBIG:
        return "A file is too large for this disk. Choose another --out. Any earlier result is unchanged."
    if error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"{error.strerror}." if error.strerror else str(error)


def _fail(message: str, status: int = 1) -> NoReturn:
    say(message, "red", error=True)
    raise Exit(status)


@contextmanager
def _spinner() -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn("line"), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as display:
        task = display.add_task("Starting", total=None)
        yield lambda step: display.update(task, description=printable(step))


@contextmanager
def _log() -> Iterator[Callable[[str], None]]:
    timers: list[threading.Timer] = []
    current, due = "", 0.0

    def cancel() -> None:
        while timers:
            timers.pop().cancel()

    def begin(step: str) -> None:
        nonlocal current, due
        name, _, news = step.partition(": ")
        if news and name == current:
            cancel()
            if time.monotonic() >= due:
                due = time.monotonic() + SECONDS_BETWEEN_LINES
                say(step, error=True)
            return
        current, due = name, time.monotonic() + LONG_STEP_SECONDS
        cancel()
        timers.append(threading.Timer(LONG_STEP_SECONDS, say, [f"{step}..."], {"error": True}))
        timers[0].start()

    try:
        yield begin
    finally:
        cancel()
