"""Cooperative communication: mpe2's simple_speaker_listener_v4."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from swarm.backend.kernel import Array, Record
from swarm.core.policy import Policy
from swarm.rules.geometry import distance
from swarm.rules.one_world import OneWorld
from swarm.rules.scripts import Controller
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
            replace(
                agent, kind="speaker", colour="grey", custom_controls=one_of(WORDS), sensors=sees
            ),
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
        state[-3] = goal.x - listener.x
        state[-2] = goal.y - listener.y
        state[-1] = distance(listener, goal)

    def policies(self, team: str) -> dict[str, Policy]:
        functions = {"scripted": name_the_colour, "deaf": go_to_the_middle}
        return {
            name: Controller(team, each, commands=PUSH.size) for name, each in functions.items()
        }

    def field(self, world: World, points: Tensor) -> Tensor:
        """A glow around the goal."""
        goal = world.position("landmark")[torch.arange(len(points)), world.extras["goal"].long()]
        return (1 - (points - goal[:, None]).norm(dim=-1) / 0.3).clamp_min(0)


def goals_colour(world: OneWorld, speakers: Array, readings: Array) -> None:
    _write_colour(world, readings[0])


def listen(world: OneWorld, listeners: Array, readings: Array) -> None:
    """Its velocity, the offsets to the landmarks, and how loud each word is."""
    _write_listeners_view(world, readings[0])


def name_the_colour(readings: Array, memory: Array, command: Array) -> None:
    """The speaker says the goal's number. The listener makes for the middle until it hears it."""
    if _is_speaker(readings):
        for word in range(len(command)):
            command[word] = 1.0 if readings[word] > (BRIGHT + DIM) / 2 else -1.0
    else:
        _go_by_belief(readings, 1.0, command)


def go_to_the_middle(readings: Array, memory: Array, command: Array) -> None:
    """The listener ignores the speaker: the mark that communication has to beat."""
    if _is_speaker(readings):
        for word in range(len(command)):
            command[word] = -1.0
    else:
        _go_by_belief(readings, 0.0, command)


def _is_speaker(readings: Array) -> bool:
    """After the colour, its observation is only padding."""
    return readings[WORDS] == readings[WORDS + 1] == readings[WORDS + 2] == 0.0


def _go_by_belief(readings: Array, hearing: float, command: Array) -> None:
    """To the mean of the landmarks, each weighted by how loud its word is."""
    total = dx = dy = 0.0
    for word in range(WORDS):
        belief = hearing * readings[2 + 2 * WORDS + word] + 1e-6
        dx, dy = dx + belief * readings[2 + 2 * word], dy + belief * readings[3 + 2 * word]
        total += belief
    approach(command, dx / total, dy / total, readings[0], readings[1])


def _write_colour(world: OneWorld, out: Array) -> None:
    for channel in range(WORDS):
        out[channel] = BRIGHT if channel == world.extras["goal"] else DIM


def _write_listeners_view(world: OneWorld, out: Array) -> None:
    listener, words = world.body("listener"), world.command(world.body("speaker"))
    out[0], out[1] = listener.vx, listener.vy
    for word, landmark in enumerate(world.bodies("landmark")):
        out[2 + 2 * word], out[3 + 2 * word] = landmark.x - listener.x, landmark.y - listener.y
        out[2 + 2 * WORDS + word] = (words[word] + 1.0) / 2.0


def _goal(world: OneWorld) -> Record:
    return world.bodies("landmark")[int(world.extras["goal"])]
