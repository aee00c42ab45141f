"""How trained teams hold up when the world is not as they knew it."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swarm.agents.policy import NeuralPolicy
from swarm.backend.threads import one_thread
from swarm.core.errors import UsageError, choose
from swarm.core.options import configure, count
from swarm.epuck.mission import EpuckMission
from swarm.experiments.config.layers import merge
from swarm.experiments.config.settings import General
from swarm.experiments.evaluation.evaluator import usual_episodes
from swarm.experiments.evaluation.opponents import Players, choose_players
from swarm.experiments.evaluation.samples import Sample, check_out, labelled_runs, out_folder
from swarm.experiments.evaluation.stress_report import FILES, TESTS, Trial, publish
from swarm.experiments.runs.folder import Run
from swarm.scenarios.catalog import named_policies
from swarm.simulation.scenario import RobotScenario
from swarm.simulation.simulation import Simulation

GROWTH = (0.5, 1, 2, 5, 10)
LEVELS = {
    "failures": (0, 0.1, 0.2, 0.3, 0.5, 0.7),
    "sensor_noise": (0, 0.02, 0.05, 0.1, 0.2, 0.5),
    "message_loss": (0, 0.25, 0.5, 0.75, 1),
    "pseudo_reality": ("design", "pseudo-reality"),
    "engine": ("batched", "pymunk"),
}


def stress(
    *sources: str | Path,
    tests: Sequence[str] = (),
    sizes: Sequence[int | str] = (),
    same_density: bool = False,
    metric: str | None = None,
    episodes: int | str | None = None,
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
        homes = {label: choose_players(run.path, options=options) for label, run in runs.items()}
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
                        players = plan.choose_players(run, who, options or {}, test, level)
                        outcome: Sample | str = Sample.play(players, played, general.seed)
                    except UsageError as error:
                        outcome = str(error)
                    trials.append(Trial(test, level, label, outcome))
    if not trials:
        raise UsageError(f"none of the tests applies to these runs: {plan.obstacle(tests[0])}")
    folder = out_folder(out, "stress", home.task.name)
    publish(trials, metric, played, folder)
    return folder


@dataclass(frozen=True)
class _Plan:
    homes: Sequence[Players]  # the runs as they were trained
    sizes: Sequence[int]
    same_density: bool

    def obstacle(self, test: str) -> str | None:
        """Why a test means nothing here."""
        env = self.homes[0].task()
        if not isinstance(env, Simulation):
            return "an outside environment has no such option"
        if test == "size" and not env.scenario.size_option:
            return 'the scenario names no option for the team\'s size, as by size_option = "robots"'
        if test == "size" and self.same_density and not hasattr(env.scenario, "arena"):
            return "--same-density needs a scenario with an arena option"
        if test != "size" and not isinstance(env.scenario, RobotScenario):
            return "the scenario has no robots"
        if test == "pseudo_reality" and not isinstance(env.scenario, EpuckMission):
            return "only the e-puck missions have that noise model"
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

    def choose_players(
        self, run: Run, who: str | None, options: Mapping[str, Any], test: str, level: Any
    ) -> Players:
        if test == "engine":
            return choose_players(run.path, who, options=options, engine=level)
        home, changes = choose_players(run.path, who, options=options), {test: level}
        if test == "pseudo_reality":
            changes = {"noise": level}
        if test == "size":
            name = _size_option(home)
            changes = {name: level}
            if self.same_density:
                growth = math.sqrt(level / home.task.options[name])
                changes["arena"] = home.task.options["arena"] * growth
        options = merge(options, {"scenario": changes})
        if test == "size" and isinstance(home.policy, NeuralPolicy):
            team = choose_players(run.path, "random", options=options).task().teams[home.team]
            try:
                home.policy.for_team(team)
            except UsageError as error:
                raise UsageError(
                    f"cannot change size: {str(error).partition(', and')[0]}"
                ) from None
        return choose_players(run.path, who, options=options)


def _size_option(players: Players) -> str:
    return players.task.scenario().size_option
