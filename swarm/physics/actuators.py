"""What commands mean, for both engines: the speeds that motors aim for, signals and grips."""

import functools
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from swarm.backend.kernel import HALF, ONE, TWO, ZERO, Array, Record, device, f32, launch, record
from swarm.core.noise import draw, purpose_id, stream
from swarm.physics.scene import Scene, arrange, make_scene, search
from swarm.physics.shapes import clearance
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.world import MOTOR, World

GRIP_REACH = f32(0.5)  # from its rim, in radii of the robot; a grip breaks at twice this

_DIFFERENTIAL, _HOLONOMIC, _FLYER = 1, 2, 3
_DRIVES = {"differential": _DIFFERENTIAL, "holonomic": _HOLONOMIC, "flyer": _FLYER}
_WHEELS = purpose_id("wheels")
# `signal` and `gripper` are the columns of those commands, or 0 for a body that has none.
_EQUIPMENT = record("speed turn_rate noise", "drive signal gripper", "led grippable")


class Actuation(NamedTuple):
    speeds: Tensor  # [world, body, (ahead, left, turn)] in the body's own frame
    signal: Tensor
    grip: Tensor


class _Orders(NamedTuple):
    command: Array
    active: Array
    gain: Array
    seed: Array
    step: Array


class Actuators:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        describe = functools.cache(functools.partial(_describe, width=stage.command_width))
        self._equipment = np.array([describe(body) for body in stage.bodies], _EQUIPMENT)
        self._gripping = bool(self._equipment["gripper"].any())
        self._signalling = bool(self._equipment["signal"].any())
        self._items = tuple(dict.fromkeys(body.kind for body in stage.bodies if body.grippable))

    def __call__(self, world: World) -> Actuation:
        orders = _Orders(world.command, world.active, world.gain, world.seed, world.step)
        speeds, grip = torch.empty_like(world.pose), world.grip
        signal = world.signal.clone() if self._signalling else world.signal
        launch(_actuate, speeds.shape[0], orders, self._equipment, speeds, signal)
        if self._gripping:
            grip, scene = grip.clone(), make_scene(self._stage, *self._items)
            launch(_grasp, len(grip), orders, self._equipment, world.pose, grip, scratch=scene)
        return Actuation(speeds, signal, grip)


def _describe(body: Body, width: int) -> tuple[float, ...]:
    drive, motors = body.drive, (0.0, 0.0, 0.0, 0)
    if drive and not body.fixed:
        turn_rate = (
            2 * drive.speed / drive.axle if drive.kind == "differential" else drive.turn_rate
        )
        motors = (drive.speed, turn_rate, drive.noise, _DRIVES[drive.kind])
    signal = len(drive.motions[0]) if drive else 2
    gripper = signal + bool(body.signal)
    # Custom controls may leave commands out; the rules then set the signal or the grip.
    return (
        *motors,
        signal if body.signal and body.team and signal < width else 0,
        gripper if body.gripper and body.team and gripper < width else 0,
        body.signal == "led",
        body.grippable,
    )


@device
def _actuate(w: int, orders: _Orders, equipment: Array, speeds: Array, signal: Array) -> None:
    key = stream(orders.seed[w], orders.step[w], _WHEELS)
    for own in range(len(equipment)):
        kit, command = equipment[own], orders.command[w, own]
        speeds[w, own, 0] = speeds[w, own, 1] = speeds[w, own, 2] = 0
        if not orders.active[w, own]:
            continue
        if kit.signal:
            level = command[kit.signal]
            signal[w, own] = f32(level > 0) if kit.led else HALF * (level + ONE)
        if kit.drive:
            first, second = command[0], command[1] if len(command) > 1 else ZERO
            if kit.drive == _HOLONOMIC:
                scale = ONE / max(math.sqrt(first * first + second * second), ONE)
                first, second = first * scale, second * scale
            if kit.noise:
                first *= ONE + kit.noise * (TWO * draw(key, 2 * own) - ONE)
                second *= ONE + kit.noise * (TWO * draw(key, 2 * own + 1) - ONE)
            _aim(kit, first, second, orders.gain[w, own, MOTOR], speeds[w, own])


@device
def _aim(kit: Record, first: float, second: float, gain: float, speeds: Array) -> None:
    speed, turn_rate = kit.speed * gain, kit.turn_rate * gain
    if kit.drive == _DIFFERENTIAL:
        speeds[0], speeds[2] = HALF * (first + second) * speed, HALF * (second - first) * turn_rate
    elif kit.drive == _HOLONOMIC:
        speeds[0], speeds[1] = first * speed, second * speed
    else:
        speeds[0], speeds[2] = speed, first * turn_rate


@device
def _grasp(
    w: int, orders: _Orders, equipment: Array, pose: Array, grip: Array, scene: Scene
) -> None:
    arrange(scene, pose[w], orders.active[w])
    for own in range(len(equipment)):
        if not equipment[own].gripper:
            continue
        held, grip[w, own] = grip[w, own], -1
        if not orders.active[w, own] or orders.command[w, own, equipment[own].gripper] <= 0:
            continue
        x, y, radius = pose[w, own, 0], pose[w, own, 1], scene.shapes[own].reach
        nearest = GRIP_REACH * radius
        for slot in range(search(scene, x, y, radius + TWO * nearest)):
            other = scene.found[slot]
            if other == own or not equipment[other].grippable:
                continue
            gap = clearance(scene.shapes[other], scene.edges, x, y)[0] - radius
            if other == held and gap <= TWO * GRIP_REACH * radius:
                grip[w, own] = held
                break
            if gap <= nearest:
                grip[w, own], nearest = other, gap
