"""Placing bodies at random, clear of each other."""

import math
from dataclasses import replace

import torch

from swarm.bodies import Point
from swarm.kernel import Array, device, launch
from swarm.noise import draw, purpose_id, stream
from swarm.world import World


def scatter(
    world: World,
    name: str,
    *,
    size: Point | None = None,
    centre: Point = (0.0, 0.0),
    away_from: tuple[str, float] | None = None,
) -> World:
    """With the inactive bodies of a team or kind placed at random, and active.

    They lie in the rectangle of `size` around `centre` (by default the arena), overlap nothing
    solid, and keep a distance, centre to centre, from the bodies that `away_from` names.
    """
    stage, span = world.stage, world.stage.span(name)
    avoided, distance = (stage.span(away_from[0]), away_from[1]) if away_from else (slice(0, 0), 0)
    pose, active = world.pose.clone(), world.active.clone()
    launch(
        _scatter, len(pose), pose, active, world.seed, world.step, purpose_id(name),
        torch.tensor([body.reach for body in stage.bodies]), span.start, span.stop,
        *map(float, (*centre, *(size or stage.size), distance)), avoided.start, avoided.stop,
    )  # fmt: skip
    return replace(world, pose=pose, active=active)


@device
def _scatter(
    w: int, pose: Array, active: Array, seed: Array, step: Array, purpose: int, reach: Array,
    start: int, stop: int, cx: float, cy: float, sx: float, sy: float, distance: float,
    avoid_start: int, avoid_stop: int,
) -> None:  # fmt: skip
    key, drawn = stream(seed[w], step[w], purpose), 0
    for i in range(start, stop):
        if active[w, i]:
            continue
        for _ in range(200):
            pose[w, i, 0] = cx + (draw(key, drawn) - 0.5) * (sx - 2 * reach[i])
            pose[w, i, 1] = cy + (draw(key, drawn + 1) - 0.5) * (sy - 2 * reach[i])
            pose[w, i, 2] = (2 * draw(key, drawn + 2) - 1) * math.pi
            drawn += 3
            clear = True
            for j in range(pose.shape[1]):
                need = max(reach[i] + reach[j], distance if avoid_start <= j < avoid_stop else 0)
                gap = math.hypot(pose[w, i, 0] - pose[w, j, 0], pose[w, i, 1] - pose[w, j, 1])
                clear = clear and (not active[w, j] or gap >= need)
            if clear:
                break
        active[w, i] = True
