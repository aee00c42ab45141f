"""The e-puck as ARGoS models it for the missions of Hasselmann et al. (2021).

Its observation is the 24 inputs of their networks. docs/missions.md has the whole model.
"""

import math
from dataclasses import dataclass
from typing import Literal

from swarm.backend.kernel import ONE, TINY, TWO, ZERO, Array, device, f32, u32
from swarm.backend.vector_math import exp_of_minus
from swarm.backend.vectors import (
    LANES,
    REGISTER_LANES,
    Vector,
    at_least,
    at_most,
    load,
    sqrt,
    store,
    width,
    zeros,
)
from swarm.core.errors import choose
from swarm.rules.one_world import OneWorld
from swarm.sensors.floor import Floor
from swarm.sensors.light import LightSensors
from swarm.sensors.noise import add_uniform_noise
from swarm.sensors.range_and_bearing import RangeAndBearing
from swarm.sensors.rays import Rays
from swarm.simulation.bodies import Body, Drive

NoiseModel = Literal["design", "pseudo-reality"]

RADIUS, AXLE, SPEED, DT = 0.035, 0.053, 0.12, 0.1
FRICTION, WALL_FRICTION = 0.7, 0.1  # a contact's is the product: 0.49 and 0.07
# Where controllers take the eight proximity and light sensors to be.
ANGLES = tuple(math.radians(angle) for angle in (17, 50, 90, 150, 210, 270, 310, 343))
# Where the slices of the observation start.
PROXIMITY, LIGHT, GROUND, HEARD, PROJECTIONS, INPUTS = 0, 8, 16, 19, 20, 24

_RAYS_START, _RAYS_LENGTH = 0.001, 0.05  # from the rim
_RAYS = Rays(tuple(math.radians(11.25 + 45 * k) for k in range(8)), _RAYS_START + _RAYS_LENGTH)
_DIAGONAL = f32(math.sqrt(0.5))


@dataclass(frozen=True)
class Noises:
    wheels: float  # the standard deviation of a factor on each one's speed
    light: float
    packet_loss: float


NOISES = {"design": Noises(0.05, 0.05, 0.85), "pseudo-reality": Noises(0.15, 0.9, 0.9)}


@dataclass(frozen=True)
class Proximity:
    """Eight infrared sensors, anticlockwise from the nose: 1 at a touch, and 0 beyond 5 cm."""

    noise: float = 0.05

    size, rays = 8, _RAYS

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        self.rays.read(world, robots, readings)
        _respond(readings)
        add_uniform_noise(robots, readings, world.lanes_key("proximity"), float(self.noise))


@dataclass(frozen=True)
class Packets(RangeAndBearing):
    """tanh(n / 2) of the n robots that are heard, and then four numbers for the vector V.

    V is `RangeAndBearing`'s, rescaled to the length tanh(|V| / 2). The numbers are the positive
    parts of its projections on the directions 45, 135, 225 and 315 degrees to the left.
    """

    size, name = 5, "range and bearing"

    def read(self, world: OneWorld, robots: Array, readings: Array, memories: Array) -> None:
        _encode(world.arrays.scene.lanes, memories, readings)


def epuck_body(team: str = "robots", noise: NoiseModel = "design") -> Body:
    """The missions' e-puck, with the noise of the design model or of pseudo-reality."""
    noises = NOISES[choose(noise, NOISES, "noise model")]
    sensors = (
        Proximity(),
        LightSensors(ANGLES, noises.light),
        Floor(((0.03, 0.009), (0.03, 0.0), (0.03, -0.009)), noise=0.05),
        Packets(team, reach=0.7, loss=noises.packet_loss, steps=11),
    )
    wheels = Drive("differential", SPEED, AXLE, noises.wheels, gaussian=True, holds_heading=True)
    return Body(
        "e-puck", RADIUS, mass=0.15, friction=FRICTION, colour="blue", team=team, drive=wheels,
        sensors=sensors,
    )  # fmt: skip


@device
def _respond(readings: Array) -> None:
    """From the nearness that `Rays` reads to the response that was measured at that distance."""
    lanes = zeros(LANES)
    for row in range(len(readings)):
        for ray in range(0, readings.shape[1], width(lanes)):
            from_rim = (ONE - load(lanes, readings, (row, ray))) * f32(_RAYS_START + _RAYS_LENGTH)
            d = at_least(from_rim - f32(_RAYS_START), ZERO)
            response = (f32(298.701) * d - f32(36.8961)) * d + f32(1.08212)
            store(at_most(at_least(response, ZERO), ONE), readings, (row, ray))


@device
def _encode(table: Array, memories: Array, readings: Array) -> None:
    """The robots are the lanes of a vector."""
    lanes = zeros(REGISTER_LANES)
    for first in range(0, len(readings), width(lanes)):
        count = min(width(lanes), len(readings) - first)
        for lane in range(count):
            memory = memories[u32(first + lane)]
            table[0, lane], table[1, lane], table[2, lane] = memory[0], memory[1], memory[2]
        ahead, left = load(lanes, table, (1, 0)), load(lanes, table, (2, 0))
        length = sqrt(ahead * ahead + left * left)
        scale = _DIAGONAL * _tanh_of_half(length) / at_least(length, TINY)
        store(_tanh_of_half(load(lanes, table, (0, 0))), table, (0, 0))
        store(scale * (left + ahead), table, (1, 0))
        store(scale * (left - ahead), table, (2, 0))
        for lane in range(count):
            reading, front_left, back_left = (
                readings[u32(first + lane)],
                table[1, lane],
                table[2, lane],
            )
            reading[0] = table[0, lane]
            reading[1], reading[3] = max(front_left, ZERO), max(-front_left, ZERO)
            reading[2], reading[4] = max(back_left, ZERO), max(-back_left, ZERO)


@device
def _tanh_of_half(x: Vector) -> Vector:
    return TWO / (ONE + exp_of_minus(x)) - ONE
