"""From `pettingzoo:MODULE` or `gym:ID`, and options as people type them, to an environment."""

import ast
import importlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, make_dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import pettingzoo
from gymnasium.envs.registration import load_env_creator

from swarm.core.errors import UsageError, choose, plain
from swarm.core.options import TypedFloat, count, option
from swarm.io import consent, plugins
from swarm.io.failures import brief
from swarm.io.user_code import UserCode, is_installed

STEP_LIMIT = 10_000  # some environments never end an episode, and evaluation would hang
OWN_OPTIONS = {"teams": "", "step_limit": STEP_LIMIT}  # the bridge's, not the constructor's
_ABOUT = {
    "teams": "such as adversary,agent or us:a_0+a_1,them:a_2; by default all are one team",
    "step_limit": "an episode is cut after this many steps",
}
_WORDS = {"true": True, "false": False, "none": None, "null": None}

_own_modules: dict[str, UserCode] = {}  # as they were when this process imported them


@dataclass(frozen=True)
class Source:
    name: str
    construct: Callable[..., Any]  # gives a PettingZoo parallel environment
    defaults: dict[str, Any]  # the options that are known, the bridge's among them
    open_ended: bool  # whether the constructor takes others too
    imported: str = ""  # the file or module that the name gives, if it gives one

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

    def values(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options with text read as Python literals, unless the default is text too."""
        return {
            name: _literal(value, self.defaults.get(name), f"scenario.{name}")
            for name, value in self.spell(options).items()
        }

    @property
    def code(self) -> UserCode | None:
        """None for an installed library."""
        if self.imported.lower().endswith(".py"):
            return plugins.code_of(Path(self.imported))
        return _own_modules.get(self.imported)

    def as_options(self) -> type:
        """A dataclass that describes the known options, as a scenario's class does."""
        fields = [
            (name, object, option(_shown(default), _ABOUT.get(name, "")))
            for name, default in self.defaults.items()
        ]
        about = "An outside environment. Options without a meaning go to its constructor."
        return make_dataclass("Options", fields, namespace={"__doc__": about})


def find(name: str) -> Source:
    library, _, target = name.strip().partition(":")
    library, target = "pettingzoo" if plain(library) == "pettingzoo" else "gym", target.strip()
    if not target:
        raise UsageError("name an environment, as in pettingzoo:mpe2.simple_v3 or gym:CartPole-v1")
    with blamed_on(name, "failed to load"):
        return _from_pettingzoo(target) if library == "pettingzoo" else _from_gymnasium(target)


@contextmanager
def blamed_on(name: str, what: str) -> Iterator[None]:
    """Report a failure of outside code in one line."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"{name} {what}: {brief(error)}") from error


class Solo:
    """A Gymnasium environment as a parallel environment of one agent."""

    def __init__(self, env_id: str, **options: Any) -> None:
        self.env = gymnasium.make(env_id, **options)
        self.metadata, self.render, self.close = self.env.metadata, self.env.render, self.env.close
        self.possible_agents = self.agents = ["agent"]

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.env.observation_space

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.env.action_space

    def reset(self, seed: int) -> list[dict[str, Any]]:
        return [{"agent": part} for part in self.env.reset(seed=seed)]

    def step(self, actions: Mapping[str, Any]) -> list[dict[str, Any]]:
        return [{"agent": part} for part in self.env.step(actions["agent"])]


def _from_pettingzoo(target: str) -> Source:
    if target.lower().endswith(".py"):
        path = Path(target).expanduser().resolve()
        target, module = str(path), plugins.load_module(path)
    elif "/" in target:
        return _from_registry(target)
    else:
        module = _import(target)
    if not callable(getattr(module, "parallel_env", None)):
        turns = "; turn-based (AEC) environments are not supported" * hasattr(module, "env")
        raise UsageError(f"{target} has no parallel_env{turns}")
    # PettingZoo's own modules hide the arguments behind **kwargs, and declare them on raw_env.
    declared, open_ended = _parameters(module.parallel_env)
    if not declared and open_ended and hasattr(module, "raw_env"):
        declared, open_ended = _parameters(module.raw_env)
    name = f"pettingzoo:{target}"
    return Source(name, module.parallel_env, declared | OWN_OPTIONS, open_ended, target)


def _from_registry(target: str) -> Source:
    if target in pettingzoo.aec_registry and target not in pettingzoo.parallel_registry:
        raise UsageError(f"{target} is turn-based (AEC), which is not supported")
    target = choose(target, pettingzoo.parallel_registry, "PettingZoo environment")
    construct = partial(pettingzoo.make, "parallel", target)
    return Source(f"pettingzoo:{target}", construct, OWN_OPTIONS, open_ended=True)


def _from_gymnasium(target: str) -> Source:
    module, colon, env_id = target.rpartition(":")
    if module:
        _import(module)  # it registers the environment
    if env_id not in gymnasium.registry:
        newest_last = reversed(gymnasium.registry)
        versions = (known for known in newest_last if plain(known).startswith(f"{plain(env_id)}_v"))
        env_id = choose(next(versions, env_id), gymnasium.registry, "Gymnasium environment")
    spec = gymnasium.spec(env_id)
    entry = spec.entry_point
    declared, open_ended = _parameters(load_env_creator(entry) if isinstance(entry, str) else entry)
    declared |= spec.kwargs | {"max_episode_steps": spec.max_episode_steps or STEP_LIMIT}
    name = f"gym:{module}{colon}{env_id}"
    return Source(name, partial(Solo, env_id), declared | OWN_OPTIONS, open_ended, module)


def _import(module: str) -> Any:
    consent.permit(module)
    plugins.note_module(module)
    # As with `python -m`, a module in the working folder is found; installed ones come first.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    is_new = module not in sys.modules or module not in _own_modules
    imported = importlib.import_module(module)
    file = Path(getattr(imported, "__file__", None) or "")
    if is_new and file.suffix == ".py" and not is_installed(module.partition(".")[0]):
        depth = module.count(".") + (file.name == "__init__.py")
        _own_modules[module] = UserCode.read(file, file.parents[depth])
    return imported


def _parameters(function: Any) -> tuple[dict[str, Any], bool]:
    """The named arguments with their defaults, and whether others are taken."""
    parameters = inspect.signature(function).parameters.values()
    named = (p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    defaults = {p.name: None if p.default is p.empty else p.default for p in named}
    return defaults, any(p.kind is p.VAR_KEYWORD for p in parameters)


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
