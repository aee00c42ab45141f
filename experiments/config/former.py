"""What a stored config means by an option that it lacks: the behaviour before the option came."""

from collections.abc import Mapping
from typing import Any

from swarm.core.errors import plain
from swarm.io.formats import FORMAT
from swarm.learners.aliases import aliases_of, meanings
from swarm.learners.catalog import stock_recipe
from swarm.learners.memory.defaults import SHRINKING

# By the format that brought them, learners' options with the value that earlier runs had.
FORMER_DEFAULTS: dict[int, dict[str, Any]] = {
    2: {
        "last_action": False,
        "mixer_skip": False,
        "pooling": "none",
        "reshuffle": False,
        "separate_grad_clip": False,
        "stagger": False,
        "updates_per_target": 16,
    },
}


def with_former_defaults(flat: Mapping[str, Any]) -> dict[str, Any]:
    """A flat table, with the options that its `format` did not have yet spelled out."""
    stored_format, given = flat.get("format", FORMAT), set(map(plain, flat))
    former: dict[str, Any] = {}
    for version, defaults in FORMER_DEFAULTS.items():
        if isinstance(stored_format, int) and stored_format < version:
            former |= defaults
    is_older = bool(former)
    if "versions" in flat:  # a run spells out every option, so it had none that it does not name
        former = {"pooling": "none", "mixer_skip": False} | former
    added: dict[str, Any] = {}
    for key, name in flat.items():
        names_a_learner = key == "learner" or key.rpartition(".")[0] == "opponent"
        if names_a_learner and (recipe := stock_recipe(str(name))):
            added |= {
                f"{key}.{option}": former[option] for option in former if meanings(recipe, option)
            }
            if is_older:
                added |= _unshrunk(recipe, key, given)
    return dict(flat) | {key: value for key, value in added.items() if plain(key) not in given}


def _unshrunk(recipe: type, key: str, given: set[str]) -> dict[str, Any]:
    """In format 1, no default shrank to fit a large team."""
    return {
        f"{key}.{option}": getattr(recipe, option)
        for option in SHRINKING
        if hasattr(recipe, option)
        and not any(plain(f"{key}.{alias}") in given for alias in aliases_of(recipe, option))
    }
