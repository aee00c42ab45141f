"""The batched engine."""

import math
from dataclasses import replace

import torch

from swarm.bodies import Stage
from swarm.kernel import Array, device, launch
from swarm.world import World


class BatchedEngine:
    """Differential-drive discs in a box."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.table = torch.tensor(
            [
                (
                    b.reach,
                    b.drive.speed if b.drive else 0,
                    b.drive.axle if b.drive else 1,
                    not b.fixed,
                )
                for b in stage.bodies
            ]
        )

    def forget(self) -> None:
        pass

    def step(self, world: World) -> World:
        pose, stage = world.pose.clone(), self.stage
        launch(
            _step, len(pose), pose, world.active, world.command, self.table, *stage.size, stage.dt
        )
        return replace(world, pose=pose, velocity=(pose - world.pose) / stage.dt)


@device
def _step(
    w: int,
    pose: Array,
    active: Array,
    command: Array,
    table: Array,
    sx: float,
    sy: float,
    dt: float,
) -> None:
    for _ in range(3):
        for i in range(pose.shape[1]):
            if active[w, i] and table[i, 3]:
                left, right = command[w, i, 0] * table[i, 1], command[w, i, 1] * table[i, 1]
                turn, run = (right - left) / table[i, 2] * dt / 3, (left + right) / 2 * dt / 3
                pose[w, i, 0] += run * math.cos(pose[w, i, 2] + turn / 2)
                pose[w, i, 1] += run * math.sin(pose[w, i, 2] + turn / 2)
                pose[w, i, 2] += turn
                for j in range(pose.shape[1]):
                    dx, dy = pose[w, i, 0] - pose[w, j, 0], pose[w, i, 1] - pose[w, j, 1]
                    gap, touch = math.sqrt(dx * dx + dy * dy), table[i, 0] + table[j, 0]
                    if active[w, j] and 0 < gap < touch:
                        pose[w, i, 0] += dx * (touch / gap - 1)
                        pose[w, i, 1] += dy * (touch / gap - 1)
                pose[w, i, 0] = min(max(pose[w, i, 0], table[i, 0] - sx / 2), sx / 2 - table[i, 0])
                pose[w, i, 1] = min(max(pose[w, i, 1], table[i, 0] - sy / 2), sy / 2 - table[i, 0])
