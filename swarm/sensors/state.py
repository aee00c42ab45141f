"""The default global state."""

from torch import Tensor

from swarm.backend.kernel import ONE, ZERO, Array, device, launch
from swarm.physics.shapes import cos_sin
from swarm.simulation.world import World


def body_states(world: World) -> Tensor:
    """`[world, body x 7]`: position, heading (cos, sin), velocity and 1; zeros if inactive."""
    worlds, bodies = world.active.shape
    out = world.pose.new_empty(worlds, 7 * bodies)
    launch(_body_states, worlds, world.pose, world.velocity, world.active, out)
    return out


@device
def _body_states(w: int, pose: Array, velocity: Array, active: Array, out: Array) -> None:
    for i in range(pose.shape[1]):
        (cos, sin), shown = cos_sin(pose[w, i, 2]), active[w, i]
        values = pose[w, i, 0], pose[w, i, 1], cos, sin, velocity[w, i, 0], velocity[w, i, 1], ONE
        for column in range(7):
            out[w, 7 * i + column] = values[column] if shown else ZERO
