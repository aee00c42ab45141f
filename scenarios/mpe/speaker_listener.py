"""Cooperative communication: mpe2's simple_speaker_listener_v4."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from swarm.backend.kernel import Array, Record
from swarm.core.policy import Policy
from swarm.rules.geometry import (
    distance,
)
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Script
from swarm.scenarios.mpe.particles import (
    ARRIVED,
    PUSH,
    Particles,
    approach,
    everything,
    one_of,
    particle_stage,
)
from swarm.sensors.reading import Reading
from swarm.simulation.bodies import Body, Stage
from swarm.simulation.world import World

SPEAKER, LISTENER = range(2)
WORDS = 3  # and as many landmarks
LISTENS_TO = 2 + 3 * WORDS  # numbers
BRIGHT, DIM = 0.65, 0.15  # the channels of a landmark's colour


@dataclass(frozen=True)
class SpeakerListener(Particles):
    """A speaker that cannot move tells a listener which landmark to go to (MPE)."""

    metrics = ("success", "distance")
    extras = ("goal",)  # the landmark's number
    state_size = LISTENS_TO + WORDS + 3

    def stage(self) -> Stage:
        agent = Body("", 0.075, solid=False, team="agents")
        landmark = Body("landmark", 0.04, fixed=True, solid=False)
        sees, listens = (Reading(goals_colour, WORDS),), (Reading(listen, LISTENS_TO),)
        return particle_stage(
            replace(agent, kind="speaker", colour="grey", custom_controls=one_of(WORDS), sensors=sees),
            replace(agent, kind="listener", colour="orange", custom_controls=PUSH, sensors=listens),
            *(replace(landmark, colour=colour) for colour in ("red", "green", "blue")),
        )

    def motor(self, kind: str) -> tuple[float, float]:
        return 5.0 if kind == "listener" else 0.0, math.inf

    def start(self, world: OneWorld) -> None:
        super().start(world)
        world.extras["goal"] = int(WORDS * world.uniform("goal"))
        for body in everything(world):
            silence = world.command(body)
            for column in range(len(silence)):
                silence[column] = -1.0

    def rules(self, world: OneWorld) -> None:
        gap = distance(world.body("listener"), _goal(world))
        world.pay("agents", -gap * gap)
        world.metrics["success"], world.metrics["distance"] = gap < ARRIVED, gap

    def global_state(self, world: OneWorld, state: Array) -> None:
        """The listener's observation, the goal's colour, and the way and distance to the goal."""
        listener, goal = world.body("listener"), _goal(world)
        _write_listeners_view(world, state)
        _write_colour(world, state[LISTENS_TO:])
        state[-3], state[-2], state[-1] = goal.x - listener.x, goal.y - listener.y, distance(listener, goal)

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Script(team, name_the_colour), "deaf": Script(team, go_to_the_middle)}

    def field(self, world: World, points: Tensor) -> Tensor:
        """A glow around the goal."""
        goal = world.position("landmark")[torch.arange(len(points)), world.extras["goal"].long()]
        return (1 - (points - goal[:, None]).norm(dim=-1) / 0.3).clamp_min(0)


def goals_colour(world: OneWorld, speakers: Array, readings: Array) -> None:
    _write_colour(world, readings[0])


def listen(world: OneWorld, listeners: Array, readings: Array) -> None:
    """Its velocity, the offsets to the landmarks, and how loud each word is."""
    _write_listeners_view(world, readings[0])


def name_the_colour(world: OneWorld, agents: Array, commands: Array) -> None:
    """The speaker says the goal's number. The listener makes for the middle until it hears it."""
    for word in range(PUSH.size):
        commands[SPEAKER, word] = 1.0 if word == world.extras["goal"] else -1.0
    _go_by_belief(world, 1.0, commands[LISTENER])


def go_to_the_middle(world: OneWorld, agents: Array, commands: Array) -> None:
    """The listener ignores the speaker: the mark that communication has to beat."""
    for word in range(PUSH.size):
        commands[SPEAKER, word] = -1.0
    _go_by_belief(world, 0.0, commands[LISTENER])


def _go_by_belief(world: OneWorld, hearing: float, command: Array) -> None:
    """To the mean of the landmarks, each weighted by how loud its word is."""
    listener, total, dx, dy = world.body("listener"), 0.0, 0.0, 0.0
    for word, landmark in enumerate(world.bodies("landmark")):
        belief = hearing * _loudness(world, word) + 1e-6
        dx, dy = dx + belief * (landmark.x - listener.x), dy + belief * (landmark.y - listener.y)
        total += belief
    approach(command, dx / total, dy / total, listener.vx, listener.vy)


def _write_colour(world: OneWorld, out: Array) -> None:
    for channel in range(WORDS):
        out[channel] = BRIGHT if channel == world.extras["goal"] else DIM


def _write_listeners_view(world: OneWorld, out: Array) -> None:
    listener = world.body("listener")
    out[0], out[1] = listener.vx, listener.vy
    for word, landmark in enumerate(world.bodies("landmark")):
        out[2 + 2 * word], out[3 + 2 * word] = landmark.x - listener.x, landmark.y - listener.y
        out[2 + 2 * WORDS + word] = _loudness(world, word)


def _loudness(world: OneWorld, word: int) -> float:
    return (world.command(world.body("speaker"))[word] + 1.0) / 2.0


def _goal(world: OneWorld) -> Record:
    return world.bodies("landmark")[int(world.extras["goal"])]
