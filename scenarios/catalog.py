"""From a scenario's name, as a user types it, to an Env."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from swarm import plugins
from swarm.env import Env
from swarm.errors import choose
from swarm.options import configure
from swarm.policy import Policy, Random
from swarm.scenario import Scenario
from swarm.scenarios import games, mpe, robots
from swarm.simulation import Simulation

SCENARIOS = robots.SCENARIOS | mpe.SCENARIOS | games.SCENARIOS


@dataclass(frozen=True)
class Task:
    """A recipe for an Env, in plain values that can be stored or sent to a worker."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    engine: str | None = None
    radio: bool = False

    def resolved(self) -> Self:
        """The same task under its proper name, with every option spelled out."""
        return replace(self, name=proper_name(self.name), options=asdict(self._scenario()))

    def for_actions(self, kind: str) -> Self:
        """The form of the task that takes this kind of actions. A Scenario takes both."""
        return self

    def __call__(self, worlds: int = 1, seed: int = 0) -> Env:
        return Simulation(
            self._scenario(), worlds=worlds, seed=seed, engine=self.engine, radio=self.radio
        )

    def _scenario(self) -> Scenario:
        return configure(scenario_class(self.name), self.options, "scenario")


def make(
    name: str,
    worlds: int = 1,
    seed: int = 0,
    *,
    engine: str | None = None,
    radio: bool = False,
    **options: object,
) -> Env:
    """An Env of `worlds` episodes at a time. With `radio`, its views list radio neighbours."""
    return Task(name, options, engine, radio)(worlds, seed)


def proper_name(name: str) -> str:
    if plugins.is_plugin(name):
        return plugins.absolute(name)
    return choose(name, SCENARIOS, "scenario")


def scenario_class(name: str) -> type[Scenario]:
    if plugins.is_plugin(name):
        return plugins.load_class(name, Scenario)
    return SCENARIOS[proper_name(name)]


def named_policies(env: Env, team: str) -> dict[str, Policy]:
    """The policies that a team has without training: "random", and the scenario's own."""
    written = env.scenario.policies(team) if isinstance(env, Simulation) else {}
    return {"random": Random(env.teams[team]), **written}
