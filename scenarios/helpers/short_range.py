"""The rover's senses under `inputs=short-range`, and how a scripted robot steers by them.

Its readings are seven rays, and then a camera with a channel for each kind in each sector.
Whatever else it senses comes after those. Their number does not depend on the obstacles or the
team's size, so a policy that was trained at one level plays at another.
"""

import math

from swarm.backend.kernel import Array
from swarm.rules.geometry import head_for
from swarm.scenarios.helpers import rover
from swarm.sensors.camera import Camera
from swarm.simulation.bodies import Sensor

SECTORS, RAYS = 12, len(rover.RAYS.angles)
SECTOR = math.tau / SECTORS
FRONT = RAYS // 2  # the ray that points ahead


def senses(kinds: tuple[str, ...], sight: float) -> tuple[Sensor, ...]:
    return rover.RAYS, Camera(SECTORS, sight, kinds=kinds, leds=False)


def size(channels: int) -> int:
    return RAYS + SECTORS * channels


def nearness(readings: Array, channels: int, channel: int, sector: int) -> float:
    return float(readings[RAYS + sector * channels + channel])


def sector_bearing(sector: int) -> float:
    return (float(sector) + 0.5) * SECTOR - math.pi


def nearest_seen(readings: Array, channels: int, channel: int) -> tuple[float, float]:
    """The nearness and the bearing of the nearest body in a channel. The nearness is 0 for none."""
    best, angle = 0.0, 0.0
    for sector in range(SECTORS):
        if nearness(readings, channels, channel, sector) > best:
            best, angle = nearness(readings, channels, channel, sector), sector_bearing(sector)
    return best, angle


def is_blocked(readings: Array, within: float) -> bool:
    """Whether one of the five forward rays meets something so many metres away."""
    ahead = max(readings[FRONT - 1], readings[FRONT], readings[FRONT + 1])
    aside = max(readings[FRONT - 2], readings[FRONT + 2])
    return bool(max(ahead, aside - 0.1) > 1.0 - within / rover.RAYS.reach)


def freer_side(readings: Array) -> float:
    """1 if there is more room to the left, and else -1."""
    right = readings[0] + readings[1] + readings[2]
    left = readings[4] + readings[5] + readings[6]
    return 1.0 if right >= left else -1.0


def wander(readings: Array, memory: Array, command: Array, random: Array) -> None:
    """Drive straight, and turn away by a random angle from whatever is in the way."""
    if memory[0] == 0.0 and is_blocked(readings, 0.1):
        memory[0] = freer_side(readings) * (1.0 + 1.6 * random[0])
    finish_turn(memory, command, rover.TURN_PER_STEP)


def finish_turn(memory: Array, command: Array, turn_per_step: float) -> None:
    """Work off the angle in `memory[0]`, and drive straight once it is 0."""
    turn = min(max(memory[0], -turn_per_step), turn_per_step)
    memory[0] -= turn
    command[0], command[1] = head_for(turn, turn_per_step)


def steer(command: Array, course: float) -> None:
    command[0], command[1] = head_for(course, rover.TURN_PER_STEP)
