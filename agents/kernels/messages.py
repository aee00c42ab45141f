"""The radio of a TeamNetwork inside a compiled rollout: who hears whom, and the bits in flight.

`shape` is a `network.Shape`. In an agent's memory, its bits come last.
"""

from typing import Any

from swarm.agents.kernels.operations import fill_with_zeros, mean_message
from swarm.agents.kernels.tiles import tanh
from swarm.backend.kernel import HALF, ONE, Array, Record, device, not_inlined
from swarm.backend.structs import flat, matrix, nth, part
from swarm.backend.vectors import copy
from swarm.core.noise import draw_normal, stream
from swarm.rollout.actors import Desk
from swarm.rollout.radio import list_neighbours


@device
def neighbours_at(desk: Desk, actor: Record, shape: Any, place: int) -> int:
    """Where a world's `[agent, link]` lies in `desk.work`."""
    return shape.heard_at * len(desk.slots) + place * shape.minds * actor.links


@device
def list_all_neighbours(
    arrays: Record, desk: Desk, team: Record, actor: Record, shape: Any
) -> None:
    for place in range(desk.count[0]):
        out = part(desk.work, neighbours_at(desk, actor, shape, place), len(desk.work))
        list_neighbours(nth(arrays, desk.slots[place]), team, actor, out)


@device
def hear(desk: Desk, actor: Record, shape: Any, x: Array, column: int, size: int) -> None:
    """Each row of `x` has a message of this `size` at `column`. Put the mean that it hears next."""
    for place in range(desk.count[0]):
        at, first_row = neighbours_at(desk, actor, shape, place), place * shape.minds
        neighbours = matrix(desk.work, at, shape.minds, actor.links)
        mean_message(neighbours, flat(x), first_row * x.shape[1] + column, size, x.shape[1])


@not_inlined
def recall_bits(
    job: Record, arrays: Record, desk: Desk, team: Record, actor: Record, shape: Any, x: Array
) -> None:
    """The last inputs in each row of `x`: an agent's own bits, and the mean of those it hears."""
    bits, column = shape.bits, x.shape[1] - 2 * shape.bits
    for place in range(desk.count[0]):
        for agent in range(shape.minds):
            kept, row = job.memory[desk.worlds[place]], x[place * shape.minds + agent]
            copy(kept, _bits_at(actor, shape, agent), row, column, bits)
    hear(desk, actor, shape, x, column, bits)
    for place in range(desk.count[0]):
        for agent in range(shape.minds):
            if not nth(arrays, desk.slots[place]).scene.shapes[team.start + agent].active:
                fill_with_zeros(x[place * shape.minds + agent], column, 2 * bits)


@not_inlined
def send_bits(
    job: Record, arrays: Record, desk: Desk, actor: Record, shape: Any, channel_noise: float,
    outputs: Array, others: Array,
) -> None:  # fmt: skip
    """Each row of `outputs` ends with a pair for each bit. The rest are copied into `others`."""
    first = others.shape[1]
    for place in range(desk.count[0]):
        kept, episode = job.memory[desk.worlds[place]], nth(arrays, desk.slots[place]).episode[0]
        key = stream(episode.seed, episode.step, max(shape.channel, 0))
        for agent in range(shape.minds):
            row = place * shape.minds + agent
            copy(outputs[row], 0, others[row], 0, first)
            for bit in range(shape.bits):
                logit = outputs[row, first + 2 * bit + 1] - outputs[row, first + 2 * bit]
                sent = ONE if logit > 0 else -ONE
                if shape.channel >= 0:  # 2 DRU - 1
                    noise = channel_noise * draw_normal(key, agent * shape.bits + bit)
                    sent = tanh(HALF * (logit + noise))
                kept[_bits_at(actor, shape, agent) + bit] = sent


@device
def _bits_at(actor: Record, shape: Any, agent: int) -> int:
    return actor.memory_at + (agent + 1) * (actor.memory // shape.minds) - shape.bits
