"""The format number of our pickles, and what to tell someone whose pickle is of another."""

from typing import Any

FORMAT = 2  # of the state of an estimator or an audit. Release 0.1.0 wrote no number.
# Of the modules that only 0.1.0 had, those that its pickles name first.
_GONE = {
    "truelabel.audit.beliefs",
    "truelabel.audit.comparison",
    "truelabel.models.linear.rows",
    "truelabel.noise.head",
    "truelabel.workflow.run",
}


def numbered(state: dict[str, Any]) -> dict[str, Any]:
    """Return a state with the format number, by which a later release can migrate it."""
    return state | {"_format": FORMAT}


def unnumbered(state: dict[str, Any]) -> dict[str, Any]:
    """Undo `numbered`, or refuse the state of a later release."""
    if state.get("_format", FORMAT) > FORMAT:
        raise ValueError("This pickle was written by a newer truelabel. Upgrade truelabel.")
    return {name: value for name, value in state.items() if name != "_format"}


class OldModuleFinder:
    """The last of `sys.meta_path`. It finds nothing, but names the way on where `pickle.load` fails anyway."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        """Raise for a module of 0.1.0, and leave any other alone."""
        if name in _GONE:
            raise ModuleNotFoundError(
                f"No module named {name!r}. Open a pickle of truelabel 0.1.0 with "
                "truelabel.workflow.load_pickle(path).",
                name=name,
            )
