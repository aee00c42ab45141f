"""The Scenario: a task as a frozen dataclass of options with a few batched methods."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from swarm.core.env import teammates
from swarm.core.layout import Layout
from swarm.core.options import inherit_annotations, option
from swarm.core.policy import Policy
from swarm.sensors.neighbours import nearest
from swarm.sensors.state import body_states
from swarm.simulation.bodies import Stage
from swarm.simulation.world import MOTOR, World


@dataclass(frozen=True)
class Outcome:
    """What the rules make of one step."""

    world: World
    rewards: dict[str, Tensor]  # by team, [world, agent]
    terminated: Tensor | None = None  # [world]; None if only the time limit ends the task
    metrics: dict[str, Tensor] = field(default_factory=dict)  # see Step.metrics


@dataclass(frozen=True)
class Scenario(ABC):
    """A task. Its methods are pure, take all worlds at once, and draw from `world.noise`."""

    horizon: int = option(100, "control steps until the time limit", ge=1, le=1_000_000)

    size_option: ClassVar[str] = ""  # the option that sets the first team's size, if one does

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        inherit_annotations(cls)

    @abstractmethod
    def stage(self) -> Stage:
        """The bodies, teams and walls."""

    @abstractmethod
    def spawn(self, world: World) -> World:
        """Place the bodies in a blank World, and set every entry of `extras` that will be used."""

    @abstractmethod
    def observe(self, world: World) -> dict[str, Tensor]:
        """By team, `[world, agent, feature]`."""

    @abstractmethod
    def resolve(self, before: World, after: World) -> Outcome:
        """Apply the rules to a step that moved the bodies from `before` to `after`."""

    def after_choices(self, world: World) -> World:
        """With the commands that discrete choices stand for, where their table cannot say."""
        return world

    def move(self, world: World) -> World:
        """The task's own physics, driven by `world.command`. A RobotScenario uses an engine."""
        return world

    def policies(self, team: str) -> Mapping[str, Policy]:
        """A team's hand-written policies by name. Scores are measured against "scripted"."""
        return {}

    @property
    def fits_learners(self) -> bool:
        """Whether a run fits its learner's defaults to this task's length, and to its budget."""
        return False

    def observation_layout(self, team: str) -> Layout:
        """The vectors, sets and images of a team's observation. Empty, it stands for one vector."""
        return Layout()

    def legal(self, world: World, team: str) -> Tensor | None:
        """`[world, agent, choice]`, where the rules forbid some discrete actions."""
        return None

    def state(self, world: World) -> Tensor:
        """`[world, feature]` for centralized critics: by default every body's pose and velocity."""
        return body_states(world)

    def neighbours(self, world: World, team: str) -> Tensor:
        """`[world, agent, k]` whom each agent hears by radio: by default all its teammates."""
        return teammates(world.present(team))

    def behaviour(self, world: World, team: str) -> Tensor:
        """`[world, feature]` for novelty search: by default the team's centroid and spread."""
        places = world.position(team).permute(1, 2, 0).contiguous()  # short last axes are slow
        centroid = places.mean(0)
        spread = (places - centroid).square().mean(0).sum(0, keepdim=True).sqrt()
        return torch.cat([centroid, spread]).T

    def field(self, world: World, points: Tensor) -> Tensor | None:
        """A scalar for the viewer to shade: `[world, point]` at `points [world, point, 2]`."""
        return None


@dataclass(frozen=True)
class RobotScenario(Scenario):
    """A task for rigid bodies, which runs on either engine."""

    sensor_noise: float = option(0.0, "deviation of noise added to every observation", ge=0, le=10)
    radio_range: float = option(1.5, "how far messages carry, in metres", ge=0, le=1e4)
    radio_links: int = option(4, "the most teammates that a robot hears", ge=1, le=64)
    message_loss: float = option(0.0, "chance that a message is lost", ge=0, le=1)
    failures: float = option(0.0, "share of the first team whose motors are dead", ge=0, le=1)
    mass_spread: float = option(0.0, "masses vary by up to this share per episode", ge=0, lt=1)
    friction_spread: float = option(0.0, "the same for friction", ge=0, lt=1)
    motor_spread: float = option(0.0, "the same for motor gains", ge=0, lt=1)
    _: KW_ONLY
    action_repeat: int = option(1, "control steps for which an action is held", ge=1, le=1000)

    def neighbours(self, world: World, team: str) -> Tensor:
        heard = nearest(world, team, team, self.radio_links, reach=self.radio_range).index
        if not self.message_loss:
            return heard
        lost = world.noise.uniform(f"{team} radio", *heard.shape[1:]) < self.message_loss
        return heard.masked_fill(lost, -1)

    def vary(self, world: World) -> World:
        """Draw an episode's masses, friction, motor gains and failed robots."""
        spreads = (self.mass_spread, self.friction_spread, self.motor_spread)
        if not any(spreads) and not self.failures:
            return world
        draws = 2 * world.noise.uniform("gain", *world.gain.shape[1:]) - 1
        errors = [column * spread for column, spread in zip(draws.unbind(-1), spreads, strict=True)]
        gain = world.gain * (1 + torch.stack(errors, -1))
        motors = gain[:, world.stage.span(world.stage.teams[0]), MOTOR]
        order = world.noise.uniform("failures", motors.shape[1]).argsort(1)
        motors.masked_fill_(order < round(self.failures * motors.shape[1]), 0)
        return replace(world, gain=gain)
