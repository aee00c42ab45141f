"""`MeanEmbedding` for one agent's set, as its own kernels and compiled rollouts call it.

`slots` is the set's flat slice. `layer` is `[1 + feature, unit]`: the matrix, and then the bias.
`scratch` has room for `[slot, unit]` and then `[slot, 1 + feature]`.
"""

from swarm.agents.kernels.tiles import RELU, product
from swarm.backend.kernel import HALF, ONE, Array, device, f32, not_inlined
from swarm.backend.structs import matrix, part
from swarm.backend.vectors import REGISTER_LANES, load_first, store_first, width, zeros


@not_inlined
def embed_set(slots: Array, layer: Array, scratch: Array, out: Array) -> None:
    lanes, units = zeros(REGISTER_LANES), layer.shape[1]
    count = embed_members(slots, layer, scratch)
    embedded, share = matrix(scratch, 0, count, units), ONE / f32(max(count, 1))
    for column in range(0, units, width(lanes)):
        total = lanes
        for member in range(count):
            total = total + load_first(lanes, embedded, (member, column), units - column)
        store_first(total * share, out, column, units - column)


@device
def embed_members(slots: Array, layer: Array, scratch: Array) -> int:
    """Leaves in `scratch` each member's embedding, and its features with a 1 for the bias.

    Returns the number of members.
    """
    columns, units = layer.shape
    members, count = part(scratch, len(slots) // columns * units, len(scratch)), 0
    for start in range(0, len(slots), columns):
        slot = part(slots, start, start + columns)
        if slot[0] > HALF:
            member = part(members, count * columns, (count + 1) * columns)
            for feature in range(columns - 1):
                member[feature] = slot[1 + feature]
            member[columns - 1] = ONE
            count += 1
    embedded = matrix(scratch, 0, count, units)
    product(embedded, matrix(members, 0, count, columns), layer, layer[:0], RELU)
    return count
