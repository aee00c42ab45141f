"""Hashes of the user's files, by which a run knows that one of them was edited."""

from collections.abc import Mapping
from typing import Any

from swarm.bridges import is_outside, sources
from swarm.experiments.config.settings import Settings
from swarm.io import plugins
from swarm.io.user_code import UserCode

ACCEPT = "--accept-edits"


def code_hashes(settings: Settings) -> dict[str, dict[str, str]]:
    """By what the code is for, and then by file."""
    opponents = {f"opponent {team}": who for team, who in settings.opponents.items()}
    named = {"scenario": settings.scenario, "learner": settings.learner} | opponents
    names = {role: who.name for role, who in named.items()}
    for role, who in ({"learner": settings.learner} | opponents).items():
        names |= {f"{role} {option}": name for option, name in who.modules.items()}
    return {role: code.hashes for role, name in names.items() if (code := _code(name))}


def edited_files(stored: Mapping[str, Any], settings: Settings) -> list[str]:
    """Those that differ from their `stored` hashes. A run of format 1 has none to differ from."""
    edited = []
    for role, now in code_hashes(settings).items():
        then = stored.get(role, now)
        edited += [file for file in then | now if then.get(file) != now.get(file)]
    return list(dict.fromkeys(edited))


def _code(name: str) -> UserCode | None:
    if is_outside(name):
        return sources.code_of(sources.find(name))
    return plugins.code_of(plugins.split(name)[0]) if plugins.is_plugin(name) else None
