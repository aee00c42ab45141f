"""What a release has made public stays: public_surface.txt lists it, a name on each line.

After a name come its parameters or flags. `=` marks an optional one, and those after `*` are
passed by name. A later release may add lines and optional parameters, and take nothing away.
"""

import dataclasses
import importlib
import inspect
import itertools
from pathlib import Path

import pytest
import typer

from swarm.experiments.cli import app
from swarm.learners import Recipe
from swarm.learners.aliases import ALIASES, meanings
from swarm.learners.catalog import NAMES
from swarm.scenarios.catalog import SCENARIOS

FLOORS = ("swarm", "swarm.agents", "swarm.experiments", "swarm.learners", "swarm.scenarios")
MODULES = (*FLOORS, "swarm.learners.losses")
LINES = (Path(__file__).parent / "public_surface.txt").read_text().splitlines()
PINNED = {name: parameters for name, *parameters in map(str.split, LINES)}


def signature(thing):
    if not callable(thing) or getattr(thing, "_is_protocol", False):
        return []
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return []
    if inspect.isclass(thing) and issubclass(thing, Recipe) and thing is not Recipe:
        return learner_options(thing)  # by name, since the order of the groups may change
    words = []
    for name, parameter in inspect.signature(thing).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        words += [stars + name + "=" * (parameter.default is not parameter.empty)] * (
            name != "self"
        )
    return words


def options(cls):
    return ["*", *(f"{field.name}=" for field in dataclasses.fields(cls))]


def learner_options(cls):
    aliases = [alias for alias in ALIASES if meanings(cls, alias)]
    return [*options(cls), *(f"{name}=" for name in dict.fromkeys([*aliases, *cls.ignored]))]


def flags(command):
    words = [parameter.opts[0] + "=" * (not parameter.required) for parameter in command.params]
    return [*(w for w in words if w[0] != "-"), "*", *(w for w in words if w[0] == "-")]


def surface():
    found = {f"scenario:{name}": options(cls) for name, cls in SCENARIOS.items()}
    found |= {f"learner:{name}": learner_options(cls) for name, cls in NAMES.items()}
    commands = typer.main.get_command(app).commands
    found |= {f"command:{name}": flags(command) for name, command in commands.items()}
    for floor in map(importlib.import_module, MODULES):
        found |= {f"{floor.__name__}.{n}": signature(getattr(floor, n)) for n in floor.__all__}
    return found


def member(name):
    path, _, attribute = name.rpartition(".")
    floor, _, cls = path.rpartition(".")
    return signature(getattr(getattr(importlib.import_module(floor), cls), attribute))


def is_ordered(word):
    return word != "*" and not word.startswith("**")


def accepts(now, then):
    """Whether every call that was valid `then` is valid `now`, and means the same."""
    (ordered, named), (was_ordered, was_named) = (
        (list(itertools.takewhile(is_ordered, words)), set(words) - {"*"}) for words in (now, then)
    )
    bare = [[word.rstrip("=") for word in words] for words in (ordered, was_ordered)]
    kept = all(word in named or f"{word}=" in named for word in was_named)
    optional = all(word.endswith("=") or word[0] == "*" for word in named - was_named)
    return bare[0][: len(bare[1])] == bare[1] and kept and optional


def test_nothing_public_has_gone_or_changed():
    found = surface()
    now = {name: found[name] if name in found else member(name) for name in PINNED}
    assert {name: now[name] for name in PINNED if not accepts(now[name], PINNED[name])} == {}


def test_all_that_is_public_is_pinned():
    new = {name: set(words) - set(PINNED.get(name, ())) for name, words in surface().items()}
    assert {name: words for name, words in new.items() if words or name not in PINNED} == {}


@pytest.mark.parametrize(
    ("now", "kept"),
    [
        ("a b= * c=", True),
        ("a= b= d= * e= c=", True),
        ("b= a * c=", False),
        ("a b * c=", False),
        ("a * b= c=", False),
        ("a b=", False),
        ("a b= * c= d", False),
    ],
)
def test_a_break_is_told_from_an_addition(now, kept):
    assert accepts(now.split(), ["a", "b=", "*", "c="]) == kept
