"""A task that needs messages: only the scout knows where the workers must go."""

import math
from dataclasses import dataclass

from swarm.backend.kernel import Array
from swarm.core.options import option
from swarm.core.policy import Policy
from swarm.rules.geometry import distance
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Script
from swarm.scenarios.helpers import omni, rover
from swarm.scenarios.helpers.shaping import ShapedScenario
from swarm.sensors.reading import Blank, Reading
from swarm.simulation.bodies import Body, Stage

PLACE = Body("place", 0.15, fixed=True, solid=False)
GOAL = Body("goal", PLACE.radius, fixed=True, solid=False, colour="green")
RING = 0.45  # from the centre to each place
BOOTH = 0.65  # the x of the wall that keeps the scout away from the workers


@dataclass(frozen=True)
class Scouting(ShapedScenario):
    """A scout sees which place is right, and must tell workers that cannot see or watch it.

    A worker that enters a wrong place ends the episode, so the places cannot be tried in turn.
    A silent team therefore succeeds in at most one episode of `places`.
    """

    horizon: int = 30
    workers: int = option(2, "robots that must reach the right place", ge=1, le=3)
    places: int = option(3, "number of places", ge=2, le=8)

    size_option = "workers"
    fits_learners = True
    metrics = ("success", "wrong")

    def stage(self) -> Stage:
        worker = omni.body("worker", "robots", sensors=(omni.POSITION, Blank(2)))
        scout = omni.body("scout", "robots", colour="sky", sensors=(Blank(2), Reading(see_goal, 2)))
        bodies = (*[worker] * self.workers, scout, GOAL, *[PLACE] * (self.places - 1))
        return Stage(bodies, (1.7, 1.3), rover.DT, walls=(((BOOTH, -0.65), (BOOTH, 0.65)),))

    def place(self, world: OneWorld) -> None:
        right = min(int(world.uniform("right place") * self.places), self.places - 1)
        x, y = self._centre(right)
        world.put(world.body("goal"), x, y)
        for index, wrong in enumerate(world.bodies("place")):
            x, y = self._centre(right + 1 + index)
            world.put(wrong, x, y)
        world.put(world.body("scout"), BOOTH + 0.1, 0.0)
        world.scatter("worker", size=(0.36, 0.36))
        for worker in world.bodies("worker"):
            worker.heading = 0.0

    def sparse_rules(self, world: OneWorld) -> None:
        missing, is_wrong = 0, False
        for worker in self.present(world):
            missing += distance(worker, world.body("goal")) >= GOAL.radius
            is_wrong |= distance(worker, world.nearest(worker, "place")) < PLACE.radius
        world.metrics["success"], world.metrics["wrong"] = missing == 0, is_wrong
        if missing == 0:
            world.pay("robots", 1.0)
        if missing == 0 or is_wrong:
            world.end()

    def potential(self, world: OneWorld, team: str, potentials: Array) -> None:
        workers, way = self.present(world), 0.0
        for worker in workers:
            way += distance(worker, world.body("goal")) / float(len(workers))
        for index in range(len(potentials)):
            potentials[index] = -way / RING

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Script(team, told), "silent": Script(team, self._guess)}

    def _guess(self, world: OneWorld, robots: Array, commands: Array) -> None:
        """The best that a silent team can do: all go to one place that they agreed on."""
        x, y = self._centre(0)
        for worker in world.bodies("worker"):
            omni.drive_to(worker, x, y, commands[worker.index])

    def _centre(self, place: int) -> tuple[float, float]:
        angle = math.tau * float(place % self.places) / float(self.places)
        return -RING * math.cos(angle), RING * math.sin(angle)


def see_goal(world: OneWorld, scouts: Array, readings: Array) -> None:
    goal = world.body("goal")
    for reading in readings:
        reading[0], reading[1] = goal.x, goal.y


def told(world: OneWorld, robots: Array, commands: Array) -> None:
    """The workers drive to the place that the scout sees."""
    goal = world.body("goal")
    for worker in world.bodies("worker"):
        omni.drive_to(worker, goal.x, goal.y, commands[worker.index])
