"""The sector camera."""

import functools
import math
from typing import NamedTuple

import numpy as np
from torch import Tensor

from swarm.backend.kernel import FAR, HALF, ONE, TINY, ZERO, Array, device, f32, launch
from swarm.physics.scene import Scene, arrange, make_scene, search
from swarm.physics.shapes import cos_sin, ray_length, rotate
from swarm.sensors.watchers import Watchers, spans, watchers
from swarm.simulation.bodies import Camera, Stage
from swarm.simulation.world import World


class _Lens(NamedTuple):
    reach: float
    field: float
    kinds: Array  # [kind, (start, stop)]
    has_led: Array  # [body]
    signal: Array  # [world, body]


def camera(world: World, observers: str, lens: Camera, kinds: tuple[str, ...] = ()) -> Tensor:
    """`[world, observer, sector, channel]`: a channel for each of `kinds`, then one for lit LEDs.

    A reading is 1 - distance / reach to the edge of the nearest such body, and 0 for none. A body
    shows in the sector of its centre, unless a solid body or a wall hides its centre.
    """
    stage, kinds = world.stage, (kinds,) if isinstance(kinds, str) else tuple(kinds)
    who, out = watchers(world, observers, lens.sectors, len(kinds) + 1)
    optics = f32(min(lens.reach, FAR)), f32(lens.field)
    launch(
        _look, len(out), who, _Lens(*optics, spans(stage, kinds), _leds(stage), world.signal), out,
        scratch=make_scene(stage, *kinds, solids=True, signal="led"),
    )  # fmt: skip
    return out


@functools.lru_cache(32)
def _leds(stage: Stage) -> Array:
    return np.array([body.signal == "led" for body in stage.bodies])


@device
def _look(w: int, who: Watchers, lens: _Lens, out: Array, scene: Scene) -> None:
    arrange(scene, who.pose[w], who.active[w])
    sectors, led = out.shape[2], len(lens.kinds)
    for own in range(who.start, who.stop):
        if not who.active[w, own]:
            continue
        x, y = who.pose[w, own, 0], who.pose[w, own, 1]
        cos, sin = cos_sin(who.pose[w, own, 2])
        count = search(scene, x, y, lens.reach)
        for slot in range(count):
            other = scene.found[slot]
            if other == own or other >= len(lens.has_led):
                continue
            shown = lit = lens.has_led[other] and lens.signal[w, other] > 0
            for kind in range(led):
                shown |= lens.kinds[kind, 0] <= other < lens.kinds[kind, 1]
            if not shown:
                continue
            shape = scene.shapes[other]
            ahead, left = rotate(shape.x - x, shape.y - y, cos, -sin)
            across = math.atan2(left, ahead) / lens.field + HALF
            if not 0 <= across <= 1 or _hidden(scene, count, x, y, own, other):
                continue
            gap = max(math.sqrt(ahead * ahead + left * left) - shape.reach, ZERO)
            pixel = out[w, own - who.start, min(int(across * sectors), sectors - 1)]
            for kind in range(led):
                if lens.kinds[kind, 0] <= other < lens.kinds[kind, 1]:
                    pixel[kind] = max(pixel[kind], ONE - gap / lens.reach)
            if lit:
                pixel[led] = max(pixel[led], ONE - gap / lens.reach)


@device
def _hidden(scene: Scene, count: int, x: float, y: float, own: int, target: int) -> bool:
    """Whether one of the shapes just found stands between a point and the target's centre."""
    dx, dy = scene.shapes[target].x - x, scene.shapes[target].y - y
    distance = max(math.sqrt(dx * dx + dy * dy), TINY)
    dx, dy = dx / distance, dy / distance
    # What stands on a zone does not hide it: only the way to its edge has to be clear.
    way = distance if scene.shapes[target].solid else distance - scene.shapes[target].reach
    for slot in range(count):
        other = scene.found[slot]
        shape = scene.shapes[other]
        blocks = ray_length(shape, scene.edges, x, y, dx, dy) < way
        if blocks and shape.solid and other != own and other != target:
            return True
    return False
