"""A Source of outside environments, and its options as people type them."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, make_dataclass, replace
from typing import Any, TypeVar

from swarm.bridges.options import InstanceOptions, TeamOptions
from swarm.core.errors import UsageError, choose, plain
from swarm.core.options import TypedFloat, configure, count, option
from swarm.io.failures import brief

Own = TypeVar("Own", bound=TeamOptions)

_WORDS = {"true": True, "false": False, "none": None, "null": None}


@dataclass(frozen=True)
class Source:
    name: str
    construct: Callable[..., Any]  # gives a PettingZoo parallel environment, or a batch of VMAS
    declared: dict[str, Any]  # the constructor's known arguments, with their defaults
    open_ended: bool  # whether it takes others too
    imported: str = ""  # the file or module that the name gives, if it gives one
    own_options: type[TeamOptions] = InstanceOptions

    @property
    def own(self) -> dict[str, Any]:
        """The bridge's options and their defaults. Most give way to an argument of their name."""
        return {
            field.name: field.default
            for field in fields(self.own_options)
            if field.name not in self.declared or field.name in ("teams", "step_limit")
        }

    @property
    def defaults(self) -> dict[str, Any]:
        return self.declared | self.own

    def spell(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options under their right names, with their values as they were typed."""
        known, spelled = {plain(name) for name in self.defaults}, {}
        for key, value in options.items():
            exact = key in self.defaults or (self.open_ended and plain(key) not in known)
            name = key if exact else choose(key, self.defaults, "scenario option")
            if name in spelled:
                raise UsageError(f"scenario.{name} is given twice, in different spellings")
            spelled[name] = value
        return spelled

    def split(self, options: Mapping[str, Any], kind: type[Own]) -> tuple[Own, dict[str, Any]]:
        """The bridge's own options, and the constructor's arguments.

        An argument's text is read as a Python literal, unless its default is text too.
        """
        arguments = self.spell(options)
        own = {name: arguments.pop(name) for name in self.own if name in arguments}
        if (common := plain(str(own.get("common_reward")))) in ("true", "false"):
            own["common_reward"] = "sum" if common == "true" else "none"  # as EPyMARL has it
        teams = own.pop("teams", "")  # it has many forms, which `form_teams` reads
        return replace(configure(kind, own, "scenario"), teams=teams), {
            name: _literal(value, self.declared.get(name), f"scenario.{name}")
            for name, value in arguments.items()
        }

    def as_options(self) -> type:
        """A dataclass that describes the known options, as a scenario's class does."""
        theirs = [
            (name, object, option(_shown(default), ""))
            for name, default in self.declared.items()
            if name not in self.own
        ]
        about = {
            "__doc__": "An outside environment. Options without a meaning go to its constructor."
        }
        return make_dataclass(
            "Options", theirs, bases=(self.own_options,), namespace=about, frozen=True
        )


@contextmanager
def blamed_on(name: str, what: str) -> Iterator[None]:
    """Report a failure of outside code in one line."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"{name} {what}: {brief(error)}") from error


def _shown(default: Any) -> Any:
    return default if isinstance(default, int | float | None) else str(default)


def _literal(value: Any, default: Any, label: str) -> Any:
    if type(default) is int and isinstance(value, TypedFloat):
        return count(value, label)
    if not isinstance(value, str) or isinstance(default, str):
        return value
    try:
        literal = (
            _WORDS[plain(value)] if plain(value) in _WORDS else ast.literal_eval(value.strip())
        )
    except (ValueError, SyntaxError, TypeError):
        literal = value
    if isinstance(default, bool) and isinstance(literal, str):  # any text would count as true
        raise UsageError(f"{label} must be true or false, not {value!r}")
    if type(default) in (int, float) and re.fullmatch(r"\s*[+-]?\d+,\d+\s*", value):
        raise UsageError(f"{label} must be one number, written without a comma, not {value!r}")
    whole = isinstance(literal, float) and literal.is_integer()
    if type(default) is int and (whole or isinstance(literal, str)):
        return count(value, label)
    return literal
