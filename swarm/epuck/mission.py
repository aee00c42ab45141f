"""A mission for a swarm of e-pucks: an arena as data, and an objective."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from swarm.backend.kernel import Array
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.epuck import automode, behaviours, machine
from swarm.epuck.robot import DT, WALL_FRICTION, NoiseModel, epuck_body
from swarm.rules.one_world import OneWorld
from swarm.rules.scenario import RobotRules
from swarm.simulation.bodies import Controls, Stage, Wall
from swarm.simulation.regions import Disc, Light, Patch, Polygon, Region

DODECAGON = Polygon.regular(12, apothem=1.226)
STANDARD_LIGHT = Light((0.0, -1.25), height=0.75, intensity=5.0)
CHOSEN_PARAMETER = 5.0  # tau and alpha of a behaviour that a learner chooses
SPIN_PURPOSE = "spin"  # of the random numbers of such a behaviour
_SPINS = "explorers' spins"  # in `world.extras`
# A choice sets a third command, from which the wheels follow. That is 0 under continuous actions.
_CODES = 8.0  # behaviour n has the command (n + 1) / _CODES
BEHAVIOURS = Controls(2, tuple((0.0, 0.0, (n + 1) / _CODES) for n in range(len(behaviours.NAMES))))


@dataclass(frozen=True)
class EpuckMission(RobotRules):
    """The whole team is paid each increment of the objective, and nothing else."""

    horizon: int = 1800
    robots: int = option(20, "number of e-pucks", ge=1, le=1000)
    noise: NoiseModel = option("design", "pseudo-reality stands in for real robots")
    choices: Literal["behaviours", "motions"] = option(
        "behaviours", "what discrete actions choose: Chocolate's six, or nine pairs of wheel speeds"
    )

    outline: ClassVar[Polygon] = DODECAGON
    patches: ClassVar[tuple[Patch, ...]] = ()
    walls: ClassVar[tuple[Wall, ...]] = ()
    lights: ClassVar[tuple[Light, ...]] = ()
    starts_in: ClassVar[Region | tuple[Region, ...]] = Disc((0.0, 0.0), 1.2)
    machines: ClassVar[Mapping[str, str]] = {}  # its named policies, in AutoMoDe's format
    per_robot: ClassVar[tuple[str, ...]] = ()  # arrays in `world.extras`, with a number for each

    size_option = "robots"
    metrics = ("objective",)

    @abstractmethod
    def increment(self, world: OneWorld) -> float:
        """What the step just taken adds to the objective."""

    @property
    def extras(self) -> Mapping[str, int | None]:
        return dict.fromkeys((_SPINS, *self.per_robot), self.robots)

    def stage(self) -> Stage:
        robot = epuck_body("robots", self.noise)
        if self.choices == "behaviours":
            robot = replace(robot, custom_controls=BEHAVIOURS)
        return Stage(
            (robot,) * self.robots, dt=DT, walls=self.walls, outline=self.outline,
            patches=self.patches, lights=self.lights, wall_friction=WALL_FRICTION,
        )  # fmt: skip

    def start(self, world: OneWorld) -> None:
        world.scatter("robots", inside=self.starts_in)

    def rules(self, world: OneWorld) -> None:
        increment = self.increment(world)
        world.pay("robots", increment)
        world.metrics["objective"] += increment

    def carry_out_choices(self, world: OneWorld, observations: Array) -> None:
        if self.choices != "behaviours":
            return
        spin = world.extras[_SPINS]
        for index, robot in enumerate(world.bodies("robots")):
            command, chance = world.command(robot), world.uniform(SPIN_PURPOSE, index)
            behaviour = round(_CODES * command[2]) - 1
            if robot.active and behaviour >= 0:
                spin[index] = behaviours.behave(
                    behaviour, CHOSEN_PARAMETER, observations[index], spin[index], chance, command
                )

    def policies(self, team: str) -> dict[str, Policy]:
        lines = {"walk": "--nstates 1 --s0 0 --rwm0 10", **self.machines}
        return {
            name: machine.controller(team, automode.parse(line)) for name, line in lines.items()
        }
