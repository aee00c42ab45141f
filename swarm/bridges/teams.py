"""Roles and teams for agents that come with nothing but a name and two spaces."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from swarm.core.errors import UsageError, choose

EVERYONE, THE_REST = "agents", "others"


def stem(name: str) -> str:
    """A name without its number: "adversary" for "adversary_2"."""
    return re.sub(r"[\W_]*\d+$", "", name) or "agent"


def infer_roles(names: Sequence[str], spaces: Sequence[object]) -> list[str]:
    """Agents share a role if they share a stem and their spaces."""
    variants: dict[str, list[object]] = {}
    roles = []
    for name, own in zip(names, spaces, strict=True):
        seen = variants.setdefault(stem(name), [])
        if own not in seen:
            seen.append(own)
        roles.append(f"{stem(name)}.{seen.index(own) + 1}" if seen.index(own) else stem(name))
    return roles


def form_teams(names: Sequence[str], wish: Any) -> dict[str, list[int]]:
    """Each team's agents, by index, from `scenario.teams`. Whoever is left over forms one more."""
    if not wish:
        return {EVERYONE: list(range(len(names)))}
    groups: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        for label in {name, stem(name)}:
            groups.setdefault(label, []).append(index)
    teams: dict[str, list[int]] = {}
    free = set(range(len(names)))
    for team, members in _entries(wish):
        labels = [choose(member, sorted(groups), "agent in scenario.teams") for member in members]
        chosen = {index for label in labels for index in groups[label]}
        team = team or re.sub(r"\W", "_", labels[0])
        if not re.fullmatch(r"\w+", team) or team in teams or not chosen:
            raise UsageError(
                f"scenario.teams: {team!r} needs members, and a name of its own "
                "in letters, digits and _"
            )
        if chosen - free:
            raise UsageError(f"scenario.teams puts {names[min(chosen - free)]} in two teams")
        teams[team], free = sorted(chosen), free - chosen
    if free:
        teams[THE_REST] = sorted({*teams.get(THE_REST, ()), *free})
    return teams


def _entries(wish: Any) -> list[tuple[str, list[str]]]:
    """From "adversary,agent", "red:a_0+a_1,blue:a_2", a list of such entries, or a table."""
    if isinstance(wish, Mapping):
        return [(str(team), _words(members)) for team, members in wish.items()]
    text = ",".join(map(str, wish)) if isinstance(wish, list | tuple) else str(wish)
    parts = (entry.replace("=", ":").rpartition(":") for entry in text.split(",") if entry.strip())
    return [("_".join(_words(team)), _words(members) or [""]) for team, _, members in parts]


def _words(value: Any) -> list[str]:
    return re.findall(r"[^\s,+\[\]()'\"]+", str(value))
