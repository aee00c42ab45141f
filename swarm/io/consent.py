"""Python that a stored run names is imported only with the user's consent."""

import contextlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from swarm.core.errors import UsageError
from swarm.io import shell

Code = Path | str  # a file, or the name of a module

# Libraries that Swarm is made to work with.
BRIDGED = ("gymnasium", "lbforaging", "mpe2", "pettingzoo", "rware")

_allowed: set[Code] = set()
_classes: list[type] = []
_asking_for: ContextVar[Path | None] = ContextVar("asking_for", default=None)


def trust(*names: str | Path | type) -> None:
    """Let the runs that this process opens import these files or modules.

    Each is written bare, or as in `swarm train`: `my_task.py` or `my_task.py:MyTask`.
    A class stands in for one of its name that no file holds, as one from a notebook.
    """
    _classes.extend(name for name in names if isinstance(name, type))
    for name in names:
        if isinstance(name, type):
            continue
        bare = re.sub(r"(?i)^(pettingzoo|gym|vmas):", "", str(name).strip())
        for code in (bare, bare.rpartition(":")[0]):
            is_file = code.lower().endswith(".py")
            _allowed.add(Path(code).expanduser().resolve() if is_file else code)


def trusted_classes() -> list[type]:
    return list(_classes)


@contextlib.contextmanager
def asking(stored: Path | None) -> Iterator[None]:
    """Within it, names come from this stored run or file, and not from the user."""
    token = _asking_for.set(stored)
    try:
        yield
    finally:
        _asking_for.reset(token)


def permit(code: Code) -> None:
    """Call it before importing. What the user has named once is allowed from then on."""
    stored = _asking_for.get()
    if stored and code not in _allowed and not is_bridged(code):
        claim = f"{stored} needs the Python in {str(code)!r}, and importing that runs it."
        if not (sys.stdin and sys.stdin.isatty() and _agrees(f"{claim} Go on? [y/N] ")):
            flag = f"--trust {shell.quote(code) if str(code).isprintable() else 'FILE'}"
            raise UsageError(f"{claim}\nIf you trust it, add {flag} (in Python, call swarm.trust).")
    _allowed.add(code)


def stand_in(missing: Path) -> Path | None:
    """A trusted file of the same name, for a run that was made on another machine."""
    files = (code for code in _allowed if isinstance(code, Path) and code.name == missing.name)
    return next(filter(Path.is_file, sorted(files)), None) if _asking_for.get() else None


def is_bridged(code: Code) -> bool:
    """Installed, that is: a folder of the same name in the working one does not count."""
    library = code.partition(".")[0] if isinstance(code, str) else ""
    found = library in BRIDGED and importlib.util.find_spec(library)
    return bool(found and found.origin and Path(found.origin).parents[1] != Path.cwd())


def _agrees(question: str) -> bool:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
