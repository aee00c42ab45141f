"""The default global state."""

from torch import Tensor

from swarm.kernel import Array, device, launch
from swarm.shapes import cos_sin
from swarm.world import World


def body_states(world: World) -> Tensor:
    """`[world, body x 7]`: position, heading (cos, sin), velocity and 1; zeros if inactive."""
    out = world.pose.new_zeros(*world.active.shape, 7)
    launch(_body_states, len(out), world.pose, world.velocity, world.active, out)
    return out.flatten(1)


@device
def _body_states(w: int, pose: Array, velocity: Array, active: Array, out: Array) -> None:
    for i in range(pose.shape[1]):
        if active[w, i]:
            out[w, i, 0], out[w, i, 1] = pose[w, i, 0], pose[w, i, 1]
            out[w, i, 2], out[w, i, 3] = cos_sin(pose[w, i, 2])
            out[w, i, 4], out[w, i, 5], out[w, i, 6] = velocity[w, i, 0], velocity[w, i, 1], 1
