"""The `truelabel` command: arguments, progress and messages.

Nothing here imports the library until a command runs, so that ``--help`` answers at once.
"""

from truelabel.cli.commands import app


def main() -> None:
    """Run the command."""
    app(prog_name="truelabel")
