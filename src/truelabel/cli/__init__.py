"""The `truelabel` command: arguments, progress and messages.

The library is not imported until a command runs, so that ``--help`` answers at once.
"""

import gc


def main() -> None:
    """Run the command."""
    # Much of a small run would go to searching the imported modules for garbage, as they load and at exit.
    gc.disable()  # until the first step of `terminal.working`
    from truelabel.cli.commands import app

    try:
        app(prog_name="truelabel")
    finally:
        gc.freeze()


# CPython keeps its frames in blocks of 16 kB, and maps and unmaps one whenever a call crosses from one to the next.
# Where a loop of some import lies on that edge, it costs a seventh of a small run. One large frame gets a large block.
main.__code__ = main.__code__.replace(co_stacksize=1 << 15)
