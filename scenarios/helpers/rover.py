"""The two-wheeled robot that most tasks use: its body, its senses, and how scripts steer it."""

import math
from dataclasses import replace
from typing import Any

from swarm.backend.kernel import Record
from swarm.physics.shapes import wrap
from swarm.rules.geometry import bearing, distance
from swarm.sensors.camera import Camera
from swarm.sensors.ground import Ground
from swarm.sensors.rays import Rays
from swarm.simulation.bodies import Body, Drive, Sensor

RADIUS, AXLE, SPEED, DT = 0.055, 0.072, 0.14, 0.3
TURN_PER_STEP = 2 * SPEED / AXLE * DT  # when it spins on the spot
RAYS = Rays(tuple(math.radians(angle) for angle in (-90, -45, -20, 0, 20, 45, 90)), 0.2)
CAMERA = Camera(6, 2.0)


def body(kind: str, team: str, speed: float = SPEED, force: float = 1.0, **more: Any) -> Body:
    """`more` sets any other field of the Body."""
    drive = Drive("differential", speed, AXLE, noise=0.05, force=force)
    return replace(Body(kind, RADIUS, mass=0.3, colour="blue", team=team, drive=drive), **more)


def local_senses(kinds: tuple[str, ...], zones: tuple[str, ...]) -> tuple[Sensor, ...]:
    """Seven distance sensors, a ground sensor for `zones`, and a camera for `kinds` and LEDs."""
    return RAYS, *[Ground(zones)] * bool(zones), replace(CAMERA, kinds=kinds)


def swerve(robot: Record, course: float, way: float, obstacle: Record, clearance: float) -> float:
    """The bearing `course` to a point `way` off, bent to pass an obstacle by `clearance`."""
    if not obstacle.active:
        return course
    gap, towards = distance(robot, obstacle), bearing(robot, obstacle)
    off, tangent = wrap(course - towards), math.asin(clearance / max(gap, clearance))
    if abs(off) < tangent and gap * math.cos(off) < way:
        return towards + math.copysign(tangent, off)
    return course
