"""From a name such as `pettingzoo:MODULE`, `gym:ID` or `vmas:NAME` to its Source."""

import importlib
import inspect
import sys
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import pettingzoo
from gymnasium.envs.registration import load_env_creator

from swarm.bridges.gym_adapters import from_gymnasium
from swarm.bridges.options import STEP_LIMIT
from swarm.bridges.source import Source, blamed_on
from swarm.bridges.turns import turn_based
from swarm.bridges.vmas import from_vmas
from swarm.core.errors import UsageError, choose, plain
from swarm.io import consent, plugins
from swarm.io.user_code import UserCode, is_installed

_own_modules: dict[str, UserCode] = {}  # as they were when this process imported them


def find(name: str) -> Source:
    library, _, target = (part.strip() for part in name.partition(":"))
    if not target:
        raise UsageError(
            "name an environment, as in pettingzoo:mpe2.simple_v3, gym:CartPole-v1 or vmas:balance"
        )
    finders = {"pettingzoo": _from_pettingzoo, "vmas": from_vmas}
    with blamed_on(name, "failed to load"):
        return finders.get(plain(library), _from_gymnasium)(target)


def code_of(source: Source) -> UserCode | None:
    """None for an installed library."""
    if source.imported.lower().endswith(".py"):
        return plugins.code_of(Path(source.imported))
    return _own_modules.get(source.imported)


def _from_pettingzoo(target: str) -> Source:
    if target.lower().endswith(".py"):
        path = Path(target).expanduser().resolve()
        target, module = str(path), plugins.load_module(path)
    elif "/" in target:
        return _from_registry(target)
    else:
        module = _import(target)
    if callable(entry := getattr(module, "parallel_env", None)):
        construct = entry
    elif callable(entry := getattr(module, "env", None)):
        construct = partial(turn_based, entry)
    else:
        raise UsageError(f"{target} has no parallel_env, and no env for a turn-based game")
    return Source(f"pettingzoo:{target}", construct, *_arguments(entry, module), target)


def _from_registry(target: str) -> Source:
    registry = {**pettingzoo.aec_registry, **pettingzoo.parallel_registry}
    target = _registered(target, registry, "PettingZoo environment")
    if target in pettingzoo.parallel_registry:
        construct = partial(pettingzoo.make, "parallel", target)
    else:
        construct = partial(turn_based, partial(pettingzoo.make, "aec", target))
    declared, spec = dict[str, Any](), registry[target]
    if isinstance(spec.entry_point, str):
        module_name, _, function = spec.entry_point.partition(":")
        module = _import_family(module_name, spec.namespace)
        declared, _ = _arguments(getattr(module, function, module), module)
    return Source(f"pettingzoo:{target}", construct, declared, open_ended=True)


def _import_family(module: str, family: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not module.startswith("pettingzoo."):
            raise
        raise UsageError(
            f'this environment needs {error.name}; run: pip install "pettingzoo[{family}]"'
        ) from None


def _arguments(entry: Any, module: Any) -> tuple[dict[str, Any], bool]:
    """PettingZoo's own modules hide them behind **kwargs, and declare them on raw_env."""
    declared, open_ended = _parameters(entry)
    if not declared and open_ended and hasattr(module, "raw_env"):
        return _parameters(module.raw_env)
    return declared, open_ended


def _from_gymnasium(target: str) -> Source:
    module, colon, env_id = target.rpartition(":")
    if module:
        _import(module)  # it registers the environment
    env_id = _registered(env_id, gymnasium.registry, "Gymnasium environment")
    spec = gymnasium.spec(env_id)
    entry = spec.entry_point
    declared, open_ended = _parameters(load_env_creator(entry) if isinstance(entry, str) else entry)
    declared |= {"max_episode_steps": spec.max_episode_steps or STEP_LIMIT} | spec.kwargs
    name = f"gym:{module}{colon}{env_id}"
    return Source(name, partial(from_gymnasium, env_id), declared, open_ended, module)


def _registered(name: str, registry: Collection[str], what: str) -> str:
    """Without a version, it is the last that was registered."""
    if name in registry:
        return name
    versions = [known for known in registry if plain(known).startswith(f"{plain(name)}_v")]
    return choose([name, *versions][-1], registry, what)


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
