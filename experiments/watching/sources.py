"""From run folders and names to what the viewer shows."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from swarm.core.errors import UsageError, plain
from swarm.experiments.evaluation.opponents import (
    Players,
    Subject,
    Who,
    choose_players,
    default_name,
    is_path,
    is_self,
)
from swarm.experiments.runs.folder import ERROR, Run, is_locked, is_run
from swarm.io.classes import short_name
from swarm.rollout.match import Match
from swarm.scenarios.catalog import SCENARIOS
from swarm.viz.charts import short
from swarm.viz.source import Source


def open_source(subject: Subject, policy: Who | None, **changes: Any) -> Source:
    """A run as it stands, or a scenario under a policy. `changes` are those of `choose_players`."""
    if isinstance(subject, str | Path) and is_run(subject) and is_path(subject, known=SCENARIOS):
        run = Run.open(subject)
        _await_first_policy(run)
        if policy is None:
            return _following(run, lambda: _of_run(run, changes))
    players = choose_players(subject, policy, as_trained=True, **changes)
    match = _filmed(players)
    label = _name(policy or default_name(match.env, players.team))
    return Source(
        match, players.policy, label, short_name(players.task.name), origin=str(policy or "")
    )


def told_apart(sources: Sequence[Source]) -> list[Source]:
    """Where two tiles of a task have one label, their folders' names say more."""
    counts = Counter((each.task, each.label) for each in sources)
    return [
        replace(each, label=Path(each.origin).absolute().name)
        if counts[each.task, each.label] > 1 and each.origin
        else each
        for each in sources
    ]


def _of_run(run: Run, changes: dict[str, Any]) -> Source:
    settings, label = run.settings, _name(run.path)
    policy: Who | None = None
    rivals = {plain(team): team for team in settings.opponents}
    if team := rivals.get(plain(changes.get("team") or "")):
        who = settings.opponents[team].name
        policy = (run.borrowed() | run.policies()).get(team) or who
        policy = run.path if is_self(who) else policy
        label = f"{short_name(Path(who).name)} vs {label}"
    players = choose_players(run.path, policy, as_trained=True, **changes)
    curve = tuple((row["steps"], row["return"]) for row in run.metrics(team) if "return" in row)
    steps, spent = _progress(run)
    note = f"{short(steps)} steps" + (f", {spent:.0%} trained" if spent < 1 else " of training")
    task = short_name(players.task.name)
    return Source(_filmed(players), players.policy, label, task, note, curve, origin=str(run.path))


def _filmed(players: Players) -> Match:
    return replace(players, task=players.task.filmed()).match


def _following(run: Run, load: Callable[[], Source]) -> Source:
    """The viewer only reads the folder, so it cannot disturb the training."""
    seen = _progress(run)

    def newer() -> Source | None:
        nonlocal seen
        with contextlib.suppress(UsageError, OSError):  # a deleted run plays on as it was
            if (progress := _progress(run)) != seen:
                seen = progress
                return load()
        return None

    return replace(load(), newer=newer if seen[1] < 1 else None)


def _progress(run: Run) -> tuple[int, float]:
    """The steps behind the newest policy, and the share of the budget that they took."""
    settings, last = run.settings, (run.metrics() or [{"steps": 0, "seconds": 0}])[-1]
    return last["steps"], settings.spent(last)


def _await_first_policy(run: Run) -> None:
    """For as long as a process is at work on the run, or on the comparison that it belongs to."""
    folders = run.path, *run.path.absolute().parents[3:4]

    def is_coming() -> bool:
        has_one = any(run.path.glob("policies/*.safetensors"))
        return not (has_one or (run.path / ERROR).exists()) and any(map(is_locked, folders))

    if run.settings and is_coming():
        logging.getLogger("swarm").info(f"Waiting for the first policy of {run.path}.")
        while is_coming():
            time.sleep(0.2)


def _name(who: Who) -> str:
    if not isinstance(who, str | Path):
        return "policy"
    if not is_run(who):
        return Path(who).name
    folder = Path(who).expanduser().absolute()
    in_comparison = folder.name.startswith("seed-") and folder.parents[:3][-1].name == "runs"
    return folder.parent.name if in_comparison else short_name(Run.open(who).settings.learner.name)
