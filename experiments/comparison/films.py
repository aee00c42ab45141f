"""An animation of each team of a comparison."""

import logging
import math
from pathlib import Path

from swarm.experiments.comparison.results import Finished, Results
from swarm.experiments.parallel.workers import Workers
from swarm.experiments.watching.watch import watch
from swarm.io.consent import trust
from swarm.scenarios.catalog import Task
from swarm.simulation.simulation import Simulation

FILM = "team.gif"  # in a run's folder
SIZE, SECONDS = (320, 380), 8


def shown_runs(results: Results) -> list[Finished]:
    """Of each variant in each scenario, the median run; the worse one of two."""
    chosen, sign = [], results.criteria.sign
    for scenario in results.scenarios:
        metric = results.metric(scenario)
        for variant in results.variants:
            if runs := sorted(
                results.runs(scenario, variant), key=lambda run: sign * run.final[metric]
            ):
                chosen.append(runs[(len(runs) - 1) // 2])
    return chosen


def record_missing(results: Results, workers: Workers) -> None:
    """A team that cannot be filmed does not hold up the report."""
    workers = workers if workers.shares_files else Workers()
    entries = (run.entry for run in shown_runs(results))
    futures = {
        str(entry): workers.submit(_record, entry.run.path.absolute(), entry.plan.task)
        for entry in entries
        if not (entry.run.path / FILM).exists() and _has_a_floor(entry.plan.task)
    }
    for name, future in futures.items():
        if error := future.exception():
            logging.getLogger("swarm").warning(f"No animation of {name}: {error}")


def _record(run: Path, task: Task) -> None:
    trust(task.name)  # a worker does not know that the user named it
    watch(run, record=run / FILM, speed=_speed(task), duration=SECONDS, size=SIZE)


def _has_a_floor(task: Task) -> bool:
    """A game at a table has nothing to show."""
    env = task()
    return not isinstance(env, Simulation) or all(env.stage.size)


def _speed(task: Task) -> float:
    """Fast enough for a whole episode to fit."""
    env = task()
    if not isinstance(env, Simulation):
        return 1
    return min(math.ceil(env.scenario.horizon * env.stage.dt / SECONDS), 1000)
