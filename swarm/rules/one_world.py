"""The world as rules, sensors and scripts see it. These methods are translated along with them."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from swarm.backend.kernel import Array, Record, device, i64, u32
from swarm.backend.structs import part
from swarm.backend.vectors import clear
from swarm.core.errors import UsageError, choose
from swarm.core.noise import draw, draw_normal, purpose_id, stream
from swarm.rules.geometry import square_distance
from swarm.rules.placing import call_placer
from swarm.simulation.bodies import Point, Stage
from swarm.simulation.regions import Region, joined
from swarm.translation.constants import Staged, beforehand
from swarm.translation.faults import refuse

if TYPE_CHECKING:
    from swarm.rules.program import Program

# What a user may read or set of a body.
FIELDS = (
    *("x", "y", "heading", "vx", "vy", "spin", "active", "reward", "signal", "grip", "radius"),
    *("index", "solid", "mass_gain", "friction_gain", "motor_gain"),
)


@beforehand
def span_of(stage: Stage, name: str) -> tuple[int, int]:
    span = stage.span(name)
    return span.start, span.stop


# In a branch such as `if self.obstacles:`, a kind may have no bodies.
vars(span_of)["where_unused"] = 0, 0


@beforehand
def _purpose_id(purpose: str) -> int:
    return purpose_id(purpose)


@beforehand
def _regions(stage: Stage, inside: Region | tuple[Region, ...] | None) -> Array:
    """The table of all that a body must lie in, the arena's outline too."""
    regions = [*inside] if isinstance(inside, tuple | list) else [inside] if inside else []
    if not all(isinstance(region, Region) for region in regions):
        raise UsageError(f"scatter's `inside` takes a Disc, a Rectangle or a Polygon, not {inside}")
    return joined([*regions, stage.outline] if stage.outline else regions)


class Kept(Staged):
    """`world.extras` and `world.metrics`."""

    def __init__(self, program: "Program", arrays: Any, kind: str, keys: Mapping[str, str]) -> None:
        self.program, self.arrays, self.kind, self.keys = program, arrays, kind, keys

    def __getitem__(self, name: str) -> Any:
        return self.arrays.extras[self.place(name)]

    def __setitem__(self, name: str, value: Any) -> None:
        self.arrays.extras[self.place(name)] = value

    @beforehand
    def place(self, name: str) -> int | slice:
        hint = f"a scenario declares them in `{self.kind}s`"
        return self.program.extras.places[self.keys[choose(name, self.keys, self.kind, hint)]]

    @beforehand
    def start_of(self, name: str) -> int:
        place = self.place(name)
        return place.start if isinstance(place, slice) else place


class OneWorld(Staged):
    """One episode under way. A body's fields and the entries of `extras` are set in place."""

    def __init__(self, program: "Program", arrays: Any) -> None:
        self.program, self.arrays, self.stage = program, arrays, program.stage
        self.extras = Kept(program, arrays, "extra", {name: name for name in program.extras.places})
        metric_keys = dict(zip(program.metrics, program.extras.places, strict=False))
        self.metrics = Kept(program, arrays, "metric", metric_keys)

    @property
    def step(self) -> int:
        """Control steps since the episode began. In `rules`, the one just taken counts."""
        return self.arrays.episode[0].step

    @property
    def nobody(self) -> Record:
        """A body that is never active."""
        return self.arrays.scene.shapes[-1]

    def bodies(self, name: str) -> Array:
        """Those of a team or a kind, the inactive ones too."""
        start, stop = span_of(self.stage, name)
        return part(self.arrays.scene.shapes, start, stop)

    def body(self, name: str) -> Record:
        """The first of a team or a kind."""
        return self.arrays.scene.shapes[span_of(self.stage, name)[0]]

    def nearest(
        self, body: Record, name: str, reach: float = math.inf, besides: Record = None
    ) -> Record:
        """The nearest other active body of a team or kind. With none in reach, `nobody`."""
        start, stop = span_of(self.stage, name)
        spared = body.index if besides is None else besides.index
        return _nearest(self.arrays.scene.shapes, body, start, stop, reach * reach, spared)

    def held_by(self, robot: Record) -> Record:
        """What it grips, or else `nobody`."""
        return self.arrays.scene.shapes[robot.grip] if robot.grip >= 0 else self.nobody

    def command(self, robot: Record) -> Array:
        """What an agent last asked for: numbers from -1 to 1."""
        return self.arrays.command[robot.index]

    def put(self, body: Record, x: float, y: float, heading: float = 0.0) -> None:
        """Make a body active, at this place."""
        body.x, body.y, body.heading, body.active = x, y, heading, True

    def scatter(
        self,
        name: str,
        *,
        size: Point | None = None,
        centre: Point = (0.0, 0.0),
        away_from: tuple[str, float] | None = None,
        inside: Region | tuple[Region, ...] | None = None,
    ) -> None:
        """Place the inactive bodies of a team or kind at random, as `swarm.scatter` does."""
        request = self.arrays.request[0]
        request.start, request.stop = span_of(self.stage, name)
        request.purpose = _purpose_id(name)
        request.x, request.y = centre
        if size is None:
            request.width, request.height = self.stage.size
        else:
            request.width, request.height = size
        _limit_to(self.arrays, _regions(self.stage, inside), self.program.note(_NO_MORE_ZEROS))
        request.avoided_start = request.avoided_stop = 0
        if away_from is not None:
            avoided, request.distance = away_from
            request.avoided_start, request.avoided_stop = span_of(self.stage, avoided)
        request.too_many, request.no_room = self.program.crowding_notes(name)
        request.solids_start, request.solids_stop, request.largest = self.program.solids
        call_placer(self.program.placer, self.arrays)
        self.arrays.episode[0].spare_taken = request.regions_start

    def pay(self, name: str, amount: float) -> None:
        """Add to the reward of each agent of a team or kind."""
        for agent in self.bodies(name):
            agent.reward += amount

    def end(self) -> None:
        """The task is over: the episode terminates with this step."""
        self.arrays.episode[0].terminated = True

    def uniform(self, purpose: str, index: int = 0) -> float:
        """Between 0 and 1. It depends on the episode's seed, the step, `purpose` and `index`."""
        return draw(self._key(purpose), index)

    def normal(self, purpose: str, index: int = 0) -> float:
        """The same, from the standard normal distribution."""
        return draw_normal(self._key(purpose), index)

    def lanes_key(self, purpose: str) -> int:
        """That of this step's random numbers, for a kernel's `uniform_lanes`."""
        return _upper_half(self._key(purpose))

    def _key(self, purpose: str) -> np.uint64:
        episode = self.arrays.episode[0]
        return stream(episode.seed, episode.step, _purpose_id(purpose))

    def zeros(self, count: int) -> Array:
        """An array of floats, which lasts until the rules, the sensor or the script return."""
        start, stop = _take_zeros(self.arrays, count, self.program.note(_NO_MORE_ZEROS))
        return part(self.arrays.spare, start, stop)


_NO_MORE_ZEROS = (
    "world.zeros was asked for {:.0f} numbers in one step, and has {:.0f}; call it outside loops"
)


@device
def _nearest(
    shapes: Array, body: Record, start: int, stop: int, least: float, spared: int
) -> Record:
    best = len(shapes) - 1
    for index in range(start, stop):
        other = shapes[u32(index)]
        square = square_distance(body, other)
        is_nearer = other.active & (index != body.index) & (index != spared) & (square < least)
        best, least = index if is_nearer else best, square if is_nearer else least
    return shapes[u32(best)]


@device
def _upper_half(key: np.uint64) -> int:
    return i64(key >> np.uint64(32))


@device
def _limit_to(arrays: Record, regions: Array, code: int) -> None:
    """Hand the placer its regions, in `spare`."""
    request = arrays.request[0]
    request.regions_start, request.regions_stop = _take_zeros(arrays, len(regions), code)
    if request.regions_stop - request.regions_start != len(regions):  # that was a fault
        request.regions_stop = request.regions_start
    for index in range(request.regions_stop - request.regions_start):
        arrays.spare[request.regions_start + index] = regions[index]


@device
def _take_zeros(arrays: Record, count: int, code: int) -> tuple[int, int]:
    episode, spare = arrays.episode[0], arrays.spare
    start, stop = episode.spare_taken, episode.spare_taken + count
    if not start <= stop <= len(spare):
        refuse(arrays, code, stop, len(spare), 0, 0)
        return 0, len(spare)
    clear(part(spare, start, stop))
    episode.spare_taken = stop
    return start, stop
