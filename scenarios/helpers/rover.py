"""The two-wheeled robot that most tasks use: its body, its senses, and how scripts steer it."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from swarm.physics import geometry
from swarm.sensors.camera import camera
from swarm.sensors.ground import ground
from swarm.sensors.rays import proximity
from swarm.simulation.bodies import Body, Camera, Drive, Rays
from swarm.simulation.world import World

RADIUS, AXLE, SPEED, DT = 0.055, 0.072, 0.14, 0.3
TURN_PER_STEP = 2 * SPEED / AXLE * DT  # when it spins on the spot
RAYS = Rays(tuple(math.radians(angle) for angle in (-90, -45, -20, 0, 20, 45, 90)), 0.2)
CAMERA = Camera(6, 2.0)


def body(kind: str, team: str, speed: float = SPEED, force: float = 1.0, **more: Any) -> Body:
    """`more` sets any other field of the Body."""
    drive = Drive("differential", speed, AXLE, noise=0.05, force=force)
    return replace(Body(kind, RADIUS, mass=0.3, colour="blue", team=team, drive=drive), **more)


def local_senses(world: World, team: str, kinds: tuple[str, ...], zones: tuple[str, ...]) -> Tensor:
    """Seven distance sensors, a ground sensor for `zones`, and a camera for `kinds` and LEDs."""
    seen = camera(world, team, CAMERA, kinds).flatten(2)
    return torch.cat([proximity(world, team, RAYS), ground(world, team, zones), seen], -1)


def bearing(reading: Tensor) -> Tensor:
    """The angle of a `(range, cos, sin)` reading."""
    return torch.atan2(reading[..., 2], reading[..., 1])


def swerve(course: Tensor, distance: Tensor, obstacle: Tensor, clearance: float) -> Tensor:
    """The bearing `course` to a point at `distance`, bent to pass an obstacle by `clearance`.

    `obstacle` is a `(range, cos, sin)` reading, in the frame of `course`.
    """
    gap, towards = obstacle[..., 0], bearing(obstacle)
    off = (course - towards + math.pi) % math.tau - math.pi
    tangent = (clearance / gap.clamp_min(clearance)).asin()
    blocked = (gap > 0) & (off.abs() < tangent) & (gap * off.cos() < distance)
    return torch.where(blocked, towards + tangent.copysign(off), course)


def head_for(course: Tensor, turn_per_step: float = TURN_PER_STEP) -> Tensor:
    return geometry.head_for(course, turn_per_step)
