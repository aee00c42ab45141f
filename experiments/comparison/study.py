"""A study: which learners meet which scenarios, from a file and from flags."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from swarm.core.errors import UsageError, choose, plain
from swarm.core.options import count
from swarm.experiments.config.former import with_former_defaults
from swarm.experiments.config.layers import (
    BUDGETS,
    RECORDS,
    SECTIONS,
    SWITCHES,
    merge,
    merge_spellings,
    reading,
    section,
)
from swarm.experiments.config.settings import General, Settings
from swarm.experiments.config.toml import read_toml
from swarm.experiments.training.plan import Plan, make_plan
from swarm.io import shell
from swarm.io.formats import FORMAT
from swarm.io.plugins import is_plugin
from swarm.learners.catalog import proper_name as learner_name
from swarm.learners.catalog import recipe_class
from swarm.scenarios.catalog import Task
from swarm.scenarios.catalog import proper_name as scenario_name

Table = dict[str, Any]  # flat, as `config.merge` makes it
Names = str | Sequence[str] | None

DEFAULT_SEEDS, MOST_SEEDS, MOST_VARIANTS, LONGEST_LABEL = 5, 1000, 32, 60
_OWN_KEYS = ("scenarios", "learners", "variants", "seeds")
_RUN_KEYS = (*vars(General()), "hall", "curriculum", *SWITCHES, *SECTIONS, *RECORDS)
_FLAGS = (*BUDGETS, *SWITCHES, "seed", "team", "engine", "device", "init")
_EQUAL_FOR_ALL = ("scenario", "steps", "seconds", "seed", "episodes", "team", "engine")


@dataclass(frozen=True)
class Study:
    """Each scenario and each variant has a label, and the settings that are its own."""

    scenarios: dict[str, Table]
    variants: dict[str, Table]
    shared: Table  # from the file: a scenario's or a variant's own settings override these
    flags: Table  # and these override all
    seeds: int
    format: int = FORMAT  # an earlier one gives options that it lacked their former values

    @classmethod
    def of(
        cls, file: Mapping[str, Any], scenarios: Names, learners: Names, seeds: object, flags: Table
    ) -> Self:
        for key in file:
            choose(key.split(".")[0], (*_OWN_KEYS, *_RUN_KEYS), "study setting")
        own = merge_spellings({k: v for k, v in file.items() if plain(k) in _OWN_KEYS})
        shared = merge({key: value for key, value in file.items() if plain(key) not in own})
        shared = {k: v for k, v in shared.items() if k.split(".")[0] not in RECORDS}
        for key in flags.keys() & {"scenario", "learner"}:
            raise UsageError(f"name the {key}s as the command's own argument, not with --set")
        seeds = count(own.get("seeds", DEFAULT_SEEDS) if seeds is None else seeds, "seeds")
        if not 1 <= seeds <= MOST_SEEDS:
            raise UsageError(f"seeds is how many to run, from 1 to {MOST_SEEDS}, not {seeds}")
        places = _choose_all("scenario", scenarios, own.get("scenarios"), None, shared)
        variants = _choose_all(
            "learner", learners, own.get("learners"), own.get("variants"), shared
        )
        return cls(places, variants, shared, flags, seeds, file.get("format", FORMAT))

    def plan(self, scenario: str, variant: str) -> Plan:
        """Of the first seed."""
        layers = self.shared, self.scenarios[scenario], self.variants[variant], self.flags
        try:
            return make_plan(Settings.parse(merge(*layers, {"format": self.format})))
        except UsageError as error:
            raise UsageError(f"{variant} on {scenario}: {error}") from error

    def command(self, settings: Settings, trust_flags: Sequence[str] = ()) -> str:
        """That runs it again. Where flags cannot say it all, it names the study's record."""
        named = {"scenario": self.scenarios, "learner": self.variants}
        given = merge(self.shared, self.flags, {name: vars(settings)[name] for name in BUDGETS})
        needs_file = self.format < FORMAT or "curriculum" in given
        if needs_file or any(
            table.keys() != {kind} or label not in (table[kind], table[kind].rpartition(":")[2])
            for kind, tables in named.items()
            for label, table in tables.items()
        ):
            return shell.join("swarm", "compare", "--config", "study.toml", *trust_flags)
        scenarios, learners = (",".join(t[kind] for t in named[kind].values()) for kind in named)
        words = ["swarm", "compare", scenarios, "--learners", learners, "--seeds", str(self.seeds)]
        for key, value in given.items():
            name = key.removeprefix("learner.") if key.removeprefix("learner.") in SWITCHES else key
            text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            words += [f"--{name}", text] if name in _FLAGS else ["--set", f"{key}={text}"]
        return shell.join(*words)


def _choose_all(
    kind: str, asked: Names, listed: object, labelled: object, shared: Table
) -> dict[str, Table]:
    """The scenarios or the learners of a study: those `asked` for, or else all in its file.

    A named `[learner]` or `[scenario]` table, as a run's config has, is moved out of `shared`:
    its options belong to that one alone.
    """
    if isinstance(listed, Mapping) and labelled is None:
        listed, labelled = None, listed
    known = _labelled(kind, labelled or {})
    names = [*_names(listed, f"{kind}s"), *known]
    if kind in shared:
        table = {key: shared.pop(key) for key in list(shared) if key.split(".")[0] == kind}
        label, table = _entry(kind, str(table[kind]), table)
        for name, own in known.items():
            if plain(str(own.get(kind, table[kind]))) == plain(table[kind]):
                known[name] = merge(table, own)
        known, names = {label: table} | known, names or [label]

    chosen: dict[str, Table] = {}
    for name in _names(asked, f"{kind}s") or names:
        found = next((label for label in known if plain(label) == plain(name)), None)
        label, table = (found, {kind: found} | known[found]) if found else _entry(kind, name, {})
        if plain(label) in map(plain, chosen):
            raise UsageError(f"{label} is named twice; label each in a study file")
        if len(label) > LONGEST_LABEL or not label.isprintable():
            raise UsageError(f"a label is up to {LONGEST_LABEL} printable characters: {label!r}")
        chosen[label] = table
    if not 1 <= len(chosen) <= MOST_VARIANTS:
        example = "swarm compare predator_prey --learners idqn,openai-es"
        raise UsageError(f"name from 1 to {MOST_VARIANTS} {kind}s, as in: {example}")
    return chosen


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
    label = name.rpartition(":")[2] if is_plugin(name) else name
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


def _names(given: object, what: str) -> list[str]:
    """From a list, or from text with commas."""
    items = given.split(",") if isinstance(given, str) else given or ()
    if not isinstance(items, Iterable) or not all(isinstance(item, str) for item in items):
        raise UsageError(f"{what} must be a list of names, not {given!r}")
    return [item.strip() for item in items if item.strip()]
