"""The reference engine: one pymunk Space for each world, stepped in Python.

It shares the meaning of commands and the table of materials with the batched engine, and none of
its geometry or solver.
"""

import math
from dataclasses import replace

import numpy as np
import pymunk
import torch
from pymunk import batch

from swarm.backend.kernel import Array
from swarm.physics.materials import joint_substeps, materials, thinnest
from swarm.rules.motors import actuation
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.joints import Joint
from swarm.simulation.regions import sides_of
from swarm.simulation.world import FRICTION, MASS, MOTOR, World

# pymunk sees a contact only once shapes overlap, so its substeps are short: this many radii.
STRIDE = 0.05
MAX_SUBSTEPS = 2000
JOINT_ERROR_KEPT = 0.9  # after a substep

_FIELDS = batch.BodyFields
_POSE = _FIELDS.ANGLE | _FIELDS.POSITION  # packed as heading, x, y
_VELOCITY = _FIELDS.VELOCITY | _FIELDS.ANGULAR_VELOCITY
_FORCE = _FIELDS.FORCE | _FIELDS.TORQUE
_BOUNDS, _SOLID, _GHOST = 1, 2, 4


class PymunkEngine:
    """A world keeps its Space while it stays as the last step left it, and else gets a new one."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self._materials, self._thinnest = materials(stage), thinnest(stage)
        self._spaces: dict[int, _Space] = {}
        self._last: World | None = None

    def forget(self) -> None:
        self._spaces, self._last = {}, None

    def step(self, world: World) -> World:
        speeds, signal, grip = actuation(world)
        pose, velocity = world.pose.clone(), world.velocity.clone()
        for w, changed in enumerate(self._changed(world)):
            if changed:
                self._spaces[w] = _Space(world[w], self._materials, self._thinnest)
            self._spaces[w].hold(grip[w].numpy())
            self._spaces[w].advance(pose[w].numpy(), velocity[w].numpy(), speeds[w].numpy())
        self._last = replace(world, pose=pose, velocity=velocity, signal=signal, grip=grip)
        return self._last

    def _changed(self, world: World) -> list[bool]:
        if self._last is None or len(self._last.seed) != len(world.seed):
            return [True] * len(world.seed)
        changed = world.step == 0
        for name in ("pose", "velocity", "active", "gain"):
            changed |= torch.ne(getattr(world, name), getattr(self._last, name)).flatten(1).any(1)
        return changed.tolist()


class _Space:
    """One world's active bodies. Arrays have a row for each that can move."""

    def __init__(self, world: World, table: Array, thinnest: float) -> None:
        self.stage, active, gain = world.stage, world.active.numpy(), world.gain.numpy()
        self.moving = np.flatnonzero(active & table["movable"][: len(active)])
        table, gain = table[self.moving], gain[self.moving].astype(float)
        self.driven = table["driven"]
        travel = self._top_speed(world) * self.stage.dt
        fewest = 4 * joint_substeps(self.stage)
        self.substeps = min(max(math.ceil(travel / (STRIDE * thinnest)), fewest), MAX_SUBSTEPS)
        self.h = self.stage.dt / self.substeps

        self.space = pymunk.Space()
        self.space.iterations, self.space.collision_slop = 30, STRIDE * thinnest
        self.space.collision_bias = 0.5 ** (1 / self.h)  # half of an overlap goes in a substep
        mass = np.where(self.driven, table["damping"] * self.h, table["mass"]) * gain[:, MASS]
        self.inertia = np.stack([mass, mass, mass / np.maximum(table["turnability"], 1e-9)], 1)
        brakes = np.stack([table["braking"], table["turn_braking"]], 1) * gain[:, [FRICTION]]
        self.shapes: dict[int, pymunk.Shape] = {}
        self.grips: dict[tuple[int, int], pymunk.Constraint] = {}
        for index, inertia, brake in zip(self.moving, self.inertia[:, 1:], brakes, strict=True):
            self._add(world, int(index), pymunk.Body(*inertia), *(inertia * brake))
        for index in np.setdiff1d(np.flatnonzero(active), self.moving):
            self._add(world, index, pymunk.Body(body_type=pymunk.Body.STATIC))
        self._add_walls()
        self._add_joints(STRIDE * thinnest)
        radii = np.array([self.stage.bodies[index].radius for index in self.moving])
        half = np.divide(self.stage.size, 2) if self.stage.bounded else np.full(2, np.inf)
        self.limits = half - radii[:, None]
        self._reading, self._writing = batch.Buffer(), batch.Buffer()

    def hold(self, grip: Array) -> None:
        """Make the joints match the grips, each holder's rim on its item."""
        wanted = {(holder, held) for holder, held in enumerate(grip.tolist()) if held >= 0}
        wanted = {pair for pair in wanted if all(index in self.shapes for index in pair)}
        for pair in sorted(self.grips.keys() - wanted):
            self.space.remove(self.grips.pop(pair))
        for holder, held in sorted(wanted - self.grips.keys()):
            robot, item = self.shapes[holder].body, self.shapes[held].body
            assert robot is not None and item is not None
            self.shapes[held].cache_bb()
            near = self.shapes[held].point_query(robot.position)
            if holder in self.moving:
                robot.position = near.point + near.gradient * self.stage.bodies[holder].reach
            elif held not in self.moving:
                continue
            joint: pymunk.Constraint = pymunk.PinJoint(robot, item)
            if self.stage.bodies[held].corners:
                joint = pymunk.PivotJoint(robot, item, robot.position)
            joint.collide_bodies, self.grips[holder, held] = False, joint
            self.space.add(joint)

    def advance(self, pose: Array, velocity: Array, speeds: Array) -> None:
        """Overwrite one world's poses and velocities with those of a control step later."""
        if not len(self.moving):
            return
        h, (ahead, left, spin) = self.h, speeds[self.moving].T.astype(float)
        chord = (ahead + 1j * left) * np.sinc(spin * h / (2 * np.pi)) * np.exp(0.5j * spin * h)
        # pymunk moves bodies first and finds their next velocity after. So they start at rest,
        # a force gives each the velocity that it would have alone, and we make the last move.
        state, wanted = self._read(), velocity[self.moving].astype(float)
        start = state[:, [1, 2, 0]]
        for _ in range(self.substeps):
            arc = chord * np.exp(1j * (state[:, 0] + state[:, 5] * h))
            wanted = np.where(self.driven, [arc.real, arc.imag, spin], wanted.T).T
            self._write(_FORCE, self.inertia * (wanted - state[:, 3:]) / h)
            self.space.step(h)
            state = self._read()
            wanted = state[:, 3:]
        end = state[:, [1, 2, 0]] + wanted * h
        end[:, :2] = end[:, :2].clip(-self.limits, self.limits)
        self._write(_POSE | _VELOCITY, np.hstack([end[:, [2, 0, 1]], np.zeros_like(end)]))
        start[:, :2] = pose[self.moving, :2]
        velocity[self.moving] = np.where(
            self.driven[:, None], (end - start) / self.stage.dt, wanted
        )
        end[:, 2] = (end[:, 2] + np.pi) % (2 * np.pi) - np.pi
        pose[self.moving] = end

    def _top_speed(self, world: World) -> float:
        def speed(body: Body, gain: list[float], velocity: list[float]) -> float:
            if body.drive:
                return body.drive.speed * gain[MOTOR]
            return math.hypot(*velocity[:2]) + abs(velocity[2]) * body.reach

        return max(map(speed, self.stage.bodies, world.gain.tolist(), world.velocity.tolist()))

    def _add(
        self, world: World, index: int, rigid: pymunk.Body, hold: float = 0, turn_hold: float = 0
    ) -> None:
        body, (x, y, heading) = self.stage.bodies[index], world.pose[index].tolist()
        rigid.position, rigid.angle = (x, y), heading
        shape = (
            pymunk.Poly(rigid, body.corners) if body.corners else pymunk.Circle(rigid, body.radius)
        )
        shape.friction = body.friction * world.gain[index, FRICTION].item()
        kind, meets = (_SOLID, _SOLID | _BOUNDS) if body.solid else (_GHOST, _BOUNDS)
        shape.filter, self.shapes[index] = pymunk.ShapeFilter(0, kind, meets), shape
        self.space.add(rigid, shape)
        if hold:  # joints to the ground that only resist, and only so much
            slide = pymunk.PivotJoint(self.space.static_body, rigid, (0, 0), (0, 0))
            turn = pymunk.GearJoint(self.space.static_body, rigid, 0, 1)
            slide.max_force, turn.max_force, slide.max_bias, turn.max_bias = hold, turn_hold, 0, 0
            self.space.add(slide, turn)

    def _add_walls(self) -> None:
        ground, (x, y) = self.space.static_body, np.divide(self.stage.size, 2) + 1
        for points in self.stage.all_walls:
            wall: pymunk.Shape = pymunk.Segment(ground, points[0], points[1], 0)
            if len(points) > 2:
                wall = pymunk.Poly(ground, points)
            wall.filter, wall.friction = pymunk.ShapeFilter(0, _SOLID), self.stage.wall_friction
            self.space.add(wall)
        if self.stage.bounded:  # segments 1 m outside, and 1 m in radius
            for a, b in sides_of([(-x, -y), (x, -y), (x, y), (-x, y)]):
                bound = pymunk.Segment(ground, a, b, 1)
                bound.filter = pymunk.ShapeFilter(categories=_BOUNDS)
                self.space.add(bound)

    def _add_joints(self, mending: float) -> None:
        """A joint's error shrinks by at most `mending` in a substep."""
        self.space.iterations += 4 * min(len(self.stage.joints), 64)
        for joint, (a, b) in zip(self.stage.joints, self.stage.joint_ends, strict=True):
            if a in self.shapes and b in self.shapes and (a in self.moving or b in self.moving):
                first, second = self.shapes[a].body, self.shapes[b].body
                assert first is not None and second is not None
                constraint = _constraint(joint, first, second)
                constraint.collide_bodies = joint.kind != "pivot"
                constraint.error_bias = JOINT_ERROR_KEPT ** (1 / self.h)
                constraint.max_bias = mending / self.h
                self.space.add(constraint)

    def _read(self) -> Array:
        """`[body, (heading, x, y, vx, vy, turn)]`. Static bodies come after those that move."""
        self._reading.clear()
        batch.get_space_bodies(self.space, _POSE | _VELOCITY, self._reading)
        rows = np.frombuffer(self._reading.float_buf()).reshape(-1, 6)
        self._static = rows[len(self.moving) :].copy()
        return rows[: len(self.moving)].copy()

    def _write(self, fields: batch.BodyFields, rows: Array) -> None:
        """pymunk wants a row for every body: static ones get their pose again, or no force."""
        every = np.concatenate([rows, self._static[:, -rows.shape[1] :]])
        self._writing.set_float_buf(np.ascontiguousarray(every))
        batch.set_space_bodies(self.space, fields, self._writing)


def _constraint(joint: Joint, a: pymunk.Body, b: pymunk.Body) -> pymunk.Constraint:
    ends = a, b, joint.anchor_a, joint.anchor_b
    if joint.kind == "pivot":
        return pymunk.PivotJoint(*ends)
    if joint.kind == "spring":
        return pymunk.DampedSpring(*ends, joint.length, joint.stiffness, joint.damping)
    if joint.kind == "rope":
        return pymunk.SlideJoint(*ends, 0, joint.length)
    rod = pymunk.PinJoint(*ends)
    rod.distance = joint.length
    return rod
