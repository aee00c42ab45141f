"""From the names that a user gives to the labelled scenarios, learners and policies of a study."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from swarm.bridges import is_outside
from swarm.core.errors import UsageError, plain
from swarm.experiments.config.former import with_former_defaults
from swarm.experiments.config.layers import merge, reading, section
from swarm.experiments.config.objects import settings_of
from swarm.experiments.config.toml import read_toml
from swarm.experiments.evaluation.opponents import is_path
from swarm.experiments.runs import pretrained
from swarm.io.classes import is_class_name, short_name
from swarm.io.plugins import is_plugin
from swarm.learners.catalog import NAMES, recipe_class
from swarm.learners.catalog import proper_name as learner_name
from swarm.scenarios.catalog import Task
from swarm.scenarios.catalog import proper_name as scenario_name

Table = dict[str, Any]  # flat, as `config.merge` makes it
Names = str | Sequence[str] | None

MOST_VARIANTS, LONGEST_LABEL = 32, 60
NAMED_POLICIES = dict.fromkeys(("random", "scripted", pretrained.NAME))
_EQUAL_FOR_ALL = ("scenario", "steps", "seconds", "seed", "episodes", "team", "engine")


def label_objects(kind: str, given: object) -> tuple[list[str], dict[str, Table]]:
    """Names for what Python gives, and the settings behind those that are labels.

    It is a name, a class or an object, a list of them, or a dict of them by label.
    """
    if given is None or isinstance(given, str):
        return split_names(given, f"{kind}s"), {}
    items = given if isinstance(given, Iterable) else [given]
    pairs = given.items() if isinstance(given, Mapping) else [(None, item) for item in items]
    names, tables = [], {}
    for label, item in pairs:
        if label is None and isinstance(item, str | Path):
            names += split_names([str(item)], f"{kind}s")
            continue
        table = settings_of(kind, item)
        name, table = _entry(kind, str(table.get(kind, label)), table)
        if label is None:
            options = (f"{key}={value}" for key, value in section(table, kind).items())
            label = " ".join([name, *options])
            label = label if len(label) <= LONGEST_LABEL else name
        if not (label := str(label).strip()):
            raise UsageError(f"one of the {kind}s has an empty label")
        names.append(label)
        tables[label] = table
    return names, tables


def choose_all(
    kind: str,
    asked: Names,
    listed: object,
    labelled: object,
    shared: Table,
    objects: Mapping[str, Table],
) -> dict[str, Table]:
    """The scenarios or the learners of a study: those `asked` for, or else all in its file.

    A named `[learner]` or `[scenario]` table, as a run's config has, is moved out of `shared`:
    its options belong to that one alone.
    """
    if isinstance(listed, Mapping) and labelled is None:
        listed, labelled = None, listed
    known = _labelled(kind, labelled or {})
    names = [*split_names(listed, f"{kind}s"), *known]
    if kind in shared:
        table = {key: shared.pop(key) for key in list(shared) if key.split(".")[0] == kind}
        label, table = _entry(kind, str(table[kind]), table)
        for name, own in known.items():
            if plain(str(own.get(kind, table[kind]))) == plain(table[kind]):
                known[name] = merge(table, own)
        known, names = {label: table} | known, names or [label]
    known = dict(objects) | {label: own for label, own in known.items() if label not in objects}

    chosen: dict[str, Table] = {}
    for name in split_names(asked, f"{kind}s") or names:
        found = next((label for label in known if plain(label) == plain(name)), None)
        label, table = (found, {kind: found} | known[found]) if found else _entry(kind, name, {})
        _check_label(label, chosen)
        chosen[label] = table
    if not 1 <= len(chosen) <= MOST_VARIANTS:
        example = "swarm compare predator_prey --learners idqn,openai-es"
        raise UsageError(f"name from 1 to {MOST_VARIANTS} {kind}s, as in: {example}")
    return chosen


def is_policy(name: str, labels: Iterable[str]) -> bool:
    """Whether a name among the learners means a policy that does not train."""
    if plain(name) in map(plain, labels) or name.lower().endswith(".toml"):
        return False
    return plain(name) in NAMED_POLICIES or is_path(name, known=NAMES)


def choose_policies(given: object, learners: Iterable[str]) -> dict[str, str]:
    """By label, from names and paths or from a table of them."""
    if isinstance(given, Mapping):
        pairs = [(label, str(who)) for label, who in given.items()]
    else:
        names = split_names(given, "policies")
        pairs = [(name.rstrip("/")[-LONGEST_LABEL:], name) for name in names]
    if len(pairs) > MOST_VARIANTS:
        raise UsageError(f"name at most {MOST_VARIANTS} policies")
    chosen: dict[str, str] = {}
    for label, who in pairs:
        _check_label(label, [*learners, *chosen])
        chosen[label] = who
    return chosen


def _check_label(label: str, taken: Iterable[str]) -> None:
    if plain(label) in map(plain, taken):
        raise UsageError(f"{label} is named twice; label each in a study file, or in a dict")
    if len(label) > LONGEST_LABEL or not label.isprintable():
        raise UsageError(f"a label is up to {LONGEST_LABEL} printable characters: {label!r}")


def _entry(kind: str, name: str, table: Table) -> tuple[str, Table]:
    """The label and the settings for a name, or for a config file such as `swarm tune` writes."""
    if name.lower().endswith(".toml"):
        stored = with_former_defaults(merge(read_toml(Path(name))))
        if kind not in stored:
            raise UsageError(f"{name} names no {kind}")
        with reading(name, stored):  # imports any Python of its own, or refuses to
            load = recipe_class if kind == "learner" else lambda name: Task(name).resolved()
            load(stored[kind])
        return Path(name).stem, merge({kind: section(stored, kind) | {"name": stored[kind]}})
    name = (learner_name if kind == "learner" else scenario_name)(name)
    is_own = is_plugin(name) or (is_class_name(name) and not is_outside(name))
    label = short_name(name) if is_own else name
    if len(label) > LONGEST_LABEL:  # as the full path of `pettingzoo:FILE.py` may be
        label = Path(label).stem
    return label, table | {kind: name}


def _labelled(kind: str, tables: object) -> dict[str, Table]:
    """`[variants.LABEL]` holds a run's settings, and `[scenarios.LABEL]` a scenario's options."""
    group = "variants" if kind == "learner" else "scenarios"
    if not isinstance(tables, Mapping) or not all(isinstance(t, Mapping) for t in tables.values()):
        raise UsageError(f"write each of the {group} as a table, under [{group}.LABEL]")
    if not all(label.strip() for label in tables):
        raise UsageError(f"one of the {group} has an empty label")
    if kind == "scenario":
        return {label: merge({kind: table}) for label, table in tables.items()}
    variants = {label: merge(table) for label, table in tables.items()}
    for label, table in variants.items():
        for key in table:
            if key.split(".")[0] in _EQUAL_FOR_ALL:
                raise UsageError(f"variant {label} sets {key}, which must be the same for all")
    return variants


def split_names(given: object, what: str) -> list[str]:
    """From a list, or from text with commas."""
    items = given.split(",") if isinstance(given, str) else given or ()
    if not isinstance(items, Iterable) or not all(isinstance(item, str) for item in items):
        raise UsageError(f"{what} must be a list of names, not {given!r}")
    return [item.strip() for item in items if item.strip()]
