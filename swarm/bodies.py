"""What never changes in a scenario: its bodies, their motors, and the walls."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from swarm.errors import UsageError, choose

Point = tuple[float, float]
Motions = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Drive:
    """Motors. They take two commands in [-1, 1].

    - differential: left and right wheel speed, as fractions of `speed`;
    - holonomic: forward and leftward speed, in the robot's own frame; it does not turn.
    """

    kind: Literal["differential", "holonomic"]
    speed: float
    axle: float = 0.0
    noise: float = 0.0  # each command is scaled by 1 +- up to this, anew each control step
    force: float = math.inf  # the most that the motors can push with

    @property
    def motions(self) -> Motions:
        levels = (0.0, 1.0, -1.0)
        return tuple(itertools.product(levels, levels))


@dataclass(frozen=True)
class Controls:
    """What an agent can do: `size` continuous commands in [-1, 1], or a row of `motions`."""

    size: int  # 0 if it can only choose a row
    motions: Motions


@dataclass(frozen=True)
class Body:
    """A disc or a convex polygon. It is an agent if it has a team; its kind is then its role.

    A robot's commands are the drive's two, then the signal's, then the gripper's, if it has them.
    """

    kind: str
    radius: float = 0.0
    corners: tuple[Point, ...] = ()  # a polygon's, anticlockwise around its centre of mass
    mass: float = 1.0
    friction: float = 0.0  # in contacts; a pair's coefficient is the product of the two
    ground_friction: float = 0.0  # Coulomb coefficient of a body without a drive
    fixed: bool = False
    solid: bool = True  # a fixed body that is not solid is a zone painted on the ground
    colour: str = "grey"  # blue, orange, green, red, purple, sky, yellow, grey, black or #rrggbb
    team: str = ""
    drive: Drive | None = None
    signal: Literal["speaker", "led"] | None = None
    gripper: bool = False
    grippable: bool = False
    custom_controls: Controls | None = None  # replaces those that follow from the equipment

    @property
    def reach(self) -> float:
        """The radius of the smallest circle around its centre that holds it."""
        return max((math.hypot(*corner) for corner in self.corners), default=self.radius)

    @cached_property
    def controls(self) -> Controls:
        if self.custom_controls:
            return self.custom_controls
        parts: list[Motions] = [self.drive.motions if self.drive else ((0.0, 0.0),)]
        parts += [((-1.0,), (1.0,))] * (bool(self.signal) + self.gripper)
        motions = tuple(sum(row, ()) for row in itertools.product(*parts))
        return Controls(len(motions[0]), motions)


@dataclass(frozen=True, eq=False)
class Stage:
    """The bodies in a walled rectangle centred on the origin. Bodies of a team stand together."""

    bodies: tuple[Body, ...]
    size: Point = (0.0, 0.0)  # (0, 0) for a game that has no space
    dt: float = 0.1  # one control step
    walls: tuple[tuple[Point, Point], ...] = ()  # segments inside the rectangle
    bounded: bool = True

    @cached_property
    def teams(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(body.team for body in self.bodies if body.team))

    @cached_property
    def command_width(self) -> int:
        return max(len(body.controls.motions[0]) for body in self.bodies if body.team)

    def span(self, name: str) -> slice:
        """Where the bodies of a team, or else of a kind, stand on the body axis."""
        if name not in self._spans:
            name = choose(name, self._spans, "team or kind of body")
        span = self._spans[name]
        if span is None:
            raise UsageError(f"the bodies called {name!r} must stand together in the stage")
        return span

    @cached_property
    def _spans(self) -> dict[str, slice | None]:
        kinds: dict[str, list[int]] = {}
        teams: dict[str, list[int]] = {}
        for index, body in enumerate(self.bodies):
            kinds.setdefault(body.kind, []).append(index)
            teams.setdefault(body.team, []).append(index)
        return {
            name: slice(found[0], found[-1] + 1) if found[-1] - found[0] < len(found) else None
            for name, found in (kinds | teams).items()
            if name
        }
