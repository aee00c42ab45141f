"""How trained teams hold up when the world is not as they knew it."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter

from swarm.agents.policy import NeuralPolicy
from swarm.errors import UsageError, choose
from swarm.experiments.config import merge
from swarm.experiments.evaluation import usual_episodes
from swarm.experiments.figures import GREY, figure, legend, line_style
from swarm.experiments.lineup import Lineup, line_up
from swarm.experiments.probing import Sample, check_out, labelled_runs, out_folder
from swarm.experiments.runs import Run
from swarm.experiments.settings import General
from swarm.experiments.tables import print_table, write_csv
from swarm.experiments.threads import one_thread
from swarm.options import configure, count
from swarm.scenario import RobotScenario
from swarm.scenarios.catalog import named_policies
from swarm.simulation import Simulation

TESTS = {
    "size": "robots in the team",
    "failures": "failed robots",
    "sensor_noise": "sensor noise (deviation)",
    "message_loss": "messages lost",
    "engine": "physics engine",
}
GROWTH = (0.5, 1, 2, 5, 10)
LEVELS = {
    "failures": (0, 0.1, 0.2, 0.3, 0.5, 0.7),
    "sensor_noise": (0, 0.02, 0.05, 0.1, 0.2, 0.5),
    "message_loss": (0, 0.25, 0.5, 0.75, 1),
    "engine": ("batched", "pymunk"),
}
FILES = ("stress.csv", "stress.png", "stress.pdf")


@dataclass(frozen=True)
class Trial:
    test: str
    level: Any
    label: str
    outcome: Sample | str  # or why there is none


def stress(
    *sources: str | Path,
    tests: Sequence[str] = (),
    sizes: Sequence[int | str] = (),
    same_density: bool = False,
    metric: str | None = None,
    episodes: int | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
) -> Path:
    """Score runs under each change of the world, print the table, and return the plot's folder."""
    general = configure(General, merge({"episodes": episodes, "seed": seed}))
    tests = list(dict.fromkeys(choose(test, TESTS, "test") for test in tests or TESTS))
    runs = labelled_runs(sources)
    check_out(out, *FILES)
    if len({run.settings.team for run in runs.values()}) > 1:
        raise UsageError("the runs trained different teams; stress them apart")
    with one_thread():
        homes = {label: line_up(run.path, options=options) for label, run in runs.items()}
        first, home = next(iter(runs.values())), next(iter(homes.values()))
        plan = _Plan(
            list(homes.values()), sorted({count(size, "a size") for size in sizes}), same_density
        )
        metric = Sample.play(home, 1, general.seed).headline(metric)
        played = general.episodes or usual_episodes(home.task, home.team)
        teams: dict[str, tuple[Run, str | None]] = {k: (run, None) for k, run in runs.items()}
        if "scripted" in named_policies(home.task(), home.team):
            teams["scripted"] = first, "scripted"
        trials = []
        for test in tests:
            if reason := plan.obstacle(test):
                print(f"No test of {test}: {reason}.")
                continue
            logging.getLogger("swarm").info(f"Testing {test}")
            for level in plan.levels(test):
                for label, (run, who) in teams.items():
                    try:
                        lineup = plan.line_up(run, who, options or {}, test, level)
                        outcome: Sample | str = Sample.play(lineup, played, general.seed)
                    except UsageError as error:
                        outcome = str(error)
                    trials.append(Trial(test, level, label, outcome))
    if not trials:
        raise UsageError("none of the tests applies to these runs")
    folder = out_folder(out, "stress", home.task.name)
    write_csv(folder / FILES[0], [_row(trial, metric) for trial in trials])
    _draw(trials, metric, folder / "stress")
    print(f"\n{metric} in {played} episodes")
    _print(trials, metric)
    print(f"\nPlot: {folder / FILES[1]}")
    return folder


@dataclass(frozen=True)
class _Plan:
    homes: Sequence[Lineup]  # the runs as they were trained
    sizes: Sequence[int]
    same_density: bool

    def obstacle(self, test: str) -> str | None:
        """Why a test means nothing here."""
        env = self.homes[0].task()
        if not isinstance(env, Simulation):
            return "an outside environment has no such option"
        if test == "size" and not env.scenario.size_option:
            return "the scenario names no option for the team's size"
        if test == "size" and self.same_density and not hasattr(env.scenario, "arena"):
            return "--same-density needs a scenario with an arena option"
        if test != "size" and not isinstance(env.scenario, RobotScenario):
            return "the scenario has no robots"
        if test in ("size", "failures") and self.homes[0].team != next(iter(env.teams)):
            return "it applies only to the scenario's first team"
        if test == "message_loss" and not any(home.task.radio for home in self.homes):
            return "no policy uses the radio"
        return None

    def levels(self, test: str) -> Sequence[Any]:
        if test == "size":
            own = [home.task.options[_size_option(home)] for home in self.homes]
            return self.sizes or sorted({*own, *(math.ceil(own[0] * times) for times in GROWTH)})
        if test == "failures":  # shares that whole robots make up
            agents = self.homes[0].task().teams[self.homes[0].team].agents
            return sorted({round(float(share) * agents) / agents for share in LEVELS[test]})
        return LEVELS[test]

    def line_up(
        self, run: Run, who: str | None, options: Mapping[str, Any], test: str, level: Any
    ) -> Lineup:
        if test == "engine":
            return line_up(run.path, who, options=options, engine=level)
        home, changes = line_up(run.path, who, options=options), {test: level}
        if test == "size":
            name = _size_option(home)
            changes = {name: level}
            if self.same_density:
                growth = math.sqrt(level / home.task.options[name])
                changes["arena"] = home.task.options["arena"] * growth
        options = merge(options, {"scenario": changes})
        if test == "size" and isinstance(home.policy, NeuralPolicy):
            team = line_up(run.path, "random", options=options).task().teams[home.team]
            try:
                home.policy.for_team(team)
            except UsageError as error:
                raise UsageError(
                    f"cannot change size: {str(error).partition(', and')[0]}"
                ) from None
        return line_up(run.path, who, options=options)


def _size_option(lineup: Lineup) -> str:
    return lineup.task.scenario().size_option


def _row(trial: Trial, metric: str) -> dict[str, Any]:
    names = {"run": trial.label, "test": trial.test, "level": trial.level}
    outcome = trial.outcome
    return names | (outcome.row(metric) if isinstance(outcome, Sample) else {"note": outcome})


def _print(trials: Sequence[Trial], metric: str) -> None:
    rows: dict[tuple[str, Any], dict[str, str]] = {}
    notes: dict[tuple[str, str, str], list[str]] = {}
    for trial in trials:
        level = f"{trial.level:.2g}" if isinstance(trial.level, float) else str(trial.level)
        row = rows.setdefault((trial.test, level), {"test ": trial.test, "level ": level})
        if isinstance(trial.outcome, Sample):
            row[trial.label] = f"{trial.outcome.estimate(metric).value:.2f}"
        else:
            row[trial.label] = "-"
            notes.setdefault((trial.label, trial.test, trial.outcome), []).append(level)
    print_table(list(rows.values()), left=2)
    for (label, test, reason), levels in notes.items():
        print(f"{label}, {test} {', '.join(levels)}: {reason}")


def _draw(trials: Sequence[Trial], metric: str, path: Path) -> None:
    tests = list(dict.fromkeys(trial.test for trial in trials))
    labels = list(dict.fromkeys(trial.label for trial in trials))
    styles = [
        {"color": GREY, "linestyle": ":"} if label == "scripted" else line_style(index)
        for index, label in enumerate(labels)
    ]
    columns = 2 if len(tests) == 4 else min(len(tests), 3)
    panel = (7.2 / max(columns, 2), 2.2)
    with figure(path, math.ceil(len(tests) / columns), columns, panel, sharey=True) as grid:
        for axes, test in zip(grid.flat, tests, strict=False):
            _panel(axes, [trial for trial in trials if trial.test == test], metric, labels, styles)
        for axes in grid.flat[len(tests) :]:
            axes.remove()
        for axes in grid[:, 0]:
            axes.set_ylabel(metric)
        if metric == "success":
            grid[0, 0].set_ylim(-0.04, 1.04)
        legend(grid[0, 0], labels, styles)


def _panel(
    axes: Axes, trials: list[Trial], metric: str, labels: list[str], styles: list[dict[str, Any]]
) -> None:
    test, levels = trials[0].test, list(dict.fromkeys(trial.level for trial in trials))
    for index, (label, style) in enumerate(zip(labels, styles, strict=True)):
        aside = 0.5 * ((index + 0.5) / len(labels) - 0.5)
        points = list(_points([trial for trial in trials if trial.label == label], metric))
        if not points:
            continue
        x, y, below, above = zip(*points, strict=True)
        if test == "engine":
            x, style = tuple(levels.index(one) + aside for one in x), style | {"linestyle": ""}
        axes.errorbar(x, y, (below, above), marker="o", markersize=3.5, elinewidth=0.8, **style)
    axes.set_xlabel(TESTS[test])
    if test == "engine":
        axes.set_xticks(range(len(levels)), levels)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    elif test == "size" and min(levels) > 0:
        axes.set_xscale("log")
        axes.set_xticks(levels, map(str, levels))
        axes.xaxis.set_minor_locator(NullLocator())
    elif test in ("failures", "message_loss"):
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _points(trials: Sequence[Trial], metric: str) -> Iterator[tuple[Any, float, float, float]]:
    for trial in trials:
        if isinstance(trial.outcome, Sample):
            mean = trial.outcome.estimate(metric)
            below, above = mean.value - mean.low, mean.high - mean.value
            yield trial.level, mean.value, abs(below), abs(above)
