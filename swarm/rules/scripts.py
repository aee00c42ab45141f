"""Hand-written policies as functions over one world, which compiled rollouts can play."""

import functools
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from torch import Tensor

from swarm.backend.kernel import Array
from swarm.backend.structs import columns, matrix, part
from swarm.core.env import View
from swarm.core.errors import UsageError
from swarm.core.noise import Noise
from swarm.core.policy import Memory
from swarm.rules.apply import apply
from swarm.rules.one_world import OneWorld, span_of
from swarm.rules.program import Part
from swarm.simulation.bodies import Body, Controls, Stage
from swarm.simulation.world import World
from swarm.translation.constants import beforehand


@dataclass(frozen=True)
class Script:
    """A team's policy from `function(world, robots, commands)`, which sees the whole world.

    It fills a row of `commands`, all 0 at first, for each robot.
    """

    team: str
    function: Callable[[OneWorld, Array, Array], None]

    def part(self, first: int, features: int) -> Part:
        return Part(_follow, (self,))

    def act(self, view: View, memory: Memory, rng: Noise) -> tuple[Tensor, Memory]:
        assert view.world is not None
        stage = view.world.stage
        rows, actions = stage.span(self.team), (_commands(stage, self.team),)
        done = apply(view.world, self.part(0, 0), extras=True, rows=rows, actions=actions)
        return done.results.actions, None


@dataclass(frozen=True)
class Controller:
    """A team's policy from `function(readings, memory, command)`, which each robot runs for itself.

    It has the robot's observation, and `memory` numbers of its own that are 0 as an episode starts.
    With `randoms`, a fourth argument has so many fresh numbers from 0 to 1 for each robot.
    """

    team: str
    function: Callable[..., None]
    memory: int = 0
    commands: int = 0  # how many a robot takes; only an outside environment does not say
    _: KW_ONLY
    randoms: int = 0
    states: tuple[str, ...] = ()  # names for the values of `memory[0]`, which the viewer shows

    def part(self, first: int, features: int, agents: int = 0) -> Part:
        """The observations of its robots lie in `readings` from `first` on."""
        end = first + agents * features
        return Part(_control, (self, first, features), readings=end, memory=self.memory)

    def act(self, view: View, memory: Memory, rng: Noise) -> tuple[Tensor, Memory]:
        observation = view.observation.contiguous()
        _, agents, features = observation.shape
        commands = self.commands if view.world is None else _commands(view.world.stage, self.team)
        if not commands:
            raise UsageError(
                "in an outside environment, a Controller needs `commands`, their number"
            )
        if memory is None:
            memory = observation.new_zeros(*observation.shape[:2], self.memory)
        robots = World.blank(_bare_stage(self.team, agents, commands), view.seed).but(
            active=view.alive, step=view.step
        )
        results = apply(
            robots, self.part(0, features, agents), rows=slice(0, agents),
            observation=observation.flatten(1), last_memory=memory.contiguous(),
            actions=(commands,), memory=(self.memory,),
        ).results  # fmt: skip
        return results.actions, results.memory if self.memory else None


@functools.lru_cache(16)
def _bare_stage(team: str, agents: int, commands: int) -> Stage:
    """A Controller sees nothing of a world, so any will do."""
    controls = Controls(commands, ((0.0,) * commands,))
    return Stage((Body(team, team=team, custom_controls=controls),) * agents)


@beforehand
def controller_purpose(team: str) -> str:
    """That of the random numbers of a team's Controllers."""
    return f"{team} controller"


@beforehand
def _commands(stage: Stage, team: str) -> int:
    return max(body.controls.size for body in stage.bodies[stage.span(team)])


def _follow(world: OneWorld, script: Script) -> None:
    script.function(world, world.bodies(script.team), _blank_commands(world, script.team))


def _control(world: OneWorld, controller: Controller, first: int, features: int) -> None:
    arrays, (start, stop) = world.arrays, span_of(world.stage, controller.team)
    commands, random = _blank_commands(world, controller.team), world.zeros(controller.randoms)
    for index in range(start, stop):
        if arrays.scene.shapes[index].active:
            readings = matrix(arrays.readings, first, stop - start, features)[index - start]
            memory = part(arrays.memory[index], 0, controller.memory)
            if controller.randoms:
                for draw in range(len(random)):
                    at = (index - start) * len(random) + draw
                    random[draw] = world.uniform(controller_purpose(controller.team), at)
                controller.function(readings, memory, commands[index - start], random)
            else:
                controller.function(readings, memory, commands[index - start])


def _blank_commands(world: OneWorld, team: str) -> Array:
    start, stop = span_of(world.stage, team)
    commands = columns(part(world.arrays.actions, start, stop), 0, _commands(world.stage, team))
    for row in range(len(commands)):
        for column in range(commands.shape[1]):
            commands[row, column] = 0.0
    return commands
