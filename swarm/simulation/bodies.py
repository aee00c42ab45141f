"""What never changes in a scenario: its bodies, their motors, and the walls."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Integral
from typing import Literal, Protocol

from swarm.core.errors import UsageError, choose
from swarm.simulation.joints import Joint
from swarm.simulation.regions import (
    Light,
    Patch,
    Polygon,
    Rectangle,
    as_points,
    is_convex,
    sides_of,
)
from swarm.simulation.regions import Point as Point

Wall = tuple[Point, ...] | Rectangle | Polygon  # the two ends of a thin one, or a convex block
Motions = tuple[tuple[float, ...], ...]

GRAVITY = 9.81
_MARGIN = 1.03  # an outline lies in a rectangle that is so much larger

_DIAGONAL = math.sqrt(0.5)
_MOTIONS: dict[str, Motions] = {
    # Still, ahead, back; then left and right: a wide bend, a turn on one wheel, a spin.
    "differential": (
        (0.0, 0.0), (1.0, 1.0), (-1.0, -1.0),
        (0.6, 1.0), (1.0, 0.6), (0.0, 1.0), (1.0, 0.0), (-1.0, 1.0), (1.0, -1.0),
    ),
    "holonomic": (
        (0.0, 0.0), (1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0),
        *itertools.product((_DIAGONAL, -_DIAGONAL), repeat=2),
    ),
    "flyer": ((0.0,), (0.1,), (-0.1,), (0.25,), (-0.25,), (0.5,), (-0.5,), (1.0,), (-1.0,)),
}  # fmt: skip


@dataclass(frozen=True)
class Drive:
    """Motors. They take commands in [-1, 1].

    - differential: left and right wheel speed, as fractions of `speed`;
    - holonomic: forward and leftward speed, in the robot's own frame; it does not turn;
    - flyer: one command, a left turn as a fraction of `turn_rate`; it always moves at `speed`.

    A robot has no inertia. Held back, it pushes as a DC motor does, with
    `force * (commanded speed - actual speed) / speed`.
    """

    kind: Literal["differential", "holonomic", "flyer"]
    speed: float
    axle: float = 0.0
    noise: float = 0.0  # each command is scaled by 1 +- up to this, anew each control step
    force: float | None = None  # its push when stalled at full command; by default its weight
    turn_rate: float = 0.0
    _: KW_ONLY
    gaussian: bool = False  # whether `noise` is the standard deviation of a normal error instead
    holds_heading: bool = False  # whether contacts are unable to turn it

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", choose(self.kind, _MOTIONS, "kind of drive"))
        needed = {"differential": ["axle"], "flyer": ["turn_rate"]}.get(self.kind, [])
        require_positive(self, f"a {self.kind} drive", "speed", "force", *needed)

    @property
    def motions(self) -> Motions:
        """Nine rows of commands for a discrete policy. The first is all zeros."""
        return _MOTIONS[self.kind]


class Sensor(Protocol):
    """A robot's observation is the readings of its sensors, one after another.

    `read(world, robots, readings)` is a function over one world. It fills a row of `readings`,
    all 0 at first, for each robot. A sensor may also have the `name` and `shape` of a Layout.

    One with a `memory_size` keeps so many numbers for each robot. Its `update(world, robots,
    memories)` runs after the start and after each step, and `read` takes the `memories` too.
    """

    @property
    def size(self) -> int:
        """How many numbers it gives."""


@dataclass(frozen=True)
class Controls:
    """What an agent can do: `size` continuous commands in [-1, 1], or a row of `motions`."""

    size: int  # 0 if it can only choose a row
    motions: Motions


@dataclass(frozen=True)
class Body:
    """A disc or a convex polygon. It is an agent if it has a team; its kind is then its role.

    A robot's commands are the drive's, then the signal's, then the gripper's, if it has them.
    """

    kind: str
    radius: float = 0.0
    corners: tuple[Point, ...] = ()  # a polygon's, anticlockwise around its centre of mass
    mass: float = 1.0
    friction: float = 0.0  # in contacts; a pair's coefficient is the product of the two
    ground_friction: float = 0.0  # Coulomb coefficient of a body without a drive
    fixed: bool = False
    solid: bool = True  # a fixed body that is not solid is a zone painted on the ground
    colour: str = "grey"  # blue, orange, green, red, purple, sky, yellow, a CSS name or #rrggbb
    team: str = ""
    drive: Drive | None = None
    signal: Literal["speaker", "led"] | None = None
    gripper: bool = False
    grippable: bool = False
    custom_controls: Controls | None = None  # replaces those that follow from the equipment
    sensors: tuple[Sensor, ...] = ()  # what it observes under Rules; the viewer draws some

    def __post_init__(self) -> None:
        require_positive(self, f"a {self.kind}", "mass")
        if min(self.radius, self.friction, self.ground_friction) < 0:
            raise UsageError(f"the radius and friction of a {self.kind} cannot be negative")
        if self.corners and not _is_convex(self.corners):
            raise UsageError(
                f"the corners of a {self.kind} must go anticlockwise around (0, 0), "
                "and form a convex polygon"
            )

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
    """The bodies in a walled arena. Bodies of a team stand together.

    The arena is a rectangle of `size` around the origin, or else the polygon `outline`.
    """

    bodies: tuple[Body, ...]
    size: Point = (0.0, 0.0)  # (0, 0) for a game that has no space
    dt: float = 0.1  # one control step
    walls: tuple[Wall, ...] = ()  # inside the arena
    bounded: bool = True
    _: KW_ONLY
    outline: Polygon | None = None
    patches: tuple[Patch, ...] = ()  # a later one covers an earlier one
    lights: tuple[Light, ...] = ()
    wall_friction: float = 0.0  # of `walls` and the outline, as a Body's
    joints: tuple[Joint, ...] = ()

    def __post_init__(self) -> None:
        for name, kind in (("patches", Patch), ("lights", Light), ("joints", Joint)):
            given = getattr(self, name)
            if not (isinstance(given, tuple | list) and all(isinstance(x, kind) for x in given)):
                raise UsageError(
                    f"a stage's {name} must be a tuple such as ({kind.__name__}(...),)"
                )
        self.inner_walls  # noqa: B018  # so that a faulty wall is blamed on the stage
        self.joint_ends  # noqa: B018  # refuses a joint whose bodies are not there
        if self.outline is None:
            return
        outline = Polygon(as_points(self.outline, "a stage's outline"))
        left, right, bottom, top = outline.bounds
        around = 2 * _MARGIN * max(-left, right), 2 * _MARGIN * max(-bottom, top)
        object.__setattr__(self, "outline", outline)
        object.__setattr__(self, "size", tuple(map(max, self.size, around)))

    @cached_property
    def inner_walls(self) -> tuple[tuple[Point, ...], ...]:
        """Each one's two ends, or its corners anticlockwise."""
        walls = []
        for wall in (self.walls,) if isinstance(self.walls, Rectangle | Polygon) else self.walls:
            if isinstance(wall, tuple | list) and all(isinstance(x, int | float) for x in wall):
                raise UsageError(
                    f"walls is a tuple of walls, so write one alone as walls=({self.walls},)"
                )
            points = as_points(wall, "a wall")
            walls.append(points if len(points) == 2 else Polygon(points).corners)
            if not is_convex(walls[-1]):
                raise UsageError(f"a wall must be convex, so split this one: {points}")
        return tuple(walls)

    @cached_property
    def all_walls(self) -> tuple[tuple[Point, ...], ...]:
        """Those, and then the sides of any outline."""
        return (*self.inner_walls, *sides_of(self.outline.corners if self.outline else ()))

    @cached_property
    def joint_ends(self) -> tuple[tuple[int, int], ...]:
        """The indices of each joint's two bodies."""
        ends = tuple((self._index(joint.a), self._index(joint.b)) for joint in self.joints)
        for joint, (a, b) in zip(self.joints, ends, strict=True):
            if a == b:
                raise UsageError(f"a {joint.kind} joins body {a} to itself")
        return ends

    def _index(self, body: int | str) -> int:
        if isinstance(body, str):
            span = self.span(body)
            if span.stop - span.start > 1:
                raise UsageError(
                    f"a joint names {body!r}, but bodies {span.start} to {span.stop - 1} are all "
                    "called that; give the index of one"
                )
            return int(span.start)
        if not (isinstance(body, Integral) and 0 <= body < len(self.bodies)):
            last = len(self.bodies) - 1
            raise UsageError(f"a joint names body {body!r}, but the bodies are 0 to {last}")
        return int(body)

    @cached_property
    def teams(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(body.team for body in self.bodies if body.team))

    @cached_property
    def command_width(self) -> int:
        return max(len(body.controls.motions[0]) for body in self.bodies if body.team)

    @cached_property
    def has_grippers(self) -> bool:
        return any(body.gripper for body in self.bodies)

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


def require_positive(part: object, label: str, *fields: str) -> None:
    for field in fields:
        value = getattr(part, field)
        if value is not None and not value > 0:
            raise UsageError(f"the {field} of {label} must be above 0, not {value}")


def _is_convex(corners: tuple[Point, ...]) -> bool:
    """Whether the origin is left of every edge, and no corner is right of one."""
    for (ax, ay), (bx, by) in itertools.pairwise((*corners, corners[0])):
        origin, *others = (
            (bx - ax) * (y - ay) - (by - ay) * (x - ax) for x, y in ((0, 0), *corners)
        )
        if origin <= 0 or min(others) < -1e-9 * origin:
            return False
    return True
