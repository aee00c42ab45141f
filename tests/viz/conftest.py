from dataclasses import dataclass

import numpy as np
import pytest
import torch

from swarm import (
    Body,
    Camera,
    Drive,
    Microphones,
    Outcome,
    Rays,
    RobotScenario,
    Scripted,
    Stage,
    option,
    scatter,
)
from swarm.rollout.match import Match
from swarm.simulation.simulation import Simulation
from swarm.viz.canvas import Box
from swarm.viz.screen import Screen
from swarm.viz.source import Source

SENSORS = (Rays((0.0, 1.0), 0.5), Camera(4, 0.6), Microphones((2.0,), 2.0))
SQUARE = ((0.1, 0.1), (-0.1, 0.1), (-0.1, -0.1), (0.1, -0.1))


@dataclass(frozen=True)
class Yard(RobotScenario):
    """A user's scenario, with no drawing code: two rovers drive east past a crate and a nest."""

    horizon: int = 10
    drive: str = option("differential", "the rovers' motors")

    def stage(self):
        drive = Drive(self.drive, 0.2, axle=0.1)
        rover = Body(
            "rover", 0.08, colour="blue", team="rovers", drive=drive, signal="led", gripper=True,
            sensors=SENSORS,
        )  # fmt: skip
        crate = Body("crate", corners=SQUARE, colour="orange", ground_friction=0.3, grippable=True)
        nest = Body("nest", 0.3, fixed=True, solid=False, colour="green")
        return Stage((rover, rover, crate, nest), (2.0, 2.0), dt=0.2)

    def spawn(self, world):
        world = world.put("rovers", torch.tensor([[-0.5, 0.5], [-0.5, -0.5]]))
        world = world.put("nest", torch.tensor([0.6, -0.6]))
        return scatter(world, "crate", size=(0.4, 0.4))

    def observe(self, world):
        return {"rovers": world.position("rovers")}

    def resolve(self, before, after):
        east = after.position("rovers")[..., 0]
        return Outcome(after, {"rovers": torch.ones_like(east)}, metrics={"east": east.mean(1)})

    def field(self, world, points):
        return points[..., 0]


@pytest.fixture
def yard():
    """Makes a Source of the Yard."""

    def make(policy=None, label="forward", **options):
        forward = Scripted(lambda world: torch.tensor([1.0, 1, -1, -1]).expand(1, 2, 4))
        match = Match(lambda: Simulation(Yard(**options)), "rovers", {})
        return Source(match, policy or forward, label, "yard")

    return make


@pytest.fixture
def screen(yard):
    return Screen([yard()], 0, ())


@pytest.fixture
def pixel_of():
    """Where a point of the world is in a frame of some size."""

    def find(screen, point, size, tile=0):
        sandbox, arena, _ = screen.layout(Box(0, 0, *size))[0][tile]
        return tuple(np.floor(screen.lens(sandbox, arena).pixels(point)).astype(int).tolist())

    return find
