"""The source of a notebook's cells, which Python keeps in `linecache` and in no file."""

import hashlib
import inspect
import linecache
from typing import Any

_PLAIN = (bool, int, float, str, tuple)


def digest(cls: type) -> str | None:
    """A short hash of the cells that define a class, or None if they do not identify it."""
    if "<locals>" in cls.__qualname__:  # each call of its function may make another
        return None
    bases = [base for base in cls.__mro__ if base.__module__ == cls.__module__]
    members = [member for base in bases for member in vars(base).values()]
    files = [member.__code__.co_filename for member in members if inspect.isfunction(member)]
    texts = {"".join(linecache.getlines(file)) for file in packed().keys() & files}
    if not texts:
        return None
    values = [member for member in members if isinstance(member, _PLAIN)]
    return hashlib.sha256(repr((sorted(texts), values)).encode()).hexdigest()[:6]


def packed() -> dict[str, Any]:
    """A worker needs the cells too, because a scenario's rules are compiled from their source."""
    # An entry is (size, time of the file's last change, lines, name).
    entries = linecache.cache.copy().items()
    return {file: entry for file, entry in entries if len(entry) == 4 and entry[1] is None}


def adopt(cells: dict[str, Any]) -> None:
    linecache.cache.update(cells)
