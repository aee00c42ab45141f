"""Rules: a scenario that is written for one world at a time."""

import functools
import itertools
import threading
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from torch import Tensor

from swarm.backend.kernel import Array
from swarm.backend.structs import matrix
from swarm.core.errors import UsageError
from swarm.core.layout import Layout
from swarm.rules.apply import run_phases
from swarm.rules.arrays import CHOICES, MOVE, RULES, SENSE, START, STATE, TEAM
from swarm.rules.extras import ExtrasLayout
from swarm.rules.motors import moving_parts
from swarm.rules.one_world import OneWorld
from swarm.rules.program import Part, Program, is_compiling
from swarm.rules.team_size import TeamSizeOptions
from swarm.rules.variation import add_sensor_noise, vary_bodies
from swarm.sensors.layout import team_layout
from swarm.sensors.reading import Blank, memory_key, memory_size, names, remembering, sensing
from swarm.sensors.state import FOR_EACH_BODY, all_bodies, describing
from swarm.simulation.bodies import Sensor, Stage
from swarm.simulation.scenario import Outcome, RobotScenario, Scenario
from swarm.simulation.world import World

# Worlds that a rollout plays side by side: enough to give a network about so many rows at a time.
ROWS_AT_ONCE, MOST_SLOTS = 64, 16


@dataclass(frozen=True)
class Rules(Scenario):
    """A task whose robots observe by their `sensors`, and whose methods take one world.

    Swarm compiles those methods, and derives from them the batched ones that every Scenario has.
    """

    @abstractmethod
    def start(self, world: OneWorld) -> None:
        """Place the bodies. All are inactive at first, and all extras and metrics are 0."""

    @abstractmethod
    def rules(self, world: OneWorld) -> None:
        """After each step: pay the agents, update the metrics, and perhaps end the episode."""

    def dynamics(self, world: OneWorld) -> None:
        """The task's own physics, before the rules. `RobotRules` uses an engine instead."""

    def carry_out_choices(self, world: OneWorld, observations: Array) -> None:
        """Before each move under discrete actions: a choice may stand for a controller.

        It may set the first team's commands, from its `observations [agent, feature]`.
        """

    def global_state(self, world: OneWorld, state: Array) -> None:
        """Fill `state_size` numbers for centralized critics: by default, of every body."""
        all_bodies(world, state)

    @property
    def state_size(self) -> int:
        return FOR_EACH_BODY * len(self.stage().bodies)

    @property
    def metrics(self) -> Sequence[str]:
        """The names in `world.metrics`. An episode's figure is the value at its end."""
        return ()

    @property
    def extras(self) -> Mapping[str, int | None] | Sequence[str]:
        """The names in `world.extras`, each with the length of its array or None for a number."""
        return ()

    def observation_layout(self, team: str) -> Layout:
        return team_layout(self.stage(), team)

    def spawn(self, world: World) -> World:
        return run_phases(self._program(world), START, START, world, changes=True).world

    def after_choices(self, world: World) -> World:
        if type(self).carry_out_choices is Rules.carry_out_choices:
            return world
        return run_phases(self._program(world), SENSE, CHOICES, world, changes=True).world

    def move(self, world: World) -> World:
        return run_phases(self._program(world), MOVE, MOVE, world, changes=True).world

    def observe(self, world: World) -> dict[str, Tensor]:
        program = self._program(world)
        size = len(program.scratch.values[0].readings)
        readings = run_phases(program, SENSE, SENSE, world, readings=(size,)).results.readings
        parts = readings.tensor_split(program.teams["features_before"][1:].tolist(), 1)
        return {
            name: part.unflatten(1, (int(team.stop - team.start), -1)).contiguous()
            for name, team, part in zip(world.stage.teams, program.teams, parts, strict=True)
        }

    def resolve(self, before: World, after: World) -> Outcome:
        program, stage = self._program(after), after.stage
        done = run_phases(
            program, RULES, RULES, after, True, rewards=(len(stage.bodies),), terminated=()
        )
        rewards = {
            team: done.results.rewards[:, stage.span(team)].contiguous() for team in stage.teams
        }
        metrics = {
            name: done.world.extras[key]
            for name, key in zip(program.metrics, program.extras.places, strict=False)
        }
        return Outcome(done.world, rewards, done.results.terminated, metrics)

    def state(self, world: World) -> Tensor:
        program = self._program(world)
        return run_phases(program, STATE, STATE, world, state=(program.state_size,)).results.state

    def _program(self, world: World) -> Program:
        return program_of(self, world.seed.is_cpu)


@dataclass(frozen=True)
class RobotRules(TeamSizeOptions, Rules, RobotScenario):
    """Rules for rigid bodies, which run on either engine."""


def batched_override(scenario: Rules, *methods: str) -> str | None:
    """The first of these batched methods that a scenario replaces with tensor code of its own."""
    stock = RobotRules if isinstance(scenario, RobotScenario) else Rules
    for name in methods:
        is_inherited = getattr(type(scenario), name, None) == getattr(stock, name, None)
        if name in vars(scenario) or not is_inherited:
            return name
    return None


def program_of(scenario: Rules, on_cpu: bool) -> Program:
    """A user's scenario may read globals that have changed, so an equal one is translated anew."""
    is_built_in = type(scenario).__module__.startswith("swarm.")
    key = _Equal(scenario) if is_built_in else _Same(scenario)
    return _program(key, on_cpu, threading.get_ident(), is_compiling())


@dataclass(frozen=True)
class _Equal:
    scenario: Rules


class _Same(_Equal):
    def __eq__(self, other: Any) -> bool:
        return self.scenario is other.scenario

    def __hash__(self) -> int:
        return id(self.scenario)


@functools.lru_cache(32)
def _program(key: _Equal, on_cpu: bool, thread: int, compiling: bool) -> Program:
    scenario, stage = key.scenario, key.scenario.stage()
    if not stage.teams:
        raise UsageError(f"{type(scenario).__name__}.stage has no agent; give a Body a team")
    metrics, largest = names(scenario.metrics), max(map(stage.span, stage.teams), key=_length)
    slots = min(max(ROWS_AT_ONCE // _length(largest), 1), MOST_SLOTS)
    for team in stage.teams:
        _observation_size(stage, team)  # refuses what is no sensor
    program = Program(stage, on_cpu, _layout(scenario, stage), metrics, slots)
    program.teams = _team_table(program)
    teams = dict(
        zip(stage.teams, program.teams[["features_before", "features"]].tolist(), strict=True)
    )
    varying, moving, noise = list[Part](), [Part(scenario.dynamics)], list[Part]()
    if isinstance(scenario, RobotScenario):
        if type(scenario).dynamics is not Rules.dynamics:
            raise UsageError("an engine moves the bodies of RobotRules; for `dynamics`, use Rules")
        moving = moving_parts(stage)
        spreads = scenario.mass_spread, scenario.friction_spread, scenario.motor_spread
        if any(spreads) or scenario.failures:
            varying = [Part(vary_bodies, (scenario,))]
        if scenario.sensor_noise:
            noise = [
                Part(
                    add_sensor_noise,
                    (team, *at, scenario.sensor_noise, scenario.observation_layout(team)),
                )
                for team, at in teams.items()
            ]
    starting, ruling = [Part(scenario.start)], [Part(scenario.rules)]
    if isinstance(scenario, TeamSizeOptions) and scenario.min_robots:
        scenario.check_min_robots(stage)
        starting.append(Part(scenario.remove_absent))
        ruling.append(Part(scenario.pay_absent))
    updating = [remembering(*mounted) for mounted in _with_memory(stage)]
    choosing = []
    if type(scenario).carry_out_choices is not Rules.carry_out_choices:
        choosing = [Part(_carry_out_choices, (scenario, teams[stage.teams[0]][1]))]
    observing = [part for team, at in teams.items() for part in _sensors(stage, team, *at)]
    state = [describing(scenario.global_state, scenario.state_size)]
    starting, ruling = starting + updating, ruling + updating
    for phase in (starting, varying, moving, ruling, observing, noise, choosing, state):
        program.add(phase)  # from START to STATE
    return program


def _carry_out_choices(world: OneWorld, scenario: Rules, features: int) -> None:
    agents = len(world.bodies(world.stage.teams[0]))
    scenario.carry_out_choices(world, matrix(world.arrays.readings, 0, agents, features))


def _length(span: slice) -> int:
    return int(span.stop - span.start)


def _layout(scenario: Rules, stage: Stage) -> ExtrasLayout:
    """The metrics come first. One that has the name of an extra is kept as "metric NAME"."""
    declared = scenario.extras
    extras = declared if isinstance(declared, Mapping) else dict.fromkeys(names(declared))
    keys = (f"metric {name}" if name in extras else name for name in names(scenario.metrics))
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(keys, ())
    for name, length in extras.items():
        if length is not None and not (isinstance(length, Integral) and int(length) > 0):
            raise UsageError(
                f"{type(scenario).__name__}.extras gives {name!r} the length {length!r}; "
                "an array's is a whole number above 0, and that of one number is None"
            )
        shapes[name] = () if length is None else (int(length),)
    for sensor, robots, column in _with_memory(stage):
        shapes[memory_key(robots, column)] = (_length(robots) * memory_size(sensor),)
    return ExtrasLayout(tuple(shapes.items()))


def _sensors(stage: Stage, team: str, first: int, features: int) -> Iterator[Part]:
    for sensor, robots, column in _mounted(stage, team):
        row = robots.start - stage.span(team).start
        yield sensing(sensor, robots, first + row * features, features, column)


def _mounted(stage: Stage, team: str) -> Iterator[tuple[Sensor, slice, int]]:
    """Each sensor with its robots and its first column. Neighbours that are alike go together."""
    start, bodies = stage.span(team).start, stage.bodies[stage.span(team)]
    for sensors, alike in itertools.groupby(bodies, lambda body: body.sensors):
        count, column = len(list(alike)), 0
        for sensor in sensors or [Blank(1)]:
            yield sensor, slice(start, start + count), column
            column += sensor.size
        start += count


def _with_memory(stage: Stage) -> list[tuple[Sensor, slice, int]]:
    everywhere = (mounted for team in stage.teams for mounted in _mounted(stage, team))
    return [mounted for mounted in everywhere if memory_size(mounted[0])]


def _observation_size(stage: Stage, team: str) -> int:
    """That of the role with the most readings. The others' are padded with zeros."""
    kits = {id(body.sensors): body.sensors for body in stage.bodies[stage.span(team)]}.values()
    if not all(isinstance(kit, tuple) and all(_is_sensor(each) for each in kit) for kit in kits):
        raise UsageError(
            f"the sensors of {team!r} must be a tuple such as (Nearest(...),); wrap a function "
            "of your own in Reading(function, size)"
        )
    if size := max(sum(sensor.size for sensor in kit) for kit in kits):
        return size
    raise UsageError(f"the bodies of {team!r} have no sensors, so they would observe nothing")


def _is_sensor(value: object) -> bool:
    return hasattr(value, "read") or hasattr(value, "read_block")


def _team_table(program: Program) -> Array:
    stage, rows, agents, features = program.stage, [], 0, 0
    for team in stage.teams:
        width = _observation_size(stage, team)
        span, quoted = stage.span(team), team.replace("{", "{{").replace("}", "}}")
        commands = max(body.controls.size for body in stage.bodies[span])
        faults = "NaN", "a choice that it does not have"
        notes = [
            program.note(f"the action of agent {{:.0f}} of {quoted} is {fault}") for fault in faults
        ]
        rows.append((span.start, span.stop, width, commands, agents, features, *notes))
        agents, features = agents + _length(span), features + _length(span) * width
    return np.array(rows, TEAM)
