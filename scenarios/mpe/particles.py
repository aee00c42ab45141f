"""What the MPE tasks share: damped point masses with soft contacts, and how they see each other.

The rules are those of Lowe et al., "Multi-Agent Actor-Critic for Mixed Cooperative-Competitive
Environments" (2017), as the mpe2 package states them. A command c in [-1, 1] stands for mpe2's
action (c + 1) / 2, which is how the PettingZoo bridge maps it, so policies carry over.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from swarm.backend.kernel import Array, device, launch
from swarm.simulation.bodies import Body, Controls, Stage
from swarm.simulation.scenario import Scenario
from swarm.simulation.world import World

DT, DAMPING, STIFFNESS, MARGIN = 0.1, 0.25, 100.0, 0.001
ARRIVED = 0.1  # a landmark is reached from this close
THRUST, TOP_SPEED, RADIUS, SOLID = range(4)  # the columns of Particles.table


def one_of(count: int) -> Controls:
    """A command per action; a discrete choice turns that one fully on and the rest off."""
    rows = (tuple(1.0 if i == on else -1.0 for i in range(count)) for on in range(count))
    return Controls(count, tuple(rows))


PUSH = one_of(5)  # nothing, west, east, south, north


def particle_stage(*bodies: Body) -> Stage:
    """Agents first, then landmarks. Nothing holds them in: the size only frames the picture."""
    return Stage(bodies, (2.6, 2.6), DT, bounded=False)


@dataclass(frozen=True)
class Particles(Scenario):
    """A task for point masses."""

    horizon: int = 25

    @abstractmethod
    def motor(self, kind: str) -> tuple[float, float]:
        """The acceleration and the top speed of a kind of agent."""

    @cached_property
    def table(self) -> Array:
        """`[body, (thrust, top speed, radius, solid)]`"""
        rows = [
            (*(self.motor(body.kind) if body.team else (0.0, 0.0)), body.radius, body.solid)
            for body in self.stage().bodies
        ]
        return np.array(rows, np.float64)

    @cached_property
    def solids(self) -> Array:
        return np.flatnonzero(self.table[:, SOLID]).astype(np.uint32)

    def spawn(self, world: World) -> World:
        """Everything lands anywhere within 1 of the centre, even on top of something else."""
        pose = torch.zeros_like(world.pose)
        pose[..., :2] = 2 * world.noise.uniform("places", pose.shape[1], 2) - 1
        return world.but(pose=pose, active=torch.ones_like(world.active))

    def move(self, world: World) -> World:
        pose, velocity = world.pose.clone(), world.velocity.clone()
        launch(
            _move, len(pose), world.pose, world.active, world.command,
            self.table, self.solids, _agents(world), pose, velocity,
        )  # fmt: skip
        return world.but(pose=pose, velocity=velocity)

    def state(self, world: World) -> Tensor:
        """Each agent's velocity and position, and its offset and distance to every later body."""
        agents, (worlds, bodies) = _agents(world), world.active.shape
        pairs = agents * bodies - agents * (agents + 1) // 2
        out = world.pose.new_empty(worlds, 4 * agents + 3 * pairs)
        launch(_state, worlds, world.pose, world.velocity, agents, out)
        return out


def surroundings(world: World, team: str, width: int, tracked: int) -> Tensor:
    """`[world, agent, width]`: own velocity and position, offsets to the landmarks and to the other
    agents, the velocities of those others that are among the last `tracked` agents, then zeros.
    """
    span, agents = world.stage.span(team), _agents(world)
    out = world.pose.new_zeros(len(world.pose), span.stop - span.start, width)
    launch(_see, len(out), world.pose, world.velocity, span.start, agents, agents - tracked, out)
    return out


def push(force: Tensor) -> Tensor:
    """The five commands that push with `force [..., 2]`, each axis limited to 1."""
    x, y = force.clamp(-1, 1).unbind(-1)
    return torch.stack([torch.zeros_like(x), -x, x, -y, y], -1)


def approach(offset: Tensor, velocity: Tensor) -> Tensor:
    """Commands that bring an agent to rest at `offset` from where it is: PD control."""
    return push(10 * (offset - 0.25 * velocity))


def _agents(world: World) -> int:
    return world.stage.span(world.stage.teams[-1]).stop


@device
def gap(pose: Array, w: int, i: int, j: int) -> float:
    """In a kernel: the distance between the centres of two bodies."""
    return math.sqrt(square_gap(pose, w, i, j))


@device
def square_gap(pose: Array, w: int, i: int, j: int) -> float:
    dx, dy = pose[w, i, 0] - pose[w, j, 0], pose[w, i, 1] - pose[w, j, 1]
    return dx * dx + dy * dy


@device
def _move(
    w: int, old: Array, active: Array, command: Array, table: Array, solids: Array, agents: int,
    pose: Array, velocity: Array,
) -> None:  # fmt: skip
    for i in range(agents):
        if not active[w, i]:
            continue
        fx = table[i, THRUST] * (command[w, i, 2] - command[w, i, 1]) / 2
        fy = table[i, THRUST] * (command[w, i, 4] - command[w, i, 3]) / 2
        for j in solids[: len(solids) * bool(table[i, SOLID])]:
            touching = table[i, RADIUS] + table[j, RADIUS]
            if active[w, j] & (0 < square_gap(old, w, i, j) < (touching + 20 * MARGIN) ** 2):
                force = _repulsion(gap(old, w, i, j), touching)
                fx += force * (old[w, i, 0] - old[w, j, 0])
                fy += force * (old[w, i, 1] - old[w, j, 1])
        # A body moves by its old velocity, so a push shows in its position one step later.
        pose[w, i, 0] += DT * velocity[w, i, 0]
        pose[w, i, 1] += DT * velocity[w, i, 1]
        vx = (1 - DAMPING) * velocity[w, i, 0] + DT * fx
        vy = (1 - DAMPING) * velocity[w, i, 1] + DT * fy
        square, top = vx * vx + vy * vy, table[i, TOP_SPEED]
        slowing = top / math.sqrt(square) if square > top * top else 1.0
        velocity[w, i, 0], velocity[w, i, 1] = slowing * vx, slowing * vy


@device
def _repulsion(distance: float, touching: float) -> float:
    """Force over distance: a spring on the overlap, smoothed by a softplus."""
    depth = (touching - distance) / MARGIN
    softplus = depth if depth > 20 else math.log1p(math.exp(depth))
    return STIFFNESS * MARGIN * softplus / distance


@device
def _see(
    w: int, pose: Array, velocity: Array, first: int, agents: int, first_tracked: int, out: Array
) -> None:
    for a in range(out.shape[1]):
        i = first + a
        x, y = pose[w, i, 0], pose[w, i, 1]
        out[w, a, 0], out[w, a, 1] = velocity[w, i, 0], velocity[w, i, 1]
        out[w, a, 2], out[w, a, 3], at = x, y, 4
        for j in range(agents, pose.shape[1]):
            out[w, a, at], out[w, a, at + 1], at = pose[w, j, 0] - x, pose[w, j, 1] - y, at + 2
        for j in range(agents):
            if j != i:
                out[w, a, at], out[w, a, at + 1], at = pose[w, j, 0] - x, pose[w, j, 1] - y, at + 2
        for j in range(first_tracked, agents):
            if j != i:
                out[w, a, at], out[w, a, at + 1], at = velocity[w, j, 0], velocity[w, j, 1], at + 2


@device
def _state(w: int, pose: Array, velocity: Array, agents: int, out: Array) -> None:
    at = 0
    for i in range(agents):
        x, y = pose[w, i, 0], pose[w, i, 1]
        out[w, at], out[w, at + 1] = velocity[w, i, 0], velocity[w, i, 1]
        out[w, at + 2], out[w, at + 3], at = x, y, at + 4
        for j in range(i + 1, pose.shape[1]):
            out[w, at], out[w, at + 1] = pose[w, j, 0] - x, pose[w, j, 1] - y
            out[w, at + 2], at = gap(pose, w, i, j), at + 3
