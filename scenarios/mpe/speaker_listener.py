"""Cooperative communication: mpe2's simple_speaker_listener_v4."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from swarm.backend.kernel import Array, device, launch
from swarm.core.policy import Policy, Reactive
from swarm.physics.geometry import length
from swarm.scenarios.mpe.particles import (
    ARRIVED,
    PUSH,
    Particles,
    approach,
    gap,
    one_of,
    particle_stage,
)
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.scenario import Outcome
from swarm.simulation.world import World

SPEAKER, LISTENER, FIRST_LANDMARK = range(3)
WORDS = 3  # and as many landmarks
BRIGHT, DIM = 0.65, 0.15  # the channels of a landmark's colour


@dataclass(frozen=True)
class SpeakerListener(Particles):
    """A speaker that cannot move tells a listener which landmark to go to (MPE)."""

    def stage(self) -> Stage:
        agent = Body("", 0.075, solid=False, team="agents")
        landmark = Body("landmark", 0.04, fixed=True, solid=False)
        return particle_stage(
            replace(agent, kind="speaker", colour="grey", custom_controls=one_of(WORDS)),
            replace(agent, kind="listener", colour="orange", custom_controls=PUSH),
            *(replace(landmark, colour=colour) for colour in ("red", "green", "blue")),
        )

    def motor(self, kind: str) -> tuple[float, float]:
        return 5.0 if kind == "listener" else 0.0, math.inf

    def spawn(self, world: World) -> World:
        goal = (WORDS * world.noise.uniform("goal")).long()
        silence = torch.full_like(world.command, -1)
        return replace(super().spawn(world), command=silence).remember(goal=goal)

    def observe(self, world: World) -> dict[str, Tensor]:
        out = world.pose.new_zeros(len(world.pose), 2, 2 + 3 * WORDS)
        launch(_see, len(out), world.pose, world.velocity, world.command, world.extras["goal"], out)
        return {"agents": out}

    def state(self, world: World) -> Tensor:
        """The listener's observation, the goal's colour, and the way and distance to the goal."""
        out = world.pose.new_empty(len(world.pose), 3)
        launch(_way_to_goal, len(out), world.pose, world.extras["goal"], out)
        speaker, listener = self.observe(world)["agents"].unbind(1)
        return torch.cat([listener, speaker[:, :WORDS], out], 1)

    def resolve(self, before: World, after: World) -> Outcome:
        way = after.pose.new_empty(len(after.pose), 3)
        launch(_way_to_goal, len(way), after.pose, after.extras["goal"], way)
        distance = way[:, 2].contiguous()
        reward = -distance.square()
        metrics = {"success": distance < ARRIVED, "distance": distance}
        return Outcome(after, {"agents": torch.stack([reward, reward], 1)}, metrics=metrics)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Reactive(name_the_colour), "deaf": Reactive(go_to_the_middle)}

    def field(self, world: World, points: Tensor) -> Tensor:
        """A glow around the goal."""
        goal = world.position("landmark")[torch.arange(len(points)), world.extras["goal"]]
        return (1 - length(points - goal[:, None]) / 0.3).clamp_min(0)


def name_the_colour(observation: Tensor) -> Tensor:
    """The speaker says the goal's number. The listener makes for the middle until it hears it."""
    colour, heard = observation[:, SPEAKER, : PUSH.size], observation[:, LISTENER, -WORDS:]
    word = torch.where(colour > (BRIGHT + DIM) / 2, 1.0, -1.0)
    belief = (heard + 1e-6) / (heard + 1e-6).sum(1, keepdim=True)
    return torch.stack([word, _listen(observation[:, LISTENER], belief)], 1)


def go_to_the_middle(observation: Tensor) -> Tensor:
    """The listener ignores the speaker: the mark that communication has to beat."""
    moves = _listen(observation[:, LISTENER], observation.new_full((1, WORDS), 1 / WORDS))
    return torch.stack([torch.full_like(moves, -1), moves], 1)


def _listen(seen: Tensor, belief: Tensor) -> Tensor:
    velocity, landmarks = seen[:, :2], seen[:, 2:-WORDS].unflatten(1, (WORDS, 2))
    return approach((belief[..., None] * landmarks).sum(1), velocity)


@device
def _see(w: int, pose: Array, velocity: Array, command: Array, goal: Array, out: Array) -> None:
    out[w, LISTENER, 0], out[w, LISTENER, 1] = velocity[w, LISTENER, 0], velocity[w, LISTENER, 1]
    for k in range(WORDS):
        out[w, SPEAKER, k] = BRIGHT if k == goal[w] else DIM
        out[w, LISTENER, 2 + 2 * k] = pose[w, FIRST_LANDMARK + k, 0] - pose[w, LISTENER, 0]
        out[w, LISTENER, 3 + 2 * k] = pose[w, FIRST_LANDMARK + k, 1] - pose[w, LISTENER, 1]
        out[w, LISTENER, 2 + 2 * WORDS + k] = (command[w, SPEAKER, k] + 1) / 2


@device
def _way_to_goal(w: int, pose: Array, goal: Array, out: Array) -> None:
    target = FIRST_LANDMARK + goal[w]
    out[w, 0] = pose[w, target, 0] - pose[w, LISTENER, 0]
    out[w, 1] = pose[w, target, 1] - pose[w, LISTENER, 1]
    out[w, 2] = gap(pose, w, LISTENER, target)
