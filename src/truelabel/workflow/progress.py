"""How a command's function tells its caller what it is doing."""

from collections.abc import Callable

# Called with a few words as each step begins. A long step is told again as it goes on, with the same words
# before a colon and its news after.
Progress = Callable[[str], None]


def silent(step: str) -> None:
    """Tell nobody."""
