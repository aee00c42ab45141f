"""Teams whose size changes from episode to episode."""

from dataclasses import KW_ONLY, dataclass

from swarm.backend.kernel import Array
from swarm.backend.structs import part
from swarm.core.errors import UsageError
from swarm.core.noise import draw, purpose_id, stream
from swarm.core.options import option
from swarm.rules.one_world import OneWorld
from swarm.simulation.bodies import Stage
from swarm.translation.constants import beforehand

_PURPOSE = purpose_id("team size")


@dataclass(frozen=True)
class TeamSizeOptions:
    """Each episode draws how many robots of the first team's first role take part.

    The others are absent: they are inactive throughout, and are paid the mean of their teammates'
    rewards. So the team's mean return is that of the robots that played.
    """

    _: KW_ONLY
    min_robots: int = option(
        0, "each episode has from so many to all of the first team's robots; 0 keeps all", ge=0
    )

    def check_min_robots(self, stage: Stage) -> None:
        start, stop = _first_role(stage)
        if self.min_robots > stop - start:
            raise UsageError(
                f"scenario.min_robots is {self.min_robots}, but there are only {stop - start}"
            )

    def present(self, world: OneWorld) -> Array:
        """The robots of that role that take part in this episode. They are its first ones."""
        start, stop = _first_role(world.stage)
        count = stop - start
        if self.min_robots:
            chance = draw(stream(world.arrays.episode[0].seed, 0, _PURPOSE), 0)
            count = min(self.min_robots + int(chance * float(count - self.min_robots + 1)), count)
        return part(world.arrays.scene.shapes, start, start + count)

    def absent(self, world: OneWorld) -> Array:
        start, stop = _first_role(world.stage)
        return part(world.arrays.scene.shapes, start + len(self.present(world)), stop)

    def remove_absent(self, world: OneWorld) -> None:
        for robot in self.absent(world):
            robot.active = False

    def pay_absent(self, world: OneWorld) -> None:
        team, absent, total = world.bodies(world.stage.teams[0]), self.absent(world), 0.0
        for robot in absent:
            robot.active, robot.reward = False, 0.0
        for robot in team:
            total += robot.reward
        for robot in absent:
            robot.reward = total / float(len(team) - len(absent))


@beforehand
def _first_role(stage: Stage) -> tuple[int, int]:
    """Where the run of bodies of the first team's first kind starts, and where it stops."""
    team = stage.span(stage.teams[0])
    kind = stage.bodies[team.start].kind
    others = (i for i in range(team.start, team.stop) if stage.bodies[i].kind != kind)
    return team.start, next(others, team.stop)
