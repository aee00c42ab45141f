"""Users' mistakes, and the matching of names as people type them."""

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """A mistake in what the user asked for. The command line prints it and exits with 2."""


def plain(name: str) -> str:
    """A name without the differences that do not count: case, and `-` against `_`."""
    return name.strip().lower().replace("-", "_")


def choose(name: str, known: Iterable[str], what: str, hint: str = "") -> str:
    """The known name that `name` spells, or an error that offers the nearest."""
    spellings = {plain(candidate): candidate for candidate in known}
    if plain(name) in spellings:
        return spellings[plain(name)]
    near = difflib.get_close_matches(plain(name), spellings, n=1, cutoff=0.5)
    choices = ", ".join(spellings.values()) or "nothing: there are none"
    advice = f"did you mean {spellings[near[0]]!r}?" if near else f"choose from {choices}"
    raise UsageError(f"unknown {what} {name!r}; {advice}" + (hint and f" ({hint})"))
