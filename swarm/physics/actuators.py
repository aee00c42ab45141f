"""What commands mean, for both engines: the speeds that motors aim for, signals and grips."""

import functools
import math

import numpy as np

from swarm.backend.kernel import HALF, ONE, TWO, ZERO, Array, Record, device, f32, record, u32
from swarm.core.noise import draw, draw_nearly_normal, purpose_id, stream
from swarm.physics.scene import Members, Scene, arrange, search
from swarm.physics.shapes import clearance
from swarm.simulation.bodies import Body, Stage

GRIP_REACH = f32(0.5)  # from its rim, in radii of the robot; a grip breaks at twice this

_DIFFERENTIAL, _HOLONOMIC, _FLYER = 1, 2, 3
_DRIVES = {"differential": _DIFFERENTIAL, "holonomic": _HOLONOMIC, "flyer": _FLYER}
_WHEELS = purpose_id("wheels")
# `signal` and `gripper` are the columns of those commands, or 0 for a body that has none.
EQUIPMENT = record("speed turn_rate noise", "drive signal gripper", "led gaussian")


def equipment_of(stage: Stage) -> Array:
    describe = functools.cache(functools.partial(_describe, width=stage.command_width))
    return np.array([describe(body) for body in stage.bodies], EQUIPMENT)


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
        bool(drive and drive.gaussian),
    )


@device
def actuate(arrays: Record) -> None:
    """Set signals, and each robot's aim: its mover's speeds ahead, to the left and round."""
    equipment, command, episode = arrays.physics.equipment, arrays.command, arrays.episode[0]
    key = stream(episode.seed, episode.step, _WHEELS)
    for own in range(len(command)):
        kit, body, aim = equipment[own], arrays.scene.shapes[own], arrays.physics.movers[own]
        aim.vx = aim.vy = aim.spin = 0
        if not body.active:
            continue
        if kit.signal:
            level = command[own, kit.signal]
            body.signal = f32(level > 0) if kit.led else HALF * (level + ONE)
        if kit.drive:
            first, second = command[own, 0], command[own, 1] if command.shape[1] > 1 else ZERO
            if kit.drive == _HOLONOMIC:
                scale = ONE / max(math.sqrt(first * first + second * second), ONE)
                first, second = first * scale, second * scale
            if kit.noise and kit.gaussian:
                first *= ONE + kit.noise * draw_nearly_normal(key, 2 * own)
                second *= ONE + kit.noise * draw_nearly_normal(key, 2 * own + 1)
            elif kit.noise:
                first *= ONE + kit.noise * (TWO * draw(key, 2 * own) - ONE)
                second *= ONE + kit.noise * (TWO * draw(key, 2 * own + 1) - ONE)
            _aim(kit, first, second, body.motor_gain, aim)


@device
def _aim(kit: Record, first: float, second: float, gain: float, aim: Record) -> None:
    speed, turn_rate = kit.speed * gain, kit.turn_rate * gain
    if kit.drive == _DIFFERENTIAL:
        aim.vx, aim.spin = HALF * (first + second) * speed, HALF * (second - first) * turn_rate
    elif kit.drive == _HOLONOMIC:
        aim.vx, aim.vy = first * speed, second * speed
    else:
        aim.vx, aim.spin = speed, first * turn_rate


@device
def grasp(scene: Scene, equipment: Array, command: Array, items: Members) -> None:
    """A closed gripper keeps what it holds, or takes the nearest item within its reach."""
    arrange(scene, items)
    for own in range(len(command)):
        robot = scene.shapes[own]
        if not equipment[own].gripper:
            continue
        held, robot.grip = robot.grip, -1
        if not robot.active or command[own, equipment[own].gripper] <= 0:
            continue
        nearest = GRIP_REACH * robot.radius
        for slot in range(search(scene, robot.x, robot.y, robot.radius + TWO * nearest)):
            item = scene.shapes[scene.found[u32(slot)]]
            if item.index == own:
                continue
            gap = clearance(item, scene.edges, robot.x, robot.y)[0] - robot.radius
            if item.index == held and gap <= TWO * GRIP_REACH * robot.radius:
                robot.grip = held
                break
            if gap <= nearest:
                robot.grip, nearest = item.index, gap
