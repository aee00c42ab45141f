"""What the MPE tasks share: damped point masses with soft contacts, and how they see each other.

The rules are those of Lowe et al., "Multi-Agent Actor-Critic for Mixed Cooperative-Competitive
Environments" (2017), as the mpe2 package states them. A command c in [-1, 1] stands for mpe2's
action (c + 1) / 2, which is how the PettingZoo bridge maps it, so policies carry over.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from swarm.backend.kernel import Array
from swarm.backend.structs import part
from swarm.physics.scene import members
from swarm.rules.geometry import distance, square_distance
from swarm.rules.one_world import OneWorld, span_of
from swarm.rules.scenario import Rules
from swarm.simulation.bodies import Body, Controls, Stage

DT, DAMPING, STIFFNESS, MARGIN = 0.1, 0.25, 100.0, 0.001
ARRIVED = 0.1  # a landmark is reached from this close


def one_of(count: int) -> Controls:
    """A command per action; a discrete choice turns that one fully on and the rest off."""
    rows = (tuple(1.0 if i == on else -1.0 for i in range(count)) for on in range(count))
    return Controls(count, tuple(rows))


PUSH = one_of(5)  # nothing, west, east, south, north


def particle_stage(*bodies: Body) -> Stage:
    """Agents first, then landmarks. Nothing holds them in: the size only frames the picture."""
    return Stage(bodies, (2.6, 2.6), DT, bounded=False)


@dataclass(frozen=True)
class Particles(Rules):
    """A task for point masses."""

    horizon: int = 25

    @abstractmethod
    def motor(self, kind: str) -> tuple[float, float]:
        """The acceleration and the top speed of a kind of agent."""

    @property
    def thrusts(self) -> Array:
        return np.array([self.motor(body.kind)[0] for body in self.stage().bodies if body.team])

    @property
    def top_speeds(self) -> Array:
        return np.array([self.motor(body.kind)[1] for body in self.stage().bodies if body.team])

    @property
    def state_size(self) -> int:
        agents, bodies = len(self.thrusts), len(self.stage().bodies)
        pairs = agents * bodies - agents * (agents + 1) // 2
        return 4 * agents + 3 * pairs

    def start(self, world: OneWorld) -> None:
        """Everything lands anywhere within 1 of the centre, even on top of something else."""
        for body in everything(world):
            x = world.uniform("places", 2 * body.index)
            y = world.uniform("places", 2 * body.index + 1)
            world.put(body, 2.0 * x - 1.0, 2.0 * y - 1.0)

    def dynamics(self, world: OneWorld) -> None:
        """A body moves by its old velocity, so a push shows in its position one step later."""
        agents, thrusts, top_speeds = agents_of(world), self.thrusts, self.top_speeds
        solids, forces = _solids(world), world.zeros(2 * len(world.stage.bodies))
        for index, agent in enumerate(agents):
            for other in part(solids, min(index + 1, len(solids)), len(solids)):
                square, touching = square_distance(agent, other), agent.radius + other.radius
                if (
                    square < (touching + 20 * MARGIN) ** 2
                    and square > 0.0
                    and agent.active & other.active
                ):
                    force = _repulsion(math.sqrt(square), touching)
                    fx, fy = force * (agent.x - other.x), force * (agent.y - other.y)
                    forces[2 * index] += fx
                    forces[2 * index + 1] += fy
                    forces[2 * other.index] -= fx
                    forces[2 * other.index + 1] -= fy
            if agent.active:  # each later body has met it where it was
                command, half_thrust = world.command(agent), 0.5 * thrusts[index]
                fx = forces[2 * index] + half_thrust * (command[2] - command[1])
                fy = forces[2 * index + 1] + half_thrust * (command[4] - command[3])
                agent.x, agent.y = agent.x + DT * agent.vx, agent.y + DT * agent.vy
                vx, vy = (1 - DAMPING) * agent.vx + DT * fx, (1 - DAMPING) * agent.vy + DT * fy
                square, top = vx * vx + vy * vy, top_speeds[index]
                slowing = top / math.sqrt(square) if square > top * top else 1.0
                agent.vx, agent.vy = slowing * vx, slowing * vy

    def global_state(self, world: OneWorld, state: Array) -> None:
        """Each agent's velocity and position, and its offset and distance to every later body."""
        at = 0
        for agent in agents_of(world):
            state[at] = agent.vx
            state[at + 1] = agent.vy
            state[at + 2] = agent.x
            state[at + 3] = agent.y
            at += 4
            for other in everything(world)[agent.index + 1 :]:
                state[at], state[at + 1] = other.x - agent.x, other.y - agent.y
                state[at + 2], at = distance(agent, other), at + 3


@dataclass(frozen=True)
class Surroundings:
    """A sensor of its own velocity and position, and the offsets to the landmarks and other agents.

    Then come the velocities of those others that are among the last `tracked` agents, and zeros.
    """

    size: int
    tracked: int = 0

    def read(self, world: OneWorld, robots: Array, readings: Array) -> None:
        agents = agents_of(world)
        landmarks = part(everything(world), len(agents), len(world.stage.bodies))
        tracked = part(agents, len(agents) - self.tracked, len(agents))
        for agent, seen in zip(robots, readings, strict=True):
            x, y, own = agent.x, agent.y, agent.index
            seen[0], seen[1], seen[2], seen[3], at = agent.vx, agent.vy, x, y, 4
            for landmark in landmarks:
                seen[at], seen[at + 1], at = landmark.x - x, landmark.y - y, at + 2
            for other in agents:
                if other.index != own:
                    seen[at], seen[at + 1], at = other.x - x, other.y - y, at + 2
            for other in tracked:
                if other.index != own:
                    seen[at], seen[at + 1], at = other.vx, other.vy, at + 2


def everything(world: OneWorld) -> Array:
    return part(world.arrays.scene.shapes, 0, len(world.stage.bodies))


def agents_of(world: OneWorld) -> Array:
    """Those of all teams."""
    return part(world.arrays.scene.shapes, 0, span_of(world.stage, world.stage.teams[-1])[1])


def push(command: Array, fx: float, fy: float) -> None:
    """Set the five commands that push with this force, each axis limited to 1."""
    x, y = min(max(fx, -1.0), 1.0), min(max(fy, -1.0), 1.0)
    command[1], command[2], command[3], command[4] = -x, x, -y, y


def approach(command: Array, dx: float, dy: float, vx: float, vy: float) -> None:
    """Set the commands that bring an agent to rest at (dx, dy) from where it is: PD control."""
    push(command, 10.0 * (dx - 0.25 * vx), 10.0 * (dy - 0.25 * vy))


def _solids(world: OneWorld) -> Array:
    """They stand first, and an agent is solid if any body is."""
    return part(world.arrays.scene.shapes, 0, len(members(world.stage, solids=True)[0]))


def _repulsion(gap: float, touching: float) -> float:
    """Force over distance: a spring on the overlap, smoothed by a softplus."""
    depth = (touching - gap) / MARGIN
    softplus = depth if depth > 20.0 else math.log1p(math.exp(depth))
    return STIFFNESS * MARGIN * softplus / gap
