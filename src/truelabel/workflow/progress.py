"""How a command's function tells its caller what it is doing."""

from collections.abc import Callable

# Called with a few words as each step begins.
Progress = Callable[[str], None]


def silent(step: str) -> None:
    """Tell nobody."""
