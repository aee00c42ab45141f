"""A comparison's folder: where each run lives, and whether what is there belongs to the study."""

import contextlib
import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import tomli_w

from swarm.bridges import is_outside
from swarm.core.errors import UsageError, plain
from swarm.core.options import describe
from swarm.experiments.comparison.study import Study
from swarm.experiments.config.layers import BUDGETS, merge, other_spellings
from swarm.experiments.config.settings import Choice, Settings
from swarm.experiments.config.toml import read_toml
from swarm.experiments.runs.code import ACCEPT
from swarm.experiments.runs.folder import CHECKPOINT, ERROR, RESULT, Run, contents, is_run
from swarm.experiments.training.plan import Plan
from swarm.io import plugins
from swarm.io.formats import check_format
from swarm.io.storage import write_whole
from swarm.learners.catalog import NAMES
from swarm.scenarios.catalog import SCENARIOS

RECORD = "study.toml"
RESULT_KEYS = ("final", "baselines", "parameters", "peak_memory")
EPISODE_KEYS = ("by_episode", "baselines_by_episode")  # which format 1 lacks


@dataclass(frozen=True)
class Entry:
    """One run of a comparison."""

    scenario: str
    variant: str
    plan: Plan
    run: Run

    @property
    def seed(self) -> int:
        return self.plan.settings.seed

    @property
    def budget(self) -> tuple[str, float]:
        """The column of the curve that it limits, and its amount."""
        steps, seconds = self.plan.settings.steps, self.plan.settings.seconds
        return ("steps", steps) if steps else ("seconds", seconds or 0)

    @property
    def result(self) -> dict[str, Any] | None:
        """Its final evaluation, once there is one, and a whole curve that leads to it."""
        # What is missing or damaged is made again from the checkpoint.
        with contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            stored, settings = json.loads((self.run.path / RESULT).read_bytes()), self.plan.settings
            curve = self.run.metrics(settings.team)
            if "points" in stored:
                is_whole = len(curve) == stored["points"]
            else:  # in format 1
                is_whole = settings.spent(curve[-1]) >= 1
            if is_whole:
                episodes = {key: stored.get(key, {}) for key in EPISODE_KEYS}
                return {key: stored[key] for key in RESULT_KEYS} | episodes
        return None

    def __str__(self) -> str:
        return f"{self.variant} on {self.scenario}, seed {self.seed}"


def entries_of(study: Study, plans: Mapping[tuple[str, str], Plan], folder: Path) -> list[Entry]:
    """Seed by seed, so that all variants share the machine's busy and quiet hours."""
    entries = []
    for offset in range(study.seeds):
        for (scenario, variant), plan in plans.items():
            settings = replace(plan.settings, seed=plan.settings.seed + offset)
            path = folder / "runs" / escaped(scenario) / escaped(variant) / f"seed-{settings.seed}"
            entries.append(Entry(scenario, variant, replace(plan, settings=settings), Run(path)))
    return entries


def default_folder(study: Study, settings: Settings) -> Path:
    """The same for the same command, and when learners or seeds are added."""
    budget = f"{settings.steps}-steps" if settings.steps else f"{settings.seconds:g}s"
    others = merge(study.shared, study.flags)
    others = {plain(key): str(value) for key, value in others.items() if key not in BUDGETS}
    others |= {"sweep": plain(study.sweep.key)} if study.sweep else {}
    others |= {"match_networks": "true"} if study.match_networks else {}
    digest = hashlib.sha256(json.dumps(others, sort_keys=True).encode()).hexdigest()[:6]
    names = re.sub(r"[^\w+-]+", "_", "+".join(sorted(study.scenarios)))[:60]
    return Path("runs", f"compare-{names}-{budget}" + (f"-{digest}" if others else ""))


def stored_format(folder: Path) -> int | None:
    """That of the comparison in a folder, if it holds one."""
    if not ((folder / RECORD).is_file() and (folder / "runs").is_dir()):
        return None
    record = read_toml(folder / RECORD)
    check_format(record.get("format"), folder / RECORD)
    return record["format"]


@contextlib.contextmanager
def claimed(
    folder: Path, study: Study, entries: Sequence[Entry], accept_edits: bool
) -> Iterator[None]:
    """Hold the folder for this study, unless it has other work in it."""
    only_began = contents(folder) == ["runs"] and not contents(folder / "runs")
    has_work = folder.is_file() or (contents(folder) and not only_began)
    if has_work and stored_format(folder) is None:
        raise UsageError(f"{folder} is neither empty nor a comparison; choose another --out")
    with Run(folder).locked():
        _check_unchanged(folder, entries)
        _settle_edits(entries, accept_edits)
        (folder / "runs").mkdir(exist_ok=True)
        write_whole(folder / RECORD, tomli_w.dumps(_record(study, entries)).encode())
        for entry in entries:
            if not is_run(entry.run.path):
                entry.run.borrow(entry.plan.borrowed, entry.plan.critic)
                entry.run.write_settings(entry.plan.settings)
        yield


def differences(first: Settings, second: Settings) -> dict[str, tuple[Any, Any]]:
    """By key, the settings other than the seed that differ."""
    one, other = (json.loads(json.dumps(merge(s.table()), default=str)) for s in (first, second))
    pairs = {key: (one.get(key), other.get(key)) for key in one | other if key != "seed"}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _with_newer_options(stored: Settings) -> Settings:
    """An option that came after a run was stored has its default there, as it has on resuming."""

    def completed(choice: Choice, cls: type | None) -> Choice:
        defaults = {option["name"]: option["default"] for option in describe(cls)} if cls else {}
        return replace(choice, options=defaults | choice.options)

    return replace(
        stored,
        scenario=completed(stored.scenario, _class_of(stored.scenario, SCENARIOS)),
        learner=completed(stored.learner, _class_of(stored.learner, NAMES)),
        opponents={
            team: completed(who, _class_of(who, NAMES)) for team, who in stored.opponents.items()
        },
    )


def _class_of(choice: Choice, stock: Mapping[str, type]) -> type | None:
    """A user's class counts only if this command has loaded its file, so none is run for this."""
    if is_outside(choice.name) or not plugins.is_plugin(choice.name):
        return stock.get(choice.name)
    if str(plugins.split(choice.name)[0]) in plugins.in_use():
        with contextlib.suppress(UsageError):  # an edit may have removed it
            return plugins.load_class(choice.name, object)
    return None


def _check_unchanged(folder: Path, entries: Sequence[Entry]) -> None:
    wanted = {entry.run.path.parent: entry.plan.settings for entry in entries}
    stored = {path: Run(path).settings for path in folder.glob("runs/*/*/seed-*") if is_run(path)}
    stored = {path: _with_newer_options(settings) for path, settings in stored.items()}
    continued = {path.parent.parent for path in stored if path.parent in wanted}
    for path, settings in stored.items():
        if path.parent in wanted:
            changed = differences(settings, wanted[path.parent])
        else:  # a run that this study leaves out shares its budget, and its scenario's options
            place = path.parent.parent
            peer = next((s for where, s in wanted.items() if where.parent == place), None)
            kept = (*BUDGETS, "scenario") if peer and place not in continued else BUDGETS
            changed = differences(settings, peer or entries[0].plan.settings)
            changed = {key: pair for key, pair in changed.items() if key.split(".")[0] in kept}
        for key, values in changed.items():
            old, new = ("unset" if value is None else value for value in values)
            raise UsageError(
                f"{path} was run with {key} {old}, not {new}; choose another --out, or remove "
                f"{path.parent}"
            )


def _settle_edits(entries: Sequence[Entry], accept: bool) -> None:
    """Results from before an edit of the user's files mix with later ones only on request."""
    edited = [
        (e.run, files) for e in entries if is_run(e.run.path) and (files := e.run.edited_files())
    ]
    for run, files in edited:
        if _has_trained(run) and not accept:
            raise UsageError(
                f"{' and '.join(files)} changed after {run.path} was trained, and old results "
                f"would mix with new; choose another --out, or remove {run.path.parent}. "
                f"If the edit changes no result, add {ACCEPT}"
            )
    for run, _ in edited:
        if _has_trained(run):
            run.write_settings(run.settings)
        else:
            shutil.rmtree(run.path)


def _has_trained(run: Run) -> bool:
    """One that failed before its curve began may start again, as the edit may be the cure."""
    if (run.path / RESULT).exists() or any(row["steps"] for row in run.metrics()):
        return True
    return (run.path / CHECKPOINT).exists() and not (run.path / ERROR).exists()


def _record(study: Study, entries: Sequence[Entry]) -> dict[str, Any]:
    """A study file that gives the same runs."""
    first = entries[0].plan.settings
    budget = {"steps": first.steps, "seconds": first.seconds}
    shared = merge(study.shared, study.flags, budget)
    overridden = {name for key in study.flags for name in (plain(key), *other_spellings(key))}

    def own(table: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in table.items() if plain(key) not in overridden}

    scenarios = {
        label: {key.partition(".")[2] or "name": value for key, value in own(table).items()}
        for label, table in study.scenarios.items()
    }
    variants = {label: own(table) for label, table in study.variants.items()}
    tables = {"scenarios": scenarios, "variants": variants}
    record = {"format": study.format, "seeds": study.seeds} | study.extras | shared | tables
    return dict(json.loads(json.dumps(record, default=str)))  # paths become text


def escaped(label: str) -> str:
    """A folder's name on any system, different for different labels."""
    return re.sub(
        r"^[. ]|[. ]$|[^\w .,+=()-]",
        lambda found: "%2E" if found[0] == "." else quote(found[0], safe=""),
        label,
    )
