"""Scenarios and learners that come from Python as classes or objects, turned into settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from swarm.core.errors import UsageError
from swarm.experiments.config.layers import merge
from swarm.learners.catalog import name_and_options
from swarm.scenarios.catalog import Task


def settings_of(key: str, given: Any) -> dict[str, Any]:
    """A flat table with the name under `key`, such as "learner", and the options below it."""
    if given is None or isinstance(given, str | Path | Mapping):
        return merge({key: given})
    if key == "scenario":
        task = Task.of(given)
        name, options = task.name, dict(task.options)
    else:
        name, options = name_and_options(given)
    if "name" in options:
        raise UsageError(f"{key}.name says which to use, so an option needs another name")
    return merge({key: name}, {f"{key}.{option}": value for option, value in options.items()})


def cast_of(opponents: Mapping[str, Any] | None) -> dict[str, Any]:
    """The settings of each opposing team, under `opponent.TEAM`."""
    return merge(*(settings_of(f"opponent.{team}", who) for team, who in (opponents or {}).items()))


def names_in(table: Mapping[str, Any]) -> dict[str, Any]:
    """Its entries that say which scenario, learner or opponent, without their options."""
    return {key: name for key, name in table.items() if "." not in key.removeprefix("opponent.")}
