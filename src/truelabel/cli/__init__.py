"""The `truelabel` command: arguments, progress and messages.

The library is not imported until a command runs, so that ``--help`` answers at once.
"""

import gc


def main() -> None:
    """Run the command."""
    # Much of a small run would go to searching the imported modules for garbage, as they load and at exit.
    gc.disable()  # Until the command reports its first step; see `terminal.execute`.
    from truelabel.cli.commands import app

    try:
        app(prog_name="truelabel")
    finally:
        gc.freeze()
