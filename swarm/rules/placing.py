"""Placing one world's bodies at random, clear of each other."""

from swarm.backend.kernel import ONE, TWO, ZERO, Array, Record, device, f32, record
from swarm.backend.linking import PARTS_BY_ADDRESS, by_address
from swarm.backend.structs import part
from swarm.core.noise import draw, stream
from swarm.physics.scene import Scene, arrange, search
from swarm.physics.shapes import PI, clearance
from swarm.simulation.regions import BOTTOM, LEFT, LENGTH, RIGHT, TOP, is_inside
from swarm.translation.faults import refuse

# Discs dropped at random jam when they cover 55% of the ground, and get slow to place before that.
COVER = f32(0.4)
ROUNDS = 2000
Box = tuple[float, float, float, float]  # left, right, bottom and top

# Its spans are of bodies, except that the solid shapes' indices are a span of the `integers`,
# and the table of the regions that a body must lie in is one of `spare`.
# `too_many` and `no_room` are codes of faults.
REQUEST = record(
    "width height x y distance largest",
    longs="start stop avoided_start avoided_stop solids_start solids_stop regions_start "
    "regions_stop purpose too_many no_room",
)


@by_address
def call_placer(address: int, arrays: Record) -> None:
    PARTS_BY_ADDRESS[address](arrays)


@device
def place_bodies(arrays: Record) -> None:
    """In rounds: every waiting body tries a place, and keeps it if it is clear of those placed."""
    scene, request, episode = arrays.scene, arrays.request[0], arrays.episode[0]
    bodies, grid = part(scene.shapes, request.start, request.stop), scene.grid[0]
    left, right = _inside(request.x, request.width, grid.half_width)
    bottom, top = _inside(request.y, request.height, grid.half_height)
    regions = part(arrays.spare, request.regions_start, request.regions_stop)
    left, right, bottom, top = _around(regions, bodies, (left, right, bottom, top))
    fit = _how_many_fit(bodies, (right - left) * (top - bottom))
    if len(bodies) > fit:
        refuse(arrays, request.too_many, right - left, top - bottom, fit, 0)
    is_waiting, waiting = scene.keys, _release(scene, len(arrays.command), bodies)
    solids = part(arrays.integers, request.solids_start, request.solids_stop), request.largest
    key, drawn = stream(episode.seed, episode.step, request.purpose), 0
    for _ in range(ROUNDS):
        if not waiting or arrays.fault[0]:
            return
        for body in bodies:
            if is_waiting[body.index]:
                body.x = _between(left, right, body.radius, draw(key, drawn))
                body.y = _between(bottom, top, body.radius, draw(key, drawn + 1))
                body.heading = _between(-PI, PI, ZERO, draw(key, drawn + 2))
                body.active, drawn = True, drawn + 3
        arrange(scene, solids)  # with those that are trying, so that each is found once placed
        for body in bodies:
            body.active = not is_waiting[body.index]
        for body in bodies:
            if not body.active and _is_in_all(regions, body) and _is_clear(scene, request, body):
                body.active, is_waiting[body.index], waiting = True, 0, waiting - 1
    if waiting and episode.step == 0:
        refuse(arrays, request.no_room, right - left, top - bottom, len(bodies) - waiting, 0)


@device
def _inside(centre: float, side: float, limit: float) -> tuple[float, float]:
    """The part of an interval that is inside the arena."""
    low, high = centre - side / TWO, centre + side / TWO
    return min(max(low, -limit), limit), min(max(high, -limit), limit)


@device
def _around(regions: Array, bodies: Array, box: Box) -> Box:
    """The part of a box that a body can cover while its centre is in all the regions."""
    (left, right, bottom, top), at, radius = box, 0, ZERO
    for body in bodies:
        radius = max(radius, body.radius)
    while at < len(regions):
        left, right = (
            max(left, regions[at + LEFT] - radius),
            min(right, regions[at + RIGHT] + radius),
        )
        bottom, top = (
            max(bottom, regions[at + BOTTOM] - radius),
            min(top, regions[at + TOP] + radius),
        )
        at += int(regions[at + LENGTH])
    return left, max(right, left), bottom, max(top, bottom)


@device
def _is_in_all(regions: Array, body: Record) -> bool:
    at = 0
    while at < len(regions):
        if not is_inside(regions, body.x, body.y, at):
            return False
        at += int(regions[at + LENGTH])
    return True


@device
def _how_many_fit(bodies: Record, area: float) -> int:
    taken = 0.0
    for body in bodies:
        taken += PI * body.radius * body.radius if body.solid else ZERO
    return max(int(COVER * area / taken * len(bodies)), 1) if taken else len(bodies)


@device
def _release(scene: Scene, count: int, bodies: Record) -> int:
    """Bring the inactive ones to rest, out of any grip. Marks them in `keys`, and counts them."""
    waiting = 0
    for body in bodies:
        scene.keys[body.index] = not body.active
        if not body.active:
            body.vx = body.vy = body.spin = 0
            body.grip, waiting = -1, waiting + 1
    for holder in part(scene.shapes, 0, count if waiting else 0):
        if holder.grip >= 0 and not scene.shapes[holder.grip].active:
            holder.grip = -1
    return waiting


@device
def _between(low: float, high: float, radius: float, draw: float) -> float:
    """Where a body lies within an interval; in the middle if it is too large."""
    return (low + high) / TWO + (TWO * draw - ONE) * max((high - low) / TWO - radius, ZERO)


@device
def _is_clear(scene: Scene, request: Record, body: Record) -> bool:
    for other in part(scene.shapes, request.avoided_start, request.avoided_stop):
        dx, dy = other.x - body.x, other.y - body.y
        if other.active and dx * dx + dy * dy < request.distance * request.distance:
            return False
    for slot in range(search(scene, body.x, body.y, body.radius)):
        other = scene.shapes[scene.found[slot]]
        if other.active and clearance(other, scene.edges, body.x, body.y)[0] < body.radius:
            return False
    return True
