"""Settings as people give them, in files and flags, brought into one flat table.

Its keys are general ones such as `seed`, the names `scenario`, `learner` and `opponent.TEAM`, and
their options `scenario.X`, `learner.X` and `opponent.TEAM.X`.
"""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from swarm.core.errors import UsageError, choose, plain
from swarm.io.consent import asking, trust
from swarm.io.formats import check_format
from swarm.io.plugins import is_plugin
from swarm.learners.aliases import overridden_by

SECTIONS = ("scenario", "learner", "opponent")
SWITCHES = ("control", "sharing", "actions")  # learner options that may stand alone
BUDGETS = ("steps", "seconds")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.expanduser().read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


def reading(
    path: str | Path | None, table: Mapping[str, Any], *named: Any
) -> AbstractContextManager[None]:
    """Within it, a config that a run stored imports only the Python that is `named` again."""
    for names in filter(None, named):
        names = names.split(",") if isinstance(names, str) else names
        trust(*(names.values() if isinstance(names, Mapping) else names))
    stored = Path(path) if path and "format" in table else None
    if stored:
        check_format(table["format"], stored)
    return asking(stored)


def assignments(texts: Iterable[str] | None, flag: str) -> dict[str, str]:
    """The repeated `KEY=VALUE` of a flag. The last for a key counts."""
    pairs = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise UsageError(f"{flag} takes NAME=VALUE, not {text!r}")
        pairs[key] = value
    return pairs


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """One flat table from nested or flat ones. Later layers win, and None means not given."""
    merged: dict[str, tuple[str, Any]] = {}
    latest = {plain(key): value for layer in layers for key, value in _flatten(layer)}
    for layer in layers:
        own: dict[str, tuple[str, Any]] = {}
        for key, value in _flatten(layer):
            if plain(key) in own and own[plain(key)][1] != value:
                raise UsageError(f"{key} is given twice: as {own[plain(key)][1]!r} and {value!r}")
            own[plain(key)] = key, value
        if own.keys() & BUDGETS:  # a later budget replaces an earlier one of either kind
            merged = {key: entry for key, entry in merged.items() if key not in BUDGETS}
        for key in own:
            learner = latest.get(key.rpartition(".")[0], "")
            # A learner of one's own may use an alias and its option as two different names.
            if not is_plugin(str(learner)):
                for other in other_spellings(key):
                    merged.pop(other, None)
        merged |= own
    return dict(merged.values())


def other_spellings(key: str) -> list[str]:
    """The keys whose values give way when this one is given later."""
    owner, dot, name = plain(key).rpartition(".")
    if owner not in ("", "learner") and not owner.startswith("opponent."):
        return []
    return [f"{owner}{dot}{other}" for other in overridden_by(name)]


def section(flat: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The entries under `name.`, without that prefix."""
    prefix = plain(f"{name}.")
    return {
        key[len(prefix) :]: value for key, value in flat.items() if plain(key).startswith(prefix)
    }


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        first, *rest = f"{prefix}{key}".split(".")
        first = choose(first, SECTIONS, "group of settings") if rest else plain(first)
        path = ["learner", first] if first in SWITCHES else [first, *rest]
        depth = 2 if first == "opponent" else 1  # of the key that holds a name
        if isinstance(value, Mapping) and first != "versions" and len(path) <= depth:
            yield from _flatten(value, ".".join(path) + ".")
        elif value is not None:
            named = len(path) == depth + 1 and plain(path[-1]) == "name"
            yield ".".join(path[:depth] if named else path), value
